"""Small array helpers that every layer shares."""

from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
lazy from scipy.sparse import coo_array, csgraph

Array = npt.NDArray[Any]


def dense_codes(*keys: Array) -> Array:
    """Number the distinct combinations of the keys from 0, in order of first appearance."""
    codes: Array = pd.factorize(keys[0], use_na_sentinel=False)[0]
    for key in keys[1:]:
        inner, levels = pd.factorize(key, use_na_sentinel=False)
        codes = pd.factorize(codes * len(levels) + inner)[0]
    return codes


def cross_count(
    rows: Array, columns: Array, shape: tuple[int, int], by: Array | None = None
) -> Array:
    """The table of how often each pair of codes occurs, each occurrence counting `by`."""
    cells = rows.astype(np.int64) * shape[1] + columns
    return np.bincount(cells, by, shape[0] * shape[1]).reshape(shape).astype(np.int64)


def is_repeated(hashes: Array) -> Array:
    """Mask the values that occur more than once."""
    ordered = np.sort(hashes)  # which is far faster than numbering them, where none repeats
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return pd.Index(hashes).isin(repeated) if len(repeated) else np.zeros(len(hashes), bool)


def first_rows(codes: Array) -> Array:
    """The position at which each of the dense codes first appears."""
    first = np.empty(int(codes.max(initial=-1)) + 1, np.int64)
    first[codes[::-1]] = np.arange(len(codes) - 1, -1, -1)
    return first


def stable_order(codes: Array) -> Array:
    """The stable argsort of non-negative integers below 2**31."""
    # One plain sort of packed keys is several times faster than NumPy's stable argsort.
    packed = (codes.astype(np.int64) << 32) | np.arange(len(codes))
    packed.sort()
    return packed & 0xFFFFFFFF


def spans(length: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` that cover range(length)."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def scramble(bits: Array) -> Array:
    """A one-to-one mixing of uint64 values, such that similar inputs give unrelated outputs."""
    mixed: Array = bits ^ (bits >> np.uint64(32))
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed


def linked_sets(first: Array, second: Array, count: int) -> Array:
    """A code for each of range(count), shared by those that a chain of the pairs links."""
    graph = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def is_run_start(values: Array) -> Array:
    """Mask the first of each run of equal values."""
    return np.append(True, values[1:] != values[:-1])


def places_in_runs(values: Array) -> Array:
    """For each value, how many equal ones come directly before it."""
    starts = np.flatnonzero(is_run_start(values))
    return np.arange(len(values)) - np.repeat(starts, np.diff(starts, append=len(values)))


def shuffled_by(codes: Array, rng: np.random.Generator) -> Array:
    """The positions sorted by code, and at random within each."""
    order = rng.permutation(len(codes))
    return order[stable_order(codes[order])] if codes.any() else order


def count_distinct(values: Array) -> int:
    """The number of different values among sorted ones."""
    return int(np.count_nonzero(values[1:] != values[:-1])) + (len(values) > 0)


def sum_by(codes: Array, table: Array) -> Array:
    """The table with the rows of each code added up."""
    return np.column_stack([np.bincount(codes, column) for column in table.T])
