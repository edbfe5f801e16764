"""Fit and score several estimators on repeated splits, and test their differences."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.common.workers import single_threaded_blas
from optsplit.evaluation.comparison import Comparison
from optsplit.evaluation.learners.inputs import (
    check_estimator,
    fitted,
    in_callers_settings,
    inputs_of,
)
from optsplit.evaluation.learners.scoring import other_score, scorer_of, title_of
from optsplit.evaluation.score.interval import Spread, half_width, spread_of
from optsplit.evaluation.score.metrics import Metric, known_metric
from optsplit.evaluation.score.trial import Trial, why_no_interval
from optsplit.evaluation.score.truth import Guess, Truth
from optsplit.model.prepare import Prepared
from optsplit.model.ratio import Ratio

LEVEL = 0.95
# However often they are split, the rows are one sample, and each helps to predict the others. So
# the variance of a mean over splits falls no lower than that of a mean over half the rows.
LASTING = 2.0


@dataclass(frozen=True)
class _Score:
    value: float = np.nan  # higher is better
    influence: Array | None = None
    failure: str | None = None


def run_comparison(
    prepared: Prepared,
    truth: Truth,
    made: Iterable[tuple[Ratio | None, Trial]],
    estimators: Mapping[str, Any],
    scoring: Any,
) -> Comparison:
    """`made` yields each split's ratio and trial, and is not started until all is checked."""
    options = prepared.options
    if not isinstance(estimators, Mapping) or not estimators:
        raise OptsplitError("estimators must map names to estimators, such as {'ridge': Ridge()}.")
    for name, estimator in estimators.items():
        check_estimator(estimator, f"estimators[{name!r}]")
    x = inputs_of(prepared).x
    metrics = _metrics(scoring, truth)
    needs = [each.need if isinstance(each, Metric) else "chances" for each in metrics.values()]
    ratios, trials = zip(*made, strict=True)
    seed = int(options.generator().integers(2**31))

    def score(task: tuple[str, int]) -> dict[str, _Score]:
        estimator, trial = estimators[task[0]], trials[task[1]]
        try:
            model = fitted(estimator, x[trial.is_train], truth.y[trial.is_train], seed)
            guess = Guess.from_model(model, x[trial.is_test], truth, needs)
        except Exception as error:
            return dict.fromkeys(metrics, _failed(error))
        tested = model, x[trial.is_test], trial.tested, guess
        return {name: _score(metric, *tested) for name, metric in metrics.items()}

    tasks = [(name, repeat) for name in estimators for repeat in range(len(trials))]
    with single_threaded_blas():
        results = options.workers.map(in_callers_settings(score), tasks, "Comparing")
    found: dict[str, dict[str, list[_Score]]] = {metric: {} for metric in metrics}
    failures: dict[str, str] = {}
    rows = []
    for (name, repeat), scores in zip(tasks, results, strict=True):
        for metric, each in scores.items():
            found[metric].setdefault(str(name), []).append(each)
            error = _spread(each.influence, trials[repeat]).variance ** 0.5
            rows.append((str(name), repeat, metric, each.value, error))
            if each.failure and str(name) not in failures:
                failures[str(name)] = each.failure
                warnings.warn(
                    f"Estimator {name!r} failed: {each.failure}", RuntimeWarning, stacklevel=3
                )
    table = pd.DataFrame(rows, columns=["estimator", "repeat", "metric", "score", "standard_error"])
    is_valid = why_no_interval(options) is None
    differences = pd.concat(
        _differences(metric, each, trials, is_valid) for metric, each in found.items()
    )
    return Comparison(ratios[0], failures, table, differences, prepared.frame.new)


def _metrics(scoring: Any, truth: Truth) -> dict[str, Any]:
    """By name: one of our metrics, or a scorer of scikit-learn's."""
    if scoring is None:
        scoring = "accuracy" if truth.classes else "neg_root_mean_squared_error"
    if not isinstance(scoring, Mapping):
        listed, scoring = scoring if isinstance(scoring, list | tuple) else [scoring], {}
        for at, each in enumerate(listed, 1):
            ours = known_metric(each)
            name = "neg_" * (ours.scale == "error") + ours.name if ours else title_of(each)
            scoring[f"{name} {at}" if name in scoring else name] = each
    if not scoring:
        raise OptsplitError("scoring is empty. Name a metric, or leave scoring out.")
    found = {}
    for name, each in scoring.items():
        ours = known_metric(each)
        found[str(name)] = ours if ours and truth.kind in ours.kinds else scorer_of(each)
    return found


def _score(metric: Any, model: Any, x: Array, truth: Truth, guess: Guess) -> _Score:
    try:
        if not isinstance(metric, Metric):
            return _Score(other_score(metric, model, x, truth, guess))
        value, influence = metric.measure(truth, guess)
    except Exception as error:
        return _failed(error)
    return _Score(
        -value if metric.scale == "error" else value, None if np.isnan(value) else influence
    )


def _failed(error: Exception) -> _Score:
    return _Score(failure=f"{type(error).__name__}: {error}")


def _spread(influence: Array | None, trial: Trial) -> Spread:
    if influence is None:
        return Spread(np.nan, np.nan, np.nan)
    return spread_of(influence, trial.is_test, trial.owners)


def _differences(
    metric: str, scores: Mapping[str, list[_Score]], trials: Sequence[Trial], is_valid: bool
) -> pd.DataFrame:
    """From the best of the estimators that never failed, if there is one."""
    means = pd.Series({name: np.mean([each.value for each in own]) for name, own in scores.items()})
    means = means.sort_values(ascending=False, kind="stable")
    level = 1 - (1 - LEVEL) / max(means.count() - 1, 1)  # shared among the rivals
    shrinkage = min(1, 1 / len(trials) + LASTING * trials[0].is_test.mean())
    rows = []
    for name in means.index:
        spreads = []
        for best, own, trial in zip(scores[means.index[0]], scores[name], trials, strict=True):
            has_both = is_valid and best.influence is not None and own.influence is not None
            spreads.append(_spread(best.influence - own.influence if has_both else None, trial))  # type: ignore[operator]
        variance, freedom = np.mean([(each.variance, each.freedom) for each in spreads], axis=0)
        half = half_width(Spread(shrinkage * variance, freedom, variance), level)
        gap = means.iloc[0] - means[name]
        rows.append(
            (
                name,
                metric,
                gap,
                (shrinkage * variance) ** 0.5,
                gap - half,
                gap + half,
                bool(gap > half),
            )
        )
    return pd.DataFrame(
        rows,
        columns=["estimator", "metric", "difference", "standard_error", "low", "high", "is_worse"],
    )
