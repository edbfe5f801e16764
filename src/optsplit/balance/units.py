"""What is placed as a whole: a row, a set of copies, or a group."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optsplit.arrays import Array, cross_count, dense_codes, first_rows, linked_sets
from optsplit.balance.constraints import FREE

COMMON_SIZE = 32  # this many units of one size are enough to swap among themselves


@dataclass(frozen=True)
class Units:
    points: Array
    block_ends: Array
    sizes: Array  # in rows
    strata: Array
    fixed: Array  # the part that a unit must go to, or FREE
    masses: Array | None = None  # in the balanced distribution; None if all are equal
    size_classes: Array | None = None  # units swap only within one; None if all are single rows

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, chosen: Array) -> Units:
        arrays = {
            name: getattr(self, name)
            for name in ("points", "sizes", "strata", "fixed", "masses", "size_classes")
        }
        return replace(
            self,
            **{
                name: each.take(chosen, axis=0) for name, each in arrays.items() if each is not None
            },
        )


def join(first: Array | None, second: Array | None) -> Array | None:
    """The codes of the rows linked, in any number of steps, by sharing a code in either."""
    if first is None or second is None:
        return second if first is None else first
    others = first[first_rows(second)][second]
    links = np.flatnonzero(others != first)
    return dense_codes(linked_sets(first[links], others[links], int(first.max()) + 1)[first])


def is_runaway(sets: Array, n_groups: int) -> bool:
    """Whether one of the `sets`, a code for each linked group, holds much of many groups."""
    return bool(np.bincount(sets).max() > max(n_groups / 5, 10))


def spread_labels(fixed: Array, codes: Array | None, n_parts: int) -> Array:
    """Free rows follow the labelled rows of their unit; where those disagree, the latest part."""
    if codes is None:
        return fixed
    latest = np.full(codes.max() + 1, FREE, fixed.dtype)
    for part in range(n_parts):
        latest[codes[fixed == part]] = part
    return np.where(fixed == FREE, latest[codes], fixed)


def merge(rows: Units, codes: Array, are_groups: bool) -> Units:
    """One unit for each code. A group's point holds the mean and the spread of its rows."""
    first, sizes = first_rows(codes), np.bincount(codes).astype(np.int32)
    masses = sizes.astype(float) if rows.masses is None else np.bincount(codes, rows.masses)
    is_common = np.bincount(sizes)[sizes] >= (COMMON_SIZE if are_groups else 0)
    size_classes = dense_codes(sizes * (is_common | (sizes == 1)))
    units = replace(rows[first], sizes=sizes, masses=masses, size_classes=size_classes)
    if not are_groups:
        return units
    weights = np.ones(len(codes)) if rows.masses is None else rows.masses + 1e-12
    from scipy import sparse

    shares = (weights / np.bincount(codes, weights)[codes]).astype(np.float32)
    average = sparse.csc_array((shares, codes, np.arange(len(codes) + 1)))
    means = average @ rows.points
    spreads = np.sqrt(np.maximum(average @ np.square(rows.points) - np.square(means), 0))
    blocks, strata = [means, spreads - spreads.mean(axis=0)], units.strata
    if (strata[codes] != rows.strata).mean() > 0.02:  # groups mix the strata: balance the mix
        common = np.argsort(np.argsort(-np.bincount(rows.strata), kind="stable")).clip(max=31)
        mix = (
            cross_count(codes, common[rows.strata], (len(sizes), common.max() + 1)) / sizes[:, None]
        )
        scale = np.sqrt(sum(block.var(axis=0).sum() for block in blocks) + 1e-6)
        mix = (mix - mix.mean(axis=0)) / (mix.std(axis=0) + 1e-6)
        blocks.append(mix * scale / np.sqrt(mix.shape[1]))
        strata = np.zeros_like(strata)
    points = np.hstack(blocks, dtype=np.float32)
    return replace(units, points=points, block_ends=np.array([points.shape[1]]), strata=strata)
