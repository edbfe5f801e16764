"""Support points: select units whose distribution matches the whole, each with an equal chance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optsplit import kernels
from optsplit.arrays import Array, dense_codes, stable_order
from optsplit.balance import leaves
from optsplit.balance.units import Units
from optsplit.workers import Workers

THIN_BELOW = 1 / 24  # a smaller share is taken from a balanced sample ...
THINNED_SHARE = 1 / 8  # ... that holds at least this much of the rows
ANNEALING_BUDGET = 1.4e8  # pairs of rows visited
HOTTEST, COLDEST = 0.27, 0.06
GREEDY_PASSES = 8


@dataclass(frozen=True)
class Selector:
    rng: np.random.Generator
    workers: Workers
    is_random: bool = False

    def select(self, units: Units, is_free: Array, preset: Array, quotas: Array) -> Array:
        """A mask of the `preset` units, and free units holding quotas[s] rows of stratum s."""
        available = np.bincount(units.strata, units.sizes * is_free, len(quotas)).astype(np.int64)
        quotas = np.minimum(quotas, available)
        if quotas.sum() in (0, available.sum()):
            return preset | (is_free & bool(quotas.any()))
        share = quotas.sum() / available.sum()
        can_thin = not self.is_random and units.size_classes is None and is_free.all()
        if can_thin and share > 1 - THIN_BELOW:
            return ~self.select(units, is_free, preset, available - quotas)
        if can_thin and share < THIN_BELOW and len(units) > 256:
            factor = max(round(THINNED_SHARE / share), min(8, int(0.25 / share)))
            sample = np.flatnonzero(self.select(units, is_free, preset, quotas * factor))
            chosen = self.select(units[sample], is_free[sample], preset[sample], quotas)
            selected = np.zeros(len(units), bool)
            selected[sample[chosen]] = True
            return selected
        points, order, bounds = self._arrange(units)
        selected = self._deal(
            units, order, bounds, is_free[order], preset[order], quotas, available
        )
        if points is not None:
            self._refine(units, points, order, bounds, is_free[order], selected)
        result = np.empty(len(units), bool)
        result[order] = selected
        return result

    def _arrange(self, units: Units) -> tuple[Array | None, Array, Array]:
        """The units' points and positions in leaf order, and the bounds of the leaves."""
        if self.is_random or not units.points.shape[1]:
            return None, self.rng.permutation(len(units)), np.array([0, len(units)])
        leaf_size = _leaf_size(units)
        counts = np.bincount(units.strata)
        if len(counts) == 1:
            order, points = np.arange(len(units), dtype=np.int32), units.points.copy()
        else:
            order = stable_order(units.strata).astype(np.int32)
            points = units.points.take(order, axis=0)
        # Units swap only within their stratum, so a stratum is not scattered over many leaves.
        starts = (np.cumsum(counts) - counts)[kernels.tree.pack_runs(counts, leaf_size)]
        return (
            points,
            order,
            leaves.cut(points, order, np.append(0, starts), leaf_size, self.workers),
        )

    def _deal(
        self,
        units: Units,
        order: Array,
        bounds: Array,
        is_free: Array,
        preset: Array,
        quotas: Array,
        available: Array,
    ) -> Array:
        """A systematic sample along the leaves, so that each leaf gets its share."""
        strata, sizes = units.strata[order], units.sizes[order]
        shares = (quotas / np.maximum(available, 1))[strata]
        sequence: Array | slice = slice(None)
        if len(bounds) > 2 and not is_free.all():
            shares = _make_up_shortfalls(strata, sizes, bounds, is_free, preset, quotas)
        if units.size_classes is not None or len(quotas) > 1 or not is_free.all():
            sequence = np.flatnonzero(is_free)
            if units.size_classes is not None:  # large units first, for small ones to fill up
                sequence = sequence[stable_order(sizes.max() - sizes[sequence])]
            sequence = sequence[stable_order(strata[sequence])]
        starts = np.append(0, np.cumsum(np.bincount(strata[sequence], minlength=len(quotas))))
        selected = preset.copy()
        offsets = self.rng.random(len(quotas))
        selected[sequence] = kernels.rows.deal(
            sizes[sequence], shares[sequence], starts, quotas, offsets
        )
        return selected

    def _refine(
        self,
        units: Units,
        points: Array,
        order: Array,
        bounds: Array,
        is_free: Array,
        selected: Array,
    ) -> None:
        cells = _swap_cells(units)[order]
        cells[~is_free], all_free = -1, is_free.all()
        masses = (
            np.zeros(0, np.float32)
            if units.masses is None
            else (units.masses[order] / units.masses.max()).astype(np.float32)
        )
        seeds = self.rng.integers(0, 2**64, len(bounds) - 1, np.uint64)
        lengths = np.diff(bounds)
        gumbel = self.rng.gumbel(size=2 * lengths.max()).astype(np.float32)
        passes = min(int(ANNEALING_BUDGET / np.square(lengths).sum()), 200)
        if len(units.block_ends) > 1:  # the last few percent would only flatter flexible models
            passes = 0
        schedule = np.append(
            np.linspace(HOTTEST, COLDEST, passes * (passes >= 4)), np.zeros(GREEDY_PASSES)
        )

        def refine(batch: slice) -> None:
            workspace = np.empty(lengths[batch].max() ** 2, np.uint16)
            for leaf in range(batch.start, batch.stop):
                rows = slice(bounds[leaf], bounds[leaf + 1])
                space = (points[rows], units.block_ends, masses[rows])
                pull = np.zeros(0) if all_free else _pull(*space, is_free[rows], selected[rows])
                state = seeds[leaf : leaf + 1]
                kernels.swaps.refine_leaf(
                    *space, cells[rows], selected[rows], pull, gumbel, schedule, state, workspace
                )

        rows_in_batch = int(np.clip(len(points) // 32, 1, 1 << 14))
        self.workers.map(refine, leaves.batches(bounds, rows_in_batch), "Balancing")


def _leaf_size(units: Units) -> int:
    """Time grows with the leaf. The gain fades soonest in few dimensions, or with a response."""
    width = units.points.shape[1]
    if len(units) <= 6000:
        return 2600
    return 576 if width <= 8 else 768 if len(units.block_ends) > 1 else 1200


def _pull(
    points: Array, block_ends: Array, masses: Array, is_free: Array, selected: Array
) -> Array:
    """How much selecting each free row of a leaf would offset the imbalance of the fixed rows."""
    free = np.flatnonzero(is_free)
    if len(free) in (0, len(points)):
        return np.zeros(0)
    rows = np.append(free, np.flatnonzero(~is_free)).astype(np.int32)
    distances = np.empty((len(free), len(rows)), np.uint16)
    scale = kernels.swaps.fill_distances(points, block_ends, masses, rows, distances)
    excess = np.where(is_free, selected[free].mean(), selected)[rows] - selected.mean()
    pull = np.zeros(len(points))
    pull[free] = np.einsum("ij,j->i", distances, excess) / scale
    return pull


def _swap_cells(units: Units) -> Array:
    cells = units.strata.astype(np.int32)
    if units.size_classes is None:
        return cells
    return dense_codes(cells, units.size_classes).astype(np.int32)


def _make_up_shortfalls(
    strata: Array, sizes: Array, bounds: Array, is_free: Array, preset: Array, quotas: Array
) -> Array:
    """Chances for the free units that are higher in leaves where too few are already selected."""
    is_new = np.append(True, strata[1:] != strata[:-1])
    is_new[bounds[:-1]] = True
    cells = np.cumsum(is_new) - 1
    stratum = strata[is_new]
    rows, free, taken = (np.bincount(cells, sizes * mask) for mask in (True, is_free, preset))

    def by_stratum(values: Array) -> Array:
        return np.bincount(stratum, values, len(quotas))

    def shares(level: Array) -> Array:
        return np.clip((level[stratum] * rows - taken) / np.maximum(free, 1), 0, 1)

    low, high = np.zeros(len(quotas)), np.ones(len(quotas))
    for _ in range(40):  # bisect for the level to which each stratum's leaves are filled
        level = (low + high) / 2
        is_short = by_stratum(shares(level) * free) < quotas
        low, high = np.where(is_short, level, low), np.where(is_short, high, level)
    return shares(high)[cells]
