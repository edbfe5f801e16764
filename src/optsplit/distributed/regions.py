"""Cut the space into compact regions of about a bucket's rows, by planes learnt from a sample."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from optsplit import kernels
from optsplit.common.arrays import Array

OVERFULL = 1.3  # buckets' worth of the sample; a region with more is cut again


@dataclass(frozen=True)
class Plane:
    """A node of the tree. A side is another node, or a region's number."""

    direction: Array
    threshold: float
    sides: tuple[Plane | int, Plane | int]


@dataclass(frozen=True)
class Regions:
    root: Plane | int
    bounds: Array  # region i has the buckets from bounds[i]: several if its rows are all alike

    @classmethod
    def learn(cls, sample: Array, is_predictor: Array, n_buckets: int) -> Regions:
        """Predictors balanced within a range of the response would leak it.

        So a plane looks at the response only where the predictors are all alike.
        """
        most, bounds = max(OVERFULL * len(sample) / n_buckets, 1), [0]

        def grow(points: Array) -> Plane | int:
            can_be_cut = len(points) > most and points.shape[1]
            for seen in (points * is_predictor, points) if can_be_cut else ():
                direction, threshold = kernels.tree.choose_plane(seen, 0, len(points))
                below = _heights(points, direction) < threshold
                if 0 < below.sum() < len(points):
                    return Plane(direction, threshold, (grow(points[below]), grow(points[~below])))
            bounds.append(bounds[-1] + math.ceil(len(points) / most))
            return len(bounds) - 2

        return cls(grow(sample), np.array(bounds))

    @property
    def n_buckets(self) -> int:
        return int(self.bounds[-1])

    def find(self, points: Array, reach: float) -> tuple[Array, Array]:
        """Rows and their regions: each row's own, and any other within `reach` of it."""

        def descend(node: Plane | int, rows: Array) -> Iterator[list[Array]]:
            if isinstance(node, int) or not len(rows):
                yield [rows, np.full(len(rows), node if len(rows) else 0)]
                return
            heights = _heights(points.take(rows, axis=0), node.direction) - node.threshold
            for side, goes in zip(node.sides, (heights < reach, heights >= -reach), strict=True):
                yield from descend(side, rows[goes])

        found = descend(self.root, np.arange(len(points)))
        rows, regions = map(np.concatenate, zip(*found, strict=True))
        return rows, regions

    def bucket(self, regions: Array, lots: Array) -> Array:
        """A bucket of each region, chosen by the whole number in `lots`."""
        counts = np.diff(self.bounds).astype(np.uint64)[regions]
        return self.bounds[regions] + (lots.astype(np.uint64) % counts).astype(np.int64)


def _heights(points: Array, direction: Array) -> Array:
    """Summed column by column, so that equal rows get equal heights in any partition."""
    terms = (points[:, at] * float(weight) for at, weight in enumerate(direction))
    return sum(terms, np.zeros(len(points)))
