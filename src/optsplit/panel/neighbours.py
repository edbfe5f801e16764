"""Five nearest neighbours, looked for within leaves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optsplit import kernels
from optsplit.arrays import Array, spans
from optsplit.balance import leaves
from optsplit.panel.outcome import Outcome
from optsplit.workers import Workers

USED = 5
# How likely each neighbour is to be among the five nearest in train, with a fifth held out.
CHANCES = np.array([0.8, 0.8, 0.8, 0.8, 0.8, 0.538, 0.276, 0.118, 0.045], np.float32)
EXACT_ROWS = 2600
LEAF_SIZE = 384
PIVOTAL = 10  # times the mean loss
CHUNK_ROWS = 1 << 14


@dataclass(frozen=True)
class Neighbours:
    nearest: Array  # rows x len(CHANCES), nearest first, as positions among the outcome's rows
    values: Array  # rows x columns, and last their mean, which stands in for a neighbour of -1
    workers: Workers

    @classmethod
    def find(cls, points: Array, owners: Array, outcome: Outcome, workers: Workers) -> Neighbours:
        """Rows of one owner, a group or set of copies, are never each other's neighbours."""
        points = points.take(outcome.rows, axis=0)
        order = np.arange(len(points), dtype=np.int32)
        size = EXACT_ROWS if len(points) <= EXACT_ROWS else LEAF_SIZE
        bounds = leaves.cut(points, order, np.zeros(1, int), size, workers)
        nearest = np.empty((len(points), len(CHANCES)), np.int32)

        def search(batch: slice) -> None:
            for leaf in range(batch.start, batch.stop):
                span = slice(bounds[leaf], bounds[leaf + 1])
                rows = order[span]
                found = kernels.neighbours.nearest(points[span], owners[rows], len(CHANCES))[0]
                nearest[rows] = np.append(rows, -1).take(found)

        workers.map(search, leaves.batches(bounds, CHUNK_ROWS))
        return cls(nearest, np.vstack([outcome.values, outcome.values.mean(axis=0)]), workers)

    def expected(self) -> Array:
        """Each row's prediction, averaged over which of its neighbours are held out with it."""
        shares = CHANCES / CHANCES.sum()
        return np.vstack(
            self.workers.map(
                lambda rows: np.einsum(
                    "ikc,k->ic", self.values.take(self.nearest[rows], 0), shares
                ),
                spans(len(self.nearest), CHUNK_ROWS),
            )
        )

    def __call__(self, folds: Array) -> Array:
        """Each row's prediction from the other folds."""
        is_used = folds[self.nearest] != folds[:, None]
        is_used &= is_used.cumsum(axis=1) <= USED
        sums = np.einsum("ikc,ik->ic", self.values[self.nearest], is_used)
        return sums / np.maximum(is_used.sum(axis=1, keepdims=True), 1)

    def pivotal(self, predicted: Array) -> Array:
        """The rows whose loss hangs on having one neighbour in train, and those neighbours.

        Such rows lie far out, together. Balancing their losses would always part them, and so
        flatter a model just where its errors are largest.
        """
        errors = self.values[:-1] - predicted
        losses = np.square(errors).sum(axis=1)
        least = PIVOTAL * losses.mean()
        rows = np.flatnonzero(losses > least / 4)
        nearest = self.nearest[rows]
        shifts = (self.values[nearest[:, :USED]] - self.values[nearest[:, USED, None]]) / USED
        harms = np.square(errors[rows, None] + shifts).sum(axis=2) - losses[rows, None]
        at, rank = np.nonzero((harms > least) & (nearest[:, :USED] >= 0))
        return np.union1d(rows[at], nearest[at, rank])
