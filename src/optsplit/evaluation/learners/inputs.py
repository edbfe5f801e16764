"""The arrays that an estimator is fitted to, a fresh copy of it, and its predictions."""

import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optsplit.common import limits
from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.model.candidates import Candidates
from optsplit.model.design import Design
from optsplit.model.prepare import Prepared


@dataclass(frozen=True)
class Inputs:
    """The model matrix, in the columns' own units and with no intercept, and the response.

    `rows` are the rows of the table that have a response.
    """

    x: Array
    y: Array
    rows: Array
    has_classes: bool


def inputs_of(prepared: Prepared) -> Inputs:
    table, responses = prepared.table, prepared.model.responses
    if prepared.roles.is_survival:
        raise OptsplitError(
            "An estimator cannot be fitted to Surv(). Fit it to train, and evaluate its risk "
            "scores."
        )
    if len(responses) != 1:
        raise OptsplitError(
            f"An estimator needs one response, not {len(responses)}. Pass a target or a formula."
        )
    [(name, kind)] = responses.items()
    candidates = Candidates.for_every_row(prepared.roles, table.profiles, prepared.options.degree)
    # Dates in seconds would dwarf every other column, so they are standardised.
    raw = {
        label: replace(factor, is_raw=factor.profiles[0].kind != "time")
        for label, factor in candidates.factors.items()
    }
    design = Design(replace(candidates, factors=raw), candidates.terms)
    columns = slice(int(design.has_intercept), design.width)
    width = columns.stop - columns.start
    if not width:
        raise OptsplitError("An estimator needs a predictor that varies, and there is none.")
    limits.check(
        table.n_rows * width, limits.MATRIX_CELLS, "model matrix cells", "Use fewer rows or terms."
    )
    x = table.fill(
        np.empty((table.n_rows, width)), lambda chunk: design.matrix(chunk)[columns].T, design.width
    )
    response = table.columns[name]
    rows = np.flatnonzero(~response.missing)
    return Inputs(x[rows], response[rows].decoded(), rows, kind == "classes")


def check_estimator(estimator: Any, argument: str) -> None:
    if isinstance(estimator, type) or not (
        hasattr(estimator, "fit") and hasattr(estimator, "predict")
    ):
        raise OptsplitError(
            f"{argument} must be an object with fit and predict, such as Ridge(), not "
            f"{estimator!r}."
        )


@contextmanager
def blaming(estimator: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        name = type(estimator).__name__
        raise OptsplitError(f"estimator {name} could not be fitted: {error}") from error


def fitted(estimator: Any, x: Array, y: Array, seed: int) -> Any:
    """A fitted copy. An unseeded estimator gets `seed`, so that the call is repeatable."""
    if hasattr(estimator, "__sklearn_clone__"):
        fresh = estimator.__sklearn_clone__()
        unseeded = [
            name
            for name, value in fresh.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        fresh.set_params(**dict.fromkeys(unseeded, seed))
    else:
        fresh = copy.deepcopy(estimator)
    fresh.fit(x.copy(), y.copy())
    return fresh


def in_callers_settings[Item, Result](task: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """scikit-learn's settings belong to a thread, so each of ours takes on the caller's."""
    if (sklearn := sys.modules.get("sklearn")) is None:
        return task
    settings = sklearn.get_config()

    def run(item: Item) -> Result:
        with sklearn.config_context(**settings):
            return task(item)

    return run


def predictions(model: Any, x: Array, classes: Array | None = None) -> Array:
    """One column of predictions, or one of probabilities for each class."""
    if not hasattr(model, "classes_"):
        return np.asarray(model.predict(x), float).reshape(len(x), 1)
    classes = model.classes_ if classes is None else classes
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(x) @ (model.classes_[:, None] == classes))
    return np.asarray(model.predict(x)[:, None] == classes, float)
