"""Improve a random selection inside each leaf, without changing any row's chance.

The selection becomes one of several equal folds, and rows swap folds while the folds' summed
energy distance falls. The search cannot tell the selected fold from the others, so a row ends
there as often as it began there. Distances are whole numbers, so sums are exact.
"""

import numpy as np

from optsplit.arrays import Array
from optsplit.kernels.jit import kernel

INDEX_BITS = 13  # a gain and its row share one int32, so one vector maximum finds both
MAX_LEAF = 1 << INDEX_BITS
MAX_GAIN = (1 << (31 - INDEX_BITS)) - 1
MAX_FOLDS = 64
BARRED = -(1 << 29)
RESOLUTION = 65_000


@kernel
def _draw(state: Array, bound: int) -> int:
    """A random integer below `bound`, from a linear congruential generator's high bits."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(((state[0] >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)))


@kernel
def _shuffle_within_cells(rows: Array, cells: Array, state: Array) -> None:
    for i in range(len(rows) - 1, 0, -1):
        j = _draw(state, i + 1)
        rows[i], rows[j] = rows[j], rows[i]
    gap = len(rows) // 3 + 1
    while gap > 0:  # a Shell sort: numba's own takes seconds to compile
        for i in range(gap, len(rows)):
            row, j = rows[i], i
            while j >= gap and cells[rows[j - gap]] > cells[row]:
                rows[j] = rows[j - gap]
                j -= gap
            rows[j] = row
        gap = 0 if gap == 1 else gap // 3 + 1 - (gap == 3)


@kernel
def _redraw_within_cells(shuffled: Array, cells: Array, selected: Array) -> None:
    """Move each cell's selection to its first rows, which makes it a uniform draw."""
    front = 0
    for i, row in enumerate(shuffled):
        if cells[row] != cells[shuffled[front]]:
            front = i
        if selected[row]:
            selected[row] = False
            selected[shuffled[front]] = True
            front += 1


@kernel
def fill_distances(
    points: Array, block_ends: Array, masses: Array, rows: Array, out: Array
) -> float:
    """Write the distances from the first len(out) `rows` to all `rows`; return their scale.

    A distance is the sum of the Euclidean distances in each block of columns. One more column
    may follow the blocks: it adds its squared difference, which balances its mean alone. With
    `masses`, it is the squared distance between the rows' weighted images under that kernel.
    """
    size, width = len(rows), points.shape[1]
    columns = np.zeros((width + 1, size), np.float32)
    radius = np.zeros(size, np.float32)  # from the origin, which is the whole table's centre
    mass = np.ones(size, np.float32)
    reach, first = 1e-30, 0
    for end in block_ends:
        farthest = 0.0
        for j in range(size):
            from_origin, from_first = 0.0, 0.0
            for c in range(first, end):
                columns[c, j] = points[rows[j], c]
                from_origin += columns[c, j] ** 2
                from_first += (columns[c, j] - columns[c, 0]) ** 2
            farthest = max(farthest, from_first)
            radius[j] += np.sqrt(from_origin + 1) if len(masses) else 0.0
        reach, first = reach + 2 * np.sqrt(farthest), end
    mean_column, largest = columns[first], 0.0
    if first < width:
        for j in range(size):
            mean_column[j] = points[rows[j], first]
            radius[j] += mean_column[j] ** 2
            largest = max(largest, abs(mean_column[j] - mean_column[0]))
    reach += (2 * largest) ** 2
    if len(masses):
        heaviest, widest = 0.0, 0.0
        for j in range(size):
            mass[j] = masses[rows[j]]
            heaviest, widest = max(heaviest, mass[j]), max(widest, radius[j])
        reach = max(heaviest**2 * (reach + widest), 1e-30)
    scale = np.float32(RESOLUTION / reach)
    squares, total = np.empty(size, np.float32), np.zeros(size, np.float32)
    for i in range(len(out)):
        first = 0
        for end in block_ends:
            if end == first + 1:
                x, xi, first = columns[first], columns[first, i], end
                for j in range(size):
                    total[j] += abs(x[j] - xi)
                continue
            for j in range(size):
                squares[j] = 0
            c = first
            while c + 3 <= end:  # three columns a pass: the loop is bound by memory traffic
                x, y, z = columns[c], columns[c + 1], columns[c + 2]
                xi, yi, zi = x[i], y[i], z[i]
                for j in range(size):
                    dx, dy, dz = x[j] - xi, y[j] - yi, z[j] - zi
                    squares[j] = squares[j] + dx * dx + dy * dy + dz * dz
                c += 3
            while c < end:
                x, xi = columns[c], columns[c, i]
                for j in range(size):
                    squares[j] += (x[j] - xi) * (x[j] - xi)
                c += 1
            for j in range(size):
                total[j] += np.sqrt(squares[j])
            first = end
        if first < width:
            xi = mean_column[i]
            for j in range(size):
                total[j] += (mean_column[j] - xi) * (mean_column[j] - xi)
        if len(masses):
            wi, ri = mass[i], radius[i]
            for j in range(size):
                total[j] = wi * mass[j] * total[j] + (wi - mass[j]) * (
                    wi * ri - mass[j] * radius[j]
                )
        line = out[i]
        for j in range(size):
            line[j] = np.int32(total[j] * scale + np.float32(0.5))
            total[j] = 0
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
def swap_pass(
    distances: Array,
    potentials: Array,
    folds: Array,
    chosen: Array,
    cell_spans: Array,
    noise: Array,
    state: Array,
) -> int:
    """Give each row its best swap within its cell, if any gains; return how many did.

    A row looks only at the four folds it would most like to join. `noise` perturbs the gains,
    which lets the search leave a local optimum. `chosen` flags travel with the fold labels.
    """
    fold_count, size = potentials.shape
    own = np.empty(size, np.int32)
    for j in range(size):
        own[j] = potentials[folds[j], j]
    liked, liking = np.empty(5, np.int32), np.empty(5, np.int32)
    swapped = 0
    for i in range(size):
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
        start, stop = cell_spans[i, 0], cell_spans[i, 1]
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
        other = start + (best & (MAX_LEAF - 1))
        away = folds[other]
        folds[i], folds[other] = away, home
        chosen[i], chosen[other] = chosen[other], chosen[i]
        leaving, arriving = distances[i], distances[other]
        home_sums, away_sums = potentials[home], potentials[away]
        for j in range(size):
            change = np.int32(np.int32(arriving[j]) - np.int32(leaving[j]))
            home_sums[j] += change
            away_sums[j] -= change
            kept = np.int32(own[j] + change) if folds[j] == home else own[j]
            own[j] = np.int32(kept - change) if folds[j] == away else kept
        own[i], own[other] = away_sums[i], home_sums[other]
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
def _deal_folds(chosen: Array, count: int, with_remainder: bool, state: Array) -> Array:
    """Deal folds of `count` rows and a remainder (the last label), evenly along the rows.

    The chosen rows are fold 0 or, `with_remainder`, the remainder and some of fold 0.
    """
    size = len(chosen)
    whole, left = size // count, size % count
    folds = np.empty(size, np.int32)
    chosen_credit, other_credit = _draw(state, count), _draw(state, size - count)
    turn = _draw(state, whole - 1)
    for i in range(size):
        if chosen[i]:
            chosen_credit += left if with_remainder else 0
            folds[i] = whole if chosen_credit >= count else 0
            chosen_credit -= count if chosen_credit >= count else 0
            continue
        other_credit += left
        if other_credit >= size - count:
            other_credit -= size - count
            folds[i] = 0 if with_remainder else whole
        else:
            turn = turn + 1 if turn + 2 < whole else 0
            folds[i] = 1 + turn
    return folds


