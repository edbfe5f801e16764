"""The pairs of near rows in a leaf, whose distances are raised so that they are not pushed apart."""

import numpy as np

from optsplit.arrays import Array
from optsplit.kernels.jit import kernel

LONGEST = 65_535
STRIDE = 2  # every second row is enough to judge how near a row's neighbours are


@kernel
def _reaches(distances: Array, neighbours: int) -> Array:
    """For each row, the distance within which it has about that many `neighbours`."""
    size = len(distances)
    nearest = np.empty((min(neighbours, size - 1) // STRIDE + 1, size), np.uint16)
    for held in nearest:
        for j in range(size):
            held[j] = LONGEST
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


@kernel
def raise_pairs(
    distances: Array, potentials: Array, folds: Array, pairs: Array, gaps: Array, share: float
) -> None:
    """Lengthen each pair's distance by a `share` of its gap, and update the potentials."""
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        before = np.int32(distances[i, j])
        after = min(max(before + np.int32(np.rint(share * gaps[pair])), 0), LONGEST)
        distances[i, j] = distances[j, i] = after
        potentials[folds[i], j] += after - before
        potentials[folds[j], i] += after - before


@kernel
def togetherness(folds: Array, fold_count: int, pairs: Array, gaps: Array) -> float:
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
