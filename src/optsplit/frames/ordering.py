"""An order of the rows that depends on their values alone, so a split ignores how they arrive."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from optsplit.common.arrays import Array, scramble, spans
from optsplit.common.workers import Workers
from optsplit.frames.column import Column, Columns
from optsplit.frames.frame import Frame


def hash_rows(columns: Iterable[Column], n_rows: int, workers: Workers) -> Array:
    """64 bits for each row, equal where the rows are equal."""
    columns = list(columns)
    hashes = np.zeros(n_rows, np.uint64)

    def fill(rows: slice) -> None:
        for column in columns:
            hashes[rows] = scramble(hashes[rows] + column[rows].identity() + np.uint64(1))

    workers.map(fill, spans(n_rows, 1 << 15))
    return hashes


def canonical_order(frame: Frame, in_use: Columns, workers: Workers) -> tuple[Array, Array]:
    """The rows sorted by their hash, and the sorted hashes. Other columns break the ties."""
    hashes = hash_rows(in_use.values(), frame.n_rows, workers)
    order = _argsort(hashes, workers)
    hashes = hashes[order]
    repeats = hashes[1:] == hashes[:-1]
    others = [key for key in frame.header.keys if key not in in_use]
    if others and repeats.any():
        tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        rows = order[tied]
        ties = hash_rows(frame.tie_breakers(others, rows), len(rows), workers)
        by_tie = _argsort(ties + scramble(hashes[tied]), workers)
        order[tied] = rows[by_tie[_argsort(hashes[tied][by_tie], workers)]]
    return order, hashes


def _argsort(hashes: Array, workers: Workers) -> Array:
    """A stable argsort of well-mixed hashes."""
    # Sorting the high bits with the position packed below is several times faster than argsort.
    low = np.uint64((1 << len(hashes).bit_length()) - 1)
    packed = (hashes & ~low) | np.arange(len(hashes), dtype=np.uint64)
    ranges = min(workers.threads, 8)  # of values, one for each thread
    range_of = ((packed >> np.uint64(56)).astype(np.uint16) * ranges) >> 8
    packed = np.concatenate(
        workers.map(lambda at: np.sort(packed.compress(range_of == at)), range(ranges))
    )
    order: Array = (packed & low).view(np.int64)
    close = (packed[1:] ^ packed[:-1]) <= low
    pairs = np.flatnonzero(close)
    if (hashes[order[pairs]] != hashes[order[pairs + 1]]).any():
        unsure = np.flatnonzero(np.append(close, False) | np.append(False, close))
        order[unsure] = order[unsure][np.argsort(hashes[order[unsure]], kind="stable")]
    return order


def count_distinct(hashes: Array) -> int:
    """The number of different values among sorted hashes."""
    return int(np.count_nonzero(hashes[1:] != hashes[:-1])) + (len(hashes) > 0)
