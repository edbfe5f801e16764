"""Each row's nearest neighbours, and how surprising a gap among them is.

Among scattered points of any dimension, j·log(d[j+1] / d[j]) follows one exponential law for every
j, where d[j] is the distance to the j-th neighbour. So the share that one of these takes of their
sum gives the chance of that gap.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from optsplit import kernels
from optsplit.common.arrays import Array, spans
from optsplit.common.workers import Workers
from optsplit.geometry import leaves

NEIGHBOURS = 12  # so that there is a gap after a set of up to 12 rows
TOUCHING = 1e-6  # any smaller distance counts as this
LEAF_SIZE, ONE_LEAF = 128, 512  # rows; and a table that is not cut at all
BATCH_LEAVES = 32
RANKS = np.arange(1, NEIGHBOURS, dtype=np.float32)


@dataclass(frozen=True)
class Neighbours:
    rows: Array
    nearest: Array  # rows x NEIGHBOURS
    distances: Array  # the same, ascending

    @classmethod
    def joined(cls, batches: Sequence[Neighbours]) -> Neighbours:
        arrays = ((each.rows, each.nearest, each.distances) for each in batches)
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

    def within(self, radius: float) -> Neighbours:
        """Those of the rows that have a neighbour this near."""
        kept = np.flatnonzero(self.distances[:, 0] <= radius)
        return Neighbours(self.rows[kept], self.nearest[kept], self.distances[kept])

    def widths(self, radius: float, gap: float) -> Array:
        """The distance to the last neighbour before each row's best gap; infinite without one."""
        counts, surprises = self.best_gaps(radius, gap)
        return np.where(
            surprises > -np.inf, self.distances[np.arange(len(counts)), counts - 1], np.inf
        )

    def best_gaps(self, radius: float, gap: float) -> tuple[Array, Array]:
        """For each row: the neighbours before its best gap within `radius`, and its surprise.

        At a gap, a neighbour is at most `gap` times as far as the next.
        """
        steps = np.diff(np.log(self.distances))
        spacings = steps * RANKS
        total = spacings.sum(axis=1, keepdims=True) + TOUCHING
        surprises = (len(RANKS) - 1) * np.log2(total / np.maximum(total - spacings, TOUCHING))
        surprises -= np.log2(RANKS * (RANKS + 1))  # for trying every rank
        surprises[(steps < -np.log(gap)) | (self.distances[:, :-1] > radius)] = -np.inf
        return surprises.argmax(axis=1) + 1, surprises.max(axis=1)


def in_leaves[Result](
    step: Callable[[Neighbours], Result],
    points: Array,
    order: Array,
    workers: Workers,
    most_leaves: int | None = None,
) -> list[Result]:
    """`step` of the neighbours within each batch of leaves, or within a spread of `most_leaves`.

    Reorders `points` and `order`. Rows go by their entry in `order`.
    """
    leaf_size = LEAF_SIZE if len(points) > ONE_LEAF else ONE_LEAF
    node_size = max(leaf_size, len(points) // most_leaves if most_leaves else 0)
    bounds = leaves.cut(points, order, np.zeros(1, int), node_size, workers).tolist()

    def measure(nodes: slice) -> Result:
        found = [(order[:0], np.empty((0, NEIGHBOURS), np.int32), np.empty((0, NEIGHBOURS), "f4"))]
        for start, stop in itertools.pairwise(bounds[nodes.start : nodes.stop + 1]):
            while stop - start > leaf_size:  # one leaf of each node is enough
                middle = kernels.tree.bisect(points, order, start, stop)
                start, stop = (start, middle) if 2 * middle > start + stop else (middle, stop)
            if stop - start > NEIGHBOURS:
                rows = order[start:stop]
                near, distances = kernels.neighbours.nearest(points[start:stop], rows, NEIGHBOURS)
                found.append((rows, rows[near], distances))
        rows, nearest, distances = map(np.concatenate, zip(*found, strict=True))
        return step(Neighbours(rows, nearest, np.maximum(distances, TOUCHING)))

    return workers.map(measure, spans(len(bounds) - 1, BATCH_LEAVES))
