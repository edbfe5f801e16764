"""Whole calls that balance all columns jointly ("~ ."), beside the `twinning` package, at 20% test.

    python benchmarks/against_twinning.py [small] [medium] [large] [fractions]

"large" takes about 40 minutes, nearly all of it twinning's and the exact distances'.
"""

import sys

import numpy as np
import polars as pl
import twinning
from common import distance_to_whole, for_peers, heading, normal, public, row, standardised, timed

TUNED_ON = ["MASS/Boston", "modeldata/concrete", "modeldata/credit_data", "modeldata/cells"]
HELD_OUT = ["modeldata/penguins", "ISLR/College", "modeldata/mlc_churn", "AER/CPS1985", "ISLR/Auto"]
INPUTS = {
    "small": TUNED_ON + HELD_OUT,
    "medium": [
        (100_000, 3),
        (100_000, 10),
        (30_000, 50),
        "ggplot2/diamonds",
        "AER/CPSSW8",
        "AER/CPS1988",
    ],
    "large": [(1_000_000, 10), "nycflights13/flights"],
}


def load(source):
    return for_peers(public(*source.split("/"))) if isinstance(source, str) else normal(*source)


def positions(frame, seed, **arguments):
    split = frame.optsplit.split("~ .", duplicates="independent", random_state=seed, **arguments)
    return split.positions


def race(source):
    frame = load(source)
    matrix, seeds = standardised(frame), range(10 if len(frame) <= 5000 else 1)
    ours = [
        timed(lambda each=each: tuple(each.optsplit.split("~ .", test_size=0.2)))[0]
        for each in (frame, pl.from_pandas(frame))
    ]
    theirs, rows = timed(lambda: twinning.twin(matrix, 5, u1=0))
    twins = [rows, *(twinning.twin(matrix, 5, u1=seed) for seed in seeds[1:])]
    yardstick = np.mean([distance_to_whole(matrix, rows) for rows in twins])
    tests = [positions(frame, seed, test_size=0.2)["test"] for seed in seeds]
    share = np.mean([distance_to_whole(matrix, rows) for rows in tests]) / yardstick
    name = source.split("/")[1] if isinstance(source, str) else "normal"
    row(name, f"{len(matrix):,} x {matrix.shape[1]}", *ours, theirs, theirs / max(ours), share)
    return share


def fractions():
    """twinning takes only 1/r, so the yardstick is a random split's expected distance."""
    heading("data", "parts", "mean of 30 seeds", "worst", "twinning at the nearest 1/r")
    for source in ("modeldata/concrete", "ISLR/College"):
        frame = load(source)
        matrix = standardised(frame)
        spread = np.linalg.norm(matrix[:, None] - matrix, axis=2).mean()

        def relative(rows, matrix=matrix, spread=spread):
            expected = spread * (len(matrix) / len(rows) - 1) / (len(matrix) - 1)
            return distance_to_whole(matrix, rows) / expected

        for share in (0.02, 0.135, 0.37, 0.5):
            ours = [relative(positions(frame, seed, test_size=share)["test"]) for seed in range(30)]
            peer = [
                relative(twinning.twin(matrix, round(1 / share), u1=seed)) for seed in range(30)
            ]
            row(source.split("/")[1], f"test {share}", np.mean(ours), max(ours), np.mean(peer))
        splits = [positions(frame, seed, test_size=0.2, validation=0.16) for seed in range(30)]
        for part in splits[0]:
            ours = [relative(each[part]) for each in splits]
            row(source.split("/")[1], f"{part} of 64 : 16 : 20", np.mean(ours), max(ours), "")


if __name__ == "__main__":
    load("modeldata/concrete").optsplit.split("~ .")  # compile, or load the cache
    for group in sys.argv[1:] or ["small", "medium", "fractions"]:
        if group == "fractions":
            fractions()
            continue
        heading(
            "data",
            "size",
            "pandas, s",
            "polars, s",
            "twinning, s",
            "speed-up",
            "distance / twinning's",
        )
        shares = [race(source) for source in INPUTS[group]]
        print(f"\nGeometric mean of the distance ratios: {np.exp(np.log(shares).mean()):.3f}")
