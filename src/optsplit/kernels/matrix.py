"""The matrix of distances within one leaf, as whole numbers so that sums of them are exact."""

import numpy as np

from optsplit.common.arrays import Array
from optsplit.kernels.jit import kernel

RESOLUTION = 65_000  # the whole number that stands for a leaf's longest distance
STRIDE = 2  # every second row is enough to judge how near a row's neighbours are


@kernel
def _transposed(matrix: Array) -> Array:
    size, width = matrix.shape
    columns = np.empty((width, size), np.float32)
    for i in range(size):
        for c in range(width):
            columns[c, i] = matrix[i, c]
    return columns


@kernel
def _add_squares(columns: Array, origin: Array, sums: Array) -> None:
    """Add each row's squared distance from `origin`. `columns` is coordinates x rows."""
    c = 0
    while c + 3 <= len(columns):  # three columns a pass: the loop is bound by memory traffic
        x, y, z = columns[c], columns[c + 1], columns[c + 2]
        xi, yi, zi = origin[c], origin[c + 1], origin[c + 2]
        for j in range(len(sums)):
            dx, dy, dz = x[j] - xi, y[j] - yi, z[j] - zi
            sums[j] = sums[j] + dx * dx + dy * dy + dz * dz
        c += 3
    while c < len(columns):
        x, xi = columns[c], origin[c]
        for j in range(len(sums)):
            sums[j] += (x[j] - xi) * (x[j] - xi)
        c += 1


@kernel
def _distances_from(columns: Array, origin: Array, is_city_block: bool, out: Array) -> None:
    for j in range(len(out)):
        out[j] = 0
    if not is_city_block:
        _add_squares(columns, origin, out)
        for j in range(len(out)):
            out[j] = np.sqrt(out[j])
        return
    for c in range(0, len(columns) - 1, 2):
        x, y, xi, yi = columns[c], columns[c + 1], origin[c], origin[c + 1]
        for j in range(len(out)):
            out[j] = out[j] + abs(x[j] - xi) + abs(y[j] - yi)
    if len(columns) % 2:
        x, xi = columns[len(columns) - 1], origin[len(columns) - 1]
        for j in range(len(out)):
            out[j] += abs(x[j] - xi)


@kernel
def _largest(values: Array) -> float:
    largest = 0.0
    for value in values:
        largest = max(largest, value)
    return largest


@kernel
def fill_distances(
    points: Array, is_city_block: bool, masses: Array, means: Array, out: Array
) -> float:
    """Write the distances from the first len(out) rows to all rows; return their scale.

    A distance starts as that between the `points` (rows x coordinates). Unless `masses` is empty,
    it becomes the squared distance between the rows' weighted images under that kernel. The
    squared distance in `means` (rows x quantities) is added, which balances each quantity's mean
    and nothing else.
    """
    size, width = points.shape
    columns, mean_columns = _transposed(points), _transposed(means)
    line, radii = np.zeros(size, np.float32), np.zeros(size, np.float32)
    _add_squares(mean_columns, means[0], line)
    reach_of_means = 4 * _largest(line)
    _distances_from(columns, points[0], is_city_block, line)
    reach = 2 * _largest(line)
    if len(masses):
        # An image is as long as its row is far from the origin, the whole table's centre, plus 1.
        _distances_from(columns, np.zeros(width, np.float32), is_city_block, radii)
        for j in range(size):
            radii[j] = masses[j] * (radii[j] + 1)
        reach = _largest(masses) ** 2 * reach + _largest(masses) * _largest(radii)
    scale = np.float32(RESOLUTION / (reach + reach_of_means + 1e-30))
    if is_city_block:
        # On a grid the distances stay sums of the columns' own. Otherwise rounding would favour
        # some combinations of discrete columns, and the search would drift far towards them.
        for c in range(width):
            for j in range(size):
                columns[c, j] = np.floor(columns[c, j] * scale) / scale
    origin = np.empty(width, np.float32)
    for i in range(len(out)):
        for c in range(width):
            origin[c] = columns[c, i]
        _distances_from(columns, origin, is_city_block, line)
        if len(masses):
            mass, radius = masses[i], radii[i]
            for j in range(size):
                line[j] = mass * masses[j] * line[j] + (mass - masses[j]) * (radius - radii[j])
        _add_squares(mean_columns, means[i], line)
        scaled = out[i]
        for j in range(size):
            scaled[j] = np.int32(line[j] * scale + np.float32(0.5))
    return float(scale)


@kernel
def _reaches(distances: Array, neighbours: int) -> Array:
    """For each row, the distance within which it has about that many `neighbours`."""
    size = len(distances)
    nearest = np.empty((min(neighbours, size - 1) // STRIDE + 1, size), np.uint16)
    for held in nearest:
        for j in range(size):
            held[j] = RESOLUTION
    offers = np.empty(size, np.uint16)
    for i in range(0, size, STRIDE):
        line = distances[i]
        for j in range(size):
            offers[j] = line[j]
        for held in nearest:  # offer row i to every row's sorted list at once
            for j in range(size):
                held[j], offers[j] = min(held[j], offers[j]), max(held[j], offers[j])
    return nearest[-1]


@kernel
def near_pairs(distances: Array, neighbours: int) -> tuple[Array, Array]:
    """The rows that are among each other's `neighbours` (pairs x 2), and each pair's gap.

    The gap is how much nearer they are than the shorter of their two reaches.
    """
    size, reaches = len(distances), _reaches(distances, neighbours)
    room = size * (neighbours + STRIDE)
    pairs, gaps = np.empty((room, 2), np.int32), np.empty(room, np.float32)
    is_near = np.zeros(size // 8 * 8 + 8, np.uint8)
    eights, count = is_near.view(np.uint64), 0  # most runs of eight flags are empty
    for i in range(size):
        line, reach = distances[i], reaches[i]
        for j in range(i):
            is_near[j] = line[j] < min(reach, reaches[j])
        for eight in range((i + 7) // 8):
            if eights[eight] and count + 8 < room:
                for j in range(8 * eight, 8 * eight + 8):
                    pairs[count, 0], pairs[count, 1] = i, j
                    count += is_near[j]
    for pair in range(count):
        i, j = pairs[pair, 0], pairs[pair, 1]
        gaps[pair] = min(reaches[i], reaches[j]) - distances[i, j]
    return pairs[:count], gaps[:count]
