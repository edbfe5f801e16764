"""When the response is independent of the predictors, is the test score that of chance?

Each cell is the mean score less chance, and its standard error: AUC for classes (for many, of one
against the rest), and correlation for numbers. A star marks one beyond both 0.01 (0.02 under 400
rows, or for a rare class) and three standard errors.

    python benchmarks/noise.py [part of a case's name ...]
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
from common import heading, public, row, standardised
from scipy.stats import mannwhitneyu
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_limits

import optsplit
from optsplit.sklearn import SupportKFold, SupportShuffleSplit, train_test_split

TESTED_ROWS = 120_000  # over all of a case's samples
FEWEST_SAMPLES, MOST_SAMPLES = 3, 2000
LEARNERS = {
    "linear": Ridge(),
    "5 neighbours": KNeighborsRegressor(5),
    "trees": ExtraTreesRegressor(5, min_samples_leaf=3, max_features="sqrt", random_state=0),
}
RESPONSES = {
    "a number": lambda rng, n: rng.normal(size=n),
    "a count": lambda rng, n: rng.poisson(1.5, n),
    "two classes": lambda rng, n: rng.random(n) < 0.5,
    "a rare class": lambda rng, n: rng.permutation(n) < 0.05 * n,
    "5 classes": lambda rng, n: rng.integers(0, 5, n).astype(str),
    "30 classes": lambda rng, n: rng.integers(0, 30, n).astype(str),
}
REAL = {"concrete": "modeldata", "CPS1988": "AER", "diamonds": "ggplot2"}
# rows, columns or a real table's predictors, response, how it is split
CASES = [
    *((100, 3, response, "target") for response in ("a number", "two classes")),
    *((400, 20, response, "target") for response in list(RESPONSES)[:5]),
    *((3000, 5, response, "target") for response in RESPONSES),
    (100, 500, "two classes", "target"),
    (1000, 500, "a number", "target"),
    (20_000, 20, "a number", "target"),
    (20_000, 3, "two classes", "target"),
    (1_000_000, 3, "a number", "target"),
    (1_000_000, 3, "two classes", "target"),
    *((1000, table, "two classes", "target") for table in REAL),
    (1000, "concrete", "a number", "target"),
    (3000, 5, "a count", "strata: the response"),
    (3000, 5, "a number", "strata: its quartiles"),
    (20_000, 3, "a number", "strata: its ranks, by 20"),
    (400, 5, "two classes", "strata: 20 sites"),
    (20_000, 5, "two classes", "strata: 20 sites"),
    (2000, 5, "a number", "groups"),
    (2000, 5, "two classes", "groups"),
    (500, 3, "two classes", "groups"),
    (2000, 5, "two classes", "mixed groups"),
    (2000, 5, "two classes", "groups, strata: 20 sites"),
    (2000, 5, "a number", "weights"),
    (2000, 5, "a rare class", "weights by class"),
    (2000, 5, "two classes", "validation"),
    (2000, 5, "two classes", "the optimal ratio"),
    (2000, 5, "two classes", "response ignored"),
    (300, 10, "two classes", "no response named"),
    (1000, "CPS1988", "two classes", "no response named"),
    (1000, "concrete", "two classes", "no response named"),
    (20_000, 3, "a number", "no response named"),
    (2000, 5, "two classes", "folds"),
    (400, 20, "two classes", "compare"),
    (2000, 5, "a count", "SupportKFold"),
    (2000, 5, "two classes", "SupportShuffleSplit"),
    (2000, 5, "two classes", "train_test_split"),
    (2000, 5, "two classes", "Dask"),
    (60_000, 3, "two classes", "Dask"),
    (60_000, 3, "two classes", "Dask, no response named"),
]


@cache
def predictors_of(table):
    response = {"concrete": "compressive_strength", "CPS1988": "wage", "diamonds": "price"}[table]
    return public(REAL[table], table).drop(columns=response)


def draw(rows, columns, response, how, rng):
    """A frame with the response y, the learners' matrix, and the arguments of the split."""
    if columns in REAL:
        frame = predictors_of(columns).sample(rows, random_state=rng).reset_index(drop=True)
    else:
        frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    y, arguments = RESPONSES[response](rng, rows), {"target": "y", "test_size": 0.2}
    extra, unit = {}, np.arange(rows)
    if "groups" in how:  # rows of a group are alike; in mixed groups, half share its response
        unit = extra["groups"] = unit // 10
        frame = frame.iloc[unit].reset_index(drop=True) + 0.5 * frame
        y = np.where(rng.random(rows) < 0.5 * ("mixed" in how), y, y[unit])
    if "sites" in how:
        frame["site"], arguments["strata"] = rng.integers(0, 20, rows)[unit].astype(str), "site"
    elif "strata" in how:
        bins = 4 if "quartiles" in how else rows // 20
        extra["strata"] = y if "the response" in how else pd.qcut(y, bins, labels=False)
        arguments["exclude"] = "strata"
    if "weights" in how:
        extra["weights"] = np.where(y, 19, 1) if "class" in how else rng.lognormal(size=rows)
    arguments |= {name: name for name in extra} | {
        "validation": {"validation": 0.2},
        "the optimal ratio": {"test_size": None},
        "response ignored": {"response": "ignore"},
    }.get(how, {})
    if "no response" in how:
        del arguments["target"]
    return frame.assign(y=y, **extra), standardised(frame), arguments


