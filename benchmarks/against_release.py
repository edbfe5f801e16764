"""What a split costs now, beside an earlier commit. The two take turns, in processes of their own.

python benchmarks/against_release.py COMMIT [part of a case's name ...]
"""

import io
import multiprocessing
import subprocess
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SECONDS, FEWEST_TURNS = 6, 5
NORMAL = [(1000, 9), (1000, 100), (20_000, 9), (100_000, 3), (100_000, 9), (1_000_000, 9)]
REAL = {
    "modeldata/concrete": "compressive_strength",
    "ISLR/Default": "default",
    "modeldata/lending_club": "Class",
    "ggplot2/diamonds": "price",
    "AER/CPSSW8": "earnings",
}
CASES = [
    *((size, kind) for size in NORMAL for kind in ("a number", "two classes")),
    *((size, kind) for size in NORMAL[::5] for kind in ("five classes", "~ .", "no response")),
    *REAL.items(),
]


@cache
def load(source, kind):
    import pandas as pd
    from common import normal, public, with_response

    if source in REAL:
        return public(*source.split("/")), {"target": kind}
    frame = with_response(normal(*source))
    return {
        "a number": (frame, {"target": "y"}),
        "two classes": (frame.assign(y=frame.y > 1), {"target": "y"}),
        "five classes": (frame.assign(y=pd.qcut(frame.y, 5, labels=[*"abcde"])), {"target": "y"}),
        "~ .": (frame, {"formula": "~ .", "test_size": 0.2}),
        "no response": (frame, {"test_size": 0.2}),
    }[kind]


def seconds(case, seed):
    frame, arguments = load(*case)
    start = time.perf_counter()
    frame.optsplit.split(**arguments, random_state=seed)
    return time.perf_counter() - start


def import_from(folder):
    sys.path.insert(0, folder)


def main(commit, *words):
    import numpy as np
    from common import heading, row

    archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive)) as source:
            source.extractall(folder, filter="data")
        spawn = multiprocessing.get_context("spawn")
        pools = [
            ProcessPoolExecutor(1, spawn, import_from, [str(Path(each, "src"))])
            for each in (folder, ROOT)
        ]
        heading("data", "response", f"{commit}, s", "now, s", "ratio")
        for case in CASES:
            source, kind = case
            name = source.split("/")[1] if source in REAL else "normal, {:,} x {}".format(*source)
            if words and not any(word in f"{name} {kind}" for word in words):
                continue
            turns = []  # the first compiles and loads, and does not count
            while len(turns) <= FEWEST_TURNS or np.sum(turns[1:]) < SECONDS:
                turns.append([pool.submit(seconds, case, len(turns)).result() for pool in pools])
            before, now = np.median(turns[1:], axis=0)
            row(name, kind, before, now, f"{now / before:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
