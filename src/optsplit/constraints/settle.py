"""Mend what no bucket can see alone: the parts' sizes, and the classes and levels that they lack.

Levels are numbered here through all the categories, the class responses' first.
"""

from functools import partial

import numpy as np

from optsplit.common.arrays import Array, dense_codes
from optsplit.constraints.audit import Tally
from optsplit.constraints.bucket import Bucket
from optsplit.constraints.keys import TRAIN
from optsplit.constraints.offers import Candidates, Moves
from optsplit.constraints.plan import FEW_VALUES
from optsplit.constraints.sizes import Pool, meet_size
from optsplit.frames.pieces import Pieces

MOVED_SHARE = 0.01  # of a part may go to train for its levels; more would flatter the model
OFFERED, FEWEST_OFFERED = 4096, 64  # units of each part: by all the buckets, and by any one


def settle(
    buckets: Pieces[Bucket],
    points: Pieces[Array],
    labels: Pieces[Array],
    tally: Tally,
    totals: Array,
    trains_all: bool,
    rng: np.random.Generator,
) -> tuple[Moves | None, bool]:
    """The moves towards `totals` rows, and whether any is for a class.

    Train is owed every class and level if `trains_all`. Any part is owed a class of which its
    share is a whole unit, if the classes are few.
    """
    is_class = np.arange(len(tally.levels)) < len(tally.class_units)
    is_owed = np.zeros(tally.levels.shape, bool)  # levels x parts
    is_owed[:, TRAIN] = trains_all & tally.levels.any(axis=1)
    if tally.has_units and len(tally.class_units) <= FEW_VALUES:
        shares = (totals + 1) / totals.sum()  # the 1 allows for the sizes' rounding
        is_owed[is_class] |= np.outer(tally.class_units, shares) >= 1 - 1e-12
    is_lacking = (is_owed & (tally.levels == 0)).any(axis=1)
    if not is_lacking.any() and (tally.sizes == totals).all():
        return None, False
    count, seed = max(OFFERED // len(buckets.numbers), FEWEST_OFFERED), int(rng.integers(2**62))
    offer = partial(Candidates.of, is_lacking=is_lacking, count=count, seed=seed)
    offered = buckets.map(offer, points, labels).merged()
    settlement = _Settlement(offered, tally, is_owed, rng)
    settlement.meet_sizes(totals, spares_holders=False)
    moves_classes = False
    for part in range(len(totals)):
        moves_classes |= settlement.bring_classes(is_class, part)
    settlement.bring_levels(~is_class)
    settlement.meet_sizes(totals, spares_holders=True)
    settlement.fill_empty_parts()
    return offered.offer.moves(settlement.labels), moves_classes


class _Settlement:
    """Changes the `labels` of the offered units. All other rows stay where they are."""

    def __init__(
        self, offered: Candidates, tally: Tally, is_owed: Array, rng: np.random.Generator
    ) -> None:
        offer = offered.offer
        self.pool = Pool(offer.sizes, dense_codes(*offer.keys.T), offered.points)
        self.labels, self.levels, self.rng = offer.labels.copy(), offered.levels, rng
        self.parts = range(len(tally.sizes))
        self.other_rows = tally.sizes - np.bincount(self.labels, offer.sizes, len(self.parts))
        on_offer = [self.levels.T @ (self.labels == part) for part in self.parts]
        # levels x parts: owed, and not met by any row that stays
        self.is_at_stake = is_owed & (tally.levels == np.column_stack(on_offer))

    def _sizes(self, labels: Array) -> Array:
        return self.other_rows + np.bincount(labels, self.pool.sizes, len(self.parts))

    def _lacking(self, part: int) -> Array:
        return self.is_at_stake[:, part] & (self.levels.T @ (self.labels == part) == 0)

    def _smallest_with(self, is_wanted: Array, is_candidate: Array) -> Array:
        """For each wanted level, the smallest candidate unit that holds it."""
        units = np.flatnonzero(is_candidate)
        units = units[np.argsort(self.pool.sizes[units], kind="stable")]
        held = self.levels[units][:, np.flatnonzero(is_wanted)].tocoo()  # in the units' order
        return np.unique(units[held.row[np.unique(held.col, return_index=True)[1]]])

    def _spare(self) -> Array:
        """Mask the units that are not a part's last hold on something that it is owed."""
        is_spare = np.ones(len(self.labels), bool)
        for part in np.flatnonzero(self.is_at_stake.any(axis=0)):
            is_spare[self._smallest_with(self.is_at_stake[:, part], self.labels == part)] = False
        return is_spare

    def meet_sizes(self, totals: Array, spares_holders: bool) -> None:
        """Fill the parts from the last, each from those before it, if the sizes then fit better."""
        labels = self.labels.copy()
        is_spare = self._spare() if spares_holders else np.ones(len(labels), bool)
        for part in self.parts[:0:-1]:
            sizes, selected = self._sizes(labels), labels == part
            share = totals[part] / max(totals[: part + 1].sum(), 1)
            target = round(share * sizes[: part + 1].sum() - self.other_rows[part])
            meet_size(self.pool, selected, is_spare & (labels <= part), target, self.rng)
            leaving = np.flatnonzero((labels == part) & ~selected)
            labels[selected] = part
            for unit in leaving:
                labels[unit] = (self._sizes(labels) - totals)[:part].argmin()
        before, after = (np.abs(self._sizes(each) - totals).sum() for each in (self.labels, labels))
        if after < before:
            self.labels = labels

    def bring_classes(self, is_class: Array, part: int) -> bool:
        """Bring the part one unit of each class that it lacks; say if any came."""
        is_candidate = np.ones(len(self.labels), bool) if part == TRAIN else self._spare()
        needed = self._smallest_with(self._lacking(part) & is_class, is_candidate)
        self._swap_into(part, needed, is_required=True)
        return len(needed) > 0

    def bring_levels(self, is_level: Array) -> None:
        """Bring train the predictors' levels that it lacks, from parts where few rows have them."""
        is_lacking = self._lacking(TRAIN) & is_level
        rows = self.pool.sizes * (self.levels @ is_lacking > 0)
        affected = np.bincount(self.labels, rows, len(self.parts))
        is_cheap = affected <= np.maximum(1, MOVED_SHARE * self._sizes(self.labels))
        needed = self._smallest_with(is_lacking, is_cheap[self.labels] & self._spare())
        self._swap_into(TRAIN, needed, is_required=False)

    def _swap_into(self, part: int, needed: Array, is_required: bool) -> None:
        """Swap each unit for the part's nearest one of its size.

        Unless the move is required, it must have such a partner, and of its own stratum and class.
        """
        if not len(needed):
            return
        pool, labels = self.pool, self.labels
        origins, labels[needed] = labels[needed], part
        is_open = self._spare() & (labels == part)
        labels[needed], is_open[needed] = origins, False
        kinds = pool.sizes if is_required else dense_codes(pool.sizes, pool.strata)
        for unit, origin in zip(needed, origins, strict=True):
            partners = np.flatnonzero(is_open & (kinds == kinds[unit]))[:OFFERED]
            if len(partners):
                gaps = np.square(pool.points[partners] - pool.points[unit]).sum(axis=1)
                partner = partners[gaps.argmin()]
                labels[unit], labels[partner], is_open[partner] = part, origin, False
            elif is_required:
                labels[unit] = part

    def fill_empty_parts(self) -> None:
        """Give each empty part the smallest unit that another can do without."""
        for part in np.flatnonzero(self._sizes(self.labels) == 0):
            units = np.flatnonzero(self._sizes(self.labels)[self.labels] > self.pool.sizes)
            if len(units):
                best = np.lexsort((self.pool.sizes[units], ~self._spare()[units]))[0]
                self.labels[units[best]] = part
