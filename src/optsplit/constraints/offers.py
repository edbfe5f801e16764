"""Units that buckets put forward to be placed together, and the moves that come back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import sparse

from optsplit.common.arrays import Array, dense_codes, first_rows, places_in_runs, shuffled_by
from optsplit.constraints.bucket import MARGINS, Bucket
from optsplit.constraints.keys import FREE, TRAIN
from optsplit.frames.pieces import stacked

PARTNERS = 8  # offered for each unit that may have to move


@dataclass(frozen=True)
class Offer:
    """Every array has one entry, or one row, for each unit. Its first row stands for a unit."""

    bucket: Array
    unit: Array
    sizes: Array  # in rows
    labels: Array
    keys: Array  # x MARGINS

    @classmethod
    def of(cls, bucket: Bucket, units: Array, labels: Array) -> Offer:
        """Those of the `units` that keep leaves free. `labels` are the rows'."""
        rows = first_rows(bucket.unit_of_row)[units]
        units, rows = units[bucket.kept[rows] == FREE], rows[bucket.kept[rows] == FREE]
        absent = np.zeros(len(rows), np.uint64)
        keys = [bucket.keys[name][rows] if name in bucket.keys else absent for name in MARGINS]
        sizes, number = np.bincount(bucket.unit_of_row)[units], np.full(len(units), bucket.number)
        return cls(number, units, sizes, labels[rows], np.column_stack(keys))

    def moves(self, labels: Array) -> Moves:
        changed = labels != self.labels
        return Moves(self.bucket[changed], self.unit[changed], labels[changed])


@dataclass(frozen=True)
class Moves:
    bucket: Array
    unit: Array
    part: Array

    def __bool__(self) -> bool:
        return len(self.unit) > 0

    def apply(self, bucket: Bucket, labels: Array) -> Array:
        """The labels of the bucket's rows after the moves."""
        is_here, parts = self.bucket == bucket.number, np.full(bucket.n_rows, FREE, labels.dtype)
        parts[self.unit[is_here]] = self.part[is_here]
        parts = parts[bucket.unit_of_row]
        return np.where(parts == FREE, labels, parts)


@dataclass(frozen=True)
class Candidates:
    """An offer, with what it takes to choose among its units."""

    offer: Offer
    points: Array  # units x coordinates: the mean of each one's rows
    levels: Any  # sparse, units x levels: each one's rows

    @classmethod
    def of(
        cls, bucket: Bucket, points: Array, labels: Array, is_lacking: Array, count: int, seed: int
    ) -> Candidates:
        rng = np.random.default_rng([seed, bucket.number])
        offer = Offer.of(bucket, _choose(bucket, labels, is_lacking, count, rng), labels)
        rows = np.flatnonzero(np.isin(bucket.unit_of_row, offer.unit))
        owners = np.searchsorted(offer.unit, bucket.unit_of_row[rows])
        entries = (np.ones(len(rows)), (owners, np.arange(len(rows))))
        adding = sparse.csr_array(entries, (len(offer.unit), len(rows)))
        levels = sparse.csr_array((len(offer.unit), len(is_lacking)))
        for codes in bucket.levels(rows):
            held = (owners[codes >= 0], codes[codes >= 0])
            levels += sparse.csr_array((np.ones(len(held[0])), held), levels.shape)
        return cls(offer, adding @ points[rows] / offer.sizes[:, None], levels)

    def __add__(self, other: Candidates) -> Candidates:
        points, levels = np.vstack([self.points, other.points]), [self.levels, other.levels]
        return Candidates(stacked(self.offer, other.offer), points, sparse.vstack(levels, "csr"))


def _choose(
    bucket: Bucket, labels: Array, is_lacking: Array, count: int, rng: np.random.Generator
) -> Array:
    """The units with a level that some part lacks, and partners for them from train.

    Besides, from each part, `count` at random and one of each size.
    """

    def rank_among(codes: Array) -> Array:
        order, ranks = shuffled_by(codes, rng), np.empty(len(codes), int)
        ranks[order] = places_in_runs(codes[order])
        return ranks

    first, sizes = first_rows(bucket.unit_of_row), np.bincount(bucket.unit_of_row)
    is_needed = np.zeros(len(sizes), bool)
    for codes in bucket.levels(slice(None)):
        is_needed[bucket.unit_of_row[np.append(is_lacking, False)[codes]]] = True
    parts = np.where(bucket.kept == FREE, labels + 1, 0)[first]  # 0 is not on offer
    alike = dense_codes(sizes, bucket.combinations[first])
    partners = PARTNERS * np.bincount(alike, is_needed)[alike] * (parts == 1 + TRAIN)
    is_chosen = is_needed | (rank_among(parts) < count)
    is_chosen |= rank_among(dense_codes(parts, alike)) < partners
    return np.flatnonzero(is_chosen | (rank_among(dense_codes(parts, sizes)) == 0))
