"""An estimator's predictions of rows that it was not fitted to."""

import numpy as np

from optsplit.balance.panel.outcome import Outcome
from optsplit.common.arrays import Array
from optsplit.evaluation.learners.inputs import (
    blaming,
    check_estimator,
    fitted,
    in_callers_settings,
    inputs_of,
    predictions,
)
from optsplit.model.prepare import Prepared


def predict_held_out(prepared: Prepared, outcome: Outcome, folds: Array) -> Array:
    """Each row's prediction by a fit to the other folds, in the form of `outcome.values`."""
    estimator = prepared.options.estimator
    check_estimator(estimator, "estimator")
    inputs = inputs_of(prepared)
    x, y = inputs.x, inputs.y
    predicted = np.tile(outcome.values.mean(axis=0), (len(y), 1))

    def predict(fold: int) -> None:
        is_held = folds == fold
        if not outcome.values[~is_held].std(axis=0).any():  # there is nothing to learn
            return
        model = fitted(estimator, x[~is_held], y[~is_held], fold)
        if outcome.codes is not None and hasattr(model, "classes_"):
            predicted[is_held] = predictions(model, x[is_held], outcome.shown_among(y))
        else:
            predicted[is_held] = _on_scale(np.ravel(model.predict(x[is_held])), y, outcome)

    with blaming(estimator):
        prepared.options.workers.map(
            in_callers_settings(predict), np.unique(folds).tolist(), "Refitting"
        )
    return np.nan_to_num(predicted)


def _on_scale(guesses: Array, y: Array, outcome: Outcome) -> Array:
    """Plain predictions of `y`, coded as `y` is in the outcome's columns."""
    if y.dtype == object or (outcome.codes is not None and outcome.values.shape[1] > 1):
        return guesses[:, None] == outcome.shown_among(y)
    y = y.astype(float)
    low, high = y.argmin(), y.argmax()
    along = (guesses.astype(float) - y[low]) / (y[high] - y[low])
    return outcome.values[low] + np.outer(along, outcome.values[high] - outcome.values[low])
