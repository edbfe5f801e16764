"""Units that buckets put forward to be placed together, and the moves that come back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array, first_rows
from optsplit.constraints.bucket import MARGINS, Bucket
from optsplit.constraints.keys import FREE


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
