"""What is placed as a whole: a row, a set of copies, or a group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
lazy from scipy import sparse

from optsplit.balance.space import Balance
from optsplit.common.arrays import Array, cross_count, dense_codes, first_rows
from optsplit.constraints.plan import FEW_VALUES

COMMON_SIZE = 32  # this many units of one size are enough to swap among themselves
MIX_WEIGHT = 2.0  # above the losses' weights, since the user asked for the proportions


@dataclass(frozen=True)
class Losses:
    """What each row will add to a test score, as far as a panel of models can tell."""

    means: Array  # rows x centred quantities, float32, whose means are to be balanced
    is_pivotal: Array | None = None  # a large loss that hangs on one neighbour's part
    rescore: Callable[[Array], Array] | None = None  # `means` again, given each row's fold

    @classmethod
    def none(cls, n_rows: int) -> Losses:
        return cls(np.zeros((n_rows, 0), np.float32))


@dataclass(frozen=True)
class Units:
    """Every array has one entry, or one row, for each unit."""

    balance: Balance
    points: Array
    means: Array  # centred quantities whose means are balanced over the whole table
    sizes: Array  # in rows
    strata: Array
    fixed: Array  # the part that a unit must go to, or FREE
    is_pivotal: Array | None = None  # such a unit stays in the fold that it is dealt
    rescore: Callable[[Array], Array] | None = None  # `means` again, given each unit's fold
    masses: Array | None = None  # in the balanced distribution; None if all are equal
    size_classes: Array | None = None  # units swap only within one; None if all are single rows

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, chosen: Array) -> Units:
        values: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: each for name, each in values.items() if isinstance(each, np.ndarray)}
        values |= {name: each.take(chosen, axis=0) for name, each in arrays.items()}
        values["rescore"] = None  # it needs every row's fold
        return Units(**values)

    def partners(self, kinds: Array) -> Array:
        """The first units' `kinds`, but one of its own for each pivotal unit, which cannot swap."""
        if self.is_pivotal is None:
            return kinds
        is_pivotal = self.is_pivotal[: len(kinds)]
        return np.where(is_pivotal, kinds.max() + is_pivotal.cumsum(dtype=np.int32), kinds)


def merge_copies(rows: Units, codes: Array) -> Units:
    """One unit for each code, at the point of its first row."""
    return _merge(rows, codes, 0)


def merge_groups(rows: Units, codes: Array, margins: Sequence[Array]) -> Units:
    """One unit for each code. A group's point holds the mean and the spread of its rows.

    The share of each value of the `margins` joins the means that are balanced.
    """
    units = _merge(rows, codes, COMMON_SIZE)
    weights = np.ones(len(codes)) if rows.masses is None else rows.masses + 1e-12
    average = _adding(codes, weights / np.bincount(codes, weights)[codes])
    centres = average @ rows.points
    spreads = np.sqrt(np.maximum(average @ np.square(rows.points) - np.square(centres), 0))
    points = np.hstack([centres, spreads - spreads.mean(axis=0)], dtype=np.float32)
    mixes = [_mix(codes, margin) for margin in margins]
    return _with_means(
        replace(units, points=points),
        units,
        lambda means: np.hstack([means, *mixes], dtype=np.float32),
    )


def _merge(rows: Units, codes: Array, common_size: int) -> Units:
    sizes = np.bincount(codes).astype(np.int32)
    masses = sizes.astype(float) if rows.masses is None else np.bincount(codes, rows.masses)
    is_common = np.bincount(sizes)[sizes] >= common_size
    size_classes = dense_codes(sizes * (is_common | (sizes == 1)))
    units = replace(rows[first_rows(codes)], sizes=sizes, masses=masses, size_classes=size_classes)
    if not rows.means.shape[1]:
        return units

    def summed(means: Array) -> Array:
        sums = _adding(codes, np.ones(len(codes))) @ means
        return sums * (_spread(means) / _spread(sums))

    return _with_means(units, rows, summed, codes)


def _with_means(
    units: Units, source: Units, convert: Callable[[Array], Array], codes: Array | None = None
) -> Units:
    """`units` with the converted means of `source`, whose entries belong to the units `codes`."""
    rescore = source.rescore

    def converted(folds: Array) -> Array:
        assert rescore is not None
        return convert(rescore(folds if codes is None else folds[codes]))

    return replace(units, means=convert(source.means), rescore=rescore and converted)


def _adding(codes: Array, weights: Array) -> Any:
    """The sparse units x rows matrix that adds up each unit's weighted rows."""
    return sparse.csc_array((weights.astype(np.float32), codes, np.arange(len(codes) + 1)))


def _spread(centred: Array) -> Array:
    return np.sqrt(np.square(centred).mean(axis=0, dtype=float) + 1e-12).astype(np.float32)


def _mix(codes: Array, strata: Array) -> Array:
    """Each group's rows of each stratum, beyond its share of them: groups x strata.

    All but the commonest strata count as one.
    """
    rank = np.argsort(np.argsort(-np.bincount(strata), kind="stable")).clip(max=FEW_VALUES - 1)
    counts = cross_count(codes, rank[strata], (int(codes.max()) + 1, int(rank.max()) + 1))
    excess = counts - np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(codes)
    return MIX_WEIGHT * excess / _spread(excess) / np.sqrt(excess.shape[1])
