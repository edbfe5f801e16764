"""One column of any library, as floats or as category codes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from optsplit.common.arrays import Array, scramble

Kind: TypeAlias = Literal["number", "boolean", "time", "category", "nested"]
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class Column:
    """`values` are float64 with NaN for missing, or for a category, codes with -1 for missing.

    `levels` are sorted text, so every library and row order gives the same codes. `remainder`
    holds what huge integers lost in becoming floats.
    """

    kind: Kind
    values: Array
    levels: Array | None = None
    remainder: Array | None = None

    def __getitem__(self, rows: Array | slice) -> Column:
        remainder = None if self.remainder is None else self.remainder[rows]
        return Column(self.kind, self.values[rows], self.levels, remainder)

    @property
    def missing(self) -> Array:
        return np.isnan(self.values) if self.levels is None else self.values < 0

    def identity(self) -> Array:
        """64 bits for each row, equal where the values are equal."""
        if self.levels is not None:
            return self.values.astype(np.int64).view(np.uint64)
        values = self.values + 0.0  # -0.0 becomes 0.0
        values[np.isnan(values)] = np.nan  # NaNs differ in their bits
        bits: Array = values.view(np.uint64)
        return bits if self.remainder is None else bits + scramble(self.remainder.astype(np.uint64))

    def as_category(self) -> Column:
        if self.levels is not None:
            return self
        codes, levels = pd.factorize(self.values + 0.0)
        return category(codes, (f"{level!r}".removesuffix(".0") for level in levels.tolist()))

    def with_levels(self, levels: Array) -> Column:
        """The same values, coded by a superset of the levels."""
        own = self.as_category()
        assert own.levels is not None
        recode = np.append(pd.Index(levels, dtype=object).get_indexer(pd.Index(own.levels)), -1)
        return Column("category", recode.astype(np.int32)[own.values], levels)

    def decoded(self) -> Array:
        """The values as a formula or an estimator expects them."""
        if self.levels is not None:
            return np.append(self.levels, [None])[self.values]
        return self.values.astype(bool) if self.kind == "boolean" else self.values


Columns: TypeAlias = Mapping[str, Column]


def take(columns: Columns, rows: Array | slice) -> dict[str, Column]:
    return {name: column[rows] for name, column in columns.items()}


def category(codes: Array, levels: Iterable[object]) -> Column:
    """A category from any coding: unused levels go, and the rest are sorted as text."""
    texts = np.array([str(level) for level in levels], dtype=object)
    used = np.bincount(codes.astype(np.int64) + 1, minlength=len(texts) + 1)[1:] > 0
    recode = np.full(len(texts) + 1, -1, np.int32)
    recode[:-1][used], kept = pd.factorize(texts[used], sort=True)
    return Column("category", recode[codes], kept)


def integers(values: Array, missing: Array | None = None) -> Column:
    floats, remainder = values.astype(np.float64), None
    if len(values) and max(-floats.min(), floats.max()) >= 2**53:
        floats = np.minimum(floats, np.nextafter(float(np.iinfo(values.dtype).max), 0))
        remainder = (values - floats.astype(values.dtype)).astype(np.int16)
    if missing is not None:
        floats[missing] = np.nan
        remainder = None if remainder is None else remainder * ~missing
    return Column("number", floats, remainder=remainder)


def seconds(ticks: Array, unit: str, missing: Array) -> Column:
    """A time or duration in seconds, the same to the last bit whatever its unit was."""
    whole, rest = np.divmod(ticks, TICKS_PER_SECOND[unit])
    return Column("time", np.where(missing, np.nan, whole + rest / TICKS_PER_SECOND[unit]))


def nested(values: Iterable[object] | None, n_rows: int) -> Column:
    """Lists, structs and the like: they are compared, as text, only if `values` are given."""
    if values is None:
        return Column("nested", np.zeros(n_rows))
    return category(np.arange(n_rows), map(_plain, values))


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return None if value is pd.NA or (isinstance(value, float) and np.isnan(value)) else value
