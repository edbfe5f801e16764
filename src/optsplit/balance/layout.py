"""Which units are searched together, in a leaf.

A leaf ends up balanced in itself, so its make-up is balanced jointly with its columns. Only a
joint balance may therefore fill a leaf from one stratum, which may be a class, and only a balance
that knows the response may fill it from one region.
"""

from dataclasses import dataclass

import numpy as np

from optsplit import kernels
from optsplit.balance.space import Balance
from optsplit.balance.units import Units
from optsplit.common.arrays import Array, places_in_runs, shuffled_by, stable_order
from optsplit.common.workers import Workers
from optsplit.geometry.leaves import cut

# With this many strata in a leaf, knowing the leaf tells 2% of the response at most.
STRATA_IN_LEAF = 48
LEAF_SIZES = {  # for a small table, for few dimensions, and otherwise
    Balance.JOINT: (2600, 576, 1200),
    Balance.PREDICTORS: (1300, 384, 512),
    Balance.SEPARATE: (2600, 576, 768),
}


@dataclass(frozen=True)
class Layout:
    """The units of each leaf. The free units are numbered first, and the fixed ones after them."""

    leaves: Array  # of each unit
    partners: Array  # of each free unit: it swaps only with those of the same code
    free: Array  # the free units, by leaf, then by kind, and then at random
    bounds: Array  # of the leaves in `free`
    fixed: Array  # the fixed units, by leaf
    fixed_bounds: Array

    @classmethod
    def of(cls, units: Units, kinds: Array, rng: np.random.Generator, workers: Workers) -> Layout:
        leaves, n_free = _leaf_of_each(units, rng, workers), len(kinds)
        free = shuffled_by(kinds, rng)
        free = free[stable_order(leaves[free])] if leaves.any() else free
        bounds, fixed_bounds = (
            np.append(0, np.cumsum(np.bincount(each, minlength=leaves.max() + 1)))
            for each in np.split(leaves, [n_free])
        )
        fixed = n_free + stable_order(leaves[n_free:])
        return cls(leaves, units.partners(kinds), free, bounds, fixed, fixed_bounds)

    def free_in(self, leaf: int) -> Array:
        """The leaf's free units, sorted by partner."""
        rows = self.free[self.bounds[leaf] : self.bounds[leaf + 1]]
        return rows[self.partners[rows].argsort(kind="stable")]

    def fixed_in(self, leaf: int) -> Array:
        return self.fixed[self.fixed_bounds[leaf] : self.fixed_bounds[leaf + 1]]


def _leaf_of_each(units: Units, rng: np.random.Generator, workers: Workers) -> Array:
    """A leaf's number for each unit. Leaves with near numbers lie near each other."""
    size = _leaf_size(units)
    if len(units) <= size:
        return np.zeros(len(units), np.int32)
    if units.balance is Balance.JOINT:
        order, starts = _packs_of_whole_strata(units.strata, size)
    elif units.balance is Balance.PREDICTORS:
        order, starts = _mixed_packs(units.strata, _count_packs(units.strata, size), rng)
    else:
        order, starts = _mixed_packs(units.strata, -(-len(units) // size), rng)
    bounds = np.append(starts, len(units))
    if units.balance is not Balance.SEPARATE:
        bounds = cut(units.points.take(order, axis=0), order, starts, size, workers)
    leaf = np.empty(len(units), np.int32)
    leaf[order] = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
    return leaf


def _leaf_size(units: Units) -> int:
    """Time grows with the leaf. The gain fades soonest in few dimensions, or with a response."""
    small, narrow, wide = LEAF_SIZES[units.balance]
    return small if len(units) <= 6000 else narrow if units.points.shape[1] <= 8 else wide


def _packs_of_whole_strata(strata: Array, leaf_size: int) -> tuple[Array, Array]:
    """The units' order, and where each pack starts: one large stratum, or a leaf of small ones."""
    counts = np.bincount(strata)
    opens = kernels.tree.pack_runs(counts, leaf_size)
    order = stable_order(strata) if len(counts) > 1 else np.arange(len(strata))
    return order.astype(np.int32), np.append(0, (np.cumsum(counts) - counts)[opens])


def _count_packs(strata: Array, leaf_size: int) -> int:
    """Units swap only within their stratum, so thin strata must not be strewn over all leaves."""
    packs = len(strata) // (STRATA_IN_LEAF * typical_size(strata))
    return int(np.clip(packs, 1, -(-len(strata) // leaf_size)))


def typical_size(codes: Array) -> int:
    """The median, over the units, of how many share their code."""
    counts = np.sort(np.bincount(codes))
    return int(counts[np.searchsorted(np.cumsum(counts), len(codes) / 2)])


def _mixed_packs(strata: Array, n_packs: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The units' order, and where each pack starts. A pack is random pieces of many strata."""
    n_units = len(strata)
    starts = np.arange(n_packs) * n_units // n_packs
    if n_packs == 1:
        return np.arange(n_units, dtype=np.int32), starts
    order = rng.permutation(n_units)
    if strata.any():
        order, pieces = cut_into_pieces(order, strata, -(-n_units // (n_packs * STRATA_IN_LEAF)))
        order = order[stable_order(rng.permutation(pieces[-1] + 1)[pieces])]
    return order.astype(np.int32), starts


def cut_into_pieces(order: Array, codes: Array, size: int) -> tuple[Array, Array]:
    """`order` sorted by code, and for each place a number shared by up to `size` of one code."""
    order = order[stable_order(codes[order])]
    return order, np.cumsum(places_in_runs(codes[order]) % size == 0) - 1