@kernel
def _cell_spans(rows: Array, cells: Array) -> Array:
    """For each of the sorted rows, where its cell starts and stops."""
    spans = np.empty((len(rows), 2), np.int32)
    start = 0
    for stop in range(1, len(rows) + 1):
        if stop == len(rows) or cells[rows[stop]] != cells[rows[start]]:
            for i in range(start, stop):
                spans[i, 0], spans[i, 1] = start, stop
            start = stop
    return spans


@kernel
def refine_leaf(
    points: Array,
    block_ends: Array,
    masses: Array,
    cells: Array,
    selected: Array,
    pull: Array,
    gumbel: Array,
    schedule: Array,
    state: Array,
    workspace: Array,
) -> None:
    """Improve `selected`. `state` holds the seed, and `workspace` room for all the distances.

    Rows swap only within a cell; a row of cell -1 is fixed. Empty `masses` means all equal.
    `pull`, unless empty, is what selecting each row would do to offset the fixed rows.
    """
    rows, size = np.empty(len(points), np.int32), 0
    for i in range(len(points)):
        rows[size] = i
        size += cells[i] >= 0
    while size > 1:
        count = 0
        for i in range(size):
            count += selected[rows[i]]
        minority = 2 * count <= size  # the smaller side is the one dealt as a fold
        count = count if minority else size - count
        if count == 0:
            return
        rows = rows[:size]
        _shuffle_within_cells(rows, cells, state)
        _redraw_within_cells(rows, cells, selected)
        _shuffle_within_cells(rows, cells, state)  # or the selected rows would always move first
        chosen = np.empty(size, np.bool_)
        spare, others, size = MAX_FOLDS * count - count, size - count, 0
        for row in rows:  # leave out, at random, the rows beyond MAX_FOLDS folds
            is_chosen = selected[row] == minority
            if is_chosen or _draw(state, others) < spare:
                rows[size], chosen[size], size = row, is_chosen, size + 1
                spare -= not is_chosen
            others -= not is_chosen
        rows, chosen = rows[:size], chosen[:size]
        with_remainder = size % count > 0 and _draw(state, size) < count
        folds = _deal_folds(chosen, count, with_remainder, state)
        distances = workspace[: size * size].reshape(size, size)
        scale = fill_distances(points, block_ends, masses, rows, distances)
        potentials = fold_potentials(distances, folds, (size + count - 1) // count)
        if len(pull):
            wholly_chosen = len(potentials) - 1 if with_remainder else 0
            scale *= (size % count / count if with_remainder else 1) * (1 if minority else -1)
            for i in range(size):
                potentials[wholly_chosen, i] += np.int32(max(-1e8, min(pull[rows[i]] * scale, 1e8)))
                pull[rows[i]] *= 1 - size % count / count
        spans, spacing = _cell_spans(rows, cells), _spacing(distances)
        noise = np.empty(2 * size, np.int32)
        for temperature in schedule:
            for j in range(len(noise)):
                noise[j] = np.int32(np.float32(temperature * spacing) * gumbel[j])
            swapped = swap_pass(distances, potentials, folds, chosen, spans, noise, state)
            if temperature == 0 and swapped <= size // 50:
                break
        size = 0
        for i in range(len(rows)):
            selected[rows[i]] = chosen[i] == minority
            if with_remainder and folds[i] == 0:  # its chosen share is still random: go again
                rows[size], size = rows[i], size + 1
