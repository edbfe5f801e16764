"""A Dask frame and its labels, which stay on the cluster at one byte a row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.distributed.partitions import each
from optsplit.frames.pandas_frame import PandasFrame


@dataclass(frozen=True)
class LabelledPartitions:
    """`align` turns a partition and its entry of `stored` into labels in the partition's order."""

    native: Any
    pieces: Sequence[Any]
    stored: Sequence[Any]
    align: Callable[[pd.DataFrame, Any], Array]
    sizes: Sequence[int]

    @property
    def frame(self) -> NoReturn:
        raise OptsplitError(
            "positions and report() cannot be distributed. Use label() for each row's part, and "
            "optsplit.assess on parts that fit in memory."
        )

    labels = frame

    def count(self, part: int) -> int:
        return int(self.sizes[part])

    def select(self, part: int) -> Any:
        return self._map(lambda frame, labels: frame.select(labels == part))

    def with_labels(self, name: Any, parts: tuple[str, ...]) -> Any:
        return self._map(lambda frame, labels: frame.with_labels(name, labels, parts))

    def _map(self, build: Callable[[PandasFrame, Array], pd.DataFrame]) -> Any:
        align = self.align
        built = each(
            lambda rows, stored: build(PandasFrame(rows), align(rows, stored)),
            self.pieces,
            self.stored,
        )
        meta = build(PandasFrame(self.native._meta), np.zeros(0, np.int8))
        divisions = (
            self.native.divisions if len(self.pieces) == self.native.npartitions else (None,)
        )
        with dask.config.set({"dataframe.convert-string": False}):  # the dtypes stay as they are
            return dd.from_delayed(
                built,
                meta=meta,
                divisions=None if None in divisions else divisions,
                verify_meta=False,
            )
