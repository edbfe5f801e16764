"""One column of any library, as floats or as category codes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

import numpy as np
import pandas as pd

from optsplit.common.arrays import Array, scramble, spans

type Kind = Literal["number", "boolean", "time", "category", "embedding", "nested"]
EXACT_BELOW = 2**53  # every smaller integer is a float
CACHED_CELLS = 1 << 15  # a chunk of this many floats stays in cache
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class Column:
    """`values` are float64 with NaN for missing, or for a category, codes with -1 for missing.

    `levels` are sorted text, so every library and row order gives the same codes. An embedding's
    `values` are rows x coordinates, until it is spread into a column for each coordinate.
    """

    kind: Kind
    values: Array
    levels: Array | None = None
    # What the values lost in becoming floats, in ever smaller pieces; 0 for most values.
    remainders: tuple[Array, ...] = ()
    # For each level, a number that sorts as it does, if the column's type gives it an order.
    ranks: Array | None = None
    # The pandas type that a formula sees, for a categorical, a date or a duration.
    dtype: Any = None

    def __getitem__(self, rows: Array | slice) -> Column:
        remainders = tuple(each[rows] for each in self.remainders)
        return Column(self.kind, self.values[rows], self.levels, remainders, self.ranks, self.dtype)

    @property
    def missing(self) -> Array:
        if self.kind == "embedding":
            return np.isnan(self.values[:, 0])
        return np.isnan(self.values) if self.levels is None else self.values < 0

    def identity(self) -> Array:
        """64 bits for each row, equal where the values are equal."""
        if self.levels is not None:
            return self.values.astype(np.int64).view(np.uint64)
        if self.kind == "embedding":
            return _identity_of_rows(self.values)
        bits = _identity(self.values)
        for remainder in self.remainders:
            bits += scramble((remainder + 0.0).view(np.uint64))
        return bits

    def hashed(self) -> Array:
        """The same, but alike in every piece, whatever levels or type that happens to have."""
        if self.levels is None:
            return np.where(self.missing, np.uint64(1), self.identity())
        encoded = [level.encode(errors="surrogatepass") for level in self.levels]
        hashes = pd.util.hash_array(np.array(encoded, object), categorize=False)
        return np.append(hashes, np.uint64(1))[self.values]

    def repeated(self, codes: Array) -> Column:
        """The numbers at `codes`, where -1 is missing."""
        remainders = tuple(np.append(each, 0)[codes] for each in self.remainders)
        return replace(self, values=np.append(self.values, np.nan)[codes], remainders=remainders)

    def as_category(self) -> Column:
        if self.levels is not None:
            return self
        codes, levels = pd.factorize(self.values + 0.0)
        return category(codes, number_levels(levels))

    def with_levels(self, levels: Array) -> Column:
        """The same values, coded by a superset of the levels."""
        own = self.as_category()
        assert own.levels is not None
        if own.levels is levels or np.array_equal(own.levels, levels):
            return own
        recode = np.append(pd.Index(levels, dtype=object).get_indexer(pd.Index(own.levels)), -1)
        ranks = None
        if own.ranks is not None:
            ranks = np.full(len(levels), np.nan)
            ranks[recode[:-1]] = own.ranks
        return replace(own, values=recode.astype(np.int32)[own.values], levels=levels, ranks=ranks)

    def decoded(self) -> Array:
        """The values as an estimator expects them."""
        if self.levels is not None and self.dtype is not None:
            return np.asarray(self.typed())
        if self.levels is not None:
            return np.append(self.levels, [None])[self.values]
        return self.values.astype(bool) if self.kind == "boolean" else self.values

    def typed(self) -> pd.Series[Any]:
        """The values with their own `dtype`, as patsy would see them."""
        if self.dtype is None:
            return pd.Series(self.decoded())
        if self.levels is not None:
            places = {str(each): at for at, each in enumerate(self.dtype.categories)}
            codes = np.array([*(places.get(level, -1) for level in self.levels), -1])
            return pd.Series(pd.Categorical.from_codes(codes[self.values], dtype=self.dtype))
        ticks = np.rint(self.values * TICKS_PER_SECOND["us"]).astype(f"{self.dtype.kind}8[us]")
        zone = getattr(self.dtype, "tz", None)
        return (
            pd.Series(ticks).dt.tz_localize("UTC").dt.tz_convert(zone) if zone else pd.Series(ticks)
        )


def _identity(numbers: Array) -> Array:
    values = np.add(numbers, 0.0, dtype=np.float64)  # -0.0 becomes 0.0
    values[np.isnan(values)] = np.nan  # NaNs differ in their bits
    return values.view(np.uint64)


def _identity_of_rows(matrix: Array) -> Array:
    factors = scramble(np.arange(1, 1 + matrix.shape[1], dtype=np.uint64)) | np.uint64(1)
    found = np.empty(len(matrix), np.uint64)
    for rows in spans(len(matrix), 1 + CACHED_CELLS // len(factors)):
        bits = _identity(matrix[rows])
        found[rows] = (bits ^ (bits >> np.uint64(32))) @ factors
    return found


type Columns = Mapping[str, Column]


def take(columns: Columns, rows: Array | slice) -> dict[str, Column]:
    return {name: column[rows] for name, column in columns.items()}


def number_levels(numbers: Array) -> Array:
    """The floats as a category's levels, in which 2.0 is "2"."""
    return np.array([f"{number!r}".removesuffix(".0") for number in numbers.tolist()], object)


