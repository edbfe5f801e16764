"""Cut the rows in time, so that equal times and groups stay together.

A cut falls just before a moment: a row's time or, with groups, a group's first time. Where the
buckets have too many moments to gather, the search narrows down on those around each cut.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.common import limits
from optsplit.common.arrays import Array, first_rows
from optsplit.common.errors import OptsplitError
from optsplit.constraints.bucket import Bucket
from optsplit.constraints.keys import FREE
from optsplit.frames.pieces import Pieces

MOST_MOMENTS = 1 << 14  # gathered in one round
EVERYTHING = np.array([[-np.inf, np.inf]])


def times_of(bucket: Bucket) -> Array:
    """Complex where floats are too coarse: such numbers sort by one part, and then the other."""
    time, rest = bucket.keys["time"], bucket.keys["time_rest"]
    return time + 1j * rest if rest.any() else time


def cut_in_time(buckets: Pieces[Bucket], sizes: Sequence[int], has_groups: bool) -> Pieces[Array]:
    """Each row's part. The `sizes` count the rows that have a response."""
    n_parts = len(sizes)
    timelines = buckets.map(lambda bucket: _Timeline.of(bucket, n_parts)).hold()
    moments, is_complete = _gather(timelines, EVERYTHING, has_groups)
    while True:
        before = timelines.map(lambda each, moments=moments: each.count_before(moments)).merged()
        is_allowed = before[:, -1] == 0
        if is_allowed[:-1].sum() < n_parts:
            _refuse(buckets, n_parts)
        cuts = _choose_cuts(
            before[:, : n_parts + 1], before[:, n_parts + 1 : -1], is_allowed, sizes
        )
        if is_complete:
            break
        windows = moments[np.add.outer(cuts, [-1, 1]).clip(0, len(moments) - 1)]
        nearby = np.union1d(moments, _gather(timelines, windows, has_groups)[0])
        if len(nearby) == len(moments):
            break
        moments = nearby
    starts = np.append(moments, np.inf)[cuts]

    def label(bucket: Bucket) -> Array:
        parts = np.searchsorted(starts, times_of(bucket), side="right")
        return np.where(bucket.kept == FREE, parts, bucket.kept)

    return buckets.map(label)


@dataclass(frozen=True)
class _Timeline:
    """One bucket's times, each array sorted."""

    moments: Array
    counted: list[Array]  # of the rows with a response that are free, and then kept in each part
    kept: list[Array]  # of all the rows kept in each part
    firsts: Array  # of the groups
    lasts: Array

    @classmethod
    def of(cls, bucket: Bucket, n_parts: int) -> _Timeline:
        times, is_answered = times_of(bucket), bucket.keys["is_answered"]
        masks = [bucket.kept == part for part in range(FREE, n_parts)]
        counted = [np.sort(times[mask & is_answered]) for mask in masks]
        kept = [np.sort(times[mask]) for mask in masks[1:]]
        if bucket.groups is None:
            return cls(np.unique(times), counted, kept, times[:0], times[:0])
        firsts = times[first_rows(bucket.groups)]
        lasts = firsts.copy()
        np.minimum.at(firsts, bucket.groups, times)
        np.maximum.at(lasts, bucket.groups, times)
        return cls(np.unique(firsts), counted, kept, np.sort(firsts), np.sort(lasts))

    def count_before(self, moments: Array) -> Array:
        """At each moment, and the end: the `counted` and `kept` before, and the groups across."""
        series = (*self.counted, *self.kept, self.firsts, self.lasts)
        *rows, begun, ended = (np.append(each.searchsorted(moments), len(each)) for each in series)
        return np.column_stack([*rows, begun - ended])


def _gather(timelines: Pieces[_Timeline], windows: Array, has_groups: bool) -> tuple[Array, bool]:
    """Moments from within the `windows`, and whether they are all that there are."""

    def thinned(moments: Array, is_complete: bool = True) -> tuple[Array, bool]:
        # Groups may allow a cut anywhere, so none of their moments can be skipped.
        if has_groups or len(moments) <= MOST_MOMENTS:
            return moments, is_complete
        return moments[np.linspace(0, len(moments) - 1, MOST_MOMENTS).astype(int)], False

    def inside(timeline: _Timeline) -> tuple[Array, bool]:
        is_inside = (timeline.moments >= windows[:, :1]) & (timeline.moments <= windows[:, 1:])
        return thinned(timeline.moments[is_inside.any(axis=0)])

    def merge(first: tuple[Array, bool], second: tuple[Array, bool]) -> tuple[Array, bool]:
        moments, way_out = np.union1d(first[0], second[0]), "Use coarser times."
        limits.check(len(moments), limits.DISTRIBUTED_CELLS, "groups' first times", way_out)
        return thinned(moments, first[1] and second[1])

    return timelines.map(inside).merged(merge)


def _choose_cuts(counted: Array, kept: Array, is_allowed: Array, sizes: Sequence[int]) -> list[int]:
    """For each part but train, the first moment that it gets.

    The tables count the rows before each moment, and last, before the end. Kept labels on the
    wrong side matter more than sizes.
    """
    cuts: list[int] = []
    free, end = counted[:, 0], len(counted) - 1
    room_below = np.cumsum(is_allowed) - is_allowed  # each earlier part needs a cut of its own
    for part in range(len(sizes) - 1, 0, -1):
        early, late = kept[:, :part].sum(axis=1), kept[:, part:].sum(axis=1)
        misplaced = late + early[-1] - early
        from_here = counted[-1, 1 + part :].sum() + free[-1] - free
        in_part = free[end] - free + counted[-1, 1 + part]
        is_open = is_allowed & (in_part > 0) & ((room_below >= part) | kept.any())
        is_open[end + 1 :] = False
        if not (is_open.any() or kept.any()):  # no response is left, but the part still needs rows
            is_open[:end] = is_allowed[:end] & (room_below[:end] >= part)
        options = np.flatnonzero(is_open) if is_open.any() else np.array([end])
        options = options[misplaced[options] == misplaced[options].min()]
        end = int(options[np.abs(from_here[options] - sum(sizes[part:])).argmin()])
        cuts.insert(0, end)
    return cuts


def _refuse(buckets: Pieces[Bucket], n_parts: int) -> None:
    times = buckets.map(lambda bucket: np.unique(times_of(bucket))[:n_parts]).merged(np.union1d)
    if len(times) < n_parts:
        raise OptsplitError(
            f"time has {len(times)} distinct value(s), too few for {n_parts} parts. "
            "Use a finer time column, or leave time out."
        )
    raise OptsplitError(
        "groups and time clash: the groups overlap in time, so every cut would divide one. "
        "Leave one of them out, or pass as time a column that holds each group's first time."
    )
