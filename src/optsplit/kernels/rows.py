"""The first, random selection, spread evenly along the rows."""

import numpy as np

from optsplit.arrays import Array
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