def splits(frame, how, arguments, seed):
    """Pairs of train and held-out positions."""
    x, y = frame.drop(columns="y"), frame.y
    if how == "folds":
        return [each.positions.values() for each in frame.optsplit.folds(5, target="y")]
    if how == "SupportKFold":
        return SupportKFold(random_state=seed).split(x, y)
    if how == "SupportShuffleSplit":
        return SupportShuffleSplit(1, test_size=0.2, random_state=seed).split(x, y)
    if how == "train_test_split":
        parts = train_test_split(x, y, test_size=0.2, stratify=y, random_state=seed)
        return [(parts[0].index, parts[1].index)]
    if "Dask" in how:
        frame = dd.from_pandas(frame, npartitions=4)
    parts = optsplit.label(frame, **arguments, random_state=seed, n_jobs=1)["split"]
    parts = np.asarray(parts.compute() if "Dask" in how else parts)
    return [(parts == "train", parts == part) for part in set(parts) - {"train"}]


def score(predicted, y):
    if y.dtype != bool:
        return np.corrcoef(predicted, y)[0, 1]
    return mannwhitneyu(predicted[y], predicted[~y], method="asymptotic")[0] / y.sum() / (~y).sum()


def sample(task):
    (rows, columns, response, how), seed = task
    frame, x, arguments = draw(rows, columns, response, how, np.random.default_rng([seed, rows]))
    y = frame.y.to_numpy()
    y = y == "0" if y.dtype == object else y
    chance = 0.5 * (y.dtype == bool)
    if how == "compare":
        found = frame.optsplit.compare(
            LEARNERS, **arguments, repeats=1, scoring=lambda m, x, y: score(m.predict(x), y)
        )
        return found.scores.score.to_numpy() - chance
    scores = [
        [
            score(m.fit(x[train], 1.0 * y[train]).predict(x[test]), y[test])
            for m in LEARNERS.values()
        ]
        for train, test in splits(frame, how, arguments, seed)
    ]
    return np.mean(scores, axis=0) - chance


def quieten():
    import dask

    threadpool_limits(1)
    dask.config.set(scheduler="synchronous")
    warnings.simplefilter("ignore", RuntimeWarning)


def main(words):
    heading("predictors", "response", "split with", "samples", *LEARNERS)
    with ProcessPoolExecutor(2, initializer=quieten) as pool:
        for case in CASES:
            rows, columns, response, how = case
            name = f"{rows:,} of {columns}" if columns in REAL else f"{rows:,} x {columns}"
            if words and not any(word in f"{name} {response} {how}" for word in words):
                continue
            scarce = "groups" in how or response in ("a rare class", "30 classes")
            count = int(
                np.clip(
                    5 * TESTED_ROWS * (4 if scarce else 1) // rows, FEWEST_SAMPLES, MOST_SAMPLES
                )
            )
            found = np.array(
                list(pool.map(sample, [(case, at) for at in range(count)], chunksize=1))
            )
            means, errors = np.nanmean(found, axis=0), np.nanstd(found, axis=0, ddof=1) / count**0.5
            allowed = np.maximum(0.02 if rows < 400 or "rare" in response else 0.01, 3 * errors)
            cells = [
                f"{mean:+.3f} ± {error:.3f}" + " *" * bool(abs(mean) > most)
                for mean, error, most in zip(means, errors, allowed, strict=True)
            ]
            row(name, response, how, count, *cells)


if __name__ == "__main__":
    main(sys.argv[1:])
