"""The result of a split."""

import pickle
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.constraints.notes import Findings, describe_unseen
from optsplit.evaluation.report.measure import build_report
from optsplit.evaluation.report.report import Report, describe_sizes
from optsplit.frames.labelled import Labelled
from optsplit.model.prepare import prepare
from optsplit.model.ratio import Ratio, describe_columns
from optsplit.options import Options


class Split[FrameT]:
    """The parts of a frame. It unpacks to ``train, test`` or ``train, validation, test``."""

    def __init__(
        self, labelled: Labelled, findings: Findings, options: Options, ratio: Ratio | None
    ) -> None:
        self._labelled = labelled
        self._options = replace(options, estimator=None, random_state=0)
        self._parts: dict[str, FrameT] = {}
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
        #: What yielded to what, and anything else worth knowing.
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
        }

    def __iter__(self) -> Iterator[FrameT]:
        return map(self._part, self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> FrameT:
        return self._part(list(self.sizes)[index])

    def __repr__(self) -> str:
        lines = [self.ratio.explain()] if self.ratio else ["Sizes as asked, so p was not estimated"]
        lines += [
            *describe_columns(self.responses, self.carried),
            *self.notes,
            *describe_unseen(self.unseen_levels)[:3],
        ]
        return "\n  ".join([describe_sizes(self.sizes), *lines])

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
