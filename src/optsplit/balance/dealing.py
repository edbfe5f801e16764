"""Deal units at random into equal folds, one of which will be selected.

With m of n units wanted, there are n // m folds of m units, and a remainder. The selection is
fold 0 or, with chance m / n, the remainder topped up from fold 0. A unit of the remainder thus has
the chance m / n, and so has any other, as long as nothing can tell the whole folds apart. So
whatever later moves units between folds leaves their chances equal.
"""

from dataclasses import dataclass, replace

import numpy as np

from optsplit import kernels
from optsplit.common.arrays import Array, cross_count, places_in_runs, shuffled_by

EVENING_ROUNDS = 24  # at most; in each, a quarter of the units ask for a swap


@dataclass(frozen=True)
class Deal:
    folds: Array  # of each unit, and changed in place by the search; the remainder comes last
    sizes: Array  # of each fold, in units
    takes_remainder: bool
    topping_up: Array  # how many units of each kind the selection takes from fold 0
    held: Array  # how much of each fixed unit is selected: 0 or 1, but more in a thinned sample

    @property
    def shares(self) -> Array:
        return self.sizes / self.sizes.sum()

    @property
    def duties(self) -> Array:
        """How much of an imbalance among fixed units each fold is to offset. They sum to 0."""
        duties = np.zeros(len(self.sizes))
        duties[0] = 1
        if self.takes_remainder:
            duties[-1] = self.sizes[-1] / self.sizes[0]
        others = np.where(duties > 0, 0, self.sizes)
        return duties - duties.sum() * others / others.sum()


def draw_lot(n_units: int, count: int, rng: np.random.Generator) -> bool:
    """Whether a selection of `count` units takes the remainder."""
    return bool(n_units % count and rng.integers(n_units) < count)


def deal_folds(
    sequence: Array | slice,
    kinds: Array,
    wanted: Array,
    held: Array,
    takes_remainder: bool,
    rng: np.random.Generator,
) -> Deal:
    """Deal evenly along `sequence`, which lists the units sorted by kind.

    wanted[k] units of kind k are to be selected, and at most half of all.
    """
    n_units, count = len(kinds), int(wanted.sum())
    whole, left = divmod(n_units, count)
    kinds, available = kinds[sequence], np.bincount(kinds, minlength=len(wanted))
    if len(wanted) == 1:
        is_chosen = _evenly(n_units, count, rng)
    else:
        offsets = rng.integers(np.maximum(available, 1))
        steps = places_in_runs(kinds) * wanted[kinds] + offsets[kinds]
        is_chosen = steps % available[kinds] < wanted[kinds]
    chosen, others = np.flatnonzero(is_chosen), np.flatnonzero(~is_chosen)
    dealt = np.zeros(n_units, np.int32)
    is_left = _evenly(len(others), left, rng)
    if takes_remainder:
        dealt[chosen[_evenly(count, left, rng)]] = whole
    else:
        dealt[others[is_left]] = whole
    dealt[others[~is_left]] = np.tile(1 + rng.permutation(whole - 1), count)
    folds = np.empty_like(dealt)
    folds[sequence] = dealt
    topping_up = np.bincount(kinds[chosen[dealt[chosen] == 0]], minlength=len(wanted))
    sizes = np.array([count] * whole + [left] * (left > 0))
    return Deal(folds, sizes, takes_remainder, topping_up, held)


def _evenly(length: int, count: int, rng: np.random.Generator) -> Array:
    """A mask of `count` evenly spaced places, in which each has the same chance."""
    mask = np.zeros(length, bool)
    mask[(np.arange(count) * length + rng.integers(length)) // max(count, 1)] = True
    return mask


def even_out_leaves(
    deal: Deal, sequence: Array, kinds: Array, leaves: Array, sizes: Array, rng: np.random.Generator
) -> None:
    """Swap random units of one kind until each fold has about its share of each leaf's rows.

    `sequence` lists the free units sorted by kind. `leaves` and `sizes` include the fixed ones.
    """
    selected = np.append(np.full(len(sequence), deal.shares[0]), deal.held)
    surplus = np.bincount(leaves, sizes * (selected - np.average(selected, weights=sizes)))
    kinds, folds, leaves, sizes = (each[sequence] for each in (kinds, deal.folds, leaves, sizes))
    rows = cross_count(leaves, folds, (len(surplus), len(deal.sizes)), sizes)
    excess = rows - np.outer(rows.sum(axis=1), deal.shares) + np.outer(surplus, deal.duties)
    counts = np.bincount(kinds)
    starts = np.cumsum(counts) - counts
    for _ in range(EVENING_ROUNDS):
        asking = rng.integers(len(sequence), size=len(sequence) // 4)
        partners = starts[kinds[asking]] + rng.integers(counts[kinds[asking]])
        swapped = kernels.rows.even_out(asking, partners, folds, leaves, sizes, excess)
        if swapped <= len(surplus) // 16:  # nearly every leaf is as even as it can be
            break
    deal.folds[sequence] = folds


def conform(
    folds: Array,
    kinds: Array,
    wanted: Array,
    held: Array,
    takes_remainder: bool,
    rng: np.random.Generator,
) -> Deal:
    """Move the fewest units for each of the `folds` to hold of each kind what a deal would give it.

    They are picked at random: picking them by their points would tie the points to the kinds.
    """
    in_order = np.sort(kinds)
    model = deal_folds(slice(None), in_order, wanted, held, takes_remainder, rng)
    n_folds = len(model.sizes)
    cells, n_cells = kinds * n_folds + folds, (int(kinds.max()) + 1) * n_folds
    counts = np.bincount(cells, minlength=n_cells)
    targets = np.bincount(in_order * n_folds + model.folds, minlength=n_cells)
    order = shuffled_by(cells, rng)
    leaving = order[places_in_runs(cells[order]) >= targets[cells[order]]]
    vacancies = np.repeat(np.arange(n_cells), (targets - counts).clip(0))
    folds[leaving] = vacancies[shuffled_by(vacancies // n_folds, rng)] % n_folds
    return replace(model, folds=folds)
