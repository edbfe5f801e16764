"""Label Parquet data on a local Dask cluster: growth, two workers, a killed worker, and a data
set several times the workers' memory.

    python benchmarks/beyond_memory.py [growth] [killed] [large]

"large" writes about 15 GB to a temporary folder.
"""

import os
import signal
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import dask.dataframe as dd
import numpy as np
from common import heading, normal, row, with_response
from distributed import Client, LocalCluster

FILE_ROWS = 125_000
TIGHT_MEMORY = 1_200_000_000


def write(folder, rows, carried=0):
    folder.mkdir()
    for at in range(rows // FILE_ROWS):
        frame = with_response(normal(FILE_ROWS, 9, seed=at), seed=10**6 + at)
        frame = frame.join(normal(FILE_ROWS, carried, seed=2 * 10**6 + at).add_prefix("carried_"))
        frame.to_parquet(folder / f"{at:04}.parquet", index=False, use_dictionary=False)
    return folder


@contextmanager
def cluster(workers, memory="4GB"):
    settings = {"threads_per_worker": 1, "memory_limit": memory, "host": "127.0.0.1"}
    with (
        LocalCluster(
            n_workers=workers, dashboard_address=None, silence_logs=50, **settings
        ) as local,
        Client(local) as client,
    ):
        client.run(
            lambda: len(with_response(normal(3000, 9)).optsplit.label(target="y"))
        )  # load the kernels
        yield client


def label(source, out):
    start = time.perf_counter()
    table = dd.read_parquet(source)
    carried = [name for name in table.columns if name.startswith("carried")]
    labelled = table.optsplit.label(target="y", exclude=carried)
    labelled.to_parquet(out, write_index=False, overwrite=True, use_dictionary=["split"])
    return time.perf_counter() - start


def tested(out):
    return (dd.read_parquet(out, columns=["split"]).split == "test").compute().to_numpy()


def growth(folder):
    heading("rows x 10", "one worker, s", "two workers, s", "speed-up", "µs a row, two workers")
    for rows in (2_000_000, 4_000_000):
        source, times = write(folder / str(rows), rows), []
        for workers in (1, 2):
            with cluster(workers):
                times.append(label(source, folder / "out"))
        row(f"{rows:,}", *times, times[0] / times[1], 1e6 * times[1] / rows)


def killed(folder):
    source = write(folder / "in", 2_000_000)
    with cluster(2) as client:
        seconds, expected = label(source, folder / "out"), tested(folder / "out")
        before = set(client.run(os.getpid).values())
        threading.Timer(seconds / 2, os.kill, (min(before), signal.SIGKILL)).start()
        disturbed = label(source, folder / "out")
        assert set(client.run(os.getpid).values()) != before, "no worker was killed"
        same = np.array_equal(tested(folder / "out"), expected)
    print(
        f"\nA worker killed midway: {disturbed:.0f} s against {seconds:.0f} s; same labels: {same}"
    )


def large(folder):
    rows = 31_000_000
    source = write(folder / "in", rows, carried=20)
    size = sum(path.stat().st_size for path in source.iterdir())
    with cluster(2, TIGHT_MEMORY):
        seconds = label(source, folder / "out")
        counts = dd.read_parquet(folder / "out", columns=["split"]).split.value_counts().compute()
    print(
        f"\n{rows:,} rows, {size / 1e9:.2f} GB, {size / (2 * TIGHT_MEMORY):.2f} times the "
        "workers' memory:"
    )
    print(f"{seconds:.0f} s, {1e6 * seconds / rows:.2f} µs a row, {counts.to_dict()}")


if __name__ == "__main__":
    for step in sys.argv[1:] or ["growth", "killed", "large"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"growth": growth, "killed": killed, "large": large}[step](Path(scratch))
