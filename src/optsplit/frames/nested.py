"""Columns of lists, arrays and structs. Numeric lists of one length are an embedding."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from optsplit.common.arrays import Array, spans
from optsplit.frames.column import CACHED_CELLS, Column, category

FEWEST_COORDINATES = 2
SEQUENCES = (list, tuple, np.ndarray)


def uncompared(n_rows: int) -> Column:
    """Nested values that have not been looked at."""
    return Column("nested", np.zeros(n_rows))


def compared(values: Iterable[object]) -> Column:
    """Nested values, coded as a category with a digest of each for its level."""
    codes, levels = pd.factorize(np.array([_digest(value) for value in values], object))
    return replace(category(codes, levels), kind="nested")


def embedding(vectors: Array, is_present: Array) -> Column:
    """`vectors` has a row of numbers for each row that `is_present`."""
    vectors = vectors.astype(np.float32 if vectors.dtype == np.float32 else np.float64, copy=False)
    if is_present.all():
        return Column("embedding", vectors)
    values = np.full((len(is_present), vectors.shape[1]), np.nan, vectors.dtype)
    values[is_present] = vectors
    return Column("embedding", values)


def read_nested(values: Array, compare: bool) -> Column:
    """From an array of Python objects."""
    if compare:
        return compared(values)
    is_present = ~pd.isna(values)
    vectors = _stacked(values[is_present])
    return uncompared(len(values)) if vectors is None else embedding(vectors, is_present)


def _stacked(items: Array) -> Array | None:
    """The items as the rows of a matrix, if they are all numeric lists of one length."""
    if not all(isinstance(item, SEQUENCES) and getattr(item, "ndim", 1) == 1 for item in items):
        return None
    width = len(items[0])
    if width < FEWEST_COORDINATES or any(len(item) != width for item in items):
        return None
    blocks = [
        _numbers(items[rows].tolist()) for rows in spans(len(items), 1 + CACHED_CELLS // width)
    ]
    numeric = [block for block in blocks if block is not None and block.ndim == 2]
    return np.concatenate(numeric) if len(numeric) == len(blocks) else None


def _numbers(items: object) -> Array | None:
    """The lists as an array, with NaN for None; or None if they hold anything else."""
    try:
        array = np.asarray(items)
    except ValueError:  # ragged
        return None
    if array.dtype == object and all(each is None or isinstance(each, Real) for each in array.flat):
        return array.astype(float)
    return array if array.dtype.kind in "fiu" else None


def spread_out(name: str, column: Column, width: int, rows: Array) -> dict[str, Column]:
    """Those `rows` of an embedding, as the columns name[0], name[1] and so on."""
    coordinates = np.empty((width, len(rows)))
    for each in coordinates:  # one at a time, since fresh memory is slow and Ctrl-C must wait
        each.fill(np.nan)
    if column.kind == "embedding":  # a piece with no value in this column was not read as one
        for span in spans(len(rows), 1 + 4 * CACHED_CELLS // width):
            coordinates[:, span] = column.values[rows[span]].T
    return {f"{name}[{at}]": Column("number", each) for at, each in enumerate(coordinates)}


def _digest(value: object) -> str | None:
    numbers = _numbers(value) if isinstance(value, SEQUENCES) else None
    if numbers is not None and numbers.ndim == 1 and numbers.size:  # far faster than their text
        content = numbers.astype(float if numbers.dtype.kind == "f" else np.int64).tobytes()
    elif (plain := _plain(value)) is None:
        return None
    else:
        content = ascii(plain).encode()
    return hashlib.blake2b(content, digest_size=16).hexdigest()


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
