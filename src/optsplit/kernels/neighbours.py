"""Distances to the nearest rows inside a leaf."""

import numpy as np

from optsplit.arrays import Array
from optsplit.kernels.jit import kernel


@kernel
def nearest_distances(points: Array, count: int) -> Array:
    """For each row, the ascending distances to its `count` nearest other rows."""
    size, width = points.shape
    columns = np.empty((width, size), np.float32)
    for i in range(size):
        for c in range(width):
            columns[c, i] = points[i, c]
    nearest = np.empty((count, size), np.float32)
    for rank in range(count):
        for j in range(size):
            nearest[rank, j] = 1e30
    squares = np.empty(size, np.float32)
    for i in range(size):
        for j in range(size):
            squares[j] = 1e30 if j == i else 0
        for c in range(width):
            x, xi = columns[c], points[i, c]
            for j in range(size):
                squares[j] += (x[j] - xi) * (x[j] - xi)
        for rank in range(count):  # offer row i to every row's sorted list at once
            held = nearest[rank]
            for j in range(size):
                held[j], squares[j] = min(held[j], squares[j]), max(held[j], squares[j])
    for rank in range(count):
        for j in range(size):
            nearest[rank, j] = np.sqrt(nearest[rank, j])
    return nearest.T
