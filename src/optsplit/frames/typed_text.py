"""Text that holds numbers or dates, as a CSV reader leaves it."""

from typing import Any

import numpy as np
import pandas as pd

from optsplit.common.arrays import Array
from optsplit.frames.column import Column, Kind
from optsplit.frames.pandas_series import read_series

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N")
ISO_DATE = r"^\d{4}-\d\d-\d\d"
NUMBER, DATE, BLANK, WORD = "number", "date", "blank", "word"
PROBED = 8  # levels; in most text, one of them is a word


def contents_of(column: Column) -> frozenset[str]:
    """What the levels of a category spell. With a WORD among them, the rest may be left out."""
    assert column.levels is not None
    if column.dtype is not None or any(map(_is_word, column.levels[-PROBED:])):
        return frozenset([WORD])
    texts = _stripped(column.levels)
    filled = texts[~texts.isin(MISSING)]
    found = {BLANK} if len(filled) < len(texts) else set()
    if len(filled) and filled.str.contains(ISO_DATE).all():
        found.add(DATE if parse_iso_times(filled.to_numpy()).notna().all() else WORD)
    elif len(filled):
        found.add(NUMBER if np.isfinite(pd.to_numeric(filled, errors="coerce")).all() else WORD)
    return frozenset(found)


def _is_word(level: str) -> bool:
    return level[:1].isalpha() and level.strip() not in MISSING


def kind_of(contents: frozenset[str]) -> Kind | None:
    """What such text should be read as. Numbers without a blank were made text on purpose."""
    if contents == {NUMBER, BLANK}:
        return "number"
    return "time" if contents - {BLANK} == {DATE} else None


def converted(column: Column, kind: Kind | None) -> Column:
    """Text as numbers or dates, or numbers as a category."""
    if kind == "category":
        return column.as_category()
    if kind is None or column.levels is None:
        return column
    texts = _stripped(column.levels)
    if kind == "number":
        values = pd.to_numeric(texts, errors="coerce")
    else:
        values = parse_iso_times(texts.to_numpy()).dt.tz_localize(None)
    return read_series(values).repeated(column.values)


def _stripped(levels: Array) -> pd.Series[Any]:
    return pd.Series(levels, dtype=object).str.strip()


def parse_iso_times(texts: Array) -> pd.Series[Any]:
    """In UTC, and missing where the text is not ISO 8601."""
    series = pd.Series(texts, dtype=object)
    dated = series.where(series.str[:1].str.isdigit())  # pandas would also read "now"
    return pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
