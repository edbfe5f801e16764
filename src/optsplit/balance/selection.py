"""Select units whose distribution matches the whole, each with an equal chance.

The units are dealt into equal folds, the folds are balanced, and one is the selection. `dealing`
shows why the chances are equal.
"""

from dataclasses import dataclass, replace

import numpy as np

from optsplit import kernels
from optsplit.balance.dealing import Deal, conform, deal_folds, draw_lot, even_out_leaves
from optsplit.balance.exchange import match_means
from optsplit.balance.layout import Layout, typical_size
from optsplit.balance.leaf_search import match_points
from optsplit.balance.space import Balance
from optsplit.balance.units import Units
from optsplit.common.arrays import Array, dense_codes, places_in_runs, shuffled_by, stable_order
from optsplit.common.workers import Workers

THIN_BELOW = 1 / 24  # a smaller share is taken from a balanced sample ...
THINNED_SHARE = 1 / 8  # ... that holds at least this much of the rows
THIN_FROM = 256  # units
FEW_STRATA = 8  # so few count as thick, however small the table
THICK_STRATUM = 250  # units; mending the counts then moves about 5% of them
NONE_HELD = np.zeros(0)


@dataclass(frozen=True)
class Selector:
    rng: np.random.Generator
    workers: Workers

    def select(self, units: Units, is_free: Array, preset: Array, quotas: Array) -> Array:
        """A mask of the `preset` units, and free units holding quotas[s] rows of stratum s."""
        selected, n_free = preset.copy(), int(np.count_nonzero(is_free))
        if not n_free:
            return selected
        if n_free < len(units):
            units = units[stable_order(~is_free)]
        if units.masses is not None and units.masses.any():
            units = replace(units, masses=units.masses / np.sqrt(np.square(units.masses).mean()))
        kinds, wanted = self._count_by_kind(units, n_free, quotas)
        selected[is_free] = self._choose(units, kinds, wanted, 1.0 * preset[~is_free])
        return selected

    def _count_by_kind(self, units: Units, n_free: int, quotas: Array) -> tuple[Array, Array]:
        """Each free unit's kind, a stratum and size class, and how many of each to select."""
        strata, sizes = units.strata[:n_free], units.sizes[:n_free]
        available = np.bincount(strata, sizes, len(quotas)).astype(np.int64)
        quotas = np.minimum(quotas, available)
        if units.size_classes is None:
            return strata.astype(np.int32), quotas
        sequence = shuffled_by(sizes.max() - sizes, self.rng)  # small units fill up after large
        sequence = sequence[stable_order(strata[sequence])]
        starts = np.append(0, np.cumsum(np.bincount(strata, minlength=len(quotas))))
        shares = (quotas / np.maximum(available, 1))[strata[sequence]]
        offsets = self.rng.random(len(quotas))
        is_drawn = kernels.rows.deal(sizes[sequence], shares, starts, quotas, offsets)
        kinds = dense_codes(strata, units.size_classes[:n_free]).astype(np.int32)
        return kinds, np.bincount(kinds[sequence[is_drawn]], minlength=kinds.max() + 1)

    def _choose(self, units: Units, kinds: Array, wanted: Array, held: Array) -> Array:
        """A mask of the free units, with wanted[k] of each kind k.

        The free units come first. `held` says how much of each later, fixed one is selected.
        """
        available, share = np.bincount(kinds, minlength=len(wanted)), wanted.sum() / len(kinds)
        if share > 0.5:  # the smaller side is the one dealt as a fold
            return ~self._choose(units, kinds, available - wanted, 1 - held)
        has_choice = ((wanted > 0) & (wanted < available)).any()
        if not has_choice or not (units.points.shape[1] or units.means.shape[1]):
            return self._at_random(kinds, wanted)
        selected = np.zeros(len(kinds), bool)
        if share < THIN_BELOW and len(kinds) > THIN_FROM:
            factor = max(round(THINNED_SHARE / share), min(8, int(0.25 / share)))
            is_sampled = self._choose(
                units, kinds, np.minimum(factor * wanted, available), factor * held
            )
        else:
            deal = self._balanced_folds(units, kinds, wanted, held)
            if not deal.takes_remainder:
                return deal.folds == 0
            selected, is_sampled = deal.folds == len(deal.sizes) - 1, deal.folds == 0
            wanted = deal.topping_up
        sample = np.flatnonzero(is_sampled)
        selected[sample] = self._choose(units[sample], kinds[sample], wanted, NONE_HELD)
        return selected

    def _at_random(self, kinds: Array, wanted: Array) -> Array:
        sequence, selected = shuffled_by(kinds, self.rng), np.empty(len(kinds), bool)
        selected[sequence] = places_in_runs(kinds[sequence]) < wanted[kinds[sequence]]
        return selected

    def _balanced_folds(self, units: Units, kinds: Array, wanted: Array, held: Array) -> Deal:
        takes_remainder = draw_lot(len(kinds), int(wanted.sum()), self.rng)
        if _is_searched_blind(units):
            blind, alike = replace(units, strata=np.zeros_like(units.strata)), np.zeros_like(kinds)
            total = wanted.sum(keepdims=True)
            folds = self._match_points(blind, alike, total, held, takes_remainder).folds
            deal = conform(folds, kinds, wanted, held, takes_remainder, self.rng)
        else:
            deal = self._match_points(units, kinds, wanted, held, takes_remainder)
        if units.means.shape[1]:
            match_means(units, units.partners(kinds), deal, self.rng)
        return deal

    def _match_points(
        self, units: Units, kinds: Array, wanted: Array, held: Array, takes_remainder: bool
    ) -> Deal:
        """Folds that have their share of every kind and every leaf, and match each leaf."""
        layout = Layout.of(units, kinds, self.rng, self.workers)
        # Giving each leaf its share of each stratum would balance the two jointly.
        ignores_leaves = units.balance is not Balance.JOINT and units.strata.any()
        if ignores_leaves:
            sequence = shuffled_by(kinds, self.rng)
        else:
            sequence = layout.free[stable_order(kinds[layout.free])] if kinds.any() else layout.free
        deal = deal_folds(sequence, kinds, wanted, held, takes_remainder, self.rng)
        if layout.leaves.any() and (ignores_leaves or len(held)):
            even_out_leaves(deal, sequence, kinds, layout.leaves, units.sizes, self.rng)
        if units.points.shape[1]:
            match_points(units, layout, deal, self.rng, self.workers)
        return deal


def _is_searched_blind(units: Units) -> bool:
    """Whether to match the points without regard to the strata, and mend their counts afterwards.

    Swaps within a stratum, which may be a class, treat its near units unlike other pairs, and so
    leak a little. That fades as the strata get more and thinner, while mending gets costlier.
    """
    if units.balance is Balance.JOINT or not units.strata.any():
        return False
    return typical_size(units.strata) >= min(len(units) / FEW_STRATA, THICK_STRATUM)
