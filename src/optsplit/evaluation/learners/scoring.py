"""scikit-learn's scorers, for the metrics that are not ours."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError, require_extra, suggestion
from optsplit.evaluation.score.truth import Guess, Truth


def scorer_of(scoring: Any) -> Any:
    metrics = require_extra("sklearn.metrics", "sklearn")
    try:
        if not (isinstance(scoring, str) or callable(scoring)):
            raise TypeError("Pass one name, or one scorer.")
        return metrics.check_scoring(scoring=scoring)
    except (TypeError, ValueError) as error:
        names = [*metrics.get_scorer_names(), "concordance"]
        advice = suggestion(scoring, names) if isinstance(scoring, str) else error
        raise OptsplitError(f"scoring={scoring!r} is not a known scorer. {advice}") from None


def title_of(scoring: Any) -> str:
    function = getattr(scoring, "_score_func", scoring)  # what make_scorer was given
    return scoring if isinstance(scoring, str) else getattr(function, "__name__", "score")


def other_score(scorer: Any, model: Any, x: Array | None, truth: Truth, guess: Guess) -> float:
    """Without `x`, there is no model but its `guess`."""
    if x is None or not (hasattr(model, "__sklearn_tags__") or inspect.isfunction(scorer)):
        model = _Replay(truth, guess)
    is_weighted = np.ptp(truth.weights) > 0 and not inspect.isfunction(scorer)
    return float(
        scorer(model, x, truth.y, **{"sample_weight": truth.weights} if is_weighted else {})
    )


@dataclass(frozen=True)
class _Replay:
    """A guess, in the shape of the estimator that a scorer asks for it."""

    truth: Truth
    guess: Guess

    @property
    def classes_(self) -> Array:
        return np.array(self.truth.classes, self.truth.y.dtype)

    def predict(self, x: Any) -> Array:
        predicted = (
            self.guess.values if self.guess.picked is None else self.classes_[self.guess.picked]
        )
        if predicted is None:
            raise OptsplitError("This metric needs labels or predicted numbers, and not scores.")
        return predicted

    def predict_proba(self, x: Any) -> Array:
        if self.guess.chances is None or self.guess.columns is None:
            raise OptsplitError("This metric needs probabilities. Use predict_proba.")
        return self.guess.chances @ (self.guess.columns[:, None] == np.arange(len(self.classes_)))

    def __sklearn_tags__(self) -> Any:
        utils = require_extra("sklearn.utils", "sklearn")
        kind = "classifier" if self.truth.classes else "regressor"
        return utils.Tags(estimator_type=kind, target_tags=utils.TargetTags(required=True))
