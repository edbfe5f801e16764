"""A frame, and the index of each row's part."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from optsplit.common.arrays import Array
lazy from optsplit.frames.frame import Frame


class Labelled(Protocol):
    @property
    def frame(self) -> Frame: ...

    @property
    def labels(self) -> Array: ...

    def select(self, part: int) -> Any: ...

    def with_labels(self, name: Any, parts: Sequence[str]) -> Any: ...

    def testing(self, fold: int) -> Labelled:
        """The same rows, labelled 1 in this fold and 0 elsewhere."""


@dataclass(frozen=True)
class LabelledFrame:
    frame: Frame
    labels: Array  # int8, or wider for many folds

    def select(self, part: int) -> Any:
        return self.frame.select(self.labels == part)

    def with_labels(self, name: Any, parts: Sequence[str]) -> Any:
        return self.frame.with_labels(name, self.labels, parts)

    def testing(self, fold: int) -> Labelled:
        return LabelledFrame(self.frame, (self.labels == fold).view("i1"))