def category(codes: Array, levels: Iterable[object], ranks: Array | None = None) -> Column:
    """A category from any coding: unused levels go, and the rest are sorted as text."""
    texts = np.array([str(level) for level in levels], dtype=object)
    used = np.bincount(codes.astype(np.int64) + 1, minlength=len(texts) + 1)[1:] > 0
    recode = np.full(len(texts) + 1, -1, np.int32)
    recode[:-1][used], kept = pd.factorize(texts[used], sort=True)
    if ranks is not None:
        ranks = ranks[used][np.unique(recode[:-1][used], return_index=True)[1]].astype(float)
    return Column("category", recode[codes], kept, ranks=ranks)


def integers(values: Array, missing: Array | None = None) -> Column:
    """64-bit integers. Any that are `missing` are 0 in `values`."""
    floats, remainders = values.astype(np.float64), list[Array]()
    if len(values) and max(-floats.min(), floats.max()) >= EXACT_BELOW:
        high = values >> 32 << 32  # both halves are exact as floats, and so is the difference
        remainders.append((high.astype(float) - floats) + (values - high))
    if missing is not None:
        floats[missing] = np.nan
    return Column("number", floats, remainders=tuple(remainders))


def long_numbers(values: Sequence[Any]) -> Column:
    """Python's integers and decimals, which may have more digits than a float."""
    floats = np.array([float(value) for value in values])
    lost = np.zeros((2, len(floats)))
    for at, (value, near) in enumerate(zip(values, floats.tolist(), strict=True)):
        # A short decimal such as 0.1 counts as the float that prints as it does.
        shown = Decimal(near if abs(near) >= EXACT_BELOW else repr(near))
        if shown.is_finite() and shown != value:
            rest = Fraction(value) - Fraction(shown)
            lost[:, at] = float(rest), float(rest - Fraction(float(rest)))
    return Column("number", floats, remainders=tuple(lost) if lost.any() else ())


def seconds(ticks: Array, unit: str, missing: Array, dtype: Any) -> Column:
    """A time or duration in seconds, the same to the last bit whatever its unit was."""
    whole, rest = np.divmod(ticks, TICKS_PER_SECOND[unit])
    values, remainders = whole + rest / TICKS_PER_SECOND[unit], list[Array]()
    if rest.any():
        nanoseconds = rest * (TICKS_PER_SECOND["ns"] // TICKS_PER_SECOND[unit])
        lost = (nanoseconds - 1000 * np.rint((values - whole) * 1e6)) * ~missing
        remainders += [lost] if lost.any() else []
    return Column(
        "time", np.where(missing, np.nan, values), remainders=tuple(remainders), dtype=dtype
    )
