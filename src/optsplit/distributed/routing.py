"""Send each row to a bucket: a compact region of the space, or a share of the groups."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import dask
import numpy as np
import pandas as pd

from optsplit import kernels
from optsplit.common.arrays import Array, scramble
from optsplit.constraints.keys import FREE, check_weights, read_kept
from optsplit.constraints.near_copies import copy_encoding
from optsplit.distributed.partitions import Partitions, Reader, each, shuffled
from optsplit.frames.column import Column, Columns
from optsplit.frames.pandas_frame import PandasFrame

BUCKET_CELLS = 2_500_000
# Each bucket balances its own response. That shares one accident between the parts, which shifts
# a correlation by under 0.005 at this size.
SMALLEST_BUCKET = 15_000
SAMPLED_PER_BUCKET = 256
GUEST_RANGE = 2  # radii: a chain of near-copies must look the same from both sides of a plane


def count_buckets(source: Partitions) -> int:
    """Enough to fit in memory and to keep a few workers busy."""
    rows = int(np.clip(BUCKET_CELLS / max(len(source.profiles), 1), SMALLEST_BUCKET, 250_000))
    spread = min(len(source.pieces), source.n_rows // SMALLEST_BUCKET, 8)
    return max(math.ceil(source.n_rows / rows), spread)


@dataclass(frozen=True)
class Plane:
    """A node of the routing tree; a side is another node or a bucket's number."""

    direction: Array | None  # None where the rows are all alike, and are dealt out in turn
    threshold: float
    sides: tuple[Plane | int, Plane | int]


def _points(reader: Reader, columns: dict[str, Column], n_rows: int) -> Array:
    encoding = copy_encoding(reader.roles.in_use, reader.profiles)
    return encoding.of_table(reader.table(columns, n_rows))


def learn_planes(source: Partitions, n_buckets: int) -> tuple[Plane | int, int]:
    """The routing tree from a small sample, and how many buckets it has.

    Predictors balanced within a range of the response would leak it. So a plane looks at the
    response only where the predictors are all alike.
    """
    reader = source.reader
    encoding = copy_encoding(reader.roles.in_use, reader.profiles)
    is_blind = ~encoding.coordinates_of(reader.roles.response_keys)
    share = min(0.2, SAMPLED_PER_BUCKET * max(n_buckets, 8) / source.n_rows)

    def sample(partition: pd.DataFrame) -> Array:
        columns = reader.ordered(partition)[1]
        rows = np.arange(0, len(partition), 1 / share).astype(int)
        return _points(reader, {name: column[rows] for name, column in columns.items()}, len(rows))

    points = np.vstack(dask.compute(*each(sample, source.pieces)))
    most, numbers = 1.3 * len(points) / n_buckets, iter(range(len(points) + 1))

    def grow(points: Array, is_root: bool = False) -> Plane | int:
        if len(points) <= max(most, 1) or (is_root and n_buckets == 1):
            return next(numbers)
        for seen in (points * is_blind, points) if points.shape[1] else ():
            direction, threshold = kernels.tree.choose_plane(seen, 0, len(points))
            below = _scores(points, direction) < threshold
            if 0 < below.sum() < len(points):
                return Plane(direction, threshold, (grow(points[below]), grow(points[~below])))
        if len(points) <= 3 * most and points.shape[1]:  # equal rows may be copies
            return next(numbers)
        return Plane(None, 0.0, (grow(points[::2].copy()), grow(points[1::2].copy())))

    root = grow(points, True)
    return root, next(numbers)


def _scores(points: Array, direction: Array) -> Array:
    """Summed column by column, so that equal rows get equal scores in any partition."""
    return sum(
        (points[:, c] * float(weight) for c, weight in enumerate(direction)),
        np.zeros(len(points)),
    )


def descend(
    node: Plane | int, points: Array, rows: Array, is_guest: Array, radius: float
) -> list[tuple[int, Array, Array]]:
    """Each bucket with its rows. Within `radius` of a plane, a row also visits the far side."""
    if isinstance(node, int):
        return [(node, rows, is_guest)]
    if not len(rows):
        return []
    if node.direction is None:
        offsets, radius_here = np.arange(len(rows)) % 2 - 0.5, 0.0
    else:
        offsets, radius_here = (
            _scores(points.take(rows, axis=0), node.direction) - node.threshold,
            radius,
        )
    found = []
    for side, is_home in zip(node.sides, (offsets < 0, offsets >= 0), strict=True):
        goes = is_home | (np.abs(offsets) < radius_here)
        found += descend(side, points, rows[goes], (is_guest | ~is_home)[goes], radius)
    return found


