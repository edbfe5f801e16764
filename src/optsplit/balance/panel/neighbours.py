"""Five nearest neighbours, looked for within leaves."""

from dataclasses import dataclass

import numpy as np

from optsplit import kernels
from optsplit.balance.panel.outcome import Outcome
from optsplit.common.arrays import Array, spans
from optsplit.common.workers import Workers
from optsplit.geometry import leaves

USED = 5
# How likely each neighbour is to be among the five nearest in train, with a fifth held out.
CHANCES = np.array([0.8, 0.8, 0.8, 0.8, 0.8, 0.538, 0.276, 0.118], np.float32)
LEAF_SIZE = 192
BUDGET = 3_000_000  # pairs of rows, within which a small table's leaves grow
PIVOTAL = 10  # times the mean loss; set by the rare long flights among the benchmark's air times
CHUNK_ROWS = 1 << 12


@dataclass(frozen=True)
class Neighbours:
    """Inside, rows go by their place in `order`, which keeps neighbours near in memory."""

    order: Array  # the outcome's rows, leaf by leaf
    nearest: Array  # places x len(CHANCES), nearest first, or -1 where there are too few
    values: Array  # places x columns, and last their mean, which stands in for a neighbour of -1

    @classmethod
    def find(cls, points: Array, owners: Array, outcome: Outcome, workers: Workers) -> Neighbours:
        """Rows of one owner, a group or set of copies, are never each other's neighbours."""
        points = points.take(outcome.rows, axis=0)
        order = np.arange(len(points), dtype=np.int32)
        size = max(LEAF_SIZE, BUDGET // len(points))
        bounds = leaves.cut(points, order, np.zeros(1, int), size, workers)
        nearest, owners = np.empty((len(points), len(CHANCES)), np.int32), owners.take(order)

        def search(batch: slice) -> None:
            ends = bounds[batch.start : batch.stop + 1]
            kernels.neighbours.nearest_in_leaves(points, owners, ends, nearest)

        workers.map(search, leaves.batches(bounds, CHUNK_ROWS))
        values = np.vstack([outcome.values.take(order, axis=0), outcome.values.mean(axis=0)])
        return cls(order, nearest, values)

    def expected(self, workers: Workers) -> Array:
        """Each row's prediction, averaged over which of its neighbours are held out with it."""
        shares, predicted = CHANCES / CHANCES.sum(), np.empty_like(self.values[:-1])

        def predict(places: slice) -> None:
            theirs = self.values.take(self.nearest[places], axis=0)
            predicted[self.order[places]] = np.einsum("ikc,k->ic", theirs, shares)

        workers.map(predict, spans(len(self.order), 4 * CHUNK_ROWS))
        return predicted

    def __call__(self, folds: Array) -> Array:
        """Each row's prediction from the other folds."""
        folds, predicted = folds[self.order], np.empty_like(self.values[:-1])
        is_used = folds[self.nearest] != folds[:, None]
        is_used &= is_used.cumsum(axis=1) <= USED
        sums = np.einsum("ikc,ik->ic", self.values.take(self.nearest, axis=0), is_used)
        predicted[self.order] = sums / np.maximum(is_used.sum(axis=1, keepdims=True), 1)
        return predicted

    def pivotal(self, predicted: Array) -> Array:
        """The rows whose loss hangs on having one neighbour in train, and those neighbours.

        Such rows lie far out, together. Balancing their losses would always part them, and so
        flatter a model just where its errors are largest.
        """
        errors = self.values[:-1] - predicted.take(self.order, axis=0)
        losses = np.einsum("ij,ij->i", errors, errors)
        least = PIVOTAL * losses.mean()
        places = np.flatnonzero(losses > least / 4)  # one neighbour seldom does more than that
        used, spare = self.nearest[places, :USED], self.nearest[places, USED, None]
        without = errors[places, None] + (self.values[used] - self.values[spare]) / USED
        harms = np.square(without).sum(axis=2) - losses[places, None]
        at, rank = np.nonzero((harms > least) & (used >= 0))
        return self.order[np.append(places[at], used[at, rank])]
