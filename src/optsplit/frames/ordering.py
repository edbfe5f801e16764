"""An order of the rows that depends on their values alone, so a split ignores how they arrive."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array, scramble, spans
from optsplit.common.errors import OptsplitError
from optsplit.common.workers import Workers
from optsplit.frames.column import Column, Columns, Kind
from optsplit.frames.profile import aligned
from optsplit.frames.typed_text import converted
lazy from optsplit.frames.frame import Frame

CHANGED = (
    "A partition held other rows when it was computed again. Persist the frame, or save it, first."
)


def hash_rows(columns: Iterable[Column], n_rows: int, workers: Workers) -> Array:
    """64 bits for each row, equal where the rows are equal."""
    columns = list(columns)
    hashes = np.zeros(n_rows, np.uint64)

    def fill(rows: slice) -> None:
        for column in columns:
            hashes[rows] = scramble(hashes[rows] + column[rows].identity() + np.uint64(1))

    workers.map(fill, spans(n_rows, 1 << 15))
    return hashes


@dataclass(frozen=True)
class TiedRows:
    """Rows that may equal another in the columns in use, and their other columns."""

    places: Array  # in the sorted rows
    columns: Columns


@dataclass(frozen=True)
class Sorting:
    rows: Array  # positions in the frame
    hashes: Array  # ascending
    checksum: int  # of all that decided the order
    ties: TiedRows


@dataclass(frozen=True)
class RowOrder:
    levels: Mapping[str, Array | None]  # of each column in use, in the order of hashing
    tie_breakers: Sequence[str]  # the other columns
    kinds: Mapping[str, Kind]  # of the columns that are converted as they are read
    checksums: tuple[int, ...] = ()  # of each piece, when it was read

    def sort(self, frame: Frame, columns: Columns, workers: Workers) -> Sorting:
        hashes = hash_rows((columns[key] for key in self.levels), frame.n_rows, workers)
        order = _argsort(hashes, workers)
        hashes = hashes[order]
        repeats, checksum = hashes[1:] == hashes[:-1], int(hashes.sum()) + len(hashes)
        if not (self.tie_breakers and repeats.any()):
            return Sorting(order, hashes, checksum, TiedRows(np.zeros(0, int), {}))
        tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        rows, places = order[tied], np.empty_like(tied)
        others = frame.tie_breakers(self.tie_breakers, rows)
        ties = hash_rows(others, len(rows), workers) + scramble(hashes[tied])
        by_tie = _argsort(ties, workers)
        by_tie = by_tie[_argsort(hashes[tied][by_tie], workers)]
        order[tied], places[by_tie] = rows[by_tie], tied
        loaded = TiedRows(places, dict(zip(self.tie_breakers, others, strict=True)))
        return Sorting(order, hashes, checksum + int(scramble(ties).sum()), loaded)

    def sort_again(self, frame: Frame, number: int) -> Array:
        """The sorted rows of that piece, which has been computed afresh."""
        columns = {key: converted(frame.read(key), self.kinds.get(key)) for key in self.levels}
        columns = aligned(columns, self.levels)
        sorting = self.sort(frame, columns, Workers())
        if sorting.checksum != self.checksums[number]:
            raise OptsplitError(CHANGED)
        return sorting.rows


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
