"""Swap the rows of one leaf between folds while the folds' summed energy distance falls.

Arrays have one entry for each row of the leaf, unless their shape is given.
"""

import numpy as np

from optsplit.common.arrays import Array
from optsplit.kernels.jit import kernel

INDEX_BITS = 13  # a gain and its row share one int32, so one vector maximum finds both
MAX_LEAF = 1 << INDEX_BITS
MAX_GAIN = (1 << (31 - INDEX_BITS)) - 1
BARRED = -(1 << 29)
LONGEST = 65_535
SETTLED_SHARE = 1 / 50  # a pass that moves fewer of the rows is the last

# Set so that pairs, and clusters of up to 16 rows in 2 to 50 columns, are divided as by chance.
FIRST_RAISE = 0.5  # of a near pair's gap
STEERING = 0.3  # the raise's change for each factor of e by which togetherness misses chance
SLIGHT_CHANGE = 0.03
STEERED_SHARE = 1 / 8  # a pass that moves fewer of the rows is the last, if it is on course


@kernel
def _draw(state: Array, bound: int) -> int:
    """A random integer below `bound`, from a linear congruential generator's high bits."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(((state[0] >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)))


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
    own = np.empty(size, np.int32)
    for j in range(size):
        own[j] = potentials[folds[j], j]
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
        other = start + (best & (MAX_LEAF - 1))
        away = folds[other]
        folds[i], folds[other] = away, home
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
        nearest = np.uint16(LONGEST)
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
def _turns(kinds: Array, state: Array) -> Array:
    """The order in which the rows move. A kind that went first would absorb all imbalance."""
    order = np.zeros(len(kinds), np.int32)
    for i in range(len(kinds)):
        j = i if kinds[0] == kinds[-1] else _draw(state, i + 1)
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
    turns, noise = _turns(kinds, state), np.empty(2 * size, np.int32)
    for temperature in temperatures:
        for j in range(len(noise)):
            noise[j] = np.int32(np.float32(temperature * spacing) * gumbel[j])
        swapped = _swap_pass(distances, potentials, folds, partners, turns, noise, state)
        if temperature == 0 and swapped <= SETTLED_SHARE * size:
            break


@kernel
def _raise_pairs(
    distances: Array, potentials: Array, folds: Array, pairs: Array, gaps: Array, share: float
) -> None:
    """Lengthen each pair's distance by a `share` of its gap, and update the potentials."""
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        before = int(np.int32(distances[i, j]))
        after = min(max(before + int(np.rint(share * gaps[pair])), 0), LONGEST)
        distances[i, j] = distances[j, i] = after
        potentials[folds[i], j] += after - before
        potentials[folds[j], i] += after - before


@kernel
def _togetherness(folds: Array, fold_count: int, pairs: Array, gaps: Array) -> float:
    """How often the pairs share a fold, counted by their gaps, as a multiple of chance."""
    members, size = np.zeros(fold_count), len(folds)
    chance = 0.0
    for fold in folds:
        chance += 2 * members[fold] / (size * (size - 1))
        members[fold] += 1
    together, total = 0.0, 0.0
    for pair in range(len(pairs)):
        together += gaps[pair] * (folds[pairs[pair, 0]] == folds[pairs[pair, 1]])
        total += gaps[pair]
    return (together + 1) / (chance * total + 1)


@kernel
def steered_search(
    distances: Array,
    potentials: Array,
    folds: Array,
    kinds: Array,
    pairs: Array,
    gaps: Array,
    passes: int,
    state: Array,
) -> None:
    """Search, but leave the near `pairs` (pairs x 2) in one fold as often as chance would.

    Balance pushes near rows apart, which flatters a model when they share their noise. Raising
    their distance by all of its gap clumps them, which does the opposite. So each pass adjusts
    the raise.
    """
    partners, turns = _runs(kinds), _turns(kinds, state)
    no_noise, change = np.zeros(2 * len(folds), np.int32), FIRST_RAISE
    for _ in range(passes):
        if abs(change) > SLIGHT_CHANGE:
            _raise_pairs(distances, potentials, folds, pairs, gaps, change)
        swapped = _swap_pass(distances, potentials, folds, partners, turns, no_noise, state)
        miss = np.log(_togetherness(folds, len(potentials), pairs, gaps))
        change = -STEERING * min(max(miss, -1.0), 1.0)
        if abs(change) <= SLIGHT_CHANGE and swapped <= STEERED_SHARE * len(folds):
            break
