"""What each feature and interface costs, at 1,000 and 1,000,000 rows of 10 columns."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from common import heading, normal, row, timed, with_response

SIZES = (1000, 1_000_000)
BY_HAND = """
import sys, optsplit, polars as pl
kind = sys.argv[1].rpartition(".")[2]
parts = getattr(pl, f"read_{kind}")(sys.argv[1]).optsplit.split(target="y")
for at, part in enumerate(parts):
    getattr(part, f"write_{kind}")(f"part{at}.{kind}")
"""


def cases(n):
    rng, frame = np.random.default_rng(3), with_response(normal(n, 9))
    twice, y = pd.concat([frame[: n // 2]] * 2, ignore_index=True), {"target": "y"}
    old = pd.Series(rng.choice(["train", "test"], n, p=[0.8, 0.2])).where(rng.random(n) < 0.9)
    yield "target", frame, y
    yield "no response", frame, {"test_size": 0.2}
    yield '"~ ."', frame, {"formula": "~ .", "test_size": 0.2}
    yield "formula with a spline", frame, {"formula": "y ~ . + x1:x2 + bs(x3, df=5)"}
    yield "validation", frame, y | {"validation": True}
    yield "five classes", frame.assign(y=pd.qcut(frame.y, 5, labels=list("abcde"))), y
    yield "10% missing", frame.mask(rng.random(frame.shape) < 0.1), y
    yield "text identifier", frame.assign(id=[f"row{i}" for i in range(n)]), y
    yield (
        "category, a level for 100 rows",
        frame.assign(c=rng.integers(0, n // 100, n).astype(str)),
        y,
    )
    yield "groups", frame.assign(g=rng.integers(0, n // 10, n)), y | {"groups": "g"}
    yield "strata", frame.assign(s=rng.integers(0, n // 20, n)), y | {"strata": "s"}
    yield "time", frame.assign(t=rng.random(n)), y | {"time": "t"}
    yield "weights", frame.assign(w=rng.lognormal(size=n)), y | {"weights": "w"}
    yield "keep", frame.assign(split=old), y | {"keep": "split"}
    yield "copies", twice, y
    yield "near-copies", twice + rng.normal(0, 0.01, twice.shape), y


def feature_times(n):
    times = {}
    for name, frame, arguments in cases(n):
        times[name] = [
            timed(lambda f=each, a=arguments: f.optsplit.split(**a), 3, 3)[0]
            for each in (frame, pl.from_pandas(frame))
        ]
    return times


def call_times(n):
    frame = with_response(normal(n, 9))
    lazy, result = pl.from_pandas(frame).lazy(), frame.optsplit.split(target="y")
    result.report()
    calls = {
        "optimal_ratio": lambda: frame.optsplit.optimal_ratio(target="y"),
        "label": lambda: frame.optsplit.label(target="y"),
        "folds(5)": lambda: frame.optsplit.folds(5, target="y"),
        "report": result.report,
        "LazyFrame split, collected": lambda: [
            part.collect() for part in lazy.optsplit.split(target="y")
        ],
    }
    times = {name: timed(call, 3, 3)[0] for name, call in calls.items()}
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("csv", "parquet"):
            getattr(lazy, f"sink_{kind}")(Path(folder, f"in.{kind}"))
            commands = {
                "command line": f"-m optsplit split in.{kind} --target y --out . --force".split(),
                "script with polars": ["-c", BY_HAND, f"in.{kind}"],
            }
            for name, words in commands.items():
                times[f"{name}, {kind}"] = timed(
                    lambda w=words: subprocess.check_output([sys.executable, *w], cwd=folder), 3
                )[0]
    return times


if __name__ == "__main__":
    feature_times(200)  # compile, or load the cache
    small, large = map(feature_times, SIZES)
    heading("split with", "1,000: pandas, s", "polars, s", "1,000,000: pandas, s", "polars, s")
    for name in small:
        row(name, *small[name], *large[name])
    small, large = map(call_times, SIZES)
    heading("call", "1,000 rows, s", "1,000,000 rows, s")
    for name in small:
        row(name, small[name], large[name])
