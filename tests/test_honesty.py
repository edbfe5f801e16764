"""A test score is that of chance on noise, unflattered by clusters, and precise on a signal."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import parts_of, public, regression
from scipy.spatial import KDTree
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from optsplit.sklearn import SupportKFold, train_test_split

RESPONSES = {
    "a number": lambda rng, n: rng.normal(size=n),
    "a count": lambda rng, n: rng.poisson(1.5, n),
    "two classes": lambda rng, n: rng.random(n) < 0.5,
    "a rare class": lambda rng, n: rng.random(n) < 0.05,
    "five classes": lambda rng, n: rng.integers(0, 5, n).astype(str),
}


def least_squares(x, y, new):
    return (new - x.mean(axis=0)) @ np.linalg.lstsq(x - x.mean(axis=0), y, rcond=None)[0] + y.mean()


def five_neighbours(x, y, new):
    return y[KDTree(x).query(new, 5)[1]].mean(axis=1)


def by_default(frame, **arguments):
    return parts_of(frame, **{"target": "y", "test_size": 0.2} | arguments) == "test"


def by_quartiles(frame):
    return by_default(frame.assign(q=pd.qcut(frame.y, 4, labels=False)), strata="q", exclude="q")


def by_folds(frame):
    return frame.optsplit.folds(5, target="y")[0].labels == 1


def by_k_fold(frame):
    return frame.index.isin(next(SupportKFold().split(frame.drop(columns="y"), frame.y))[1])


def by_train_test_split(frame):
    parts = train_test_split(frame.drop(columns="y"), frame.y, stratify=frame.y, test_size=0.2)
    return frame.index.isin(parts[1].index)


def by_dask(frame):
    with dask.config.set(scheduler="synchronous"):
        labelled = dd.from_pandas(frame, npartitions=3).optsplit.label(target="y", test_size=0.2)
        return (labelled.split == "test").compute().to_numpy()


def assert_no_skill(draw, split, samples):
    """Over the samples, predictions must not correlate with the tested responses."""
    found, tested = [], 0
    for seed in range(samples):
        frame = draw(np.random.default_rng(seed))
        x = pd.get_dummies(frame.drop(columns="y")).to_numpy(float)
        y = (frame.y if pd.api.types.is_numeric_dtype(frame.y) else frame.y == "0").to_numpy(float)
        test = split(frame)
        learners = [least_squares, five_neighbours][: 1 + (x.shape[1] < 10)]
        predicted = [learner(x[~test], y[~test], x[test]) for learner in learners]
        found.append(np.corrcoef(y[test], predicted)[0, 1:])
        tested += test.sum()
    assert np.abs(np.mean(found, axis=0)).max() < 3.3 / np.sqrt(tested)


def noise(rows, columns, response):
    def draw(rng):
        frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
        return frame.assign(y=RESPONSES[response](rng, rows))

    return draw


@pytest.mark.parametrize(
    ("rows", "columns", "response", "samples"),
    [
        (400, 20, "two classes", 80),
        (3000, 5, "two classes", 8),
        (3000, 5, "a rare class", 15),
        (3000, 3, "five classes", 30),
        (10_000, 20, "two classes", 12),
        (20_000, 20, "a number", 30),
        (20_000, 20, "a count", 30),
    ],
)
def test_noise_scores_as_chance(rows, columns, response, samples):
    assert_no_skill(noise(rows, columns, response), by_default, samples)


@pytest.mark.parametrize(
    ("split", "response"),
    [
        pytest.param(lambda f: by_default(f, strata="y"), "a count", id="strata"),
        pytest.param(lambda f: by_default(f, validation=0.2), "two classes", id="validation"),
        pytest.param(lambda f: by_default(f, target=None), "two classes", id="no response"),
        pytest.param(
            lambda f: by_default(f.assign(w=np.where(f.y, 1.5, 1)), weights="w"),
            "two classes",
            id="weights",
        ),
        pytest.param(
            lambda f: by_default(f.assign(g=f.groupby("y").cumcount() // 2 * 2 + f.y), groups="g"),
            "two classes",
            id="groups",
        ),
        (by_quartiles, "a number"),
        (by_folds, "two classes"),
        (by_k_fold, "two classes"),
        (by_train_test_split, "two classes"),
        (by_dask, "two classes"),
    ],
)
def test_noise_scores_as_chance_however_it_is_split(split, response):
    assert_no_skill(noise(7000, 4, response), split, 16)


def test_strata_and_classes_are_not_balanced_in_combination():
    def draw(rng):
        return noise(400, 2, "two classes")(rng).assign(site=rng.integers(0, 20, 400).astype(str))

    assert_no_skill(draw, lambda frame: by_default(frame, strata="site"), 40)


def test_twins_whose_classes_agree_by_chance_are_not_taken_for_copies():
    predictors = public("modeldata", "concrete").drop(columns=["compressive_strength", "age"])
    assert_no_skill(lambda rng: predictors.assign(y=rng.random(1030) < 0.5), by_default, 20)


@pytest.mark.parametrize(("clusters", "size", "columns"), [(1000, 2, 20), (1500, 5, 6)])
def test_clusters_are_divided_no_more_often_than_by_chance(clusters, size, columns):
    divided = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        centres = rng.normal(size=(clusters, columns + 1)).repeat(size, axis=0)
        frame = pd.DataFrame(centres + 0.3 * rng.normal(size=centres.shape)).add_prefix("x")
        test = by_default(frame, target="x0", duplicates="independent").reshape(clusters, size)
        divided.append((test.any(axis=1) & ~test.all(axis=1)).mean())
    assert np.mean(divided) < 1.05 * (1 - 0.2**size - 0.8**size)


def misses(population, score, **arguments):
    """The RMSE of the test score against the score on fresh rows, over a random split's."""
    errors = []
    for seed in range(60):
        frame, fresh = population(600, seed), population(5000, 1000 + seed)
        at_random = by_default(frame, method="random", random_state=seed)
        for test in (by_default(frame, **arguments), at_random):
            errors.append(np.subtract(*score(frame[~test], frame[test], fresh)))
    ours, random = np.sqrt(np.square(errors).reshape(-1, 2).mean(axis=0))
    return ours / random


def test_the_auc_is_about_twice_as_precise_as_at_random():
    def population(n, seed):
        frame = regression(n, seed)
        return frame.assign(y=frame.y - 0.5 * frame.a > 0.5)

    def auc(train, *others):
        model = LogisticRegression().fit(train.drop(columns="y"), train.y)
        return [roc_auc_score(d.y, model.decision_function(d.drop(columns="y"))) for d in others]

    assert misses(population, auc) < 0.65


@pytest.mark.parametrize(("learner", "most"), [(least_squares, 0.6), (five_neighbours, 0.6)])
def test_a_squared_error_is_more_precise_than_at_random(learner, most):
    def loss(train, *others):
        x, y = train[["a", "b", "c"]].to_numpy(), train.y.to_numpy()
        return [
            np.square(learner(x, y, d[["a", "b", "c"]].to_numpy()) - d.y).mean() for d in others
        ]

    assert misses(regression, loss) < most
