"""Even out the folds' means over the whole table, by a few swaps between near units.

The means belong to the response. Balancing them in each leaf would balance the response jointly
with the region. A random imbalance is only about √N, so few swaps are needed to undo it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from optsplit import kernels
from optsplit.balance.dealing import Deal
from optsplit.balance.layout import cut_into_pieces, typical_size
from optsplit.balance.leaf_search import GREEDY_PASSES, as_potentials, fill_distances
from optsplit.balance.space import Balance
from optsplit.balance.units import Units
from optsplit.common.arrays import Array, stable_order

BATCH = 512  # units that swap among themselves
PIECE = 16  # a unit comes with about this many that it may swap with
SETTLED = 0.01  # of a random deal's squared imbalance
RESCORINGS = 2  # each costs a refit of the panel, and a third gains next to nothing
LEAST_URGENCY = 0.25  # of the mean, so that units with ordinary means get their turn too


def match_means(units: Units, partners: Array, deal: Deal, rng: np.random.Generator) -> None:
    """Improve `deal.folds`. Units swap only with those of the same code in `partners`."""
    if not units.points.shape[1]:
        # Random places make a unit's chance to be a partner follow how many are like it.
        units = replace(units, points=rng.standard_normal((len(units), 1), np.float32))
    if units.rescore is None:
        _exchange(units, units.means, partners, deal, rng)
        return
    # A fold's losses also depend on which rows it keeps from the models, and so on each swap.
    for _ in range(RESCORINGS):
        _exchange(units, units.rescore(deal.folds), partners, deal, rng)


def _exchange(
    units: Units, means: Array, partners: Array, deal: Deal, rng: np.random.Generator
) -> None:
    excess = _excess(means, deal)  # folds x quantities
    squares = np.einsum("ij,ij->i", means, means)[: len(partners)]
    at_random = squares.sum(dtype=float) * (1 - np.square(deal.shares).sum())
    weight = _typical_distance(units)
    for rows in _batches(squares, partners, rng):
        moved, before, folds = np.ascontiguousarray(means[rows]), deal.folds[rows], deal.folds[rows]
        distances = np.empty((len(rows), len(rows)), np.uint16)
        scale = fill_distances(units, rows, distances, moved * np.float32(weight**0.5))
        # The points add nothing to the potentials: they are balanced, and are to stay as they are.
        potentials = as_potentials(-2 * scale * weight * np.einsum("ft,it->fi", excess, moved))
        calm, seed = np.zeros(2 * len(rows), np.float32), rng.integers(0, 2**64, 1, np.uint64)
        kernels.swaps.search(
            distances, potentials, folds, partners[rows], np.zeros(GREEDY_PASSES), calm, seed
        )
        np.add.at(excess, folds, moved)
        np.subtract.at(excess, before, moved)
        deal.folds[rows] = folds
        if np.square(excess).sum() <= SETTLED * at_random:
            break


def _excess(means: Array, deal: Deal) -> Array:
    """Each fold's sums, beyond its share and what it owes the fixed units."""
    free = means[: len(deal.folds)]
    sums = np.column_stack([np.bincount(deal.folds, each, len(deal.sizes)) for each in free.T])
    excess = sums - np.outer(deal.shares, sums.sum(axis=0))
    if len(deal.held):
        selected = np.append(np.full(len(free), deal.shares[0]), deal.held)
        excess += np.outer(deal.duties, np.einsum("i,ij->j", selected - selected.mean(), means))
    return excess


def _typical_distance(units: Units) -> float:
    """The spread of the points, against which the means are weighed."""
    spreads = units.points[:: len(units) // BATCH + 1].std(axis=0)
    is_city_block = units.balance is Balance.SEPARATE
    return float(spreads.sum() if is_city_block else np.sqrt(np.square(spreads).sum())) or 1.0


def _batches(squares: Array, partners: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Random units, sorted by partner. Those with large `squares` can mend most, and come early."""
    urgency = squares + LEAST_URGENCY * squares.mean() + 1e-12
    turns = (rng.exponential(size=len(squares)) / urgency).astype(np.float32).view(np.int32)
    order = stable_order(turns)
    if len(order) > BATCH and typical_size(partners) * BATCH < PIECE * len(order):
        order, pieces = cut_into_pieces(order, partners, PIECE)
        leaders = order[np.flatnonzero(np.diff(pieces, prepend=-1))]
        order = order[stable_order(turns[leaders][pieces])]
    most = BATCH * (1 + int(len(order) ** 0.5 / 8))  # several times what an imbalance of √N needs
    for start in range(0, min(len(order), most), BATCH):
        rows = order[start : start + BATCH]
        yield rows[stable_order(partners[rows])]
