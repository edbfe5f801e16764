"""Is the test score a good estimate of the fitted model's true score?

Draw a sample from a population, test a fifth of it, and compare the test score with the same fitted
model's score on fresh rows. The yardstick is a random split, stratified for classes. Each cell is
the RMSE as a share of the yardstick's, and then the bias with its standard error: in percent of the
true MSE, or in hundredths of AUC.

    python benchmarks/honest_estimate.py [default] [estimator] [joint] [clusters]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import populations
from common import heading, row, standardised
from scipy.spatial.distance import cdist
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_limits

SAMPLES, FIRST_SEED = 300, 10_000  # the settings were tuned on seeds below this
BALANCE_SAMPLES = 20
POPULATIONS = {"numbers": populations.numbers(), "classes": populations.classes()}
LEARNERS = {
    "numbers": {
        "least squares": Ridge(),  # the slight penalty copes with levels that train lacks
        "5 neighbours": KNeighborsRegressor(5, algorithm="brute"),
        "boosted trees": HistGradientBoostingRegressor(),
    },
    "classes": {
        "logistic": LogisticRegression(max_iter=300),
        "boosted trees": HistGradientBoostingClassifier(),
    },
}


def tested_rows(frame, kind, way, seed):
    if way == "random":
        stratify = frame.y if kind == "classes" else None
        return train_test_split(frame.index, test_size=0.2, stratify=stratify, random_state=seed)[1]
    arguments = {
        "default": {},
        "estimator": {"estimator": LEARNERS[kind]["boosted trees"]},
        "joint": {"response": "joint"},
    }[way]
    split = frame.optsplit.split(
        target="y", test_size=0.2, random_state=seed, n_jobs=1, **arguments
    )
    return split.positions["test"]


def scores(task):
    """The test score and the true score of each learner."""
    kind, name, way, learners, seed = task
    frame, x, y = POPULATIONS[kind][name].draw(seed)
    test, fresh = tested_rows(frame, kind, way, seed), np.arange(len(frame), len(y))
    train, found = np.setdiff1d(frame.index, test), []
    for learner in learners:
        model = LEARNERS[kind][learner].fit(x[train], y[train])
        if kind == "classes":
            found.append(
                [roc_auc_score(y[at], model.decision_function(x[at])) for at in (test, fresh)]
            )
        else:
            found.append([np.square(model.predict(x[at]) - y[at]).mean() for at in (test, fresh)])
    return found


def misses(pool, kind, name, way, learners):
    """The test score less the true score, in the units of the table: samples x learners."""
    tasks = [(kind, name, way, learners, FIRST_SEED + at) for at in range(SAMPLES)]
    tested, true = np.array(list(pool.map(scores, tasks, chunksize=10))).transpose(2, 0, 1)
    return pd.DataFrame(
        100 * (tested - true) / (1 if kind == "classes" else true.mean(axis=0)), columns=learners
    )


def balance(kind, name, way):
    """The predictors' energy distance between train and test, over a random split's mean."""
    shares = []
    for seed in range(FIRST_SEED, FIRST_SEED + BALANCE_SAMPLES):
        frame = POPULATIONS[kind][name].draw(seed)[0]
        points = standardised(frame.drop(columns="y"))
        distances, test = (
            cdist(points, points),
            frame.index.isin(tested_rows(frame, kind, way, seed)),
        )
        signs = np.where(test, 1 / test.sum(), -1 / (~test).sum())
        shares.append(-signs @ distances @ signs / (distances.mean() * (signs @ signs)))
    return np.mean(shares)


def study(pool, kind, way, yardsticks):
    learners = {"estimator": ["boosted trees"], "joint": list(LEARNERS[kind])[:-1]}.get(
        way, list(LEARNERS[kind])
    )
    heading(f"{kind}, {way}", *learners, "predictors' distance")
    ratios = []
    for name in POPULATIONS[kind]:
        if name not in yardsticks:
            yardsticks[name] = misses(pool, kind, name, "random", list(LEARNERS[kind]))
        ours = misses(pool, kind, name, way, learners)
        ratio = np.sqrt(np.square(ours).mean() / np.square(yardsticks[name][learners]).mean())
        cells = [f"{ratio[at]:.2f}; {ours[at].mean():+.1f} ± {ours[at].sem():.1f}" for at in ours]
        ratios.append([*ratio, balance(kind, name, way)])
        row(name, *cells, f"{ratios[-1][-1]:.2f}")
    row("geometric mean", *(f"{mean:.2f}" for mean in np.exp(np.log(ratios).mean(axis=0))))


def clusters():
    """Rows that share most of their noise, and that no search for copies is allowed to find."""
    heading("rows", "columns", "rows in a cluster", "divided, as a multiple of a random split's")
    for rows, columns, size in [
        (2000, 20, 2),
        (2000, 6, 2),
        (2000, 2, 4),
        (2000, 50, 8),
        (40_000, 6, 2),
        (40_000, 10, 5),
    ]:
        divided = []
        for seed in range(400_000 // rows):
            rng = np.random.default_rng(seed)
            centres = rng.normal(size=(rows // size, columns + 1)).repeat(size, axis=0)
            frame = pd.DataFrame(centres + 0.3 * rng.normal(size=centres.shape)).add_prefix("x")
            split = frame.optsplit.split(target="x0", test_size=0.2, duplicates="independent")
            divided.append(np.ptp(split.labels.reshape(-1, size), axis=1).mean())
        row(f"{rows:,}", columns, size, f"{np.mean(divided) / (1 - 0.2**size - 0.8**size):.2f}")


if __name__ == "__main__":
    threadpool_limits(1)
    yardsticks = {}
    with ProcessPoolExecutor(2, initializer=threadpool_limits, initargs=[1]) as pool:
        for way in sys.argv[1:] or ["default", "estimator", "joint", "clusters"]:
            if way == "clusters":
                clusters()
                continue
            for kind in ["classes"] if way == "estimator" else POPULATIONS:
                study(pool, kind, way, yardsticks)
