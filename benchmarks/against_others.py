"""The published splitters and `energy_distance`, beside the packages that also offer them."""

import dcor
import kennard_stone
import twinning
from common import for_peers, heading, normal, public, row, standardised, timed

import optsplit


def race(name, ours, theirs):
    ours()  # compile, or load the cache
    mine, peers = timed(ours, 3)[0], timed(theirs, 3)[0]
    row(name, mine, peers, peers / mine)


def race_twinning(name, frame):
    matrix = standardised(frame)
    race(
        f"twinning, {name}",
        lambda: tuple(frame.optsplit.split(method="twinning", test_size=0.2)),
        lambda: twinning.twin(matrix, 5, u1=0),
    )


if __name__ == "__main__":
    heading("task", "optsplit, s", "peer, s", "speed-up")
    for shape in ((100_000, 3), (30_000, 10)):
        race_twinning("{:,} x {}".format(*shape), normal(*shape))
    for source in (("ggplot2", "diamonds"), ("AER", "CPSSW8"), ("modeldata", "concrete")):
        race_twinning(source[1], for_peers(public(*source)))
    frame = normal(5000, 10)
    race(
        "CADEX against kennard-stone, 5,000 x 10",
        lambda: tuple(frame.optsplit.split(method="cadex", test_size=0.2)),
        lambda: kennard_stone.train_test_split(frame.to_numpy(), test_size=0.2),
    )
    a, b = normal(8000, 10).to_numpy(), normal(2000, 10, seed=2).to_numpy()
    race(
        "energy_distance against dcor, 10,000 x 10",
        lambda: optsplit.energy_distance(a, b),
        lambda: dcor.energy_distance(a, b),
    )
    heading("method", "rows x 10 columns", "s")
    for method, rows in (
        ("cadex", 50_000),
        ("duplex", 50_000),
        ("spxy", 50_000),
        ("split", 10_000),
    ):
        frame = normal(rows, 10)
        arguments = {"method": method, "target": "x0", "test_size": 0.2}
        frame[:100].optsplit.split(**arguments)
        row(method, f"{rows:,}", timed(lambda f=frame, a=arguments: f.optsplit.split(**a), 1)[0])