def stable_key(columns: list[Column], n_rows: int) -> Array:
    """64 bits for each row's values, the same in every partition whatever its levels or dtype."""
    keys = np.zeros(n_rows, np.uint64)
    for column in columns:
        if column.levels is not None:
            bits = np.append(pd.util.hash_array(column.levels), np.uint64(0))[column.values]
        else:
            bits = column.identity()
        keys = scramble(keys + np.where(column.missing, np.uint64(1), bits))
    return keys


@dataclass(frozen=True)
class Router:
    """Turns a partition into plain numeric records, each addressed to a bucket."""

    reader: Reader
    responses: Mapping[str, str]
    parts: tuple[str, ...]
    n_buckets: int
    root: Plane | int | None = None  # None routes by group
    radius: float = 0.0
    linked_groups: Mapping[int, int] = field(default_factory=dict)

    def with_guests(self, copy_radius: float) -> Router:
        return replace(self, radius=GUEST_RANGE * copy_radius)

    def buckets(self, source: Partitions) -> list[Any]:
        """The delayed records of each bucket."""
        return shuffled(
            source.numbered(self), self(source.native._meta, 0), "bucket", self.n_buckets
        )

    def __call__(self, partition: pd.DataFrame, number: int) -> pd.DataFrame:
        frame, columns, order, hashes = self.reader.ordered(partition)
        n_rows = len(partition)
        fields = self._constraints(frame, columns, order, number)
        fields |= {
            "hash": hashes,
            "partition": np.full(n_rows, number, np.int32),
            "position": np.arange(n_rows, dtype=np.int32),
        }
        fields |= {f"column {name}": column.values for name, column in columns.items()}
        rows, is_guest = np.arange(n_rows), np.zeros(n_rows, bool)
        if self.root is None:
            buckets = (fields["group"] % np.uint64(self.n_buckets)).astype(np.int64)
        else:
            found = descend(
                self.root, _points(self.reader, columns, n_rows), rows, is_guest, self.radius
            )
            found = found or [(0, rows, is_guest)]
            buckets = np.repeat(
                [bucket for bucket, _, _ in found], [len(rows) for _, rows, _ in found]
            )
            rows, is_guest = (np.concatenate([entry[at] for entry in found]) for at in (1, 2))
        records = {name: values[rows] for name, values in fields.items()}
        return pd.DataFrame(records | {"bucket": buckets, "is_guest": is_guest})

    def _constraints(
        self, frame: PandasFrame, columns: Columns, order: Array, number: int
    ) -> dict[str, Array]:
        keys, n_rows = self.reader.roles.constraints, len(order)
        named = {
            name: [frame.read(key)[order] for key in each]
            for name, each in keys.items()
            if name != "time"
        }
        classes = [
            columns[name] if kind == "classes" else Column("number", 1.0 * columns[name].missing)
            for name, kind in self.responses.items()
        ]
        fields = {
            "stratum": stable_key(named["strata"], n_rows),
            "class": stable_key(classes, n_rows),
            "kept": np.full(n_rows, FREE, np.int8),
        }
        if keys["keep"]:
            fields["kept"] = read_kept(keys["keep"][0], named["keep"][0], self.parts).astype(
                np.int8
            )
        if keys["weights"]:
            fields["weight"] = check_weights(keys["weights"][0], named["weights"][0])
        if keys["groups"]:
            own = scramble(np.arange(n_rows, dtype=np.uint64) + np.uint64(number << 32))
            is_alone = np.logical_and.reduce([column.missing for column in named["groups"]])
            groups = np.where(is_alone, own, stable_key(named["groups"], n_rows))
            if self.linked_groups:
                old, new = (
                    np.array(list(side), np.uint64)
                    for side in (self.linked_groups, self.linked_groups.values())
                )
                at = pd.Index(old).get_indexer(pd.Index(groups))
                groups = np.where(at >= 0, new[at], groups)
            fields["group"] = groups
        return fields
