"""scikit-learn's scorers, and the standard error of a score that is built from per-row losses."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optsplit.common.arrays import Array, dense_codes
from optsplit.common.errors import OptsplitError, require_extra, suggestion


def scorers(scoring: Any, has_classes: bool) -> dict[str, tuple[Any, Any]]:
    """For each metric's name: what was asked for, and the scorer."""
    metrics = require_extra("sklearn.metrics", "sklearn")
    if scoring is None:
        scoring = "accuracy" if has_classes else "neg_root_mean_squared_error"
    if not isinstance(scoring, Mapping):
        listed = scoring if isinstance(scoring, list | tuple) else [scoring]
        scoring = {
            each if isinstance(each, str) else getattr(each, "__name__", "score"): each
            for each in listed
        }
    found = {}
    for name, each in scoring.items():
        try:
            found[str(name)] = each, metrics.check_scoring(scoring=each)
        except (TypeError, ValueError) as error:
            advice = (
                suggestion(each, metrics.get_scorer_names()) if isinstance(each, str) else error
            )
            raise OptsplitError(f"scoring={each!r} is not a known scorer. {advice}") from None
    return found


def standard_error(metric: Any, model: Any, x: Array, y: Array, groups: Array | None) -> float:
    """The sampling error of the score on these rows, with each group counted once; else NaN."""
    influence = _influence(metric, model, x, y)
    if influence is None:
        return np.nan
    deviations = influence - influence.mean()
    if groups is not None:
        deviations = np.bincount(dense_codes(groups), deviations)
    count = len(deviations)
    return (
        float(np.sqrt(np.square(deviations).sum() * count / (count - 1)) / len(y))
        if count > 1
        else np.nan
    )


def _influence(metric: Any, model: Any, x: Array, y: Array) -> Array | None:
    """Values whose mean varies as the score does, to first order."""
    if metric == "accuracy":
        return np.asarray(model.predict(x) == y, float)
    if metric in ("neg_log_loss", "neg_brier_score"):
        chances, truth = model.predict_proba(x), y[:, None] == model.classes_
        if metric == "neg_log_loss":
            return np.log(np.maximum((chances * truth).sum(axis=1), 1e-15))
        return np.square(chances - truth).sum(axis=1) / (2 if truth.shape[1] == 2 else 1)
    if metric not in (
        "neg_mean_absolute_error",
        "neg_mean_squared_error",
        "neg_root_mean_squared_error",
        "r2",
    ):
        return None
    squares: Array = np.square(np.ravel(model.predict(x)) - y)
    if metric == "r2":
        spread = np.square(y - y.mean())
        return (squares - spread * squares.mean() / spread.mean()) / spread.mean()
    if metric == "neg_root_mean_squared_error":
        return squares / (2 * np.sqrt(squares.mean()) + 1e-300)
    return np.sqrt(squares) if metric == "neg_mean_absolute_error" else squares
