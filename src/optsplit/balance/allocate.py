"""Give each row of one bucket a part, within its share of the plan.

The promises hold in this order, each because the later steps cannot undo it:

1. Kept rows are fixed, and a fixed unit never moves.
2. Groups and copies become units, which move only as a whole.
3. A row of each rare class is fixed to train.
4. Units are selected to meet the quotas, which hold the sizes and then the proportions.
5. `selection` gives each an equal chance, and balances them as far as that allows.
"""

from dataclasses import dataclass

import numpy as np

from optsplit.balance.selection import Selector
from optsplit.balance.space import Balance
from optsplit.balance.units import Losses, Units, merge_copies, merge_groups
from optsplit.common.arrays import Array, dense_codes, sum_by
from optsplit.constraints.bucket import Bucket, spread
from optsplit.constraints.keys import FREE, TRAIN
from optsplit.constraints.plan import Share
from optsplit.constraints.sizes import Pool, meet_size


@dataclass(frozen=True)
class Problem:
    """What is to be balanced in one bucket."""

    balance: Balance
    points: Array  # rows x coordinates, float32
    losses: Losses
    masses: Array | None  # of the points; None if all are equal


def allocate(
    problem: Problem, bucket: Bucket, fixed: Array, share: Share, selector: Selector
) -> Array:
    """The index of each row's part. `fixed` has the part that a row must go to, or FREE."""
    fixed = _pin(bucket, fixed, share.pinned, selector.rng)
    strata = np.unique(share.strata, return_inverse=True)[1]
    quotas = sum_by(strata, share.quotas).astype(np.int64)
    units = Units(
        problem.balance,
        problem.points,
        problem.losses.means,
        np.ones(bucket.n_rows, np.int32),
        strata[bucket.combinations] if strata.any() else np.zeros(bucket.n_rows, np.int8),
        fixed,
        problem.losses.is_pivotal,
        problem.losses.rescore,
        problem.masses,
    )
    if bucket.units is None:
        return _divide(units, quotas, selector)
    if bucket.groups is None:
        units = merge_copies(units, bucket.units)
    else:
        averaged = [dense_codes(bucket.keys[name]) for name in share.averaged]
        units = merge_groups(units, bucket.units, averaged)
    labels = _divide(units, quotas, selector)
    return np.where(fixed == FREE, labels[bucket.units], fixed)  # keep may divide a unit


def _pin(bucket: Bucket, fixed: Array, pinned: Array, rng: np.random.Generator) -> Array:
    """Also fix to train one random free row of each combination that is `pinned`."""
    if not pinned.any():
        return fixed
    rows = rng.permutation(np.flatnonzero((pinned > 0)[bucket.combinations] & (fixed == FREE)))
    fixed = fixed.copy()
    fixed[rows[np.unique(bucket.combinations[rows], return_index=True)[1]]] = TRAIN
    return spread(fixed, bucket.units)


def _divide(units: Units, quotas: Array, selector: Selector) -> Array:
    """Halve the list of parts, select the units for its later half, and go on within each.

    `quotas` (strata x parts) count the free rows.
    """
    n_parts = quotas.shape[1]
    if n_parts == 1 or not len(units):
        return np.zeros(len(units), np.int32)
    middle = (n_parts + 1) // 2
    is_free, is_preset, later = units.fixed == FREE, units.fixed >= middle, quotas[:, middle:]
    is_later = selector.select(units, is_free, is_preset, later.sum(axis=1))
    if units.size_classes is not None:  # unequal units only come near their quotas
        wanted = round(later.sum() / max(quotas.sum(), 1) * units.sizes[is_free].sum())
        pool = Pool(units.sizes, units.strata, units.points, units.masses)
        meet_size(pool, is_later, is_free, wanted + units.sizes[is_preset].sum(), selector.rng)
    labels = is_later * np.int32(middle)
    for first, last in ((0, middle), (middle, n_parts)):
        if last - first > 1:
            chosen = np.flatnonzero(is_later == bool(first))
            side = units[chosen]
            side.fixed[side.fixed != FREE] -= first
            labels[chosen] += _divide(side, quotas[:, first:last], selector)
    return labels
