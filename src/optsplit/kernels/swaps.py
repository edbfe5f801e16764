"""Swap the rows of one leaf between folds while the folds' summed energy distance falls.

That sum falls as the distances within the folds grow. A row's potential in a fold is its summed
distance to that fold's rows, so swapping i of fold a with j of fold b gains

    potentials[b, i] - potentials[a, i] + potentials[a, j] - potentials[b, j] - 2 distances[i, j]

No kernel here is told which fold will be tested, and none treats a fold specially. That is why
the rows keep their equal chances.

    distances    rows x rows, uint16
    potentials   folds x rows, int32, less each fold's fair share; kept up to date
    folds        each row's; changed in place
    kinds        each row's, sorted; rows swap only within their kind
    state        one uint64, the random generator's
"""

import numpy as np

from optsplit.common.arrays import Array
from optsplit.kernels.jit import inlined, kernel

INDEX_BITS = 13  # a gain and its row share one int32, so one vector maximum finds both
MAX_LEAF = 1 << INDEX_BITS
MAX_GAIN = (1 << (31 - INDEX_BITS)) - 1
FAVOURITES = 4  # the folds that a row tries to join; so few stay in registers
BARRED = -(1 << 29)  # the gain from joining any other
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


@inlined
def _rank_folds(potentials: Array, row: int, home: int, favourites: Array) -> None:
    """Fill `favourites` (2 x FAVOURITES + 1) with the row's best other folds, and its gains there.

    The last column is scratch. The folds are visited in a ring from `home`, so none is first.
    """
    fold_count = len(potentials)
    for rank in range(FAVOURITES):
        favourites[0, rank], favourites[1, rank] = -1, BARRED
    for step in range(1, fold_count):
        fold = home + step - (fold_count if home + step >= fold_count else 0)
        rank, gain = min(step - 1, FAVOURITES), potentials[fold, row] - potentials[home, row]
        while fold_count > FAVOURITES + 1 and rank > 0 and favourites[1, rank - 1] < gain:
            favourites[0, rank], favourites[1, rank] = (
                favourites[0, rank - 1],
                favourites[1, rank - 1],
            )
            rank -= 1
        favourites[0, rank], favourites[1, rank] = fold, gain


@inlined
def _best_partner(
    favourites: Array, distances: Array, at_home: Array, own: Array, folds: Array, noise: Array
) -> int:
    """The candidate with whom one row's swap gains most, or -1 if none gains.

    For each candidate: its distance to the row, its potentials in the row's fold and in its own,
    its fold, and noise to add to the gain.
    """
    first, second, third, fourth = (
        favourites[0, 0],
        favourites[0, 1],
        favourites[0, 2],
        favourites[0, 3],
    )
    gains = favourites[1, 0], favourites[1, 1], favourites[1, 2], favourites[1, 3]
    best = np.int32(0)
    for j in range(len(distances)):  # without branches, so that it vectorises
        rows_gain = gains[0] if folds[j] == first else np.int32(BARRED)
        rows_gain = gains[1] if folds[j] == second else rows_gain
        rows_gain = gains[2] if folds[j] == third else rows_gain
        rows_gain = gains[3] if folds[j] == fourth else rows_gain
        gain = np.int32(rows_gain + at_home[j] - own[j] - 2 * distances[j] + noise[j])
        clipped = min(max(gain, np.int32(0)), np.int32(MAX_GAIN))
        best = max(best, np.int32((clipped << INDEX_BITS) | j))
    return int(best & (MAX_LEAF - 1)) if best >= MAX_LEAF else -1


@inlined
def _swap(distances: Array, potentials: Array, folds: Array, own: Array, i: int, j: int) -> None:
    """Exchange the folds of rows i and j. `own` has each row's potential in its own fold."""
    home, away = folds[i], folds[j]
    folds[i], folds[j] = away, home
    leaving, arriving = distances[i], distances[j]
    home_sums, away_sums = potentials[home], potentials[away]
    for row in range(len(folds)):
        change = np.int32(np.int32(arriving[row]) - np.int32(leaving[row]))
        home_sums[row] += change
        away_sums[row] -= change
        if_home = np.int32(own[row] + change) if folds[row] == home else own[row]
        own[row] = np.int32(if_home - change) if folds[row] == away else if_home
    own[i], own[j] = away_sums[i], home_sums[j]


@kernel
def _swap_pass(
    distances: Array,
    potentials: Array,
    folds: Array,
    runs: Array,
    turns: Array,
    noise: Array,
    state: Array,
) -> int:
    """Give each row in turn its best swap within its run, if any gains; return how many did.

    `noise` (2 x rows numbers) perturbs the gains, which lets the search leave a local optimum.
    """
    size = len(folds)
    own, favourites = np.empty(size, np.int32), np.empty((2, FAVOURITES + 1), np.int32)
    for i in range(size):
        own[i] = potentials[folds[i], i]
    swapped = 0
    for i in turns:
        home, start, stop = folds[i], runs[i, 0], runs[i, 1]
        _rank_folds(potentials, i, home, favourites)
        found = _best_partner(
            favourites,
            distances[i, start:stop],
            potentials[home, start:stop],
            own[start:stop],
            folds[start:stop],
            noise[_draw(state, len(noise) - size) :],
        )
        if found >= 0:
            _swap(distances, potentials, folds, own, i, start + found)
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
    """Make one pass for each temperature, at which `gumbel` (2 x rows numbers) is the noise."""
    size = len(folds)
    runs, spacing = _runs(kinds), _spacing(distances) if temperatures[0] else 0.0
    turns, noise = _turns(kinds, state), np.empty(2 * size, np.int32)
    for temperature in temperatures:
        for j in range(len(noise)):
            noise[j] = np.int32(np.float32(temperature * spacing) * gumbel[j])
        swapped = _swap_pass(distances, potentials, folds, runs, turns, noise, state)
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
    runs, turns = _runs(kinds), _turns(kinds, state)
    no_noise, change = np.zeros(2 * len(folds), np.int32), FIRST_RAISE
    for _ in range(passes):
        if abs(change) > SLIGHT_CHANGE:
            _raise_pairs(distances, potentials, folds, pairs, gaps, change)
        swapped = _swap_pass(distances, potentials, folds, runs, turns, no_noise, state)
        miss = np.log(_togetherness(folds, len(potentials), pairs, gaps))
        change = -STEERING * min(max(miss, -1.0), 1.0)
        if abs(change) <= SLIGHT_CHANGE and swapped <= STEERED_SHARE * len(folds):
            break
