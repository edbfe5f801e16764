"""The metrics that have an interval.

Each gives its value and every row's influence: centred numbers whose mean errs as the value does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.evaluation.score.pairs import concordance
from optsplit.evaluation.score.truth import Guess, Need, Truth

type Measured = tuple[float, Array]
type Scale = Literal["error", "share", "explained"]  # above 0; from 0 to 1; below 1

CLASSES = ("two classes", "classes")
MISSING_NEED = {
    "values": "predicted numbers",
    "picked": "labels or probabilities",
    "scores": "probabilities or scores, and not hard labels. Use predict_proba",
    "chances": "probabilities, and not hard labels or scores. Use predict_proba",
}


@dataclass(frozen=True)
class Metric:
    name: str  # scikit-learn's, without neg_
    title: str
    kinds: tuple[str, ...]  # of response
    need: Need
    scale: Scale
    compute: Callable[[Truth, Guess], Measured]

    def check(self, truth: Truth) -> None:
        if truth.kind not in self.kinds or (self.need == "values" and truth.y.dtype == object):
            raise OptsplitError(
                f"scoring={self.name!r} does not suit a response of {truth.kind}. "
                f"Use one such as {default_metric(truth).name!r}."
            )

    def measure(self, truth: Truth, guess: Guess) -> Measured:
        if getattr(guess, self.need) is None:
            raise OptsplitError(f"The {self.title} needs {MISSING_NEED[self.need]}.")
        return self.compute(truth, guess)


def _mean(losses: Array, truth: Truth) -> Measured:
    weights = truth.weights / truth.weights.mean()
    mean = float(weights @ losses / len(losses))
    return mean, weights * (losses - mean)


def _squared(truth: Truth, guess: Guess) -> Measured:
    return _mean(np.square(truth.y - guess.values), truth)


def _root_squared(truth: Truth, guess: Guess) -> Measured:
    mean, influence = _squared(truth, guess)
    return mean**0.5, influence / (2 * mean**0.5 or 1)


def _absolute(truth: Truth, guess: Guess) -> Measured:
    return _mean(np.abs(truth.y - guess.values), truth)


def _explained(truth: Truth, guess: Guess) -> Measured:
    error, by_error = _squared(truth, guess)
    spread, by_spread = _mean(np.square(truth.y - _mean(truth.y, truth)[0]), truth)
    if not spread:
        return np.nan, by_spread
    return 1 - error / spread, (by_spread * error / spread - by_error) / spread


def _accuracy(truth: Truth, guess: Guess) -> Measured:
    return _mean(np.asarray(guess.picked == truth.codes, float), truth)


def _own_chances(truth: Truth, guess: Guess) -> Array:
    assert truth.codes is not None
    return (guess.chances * (truth.codes[:, None] == guess.columns)).sum(axis=1)


def _log_loss(truth: Truth, guess: Guess) -> Measured:
    return _mean(-np.log(np.maximum(_own_chances(truth, guess), np.finfo(float).eps)), truth)


def _brier(truth: Truth, guess: Guess) -> Measured:
    assert guess.chances is not None
    squares = np.square(guess.chances).sum(axis=1) - 2 * _own_chances(truth, guess) + 1
    return _mean(squares / (2 if truth.kind == "two classes" else 1), truth)


def _auc(truth: Truth, guess: Guess) -> Measured:
    assert truth.codes is not None and guess.scores is not None
    return concordance(1 - truth.codes, truth.codes, guess.scores, truth.weights)


def _harrells(truth: Truth, guess: Guess) -> Measured:
    """A row that is censored at an event's time outlives it."""
    assert truth.codes is not None and guess.scores is not None
    steps = 2 * np.unique(truth.y, return_inverse=True)[1] + 1 - truth.codes
    return concordance(steps, truth.codes, guess.scores, truth.weights)


_NUMERIC = ("numbers", "two classes")
METRICS = {
    metric.name: metric
    for metric in (
        Metric("root_mean_squared_error", "RMSE", _NUMERIC, "values", "error", _root_squared),
        Metric("mean_squared_error", "MSE", _NUMERIC, "values", "error", _squared),
        Metric("mean_absolute_error", "MAE", _NUMERIC, "values", "error", _absolute),
        Metric("r2", "R²", _NUMERIC, "values", "explained", _explained),
        Metric("accuracy", "accuracy", CLASSES, "picked", "share", _accuracy),
        Metric("log_loss", "log loss", CLASSES, "chances", "error", _log_loss),
        Metric("brier_score", "Brier score", CLASSES, "chances", "error", _brier),
        Metric("roc_auc", "AUC", ("two classes",), "scores", "share", _auc),
        Metric("concordance", "concordance", ("survival",), "scores", "share", _harrells),
    )
}
DEFAULTS = {
    "numbers": "root_mean_squared_error",
    "two classes": "roc_auc",
    "classes": "accuracy",
    "survival": "concordance",
}


def default_metric(truth: Truth) -> Metric:
    return METRICS[DEFAULTS[truth.kind]]


def known_metric(scoring: object) -> Metric | None:
    """By scikit-learn's name, or by an error's name without its neg_."""
    metric = METRICS.get(scoring.removeprefix("neg_")) if isinstance(scoring, str) else None
    return metric if metric and (metric.scale == "error" or scoring == metric.name) else None
