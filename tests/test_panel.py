"""The losses that a split balances: the user's own estimator's, and those of awkward responses."""

import numpy as np
import pandas as pd
import pytest
from helpers import parts_of, public, regression, share_of_random
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

import optsplit


def ripple(values):
    """Too fine for the built-in models to follow."""
    return np.sin(40 * values)


class Knowing(BaseEstimator):
    def fit(self, x, y):
        return self

    def predict(self, x):
        return 100 + 30 * ripple(x.sum(axis=1))


class KnowingClasses(Knowing):
    def fit(self, x, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, x):
        return self.classes_[np.digitize(ripple(x.sum(axis=1)), [0, 0.7][: len(self.classes_) - 1])]


@pytest.mark.parametrize("classes", [None, ["no", "yes"], [False, True], ["low", "mid", "top"]])
def test_an_estimators_own_losses_are_balanced(make_local, rng, classes):
    frame = regression(600).drop(columns="y")
    model = (KnowingClasses() if classes else Knowing()).fit(frame, classes)
    predicted = model.predict(frame.to_numpy())
    if classes:
        y = np.where(rng.random(600) < 0.3, rng.choice(classes, 600), predicted)
        losses = 1.0 * (y != predicted)
    else:
        y = predicted + 10 * rng.normal(size=600)
        losses = np.square(y - predicted)
    frame["y"] = pd.Series(y).mask(frame.index < 20)  # rows without a response shift the others
    losses = np.where(frame.index < 20, 0, losses - losses[20:].mean())

    def imbalance(**arguments):
        call = {"target": "y", "test_size": 0.2} | arguments
        tests = [
            parts_of(make_local(frame), **call, random_state=seed) == "test" for seed in range(15)
        ]
        return np.square(np.array(tests) @ losses).mean() ** 0.5

    assert imbalance(estimator=model) < 0.5 * imbalance()


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (LogisticRegression(), lambda d: np.where(d.y > 0, "up", "down")),
        (RidgeClassifier(), lambda d: (d.y > 0).astype(int)),
        (Ridge(), lambda d: 3 + 4 * (d.y > 0)),
        (DecisionTreeClassifier(), lambda d: d.y.round().astype(int)),
        (DecisionTreeClassifier(), lambda d: (4 * d.y).round().astype(str)),
        (LogisticRegression(), lambda d: d.index == 0),
    ],
)
def test_an_estimator_may_have_any_labels(make_local, estimator, y):
    frame = make_local(regression(200).assign(y=y))
    first, again = (parts_of(frame, target="y", estimator=estimator, test_size=40) for _ in "12")
    assert (first == "test").sum() == 40 and (first == again).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimator": Ridge(-1)}, "estimator Ridge could not be fitted"),
        ({"estimator": Ridge}, "estimator must be an object"),
        ({"estimator": Ridge(), "method": "random"}, "estimator has nothing to do"),
        ({"estimator": Ridge(), "target": None}, "needs a response"),
        ({"estimator": Ridge(), "target": ["y", "a"]}, "needs one response"),
    ],
)
def test_an_estimator_that_cannot_be_used_is_refused(make_local, arguments, message):
    with pytest.raises(optsplit.OptsplitError, match=message):
        make_local(regression()).optsplit.split(**{"target": "y", "test_size": 0.2} | arguments)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [3, 12, 13, 200, 3500])
@pytest.mark.parametrize(
    "y",
    [
        lambda d: d.a,
        lambda d: d.a > d.a.median(),
        lambda d: d.index == 0,
        lambda d: d.y.mask(d.index > 1),
        lambda d: d.y.mask(d.index == 0, 1e12),
        lambda d: 1e-200 * d.y,
        lambda d: (d.index // 2).astype(str),
    ],
    ids=["exact", "separable", "one event", "two known", "outlier", "tiny", "many classes"],
)
def test_awkward_responses_split_quietly(n, y):
    frame = regression(n).assign(y=y, w=np.arange(n) % 3)
    for arguments in ({}, {"weights": "w"}):
        parts = parts_of(frame, "y ~ a + b + c", test_size=n // 3, **arguments)
        assert (parts == "test").sum() == n // 3


def test_a_nearly_certain_class_does_not_cost_the_predictors_balance():
    airports = public("nycflights13", "airports")
    for seed in range(10):
        tested = parts_of(airports, target="tzone", test_size=0.2, random_state=seed) == "test"
        assert share_of_random(airports[["lat", "lon", "alt", "tz"]], tested) < 0.8
