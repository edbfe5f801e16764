"""The adapter for an eager polars frame."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from optsplit.common.arrays import Array, spans
from optsplit.frames import nested
from optsplit.frames.column import Column, integers, long_numbers, seconds
from optsplit.frames.frame import Frame, Header
from optsplit.frames.pandas_series import read_objects

FLOAT_DIGITS = 15  # a float tells apart all numbers of this many


class PolarsFrame(Frame):
    def __init__(self, native: pl.DataFrame) -> None:
        self.header = Header(native.columns)
        self.native = native.clone()

    @property
    def n_rows(self) -> int:
        return self.native.height

    def read(self, key: str, rows: Array | None = None) -> Column:
        series = self.native.get_column(key)
        return read_series(series if rows is None else series.gather(rows), rows is not None)

    def peek(self, keys: Sequence[str], n_rows: int) -> dict[str, Column]:
        return {key: read_series(self.native.get_column(key).head(n_rows)) for key in keys}

    def select(self, mask: Array) -> pl.DataFrame:
        return self.native.filter(pl.Series(mask))

    def with_labels(self, name: Any, codes: Array, parts: Sequence[str]) -> pl.DataFrame:
        return self.native.with_columns(label_series(str(name), codes, parts))


def label_series(name: str, codes: Array, parts: Sequence[str]) -> pl.Series:
    # Not an Enum, which would refuse to be joined or stacked with labels of other parts.
    return pl.Series(name, parts, dtype=pl.Categorical).gather(codes.astype(np.uint32))


def read_series(series: pl.Series, compare_nested: bool = False) -> Column:
    series = series.alias("values")  # a name such as "*" or "^a$" would act as a pattern
    dtype = series.dtype
    if dtype in (pl.Int64, pl.UInt64):
        missing = series.is_null().to_numpy() if series.has_nulls() else None
        return integers(series.fill_null(0).to_numpy(), missing)
    if dtype.is_decimal() or str(dtype) in ("Int128", "UInt128"):
        return _read_long_numbers(series.cast(pl.String))
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        kind: Any = "boolean" if dtype == pl.Boolean else "number"
        return Column(kind, series.cast(pl.Float64).to_numpy())
    if dtype.is_temporal():
        series = series.cast(pl.Datetime("ms")) if dtype == pl.Date else series
        ticks = series.to_physical().fill_null(0).to_numpy()
        unit, zone = getattr(series.dtype, "time_unit", "ns"), getattr(dtype, "time_zone", None)
        plain = np.dtype("M8[us]" if series.dtype == pl.Datetime else "m8[us]")
        typed = pd.DatetimeTZDtype("us", zone) if zone else plain
        return seconds(ticks, unit, series.is_null().to_numpy(), typed)
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        levels = series.unique().drop_nulls().cast(pl.String).sort()
        codes = series.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
        ranks = levels.cast(dtype).to_physical().to_numpy() * 1.0 if dtype == pl.Enum else None
        texts = np.array(levels.to_list(), dtype=object)
        return Column(
            "category", codes.to_numpy(), texts, ranks=ranks, dtype=_declared(dtype, texts)
        )
    if dtype.is_nested():
        return nested.compared(_each_of(series)) if compare_nested else _read_lists(series)
    return read_objects(np.fromiter(series.to_list(), object, len(series)), compare_nested)


def _declared(dtype: pl.DataType, levels: Array) -> pd.CategoricalDtype | None:
    if isinstance(dtype, pl.Enum):
        return pd.CategoricalDtype(dtype.categories.to_list(), ordered=True)
    return pd.CategoricalDtype(levels.tolist()) if dtype == pl.Categorical else None


def _each_of(series: pl.Series) -> Iterator[Any]:
    """In batches, as Python's objects take far more memory."""
    for rows in spans(len(series), 1 << 12):
        yield from series[rows].to_list()


def _read_lists(series: pl.Series) -> Column:
    present, inner = series.drop_nulls(), getattr(series.dtype, "inner", pl.Null())
    if len(present) and (inner.is_float() or inner.is_integer()):
        widths = (present.list if series.dtype == pl.List else present.arr).len().unique()
        if len(widths) == 1 and widths[0] >= nested.FEWEST_COORDINATES:
            kept = pl.Float32 if inner == pl.Float32 else pl.Float64
            vectors = present.cast(pl.Array(kept, widths[0])).to_numpy()
            return nested.embedding(vectors, series.is_not_null().to_numpy())
    return nested.uncompared(len(series))


def _read_long_numbers(texts: pl.Series) -> Column:
    """Through text, which rounds as Python's Decimal does."""
    digits = texts.str.replace(r"(\.\d*?)0*$", "$1").str.count_matches(r"\d")
    if not (digits > FLOAT_DIGITS).any():
        return read_series(texts.cast(pl.Float64))
    distinct = read_series(texts)
    assert distinct.levels is not None
    return long_numbers([Decimal(text) for text in distinct.levels]).repeated(distinct.values)
