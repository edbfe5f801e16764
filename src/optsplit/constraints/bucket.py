"""Gather the rows into buckets that hold whole units, and number what each bucket holds.

A unit is what is placed as a whole: a row, a set of copies, or a group with any that copies link
to it. A combination is a stratum and a class that occur together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from optsplit.common import limits
from optsplit.common.arrays import Array, cross_count, dense_codes, first_rows
from optsplit.common.errors import OptsplitError
from optsplit.constraints.copies.finder import find_copies, with_copies
from optsplit.constraints.keys import FREE
from optsplit.constraints.links import Links
from optsplit.frames.column import Column
from optsplit.frames.pieces import Pieces, stacked
from optsplit.frames.table import Source, Table
from optsplit.model.roles import Roles

MARGINS = ("strata", "classes")  # the keys whose values are each shared out in proportion
# Copies yield if they link more of the groups than both of these into one.
CHAINED_SHARE, CHAINED_GROUPS = 1 / 5, 10
COMBINE_GROUPS = "To keep only equal combinations together, write groups={!r}."


def gather(
    tables: Pieces[Table], source: Source, roles: Roles, duplicates: str, sizes: Sequence[int]
) -> Pieces[Table]:
    """The `tables` as buckets, whose keys["units"], if they have any, occur in no other."""
    mover, n_parts, binds_copies = source.mover, len(sizes), not roles.constraints["time"]
    if roles.groupings:
        n_groups = mover.count_distinct(tables.map(lambda table: table.keys["groups"]))
        _require_groups(n_groups, n_parts, roles)
    is_searched, copies = duplicates != "independent", None
    buckets = mover.by_place(tables) if is_searched or not roles.groupings else tables
    if is_searched:
        copies = find_copies(source, roles, buckets, sizes, duplicates == "together")
    if copies is not None:
        tables = mover.by_key(with_copies(tables, copies), "copies")
    if roles.groupings:
        links = Links()
        if copies is not None and binds_copies:
            links = _unless_chained(tables.map(_linked_by_copies).merged(), n_groups, n_parts)
        units = tables.map(lambda table: table.with_keys(units=links.resolve(table.keys["groups"])))
        return mover.by_key(units, "units")
    if copies is None:
        return buckets
    n_sets = tables.map(lambda table: len(pd.unique(table.keys["copies"]))).merged()
    if binds_copies and n_sets < n_parts and duplicates == "together":
        raise no_usable_split(f"the rows make {n_sets} set(s), too few for {n_parts} parts")
    if binds_copies and n_sets >= n_parts:
        tables = tables.map(lambda table: table.with_keys(units=table.keys["copies"]))
    return mover.by_place(tables)


def no_usable_split(reason: str) -> OptsplitError:
    return OptsplitError(
        f"duplicates='together' leaves no usable split: so many rows are equal that {reason}. "
        "Leave duplicates out, to keep only the real copies together."
    )


def _linked_by_copies(table: Table) -> Links:
    return Links.within(dense_codes(table.keys["copies"]), table.keys["groups"])


def _unless_chained(links: Links, n_groups: int, n_parts: int) -> Links:
    sets = links.set_sizes
    is_chained = sets.max(initial=0) > max(CHAINED_SHARE * n_groups, CHAINED_GROUPS)
    return Links() if is_chained or n_groups - (sets - 1).sum() < n_parts else links


def _require_groups(n_groups: int, n_parts: int, roles: Roles) -> None:
    if n_groups >= n_parts:
        return
    if len(roles.groupings) == 1:
        raise OptsplitError(
            f"groups has {n_groups} distinct value(s), too few for {n_parts} parts. "
            "Group by a finer column, or leave groups out."
        )
    raise OptsplitError(
        f"groups links the rows into {n_groups} group(s), too few for {n_parts} parts, since rows "
        "stay together if they share a value in any of its columns. "
        f"{COMBINE_GROUPS.format(':'.join(roles.constraints['groups']))} Or group by one column."
    )


@dataclass(frozen=True)
class Census:
    """Every array has one entry, or one row, for each combination in each bucket."""

    bucket: Array
    keys: Array  # x MARGINS; 0 where there is no such key
    strays: Array  # x MARGINS: the rows whose key is not that of their group's first row
    classes: Array  # x class responses: each one's code
    counts: Array  # x (1 + parts): the rows that are FREE, and then those in each part

    def __add__(self, other: Census) -> Census:
        count = len(self.bucket) + len(other.bucket)
        limits.check(count, limits.DISTRIBUTED_CELLS, "strata x buckets", "Use coarser strata.")
        return stacked(self, other)

    def margins(self) -> dict[str, Array]:
        """Dense codes for each margin that has more than one value."""
        keys = zip(MARGINS, self.keys.T, strict=True)
        return {name: dense_codes(each) for name, each in keys if (each != each[0]).any()}


@dataclass(frozen=True)
class Bucket:
    """Arrays have one entry for each row. Codes are dense, and mean nothing in other buckets."""

    number: int
    keys: dict[str, Array]
    categories: dict[str, Column]  # the class responses and then the predictors; coded globally
    class_names: Sequence[str]
    groups: Array | None
    units: Array | None  # None if each row is one
    combinations: Array
    kept: Array  # the part that a row must be in, for its own label or its unit's; or FREE
    _census: Census

    @classmethod
    def of(cls, table: Table, number: int, roles: Roles) -> Bucket:
        keys, n_rows = table.keys, table.n_rows
        groups, units = (
            dense_codes(keys[at]) if at in keys else None for at in ("groups", "units")
        )
        margins = [keys[name] for name in MARGINS if name in keys]
        combinations = dense_codes(*margins) if margins else np.zeros(n_rows, np.int8)
        first = first_rows(combinations) if margins else np.zeros(1, int)
        categories, class_names = roles.categories(table), roles.classes(table.profiles)
        shape = (len(first), len(MARGINS))
        own_keys, strays = np.zeros(shape, np.uint64), np.zeros(shape)
        for at, name in enumerate(MARGINS):
            if name in keys:
                own_keys[:, at] = keys[name][first]
                if groups is not None and units is not None:
                    leaders = keys[name][first_rows(units)][units]
                    strays[:, at] = np.bincount(combinations, leaders != keys[name])
        classes = np.array([categories[name].values[first] for name in class_names], int)
        classes = classes.reshape(len(class_names), len(first)).T
        census = Census(np.full(len(first), number), own_keys, strays, classes, np.zeros(0))
        kept = spread(keys["kept"], units) if "kept" in keys else np.full(n_rows, FREE, np.int32)
        return cls(number, keys, categories, class_names, groups, units, combinations, kept, census)

    @property
    def n_rows(self) -> int:
        return len(self.kept)

    @property
    def unit_of_row(self) -> Array:
        return np.arange(self.n_rows) if self.units is None else self.units

    def levels(self, rows: Array | slice) -> Iterator[Array]:
        """Each category's codes, numbered on from the last one's. -1 is missing."""
        start = 0
        for column in self.categories.values():
            assert column.levels is not None
            yield np.where(column.values[rows] < 0, -1, start + column.values[rows])
            start += len(column.levels)

    def census(self, labels: Array, n_parts: int) -> Census:
        shape = (len(self._census.bucket), n_parts + 1)
        return replace(self._census, counts=cross_count(self.combinations, labels + 1, shape))


def spread(fixed: Array, units: Array | None) -> Array:
    """Free rows follow the fixed rows of their unit; where those disagree, the latest part."""
    if units is None:
        return fixed
    latest = np.full(units.max() + 1, FREE, fixed.dtype)
    np.maximum.at(latest, units, fixed)
    return np.where(fixed == FREE, latest[units], fixed)
