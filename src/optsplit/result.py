"""The result of a split."""

import pickle
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.constraints.notes import Findings, describe_rarest, describe_unseen
from optsplit.evaluation.report.measure import build_report
from optsplit.evaluation.report.report import Report, describe_sizes
from optsplit.evaluation.score.evaluation import Evaluation
from optsplit.evaluation.score.precision import describe_precision
from optsplit.evaluation.score.trial import Trial, why_no_interval
from optsplit.evaluation.score.truth import Truth
from optsplit.frames.labelled import Labelled
from optsplit.model.prepare import Prepared, prepare
from optsplit.model.ratio import Ratio, describe_columns
from optsplit.options import Options, is_number


class Split[FrameT]:
    """The parts of a frame. It unpacks to ``train, test`` or ``train, validation, test``."""

    def __init__(
        self, labelled: Labelled, findings: Findings, options: Options, ratio: Ratio | None
    ) -> None:
        self._labelled = labelled
        self._options = replace(options, estimator=None, random_state=0)
        self._parts: dict[str, FrameT] = {}
        self._units, self._rarest, self._metric = findings.units, findings.rarest, findings.metric
        #: The ratio that set the sizes, or None if ``test_size`` or the number of folds did.
        self.ratio = ratio
        #: The rows in each part.
        self.sizes = dict(zip(options.parts, findings.sizes, strict=True))
        #: ``"numeric"`` or ``"classes"`` for each response.
        self.responses = findings.responses
        #: The columns that cannot inform a model, and so were not balanced, each with the reason.
        self.carried = findings.carried
        #: For each categorical predictor, the levels that train lacks.
        self.unseen_levels = findings.unseen_levels
        #: Promises that could not all be kept, and anything else worth knowing.
        self.notes = (*(ratio.notes if ratio else ()), *findings.notes)

    def _part(self, name: str) -> FrameT:
        if name not in self._parts:
            self._parts[name] = self._labelled.select(list(self.sizes).index(name))
        return self._parts[name]

    @property
    def train(self) -> FrameT:
        """The train rows, with the input's type, dtypes, index and row order."""
        return self._part("train")

    @property
    def validation(self) -> FrameT | None:
        """The validation rows, or None in a split into two."""
        return self._part("validation") if "validation" in self.sizes else None

    @property
    def test(self) -> FrameT:
        """The test rows."""
        return self._part("test")

    @property
    def labels(self) -> Array:
        """For each row, the index of its part among :attr:`sizes`."""
        return self._labelled.labels.copy()

    @property
    def positions(self) -> dict[str, Array]:
        """The sorted row positions of each part."""
        return {
            part: np.flatnonzero(self._labelled.labels == code)
            for code, part in enumerate(self.sizes)
        }

    def labelled(self, column: Any = "split") -> FrameT:
        """The input plus one categorical column that names each row's part."""
        frame: FrameT = self._labelled.with_labels(column, tuple(self.sizes))
        return frame

    def evaluate(self, model: Any, scoring: Any = None, level: float = 0.95) -> Evaluation:
        """Score a model on test, with an interval that uses the balance.

        Parameters
        ----------
        model
            An estimator, of which a copy is fitted to train. Or predictions from any library, in
            the order of :attr:`test`: numbers; for two classes, the probability of the last in
            sorted order; for more, labels or a column of probabilities for each; for survival,
            risk scores, higher for an earlier event.
        scoring
            scikit-learn's name for a metric, a scorer, or ``"concordance"``. The default is RMSE,
            AUC for two classes, accuracy for more, and concordance for survival.
        level
            The share of such intervals that are to hold the score on fresh rows.
        """
        if not (is_number(level) and 0 < level < 1):
            raise OptsplitError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
        return self._trial(prepare(self._labelled.frame, self._options, 2)).evaluate(
            model, scoring, level
        )

    @cached_property
    def margin(self) -> float | None:
        """Half the width of the 95% interval that the selected model will get.

        For RMSE it is a share of that, and else in the metric's own units. It is None without one
        response, and where there would be no interval.
        """
        if self._metric is None or why_no_interval(self._options):
            return None
        prepared = prepare(self._labelled.frame, self._options, 2)
        try:
            return self._trial(prepared).margin(prepared.model.selected_design(self.ratio))
        except OptsplitError:  # too few rows or outcomes for any score
            return None

    def _trial(self, prepared: Prepared, truth: Truth | None = None) -> Trial:
        return Trial(prepared, truth or Truth.of(prepared), self._labelled.labels, self._units)

    def report(self) -> Report:
        """Measure how far this split can be trusted."""
        prepared = prepare(self._labelled.frame, self._options, 2)
        if not (self.sizes["train"] and self.sizes["test"]):
            raise OptsplitError(
                "A report needs rows in both train and test, and keep left one empty."
            )
        return build_report(prepared, self._labelled.labels, tuple(self.sizes))

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, ready for JSON."""
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return public | {
            "ratio": self.ratio.to_dict() if self.ratio else None,
            "notes": list(self.notes),
            "margin": self._shown_margin(),
        }

    def __iter__(self) -> Iterator[FrameT]:
        return map(self._part, self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> FrameT:
        return self._part(list(self.sizes)[index])

    def __repr__(self) -> str:
        lines = [
            *([self.ratio.explain()] if self.ratio else []),
            *describe_columns(self.responses, self.carried),
            *([describe_rarest(self._rarest)] if self._rarest else []),
            *describe_precision(self._metric, self._shown_margin(), self._rarest, self.sizes),
            *self.notes,
            *describe_unseen(self.unseen_levels)[:3],
        ]
        return "\n  ".join([describe_sizes(self.sizes), *lines])

    def _shown_margin(self) -> float | None:
        try:
            return self.margin
        except OptsplitError:  # on Dask, or where a formula's function did not survive pickling
            return None

    def __getstate__(self) -> dict[str, Any]:
        """The parts are taken again on demand; a formula's lambda cannot travel."""
        options = self._options
        if options.namespace:
            portable = {name: value for name, value in options.namespace.items() if _pickles(value)}
            options = replace(options, namespace=portable)
        return vars(self) | {"_parts": {}, "_options": options}


def _pickles(value: object) -> bool:
    try:
        pickle.dumps(value)
    except pickle.PicklingError, TypeError, AttributeError:
        return False
    return True
