"""Cut the rows in time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optsplit.common.arrays import Array, cross_count
from optsplit.common.errors import OptsplitError
from optsplit.constraints.keys import FREE, Constraints


def choose_cuts(free: Array, kept: Array, is_allowed: Array, sizes: Sequence[int]) -> list[int]:
    """For each part but train, the first moment that it gets.

    `free` (moments) and `kept` (moments x parts) count rows; a cut may fall before a moment that
    `is_allowed`, or after the last. Kept labels on the wrong side matter more than sizes.
    """
    cuts: list[int] = []
    end = len(free)
    is_allowed = np.append(is_allowed, True)
    for part in range(len(sizes) - 1, 0, -1):
        early, late = _before(kept[:, :part].sum(axis=1)), _before(kept[:, part:].sum(axis=1))
        misplaced = late + early[-1] - early
        from_here = late[-1] + free.sum() - _before(free)
        in_part = _before(free)[end] - _before(free) + kept[:, part].sum()
        room_below = np.cumsum(is_allowed) - is_allowed  # each earlier part needs a cut of its own
        is_open = is_allowed & (in_part > 0) & ((room_below >= part) | kept.any())
        is_open[end + 1 :] = False
        if not is_open.any():
            is_open[end] = True
        options = np.flatnonzero(is_open)
        options = options[misplaced[options] == misplaced[options].min()]
        end = int(options[np.abs(from_here[options] - sum(sizes[part:])).argmin()])
        cuts.insert(0, end)
    return cuts


def _before(counts: Array) -> Array:
    return np.append(0, np.cumsum(counts))


def cut_in_time(constraints: Constraints, fixed: Array, sizes: Sequence[int]) -> Array:
    """Labels such that equal times, and groups, stay together."""
    assert constraints.time is not None
    moments, when = np.unique(constraints.time, return_inverse=True)
    is_allowed = np.ones(len(moments), bool)
    if (groups := constraints.groups) is not None:
        first, last = np.full(groups.max() + 1, len(moments)), np.zeros(groups.max() + 1, int)
        np.minimum.at(first, groups, when)
        np.maximum.at(last, groups, when)
        opened, closed = (
            np.bincount(each + 1, minlength=len(moments) + 1) for each in (first, last)
        )
        is_allowed = np.cumsum(opened - closed)[:-1] == 0
    require_cuts(len(moments), int(is_allowed.sum()), len(sizes))
    counts = cross_count(when, fixed + 1, (len(moments), len(sizes) + 1))
    cuts = choose_cuts(counts[:, 0], counts[:, 1:], is_allowed, sizes)
    return np.where(fixed == FREE, np.searchsorted(cuts, when, side="right"), fixed)


def require_cuts(n_moments: int, n_periods: int, n_parts: int) -> None:
    if n_moments < n_parts:
        raise OptsplitError(
            f"time has {n_moments} distinct value(s), too few for {n_parts} parts. "
            "Use a finer time column, or leave time out."
        )
    if n_periods < n_parts:
        raise OptsplitError(
            "groups and time clash: the groups overlap in time, so every cut would divide one. "
            "Leave one of them out, or pass as time a column that holds each group's first time."
        )
