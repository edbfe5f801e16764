"""Dealing rows out, before any distance is looked at."""

import numpy as np

from optsplit.common.arrays import Array
from optsplit.kernels.jit import kernel


@kernel
def deal(sizes: Array, shares: Array, starts: Array, quotas: Array, offsets: Array) -> Array:
    """A systematic sample of units, each with chance `shares`, from consecutive strata.

    Stratum s runs from starts[s] and gives quotas[s] rows. What unit sizes leave over or short
    is carried into the next stratum.
    """
    selected = np.zeros(len(sizes), np.bool_)
    owed = 0
    for stratum in range(len(quotas)):
        credit = float(owed)
        owed += quotas[stratum]
        left = 0
        for unit in range(starts[stratum], starts[stratum + 1]):
            left += sizes[unit]
        for unit in range(starts[stratum], starts[stratum + 1]):
            size = sizes[unit]
            credit += size * shares[unit]
            left -= size
            is_due = credit > size * offsets[stratum] or 2 * (owed - left) > size
            if is_due and 2 * owed > size:
                selected[unit] = True
                credit -= size
                owed -= size
    return selected


@kernel
def even_out(
    first: Array, second: Array, folds: Array, leaves: Array, sizes: Array, excess: Array
) -> int:
    """Swap the folds of units first[k] and second[k] wherever that shrinks `excess`.

    `excess` (leaves x folds) holds the rows beyond each fold's share of each leaf, and is kept up
    to date. Returns the number of swaps.
    """
    swapped = 0
    for pair in range(len(first)):
        i, j = first[pair], second[pair]
        here, there, home, away = excess[leaves[i]], excess[leaves[j]], folds[i], folds[j]
        gain = sizes[i] * (here[home] - here[away] - sizes[i])
        gain += sizes[j] * (there[away] - there[home] - sizes[j])
        if gain > 1e-6 and leaves[i] != leaves[j]:
            folds[i], folds[j] = away, home
            here[home] -= sizes[i]
            here[away] += sizes[i]
            there[away] -= sizes[j]
            there[home] += sizes[j]
            swapped += 1
    return swapped
