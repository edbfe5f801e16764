"""Score several estimators over repeated balanced splits."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from optsplit import plots
from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError, suggestion
from optsplit.common.workers import single_threaded_blas
from optsplit.constraints.keys import read_keys
from optsplit.evaluation.learners.inputs import check_estimator, fitted, inputs_of
from optsplit.evaluation.learners.scoring import scorers, standard_error
from optsplit.model.prepare import Prepared
from optsplit.model.ratio import Ratio

SCORE_COLUMNS = ["estimator", "repeat", "metric", "score", "standard_error"]


@dataclass(frozen=True, repr=False)
class Comparison:
    """Test scores of several estimators on the same splits. Higher is better."""

    #: The ratio that set the sizes, or None if ``test_size`` did.
    ratio: Ratio | None
    #: The first error of each estimator that failed. Its failed scores are NaN.
    failures: dict[str, str]
    _scores: pd.DataFrame = field(compare=False)
    _new_frame: Callable[[Mapping[str, Any]], Any] = field(compare=False)

    @property
    def scores(self) -> Any:
        """One row for each estimator, repeat and metric, in the input's library."""
        return self._native(self._scores)

    def summary(self) -> Any:
        """One row for each estimator and metric, best first.

        ``split_to_split_sd`` is only how much the score moves between balanced splits of these
        rows. ``standard_error``, from per-row losses, is the uncertainty about new data.
        """
        return self._native(self._summary())

    def plot(self, metric: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw a box of each estimator's scores, for the first metric unless one is named."""
        metrics = self._scores["metric"].unique()
        metric = metric or metrics[0]
        if metric not in metrics:
            raise OptsplitError(f"metric={metric!r} was not scored. {suggestion(metric, metrics)}")
        by_estimator = self._scores[self._scores["metric"] == metric].groupby(
            "estimator", sort=False
        )
        sign = -1 if metric.startswith("neg_") else 1
        boxes = {str(name): sign * rows["score"].dropna().to_numpy() for name, rows in by_estimator}
        return plots.score_boxes(boxes, metric.removeprefix("neg_"), ax)

    def _summary(self) -> pd.DataFrame:
        summary = self._scores.groupby(["estimator", "metric"], as_index=False).agg(
            mean=("score", "mean"),
            standard_error=("standard_error", "mean"),
            split_to_split_sd=("score", "std"),
            splits=("score", "count"),
        )
        return summary.sort_values(["metric", "mean"], ascending=[True, False])

    def _native(self, table: pd.DataFrame) -> Any:
        return self._new_frame({name: table[name].tolist() for name in table.columns})

    def __repr__(self) -> str:
        failed = [f"{name} failed: {error}" for name, error in self.failures.items()]
        caution = (
            "Judge by standard_error: split_to_split_sd understates the uncertainty about new data."
        )
        return "\n".join(
            [self._summary().to_string(index=False, float_format="{:.4g}".format), caution, *failed]
        )


def run_comparison(
    prepared: Prepared,
    made: Iterable[tuple[Ratio | None, Array]],
    estimators: Mapping[str, Any],
    scoring: Any,
) -> Comparison:
    """`made` yields each split's ratio and labels, and is not started until all is checked."""
    options = prepared.options
    if not isinstance(estimators, Mapping) or not estimators:
        raise OptsplitError("estimators must map names to estimators, such as {'ridge': Ridge()}.")
    for name, estimator in estimators.items():
        check_estimator(estimator, f"estimators[{name!r}]")
    inputs = inputs_of(prepared)
    metrics = scorers(scoring, inputs.has_classes)
    ratios, labels = zip(*made, strict=True)
    splits = [each[prepared.table.keys["row"][inputs.rows]] for each in labels]
    keys = read_keys(prepared.source.tables, prepared.roles, {}, options.parts).only().keys
    groups, seed = keys.get("groups"), int(options.generator().integers(2**31))

    def score(task: tuple[str, int]) -> tuple[list[tuple[Any, ...]], str | None]:
        name, repeat = task
        train, test = splits[repeat] == 0, splits[repeat] == len(options.parts) - 1
        x, y = inputs.x[test], inputs.y[test]
        tested_groups: Array | None = None if groups is None else groups[inputs.rows][test]
        found, failure, model = dict.fromkeys(metrics, (np.nan, np.nan)), None, None
        for metric, (asked, scorer) in metrics.items():
            try:
                model = (
                    fitted(estimators[name], inputs.x[train], inputs.y[train], seed)
                    if model is None
                    else model
                )
                found[metric] = (
                    float(scorer(model, x, y)),
                    standard_error(asked, model, x, y, tested_groups),
                )
            except Exception as error:
                failure = failure or f"{type(error).__name__}: {error}"
        return [(str(name), repeat, metric, *values) for metric, values in found.items()], failure

    tasks = [(name, repeat) for name in estimators for repeat in range(len(splits))]
    with single_threaded_blas():
        results = options.workers.map(score, tasks, "Comparing")
    failures: dict[str, str] = {}
    for (name, _), (_, failure) in zip(tasks, results, strict=True):
        if failure and str(name) not in failures:
            failures[str(name)] = failure
            warnings.warn(f"Estimator {name!r} failed: {failure}", RuntimeWarning, stacklevel=3)
    scores = pd.DataFrame([row for rows, _ in results for row in rows], columns=SCORE_COLUMNS)
    return Comparison(ratios[0], failures, scores, prepared.frame.new)
