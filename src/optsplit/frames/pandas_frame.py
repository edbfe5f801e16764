"""The adapter for pandas."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from optsplit.common.arrays import Array
from optsplit.frames.column import Column
from optsplit.frames.frame import Frame, Header
from optsplit.frames.pandas_series import read_series


class PandasFrame(Frame):
    def __init__(self, native: pd.DataFrame) -> None:
        self.header = Header(list(native.columns), native.index.names)
        self.native = native.copy(deep=False)
        self._by_position = native.copy(deep=False)  # three times as fast to read as iloc
        self._by_position.columns = pd.RangeIndex(native.shape[1])

    @property
    def n_rows(self) -> int:
        return len(self.native)

    def read(self, key: str, rows: Array | None = None) -> Column:
        if key in self.header.keys:
            series = self._by_position[self.header.keys[key]]
        else:
            series = pd.Series(self.native.index.get_level_values(self.header.index_keys[key]))
        return read_series(series if rows is None else series.take(rows), rows is not None)

    def peek(self, keys: Sequence[str], n_rows: int) -> dict[str, Column]:
        return {
            key: read_series(self._by_position[self.header.keys[key]].iloc[:n_rows]) for key in keys
        }

    def select(self, mask: Array) -> pd.DataFrame:
        return self.native.take(np.flatnonzero(mask))

    def with_labels(self, name: Any, codes: Array, parts: Sequence[str]) -> pd.DataFrame:
        labelled = self.native.copy(deep=False)  # pandas copies on write
        labelled[name] = pd.Categorical.from_codes(codes, pd.Index(parts))
        return labelled

    @staticmethod
    def new(data: Mapping[str, Any]) -> pd.DataFrame:
        return pd.DataFrame(dict(data))
