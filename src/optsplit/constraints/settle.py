"""Make sure that train has every class and, where that is cheap, every level of a predictor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.balance.units import Units
from optsplit.common.arrays import Array
from optsplit.constraints.keys import FREE
from optsplit.constraints.sizes import meet_size

TRAIN = 0
MOVED_SHARE = 0.01  # moving more would flatter the model
PARTNERS = 1024


def unseen_rows(codes: Array, in_train: Array) -> Array:
    """Mask the rows whose code no train row has. A code of -1 is missing, and is not a level."""
    is_seen = np.zeros(codes.max() + 2, bool)
    is_seen[codes[in_train]] = is_seen[-1] = True
    return np.zeros(len(codes), bool) if is_seen.all() else ~is_seen[codes]


def pin_rare_classes(
    classes: Sequence[Array], fixed: Array, train_share: float, rng: np.random.Generator
) -> Array:
    """Also fix to train one row of each class that is too small to be sure of a place there."""
    fixed = fixed.copy()
    for codes in classes:
        is_rare = np.append(np.bincount(codes + 1)[1:] * train_share < 1, False)
        if is_rare.any():
            rows = np.flatnonzero(
                is_rare[codes] & (fixed == FREE) & unseen_rows(codes, fixed == TRAIN)
            )
            rows = rng.permutation(rows)
            pinned = rows[np.unique(codes[rows], return_index=True)[1]]
            room = np.count_nonzero(fixed == FREE) - 2  # something must be left to test
            fixed[pinned[: max(room, 0)]] = TRAIN
    return fixed


@dataclass
class Coverage:
    """Moves units to train, and others back in their place. `labels` are the units'."""

    units: Units
    unit_of_row: Array | None
    labels: Array
    classes: Sequence[Array]
    levels: Sequence[Array]
    rng: np.random.Generator

    def restore(self) -> None:
        for codes in self.classes:
            self._move(self._one_for_each(codes), is_required=True)
        if not self.levels:
            return
        labels = self._by_row(self.labels)
        unseen = np.logical_or.reduce(
            [unseen_rows(codes, labels == TRAIN) for codes in self.levels]
        )
        if not unseen.any():
            return
        held = np.bincount(labels)
        affected = np.unique(self._units_of(np.flatnonzero(unseen)))
        rows = np.bincount(self.labels[affected], self.units.sizes[affected], len(held))
        is_cheap = rows <= np.maximum(1, MOVED_SHARE * held)
        for codes in self.levels:
            needed = self._one_for_each(codes)
            self._move(needed[is_cheap[self.labels[needed]]], is_required=False)

    def _by_row(self, values: Array) -> Array:
        return values if self.unit_of_row is None else values[self.unit_of_row]

    def _units_of(self, rows: Array) -> Array:
        return rows if self.unit_of_row is None else self.unit_of_row[rows]

    def _one_for_each(self, codes: Array) -> Array:
        """The smallest free unit for each code that train lacks."""
        rows = np.flatnonzero(unseen_rows(codes, self._by_row(self.labels) == TRAIN))
        rows = rows[self.units.fixed[self._units_of(rows)] == FREE]
        rows = rows[np.argsort(self.units.sizes[self._units_of(rows)], kind="stable")]
        return np.unique(self._units_of(rows[np.unique(codes[rows], return_index=True)[1]]))

    def _spare(self) -> Array:
        """Mask the free units that are not train's last hold on some class or level."""
        spare = self.units.fixed == FREE
        train = np.flatnonzero(self._by_row(self.labels) == TRAIN)
        for codes in (*self.classes, *self.levels):
            holder = np.full(codes.max() + 2, -1)
            holder[codes[train]] = train
            spare[self._units_of(holder[:-1][holder[:-1] >= 0])] = False
        return spare

    def _move(self, needed: Array, is_required: bool) -> None:
        if not len(needed):
            return
        units, labels = self.units, self.labels
        origins, before = labels[needed], np.bincount(labels, units.sizes)
        labels[needed] = TRAIN
        spare = self._spare()
        labels[needed], spare[needed] = origins, False
        pool = self.rng.permutation(np.flatnonzero(spare & (labels == TRAIN)))
        alike: dict[tuple[int, int], Array] = {}
        for unit, part in zip(needed, origins, strict=True):
            kind = (int(units.sizes[unit]), -1 if is_required else int(units.strata[unit]))
            if kind not in alike:
                alike[kind] = pool[
                    (units.sizes[pool] == kind[0]) & (is_required | (units.strata[pool] == kind[1]))
                ]
            partners = alike[kind][: PARTNERS + len(needed)]
            partners = partners[labels[partners] == TRAIN][:PARTNERS]
            if len(partners):
                nearest = (
                    np.square(units.points[partners] - units.points[unit]).sum(axis=1).argmin()
                )
                labels[unit], labels[partners[nearest]] = TRAIN, part
            elif is_required and (len(pool) or np.count_nonzero(labels == part) > 1):
                labels[unit] = TRAIN
        for part in np.unique(origins):
            selected, movable = labels == part, self._spare() & np.isin(labels, (TRAIN, part))
            meet_size(units, selected, movable, int(before[part]), self.rng)
            labels[movable] = np.where(selected[movable], part, TRAIN)
            if not selected.any() and movable.any():
                labels[np.flatnonzero(movable)[units.sizes[movable].argmin()]] = part
