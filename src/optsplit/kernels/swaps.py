"""Swap the rows of one leaf between folds while the folds' summed energy distance falls.

Distances are whole numbers, so sums are exact. Arrays have one entry for each row of the leaf
unless their shape is given.
"""

import numpy as np

from optsplit.arrays import Array
from optsplit.kernels.jit import kernel

INDEX_BITS = 13  # a gain and its row share one int32, so one vector maximum finds both
MAX_LEAF = 1 << INDEX_BITS
MAX_GAIN = (1 << (31 - INDEX_BITS)) - 1
BARRED = -(1 << 29)
RESOLUTION = 65_000  # the whole number that stands for a leaf's longest distance
SETTLED_SHARE = 1 / 50  # a pass that moves fewer of the rows is the last


@kernel
def _draw(state: Array, bound: int) -> int:
    """A random integer below `bound`, from a linear congruential generator's high bits."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(((state[0] >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)))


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
def fold_potentials(distances: Array, folds: Array, fold_count: int) -> Array:
    """For each fold and row: the row's summed distance to the fold, less the fold's fair share."""
    size = len(folds)
    potentials = np.zeros((fold_count, size), np.int32)
    members = np.zeros(fold_count)
    for i in range(size):
        sums, line = potentials[folds[i]], distances[i]
        members[folds[i]] += 1
        for j in range(size):
            sums[j] += line[j]
    totals = np.zeros(size)
    for fold in range(fold_count):
        for j in range(size):
            totals[j] += potentials[fold, j]
    for fold in range(fold_count):
        share = members[fold] / size
        for j in range(size):
            potentials[fold, j] -= np.int32(totals[j] * share)
    return potentials


@kernel
def _own_potentials(potentials: Array, folds: Array) -> Array:
    own = np.empty(len(folds), np.int32)
    for j in range(len(folds)):
        own[j] = potentials[folds[j], j]
    return own


@kernel
def _swap(
    i: int, other: int, distances: Array, potentials: Array, folds: Array, own: Array
) -> None:
    home, away = folds[i], folds[other]
    folds[i], folds[other] = away, home
    leaving, arriving = distances[i], distances[other]
    home_sums, away_sums = potentials[home], potentials[away]
    for j in range(len(folds)):
        change = np.int32(np.int32(arriving[j]) - np.int32(leaving[j]))
        home_sums[j] += change
        away_sums[j] -= change
        kept = np.int32(own[j] + change) if folds[j] == home else own[j]
        own[j] = np.int32(kept - change) if folds[j] == away else kept
    own[i], own[other] = away_sums[i], home_sums[other]


@kernel
def _swap_pass(
    distances: Array,
    potentials: Array,
    folds: Array,
    partners: Array,
    turns: Array,
    noise: Array,
    state: Array,
) -> int:
    """Give each row in turn its best swap, if any gains; return how many did.

    A row looks only at the four folds it would most like to join. `noise` perturbs the gains,
    which lets the search leave a local optimum.
    """
    fold_count, size = potentials.shape
    own = _own_potentials(potentials, folds)
    liked, liking = np.empty(5, np.int32), np.empty(5, np.int32)
    swapped = 0
    for i in turns:
        home = folds[i]
        for rank in range(4):
            liked[rank], liking[rank] = -1, BARRED
        for step in range(1, fold_count):
            fold = home + step - (fold_count if home + step >= fold_count else 0)
            rank, value = min(step - 1, 4), potentials[fold, i] - own[i]
            while fold_count > 5 and rank > 0 and liking[rank - 1] < value:
                liked[rank], liking[rank] = liked[rank - 1], liking[rank - 1]
                rank -= 1
            liked[rank], liking[rank] = fold, value
        f0, f1, f2, f3 = liked[0], liked[1], liked[2], liked[3]
        v0, v1, v2, v3 = liking[0], liking[1], liking[2], liking[3]
        start, stop = partners[i, 0], partners[i, 1]
        line, at_home = distances[i, start:stop], potentials[home, start:stop]
        their_own, their_fold = own[start:stop], folds[start:stop]
        jitter = noise[_draw(state, len(noise) - size) :]
        best = np.int32(0)
        for j in range(len(line)):
            value = v0 if their_fold[j] == f0 else np.int32(BARRED)
            value = v1 if their_fold[j] == f1 else value
            value = v2 if their_fold[j] == f2 else value
            value = v3 if their_fold[j] == f3 else value
            gain = np.int32(value + at_home[j] - their_own[j] - 2 * line[j] + jitter[j])
            gain = min(max(gain, np.int32(0)), np.int32(MAX_GAIN))
            best = max(best, np.int32((gain << INDEX_BITS) | j))
        if best < MAX_LEAF:
            continue
        _swap(i, start + (best & (MAX_LEAF - 1)), distances, potentials, folds, own)
        swapped += 1
    return swapped


@kernel
def _spacing(distances: Array) -> float:
    """The typical distance from a row to its nearest unequal neighbour."""
    size = len(distances)
    total, probes = 0.0, min(size, 16)
    for probe in range(probes):
        nearest = np.uint16(RESOLUTION)
        line = distances[probe * size // probes]
        for j in range(size):
            nearest = min(nearest, np.uint16(line[j] - 1))  # zero wraps round, out of the way
        total += np.log(nearest + 1.0)
    return float(np.exp(total / probes))


@kernel
def _runs(kinds: Array) -> Array:
    """For each row, where its run of equal kinds starts and stops: rows x 2."""
    runs = np.empty((len(kinds), 2), np.int32)
    start = 0
    for stop in range(1, len(kinds) + 1):
        if stop == len(kinds) or kinds[stop] != kinds[start]:
            for i in range(start, stop):
                runs[i, 0], runs[i, 1] = start, stop
            start = stop
    return runs


@kernel
def _shuffled(size: int, state: Array) -> Array:
    order = np.zeros(size, np.int32)
    for i in range(size):
        j = _draw(state, i + 1)
        order[i] = order[j]
        order[j] = i
    return order


@kernel
def search(
    distances: Array,
    potentials: Array,
    folds: Array,
    kinds: Array,
    temperatures: Array,
    gumbel: Array,
    state: Array,
) -> None:
    """Change `folds` by swaps within runs of equal `kinds`, in one pass for each temperature.

    `distances` is rows x rows, and `potentials` (folds x rows) is kept up to date. `gumbel` holds
    two random numbers for each row, and `state` one seed.
    """
    size = len(folds)
    partners, spacing = _runs(kinds), _spacing(distances) if temperatures[0] else 0.0
    turns = _shuffled(size, state)  # a kind that always moved first would absorb all imbalance
    noise = np.empty(2 * size, np.int32)
    for temperature in temperatures:
        for j in range(len(noise)):
            noise[j] = np.int32(np.float32(temperature * spacing) * gumbel[j])
        swapped = _swap_pass(distances, potentials, folds, partners, turns, noise, state)
        if temperature == 0 and swapped <= SETTLED_SHARE * size:
            break
