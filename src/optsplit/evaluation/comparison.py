"""Several estimators' scores on the same splits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from optsplit import plots
from optsplit.common.errors import OptsplitError, suggestion
from optsplit.model.ratio import Ratio


@dataclass(frozen=True, repr=False)
class Comparison:
    """Test scores of several estimators on the same splits. Higher is better."""

    #: The ratio that set the sizes, or None if ``test_size`` did.
    ratio: Ratio | None
    #: The first error of each estimator that failed. Its failed scores are NaN.
    failures: dict[str, str]
    _scores: pd.DataFrame = field(compare=False)
    _differences: pd.DataFrame = field(compare=False)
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

    def differences(self) -> Any:
        """How much worse each estimator is than the best, with a 95% interval: ``low`` to ``high``.

        Both are scored on the same rows, so this is sharper than comparing standard errors.
        ``is_worse`` says whether the interval lies above 0. It is NaN for a metric without a
        standard error, and for a split that has no valid interval.
        """
        return self._native(self._differences)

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
        summary = self._summary().merge(
            self._differences[["estimator", "metric", "is_worse", "low"]]
        )
        is_error = summary["metric"].str.startswith("neg_")
        verdicts = np.where(summary["is_worse"], "worse", "may be as good")
        shown = pd.DataFrame(
            {
                "model": summary["estimator"],
                "metric": summary["metric"].str.removeprefix("neg_"),
                "score": summary["mean"].mask(is_error, -summary["mean"]),
                "standard error": summary["standard_error"],
                "against the best": np.where(summary["low"].isna(), "", verdicts),
            }
        )
        is_best = ~summary["metric"].duplicated() & summary["mean"].notna()
        shown.loc[is_best, "against the best"] = "best"
        head = f"Mean test scores over {self._scores['repeat'].nunique():,} splits, best first:"
        table = shown.to_string(index=False, float_format="{:.4g}".format, na_rep="")
        return "\n".join([head, table, *failed])
