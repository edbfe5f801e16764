"""Read a pandas Series, or an array of Python objects, into a Column."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from optsplit.common.arrays import Array
from optsplit.frames.column import Column, category, integers, long_numbers, seconds
from optsplit.frames.nested import read_nested


def read_series(series: pd.Series[Any], compare_nested: bool = False) -> Column:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return replace(
            category(series.cat.codes.to_numpy(), dtype.categories, _ranks(dtype)), dtype=dtype
        )
    if isinstance(dtype, pd.SparseDtype):
        return read_series(pd.Series(np.asarray(series)), compare_nested)
    if isinstance(dtype, pd.PeriodDtype):
        return read_series(series.dt.to_timestamp())
    if dtype.kind in "iu":
        if not series.hasnans:
            return integers(series.to_numpy(f"{dtype.kind}8"))
        return integers(series.to_numpy(f"{dtype.kind}8", na_value=0), series.isna().to_numpy())
    if dtype.kind in "fb":
        plain = isinstance(dtype, np.dtype)
        values = series.to_numpy(float) if plain else series.to_numpy(float, na_value=np.nan)
        return Column("boolean" if dtype.kind == "b" else "number", values)
    if dtype.kind in "mM":
        index: Any = (pd.DatetimeIndex if dtype.kind == "M" else pd.TimedeltaIndex)(series)
        return seconds(index.asi8, index.unit, index.isna(), index.dtype)
    if types.is_string_dtype(dtype) and not types.is_object_dtype(dtype):
        codes, levels = pd.factorize(series, sort=True)
        if types.infer_dtype(levels) == "string":  # and so in the order of every category
            return Column("category", codes.astype(np.int32), levels.to_numpy(object))
        return category(codes, levels)
    return read_objects(series.to_numpy(dtype=object), compare_nested)


def _ranks(dtype: pd.CategoricalDtype) -> Array | None:
    if dtype.ordered:
        return np.arange(len(dtype.categories))
    return dtype.categories.to_numpy(float) if dtype.categories.dtype.kind in "iuf" else None


def read_objects(values: Array, compare_nested: bool = False) -> Column:
    """Read Python objects as what they are: numbers, dates, text or nested values."""
    try:
        codes, uniques = pd.factorize(values)
    except TypeError:  # unhashable
        return read_nested(values, compare_nested)
    levels = uniques.tolist()
    distinct = pd.Series(levels, dtype=object)
    found = types.infer_dtype(distinct)
    if found in ("mixed", "mixed-integer"):
        if any(isinstance(level, tuple | frozenset) for level in levels):
            return read_nested(values, compare_nested)
        if all(types.is_number(level) and not types.is_complex(level) for level in levels):
            found = "floating"
    if found == "integer" and min(levels) >= -(2**63) and max(levels) < 2**63:
        return integers(np.array([*levels, 0], np.int64)[codes], codes < 0)
    if found in ("integer", "decimal"):
        column = long_numbers(levels)
    elif found in ("floating", "mixed-integer-float", "boolean", "empty"):
        column = Column("boolean" if found == "boolean" else "number", distinct.to_numpy(float))
    elif found in ("datetime", "datetime64", "date"):
        moments = [pd.Timestamp(level) for level in levels]  # to_datetime can overflow at 2262
        naive = [each.tz_convert(None) if each.tz else each for each in moments]
        unit = "ns" if any(each.nanosecond for each in naive) else "us"
        column = read_series(pd.Series(np.array([each.asm8 for each in naive], f"M8[{unit}]")))
    elif found in ("timedelta", "timedelta64"):
        column = read_series(pd.to_timedelta(distinct))
    elif found == "time":
        column = read_series(
            pd.to_timedelta([t.replace(tzinfo=None).isoformat() for t in levels]).to_series()
        )
    else:
        return category(codes, levels)
    return column.repeated(codes)
