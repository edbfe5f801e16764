"""Farthest-point selection, in memory linear in the rows.

`columns` is coordinates x rows. A distance is the sum of the Euclidean distances in the blocks
of coordinates that end at `block_ends`.
"""

import numpy as np

from optsplit.common.arrays import Array
from optsplit.kernels.jit import kernel

TILE = 1024


@kernel
def _distances_from(
    columns: Array, block_ends: Array, row: int, start: int, stop: int, out: Array
) -> None:
    """Write the distances from `row` to the rows start..stop at the front of `out`."""
    squares = np.zeros(TILE)
    for low in range(start, stop, TILE):
        length, first, total = min(TILE, stop - low), 0, out[low - start :]
        for j in range(length):
            total[j] = 0
        for end in block_ends:
            for c in range(first, end):
                x, xi = columns[c, low:], columns[c, row]
                for j in range(length):
                    squares[j] += (x[j] - xi) * (x[j] - xi)
            for j in range(length):
                total[j] += np.sqrt(squares[j])
                squares[j] = 0
            first = end


@kernel
def farthest_pair(
    columns: Array,
    block_ends: Array,
    radii: Array,
    start: int,
    stop: int,
    best: tuple[float, int, int],
) -> tuple[float, int, int]:
    """Improve `best` (distance, row, row) by pairing the rows start..stop with later ones.

    The rows are sorted by falling distance `radii` from some centre, which bounds the rest.
    """
    distances, end = np.empty(len(radii)), len(radii)
    for i in range(start, stop):
        while end > i + 1 and radii[i] + radii[end - 1] < best[0]:
            end -= 1
        _distances_from(columns, block_ends, i, i + 1, end, distances)
        for j in range(end - i - 1):
            if distances[j] > best[0]:
                best = (distances[j], i, i + 1 + j)
    return best


@kernel
def take_farthest(
    columns: Array,
    block_ends: Array,
    ids: Array,
    nearest: Array,
    left: int,
    parts: Array,
    forced: Array,
) -> None:
    """Give each of `parts` in turn the row farthest from those it has, or its `forced` row id.

    The first `left` rows are unused, and a taken row moves to just behind them. nearest[p] is
    each row's distance to part p.
    """
    distances = np.empty(left)
    for step in range(len(parts)):
        to_part, at, most = nearest[parts[step]], 0, -1.0
        for j in range(left):
            if ids[j] == forced[step] if forced[step] >= 0 else to_part[j] > most:
                at, most = j, to_part[j]
        left -= 1
        ids[at], ids[left] = ids[left], ids[at]
        for table in (columns, nearest):
            for c in range(len(table)):
                table[c, at], table[c, left] = table[c, left], table[c, at]
        _distances_from(columns, block_ends, left, 0, left, distances)
        for j in range(left):
            to_part[j] = min(to_part[j], distances[j])
