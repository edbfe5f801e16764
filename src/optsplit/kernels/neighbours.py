"""The nearest rows inside a leaf."""

import numpy as np

from optsplit.common.arrays import Array
from optsplit.kernels.jit import kernel

INDEX_BITS = 12  # of a squared distance's mantissa, which give way to the row's position
MAX_ROWS = 1 << INDEX_BITS
FAR = np.float32(1e30)


@kernel
def nearest(points: Array, owners: Array, count: int) -> tuple[Array, Array]:
    """For each row, its `count` nearest rows of other owners, and their distances, ascending.

    Both results are rows x count. A row is -1 where there are too few. Distances have three digits.
    """
    size, width = points.shape
    columns = np.empty((width, size), np.float32)
    for i in range(size):
        for c in range(width):
            columns[c, i] = points[i, c]
    held, squares = np.empty((count, size), np.float32), np.empty(size, np.float32)
    offers, lists = squares.view(np.int32), held.view(np.int32)  # floats >= 0 sort as their bits
    for rank in range(count):
        for j in range(size):
            held[rank, j] = FAR
    for i in range(size):
        owner = owners[i]
        for j in range(size):
            squares[j] = FAR if owners[j] == owner else np.float32(0)
        for c in range(0, width - 1, 2):
            x, y, xi, yi = columns[c], columns[c + 1], points[i, c], points[i, c + 1]
            for j in range(size):
                dx, dy = x[j] - xi, y[j] - yi
                squares[j] = squares[j] + dx * dx + dy * dy
        if width % 2:
            x, xi = columns[width - 1], points[i, width - 1]
            for j in range(size):
                squares[j] += (x[j] - xi) * (x[j] - xi)
        for j in range(size):
            offers[j] = (offers[j] & -MAX_ROWS) | i
        for rank in range(count):  # offer row i to every row's sorted list at once
            line = lists[rank]
            for j in range(size):
                line[j], offers[j] = min(line[j], offers[j]), max(line[j], offers[j])
    rows, distances = np.empty((size, count), np.int32), np.empty((size, count), np.float32)
    for rank in range(count):
        for j in range(size):
            row = lists[rank, j] & (MAX_ROWS - 1)
            rows[j, rank] = row if held[rank, j] < FAR / 2 else -1
            lists[rank, j] &= -MAX_ROWS
        for j in range(size):
            distances[j, rank] = np.sqrt(held[rank, j])
    return rows, distances


@kernel
def nearest_in_leaves(points: Array, owners: Array, bounds: Array, out: Array) -> None:
    """For the rows of each leaf, write the `nearest` rows to `out`, numbered as in `points`."""
    for leaf in range(len(bounds) - 1):
        start, stop = bounds[leaf], bounds[leaf + 1]
        rows = nearest(points[start:stop], owners[start:stop], out.shape[1])[0]
        for i in range(stop - start):
            for rank in range(out.shape[1]):
                out[start + i, rank] = start + rows[i, rank] if rows[i, rank] >= 0 else -1
