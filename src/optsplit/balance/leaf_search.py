"""Swap units between folds, one leaf at a time, until each fold's points match the leaf's."""

from dataclasses import dataclass

import numpy as np

from optsplit import kernels
from optsplit.balance.dealing import Deal
from optsplit.balance.layout import Layout
from optsplit.balance.space import Balance
from optsplit.balance.units import Units
from optsplit.common.arrays import Array
from optsplit.common.workers import Workers
from optsplit.geometry import leaves

ANNEALING_BUDGET = 1.4e8  # pairs of rows visited
HOTTEST, COLDEST = 0.27, 0.06  # in distances between nearest neighbours
GREEDY_PASSES = 8
LARGEST_OFFSET = 1e8  # to a potential, which is an int32
NEAR_NEIGHBOURS = 16  # the largest cluster that is divided no more often than by chance
STEERED_PASSES = 4


def match_points(
    units: Units, layout: Layout, deal: Deal, rng: np.random.Generator, workers: Workers
) -> None:
    """Improve `deal.folds` in every leaf."""
    lengths = np.diff(layout.bounds)
    seeds = rng.integers(0, 2**64, len(lengths), np.uint64)
    gumbel = rng.gumbel(size=2 * lengths.max()).astype(np.float32)
    passes = min(int(ANNEALING_BUDGET / np.square(lengths).sum()), 200)
    is_annealed = units.balance is Balance.JOINT and passes >= 4
    temperatures = np.append(
        np.linspace(HOTTEST, COLDEST, passes * is_annealed), np.zeros(GREEDY_PASSES)
    )

    def search(batch: slice) -> None:
        workspace = np.empty(lengths[batch].max() ** 2, np.uint16)
        for at in range(batch.start, batch.stop):
            rows = layout.free_in(at)
            if len(rows) < 2:
                continue
            distances = workspace[: len(rows) ** 2].reshape(len(rows), -1)
            leaf = _Leaf(units, rows, deal.folds[rows], layout.partners[rows], distances)
            leaf.search(deal, layout.fixed_in(at), temperatures, gumbel, seeds[at : at + 1])
            deal.folds[rows] = leaf.folds

    rows_in_batch = int(np.clip(lengths.sum() // 32, 1, 1 << 14))
    workers.map(search, leaves.batches(layout.bounds, rows_in_batch), "Balancing")


@dataclass(frozen=True)
class _Leaf:
    units: Units
    rows: Array  # the leaf's free units
    folds: Array
    partners: Array
    distances: Array  # rows x rows

    def search(
        self, deal: Deal, fixed: Array, temperatures: Array, gumbel: Array, seed: Array
    ) -> None:
        is_steered = self.units.balance is Balance.PREDICTORS
        if is_steered:
            scale, pairs, gaps = self._fill_and_find_pairs()
        else:
            scale = fill_distances(self.units, self.rows, self.distances)
        potentials = kernels.swaps.fold_potentials(self.distances, self.folds, len(deal.sizes))
        if len(fixed):
            potentials += as_potentials(np.outer(deal.duties, scale * self._pull(deal, fixed)))
        state = (self.distances, potentials, self.folds, self.partners)
        if is_steered:
            kernels.swaps.steered_search(*state, pairs, gaps, STEERED_PASSES, seed)
        else:
            kernels.swaps.search(*state, temperatures, gumbel, seed)

    def _fill_and_find_pairs(self) -> tuple[float, Array, Array]:
        """The distances' scale, the near pairs, and their gaps on that scale."""
        plain = fill_distances(self.units, self.rows, self.distances, is_weighted=False)
        pairs, gaps = kernels.matrix.near_pairs(self.distances, NEAR_NEIGHBOURS)
        if self.units.masses is None:
            return plain, pairs, gaps
        scale = fill_distances(self.units, self.rows, self.distances)
        gaps *= self.units.masses[self.rows[pairs]].prod(axis=1) * (scale / plain)
        return scale, pairs, gaps

    def _pull(self, deal: Deal, fixed: Array) -> Array:
        """How much selecting each free unit would offset the imbalance of the `fixed` ones."""
        rows = np.append(self.rows, fixed)
        distances = np.empty((len(self.rows), len(rows)), np.uint16)
        scale = fill_distances(self.units, rows, distances)
        share = np.count_nonzero(self.folds == 0) / len(self.rows)
        selected = np.append(np.full(len(self.rows), share), deal.held[fixed - len(deal.folds)])
        return np.einsum("ij,j->i", distances, selected - selected.mean()) / scale


def fill_distances(
    units: Units, rows: Array, out: Array, means: Array | None = None, is_weighted: bool = True
) -> float:
    """Write the distances from the first len(out) `rows` to all of them; return their scale."""
    masses = units.masses[rows] if units.masses is not None and is_weighted else ()
    return kernels.matrix.fill_distances(
        units.points.take(rows, axis=0),
        units.balance is Balance.SEPARATE,
        np.asarray(masses, np.float32),
        np.zeros((len(rows), 0), np.float32) if means is None else means,
        out,
    )


def as_potentials(offsets: Array) -> Array:
    return np.ascontiguousarray(offsets.clip(-LARGEST_OFFSET, LARGEST_OFFSET), np.int32)
