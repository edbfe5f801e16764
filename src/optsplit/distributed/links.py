"""Find the groups that hold copies of each other's rows."""

from __future__ import annotations

from dataclasses import replace

import dask
import numpy as np

from optsplit.balance.units import is_runaway
from optsplit.common import limits
from optsplit.common.arrays import first_rows, linked_sets
from optsplit.distributed.buckets import BucketSplitter
from optsplit.distributed.partitions import Partitions, each, merged
from optsplit.distributed.routing import Router


def link_groups(source: Partitions, router: Router, splitter: BucketSplitter) -> dict[int, int]:
    """For each group that shares copies with others, the one that stands for them all."""
    found = dask.compute(*each(splitter.linked_groups, router.buckets(source)))
    if radius := max(radius for _, radius in found):
        visiting = router.with_guests(radius).buckets(source)
        found = dask.compute(*each(replace(splitter, radius=radius).linked_groups, visiting))
    pairs = np.vstack([pairs for pairs, _ in found])
    way_out = "Drop the copies, or pass duplicates='independent'."
    limits.check(len(pairs), limits.DISTRIBUTED_CELLS, "pairs of groups that share copies", way_out)
    if not len(pairs):
        return {}
    groups, ends = np.unique(pairs.ravel(), return_inverse=True)
    sets = linked_sets(ends[::2], ends[1::2], len(groups))
    if is_runaway(sets, 0) and is_runaway(sets, _count_groups(source, router)):
        return {}
    return dict(zip(groups.tolist(), groups[first_rows(sets)][sets].tolist(), strict=True))


def _count_groups(source: Partitions, router: Router) -> int:
    """The number of groups, counted no further than it can matter."""
    most = 2 * limits.DISTRIBUTED_CELLS
    keys = source.numbered(lambda *piece: np.unique(router(*piece)["group"])[:most])
    return len(merged(keys, lambda first, second: np.union1d(first, second)[:most]))
