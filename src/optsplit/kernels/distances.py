"""Sums of Euclidean distances, in memory linear in the rows."""

import numpy as np

from optsplit.common.arrays import Array
from optsplit.kernels.jit import summing_kernel

TILE = 512


@summing_kernel
def distance_sums(rows: Array, columns: Array, weights: Array, start: int) -> Array:
    """For each row, its weighted sum of distances to the points `columns[:, start:]`."""
    width, size = columns.shape
    sums = np.zeros(len(rows))
    squares = np.zeros(TILE)
    for low in range(start, size, TILE):
        tile_weights = weights[low : low + TILE]
        length = len(tile_weights)
        for i in range(len(rows)):
            for c in range(0, width - 1, 2):
                x, y = columns[c, low:], columns[c + 1, low:]
                xi, yi = rows[i, c], rows[i, c + 1]
                for j in range(length):
                    squares[j] += (x[j] - xi) ** 2 + (y[j] - yi) ** 2
            if width % 2:
                x, xi = columns[width - 1, low:], rows[i, width - 1]
                for j in range(length):
                    squares[j] += (x[j] - xi) ** 2
            total = 0.0
            for j in range(length):
                total += tile_weights[j] * np.sqrt(squares[j])
                squares[j] = 0
            sums[i] += total
    return sums


@summing_kernel
def unit_vector_sums(rows: Array, columns: Array) -> tuple[Array, Array]:
    """For each row: the sum of the unit vectors to the points `columns`, and of 1 / distance."""
    width, size = columns.shape
    vectors, weights = np.zeros((len(rows), width)), np.zeros(len(rows))
    inverse = np.empty(TILE, np.float32)
    for low in range(0, size, TILE):
        length = min(TILE, size - low)
        for i in range(len(rows)):
            for j in range(length):
                inverse[j] = 1e-12  # a point on top of the row pulls in no direction
            for c in range(width):
                x, xi = columns[c, low:], rows[i, c]
                for j in range(length):
                    inverse[j] += (x[j] - xi) * (x[j] - xi)
            total = np.float32(0)
            for j in range(length):
                inverse[j] = np.float32(1) / np.sqrt(inverse[j])
                total += inverse[j]
            weights[i] += total
            for c in range(width):
                x, xi, total = columns[c, low:], rows[i, c], np.float32(0)
                for j in range(length):
                    total += (x[j] - xi) * inverse[j]
                vectors[i, c] += total
    return vectors, weights
