"""Count what a finished split holds, however it was made."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array, cross_count, dense_codes, first_rows, sum_by
from optsplit.constraints.bucket import Bucket, Census, no_usable_split
from optsplit.constraints.keys import FREE
from optsplit.constraints.quotas import proportional
from optsplit.constraints.timeline import times_of
from optsplit.frames.pieces import Pieces, by_field
from optsplit.frames.table import Mover, Table

USABLE_SHARE = 0.5  # of the rows that a part should have


@dataclass(frozen=True)
class Tally:
    """Counts that add up over the buckets. They are of rows, unless their name says otherwise."""

    sizes: Array  # parts
    answered: Array  # parts: the rows that count towards the sizes
    levels: Array  # levels x parts, numbered through all the categories
    class_units: Array  # the class responses' levels: the units that hold each
    kept: Array  # parts: the rows that came with their label
    untimed: int
    groups: int
    divided_groups: int
    units: int

    @classmethod
    def of(cls, bucket: Bucket, labels: Array, n_parts: int) -> Tally:
        keys, units = bucket.keys, bucket.units
        levels, class_units = [np.zeros((0, n_parts), int)], [np.zeros(0, int)]
        for name, column in bucket.categories.items():
            width = len(column.levels) + 1  # type: ignore[arg-type]
            codes = column.values + 1  # 0 is missing, and is not a level
            levels.append(cross_count(codes, labels, (width, n_parts))[1:])
            if name in bucket.class_names:
                once = codes if units is None else codes[first_rows(dense_codes(units, codes))]
                class_units.append(np.bincount(once, minlength=width)[1:])
        sizes = np.bincount(labels, minlength=n_parts)
        answered = (
            np.bincount(labels[keys["is_answered"]], None, n_parts) if "time" in keys else sizes
        )
        return cls(
            sizes,
            answered,
            np.vstack(levels),
            np.concatenate(class_units),
            kept=np.bincount(keys.get("kept", labels[:0]) - FREE, minlength=n_parts + 1)[1:],
            untimed=int(np.count_nonzero(keys["time"] == -np.inf)) if "time" in keys else 0,
            groups=0 if bucket.groups is None else int(bucket.groups.max()) + 1,
            divided_groups=0 if bucket.groups is None else _count_divided(bucket.groups, labels),
            units=bucket.n_rows if units is None else int(units.max()) + 1,
        )

    def __add__(self, other: Tally) -> Tally:
        return by_field(operator.add, self, other)

    @property
    def has_units(self) -> bool:
        return bool(self.units < self.sizes.sum())


@dataclass(frozen=True)
class CopyTally:
    repeats: int  # the rows beyond the first of each set
    divided_sets: int
    with_one_in_train: Array  # parts

    @classmethod
    def of(cls, table: Table, n_parts: int) -> CopyTally:
        copies, labels = dense_codes(table.keys["copies"]), table.keys["labels"]
        is_trained = np.bincount(copies, labels == 0) > 0
        seen = np.bincount(labels[is_trained[copies]], minlength=n_parts)
        return cls(len(copies) - len(is_trained), _count_divided(copies, labels), seen)

    def __add__(self, other: CopyTally) -> CopyTally:
        return by_field(operator.add, self, other)


@dataclass(frozen=True)
class Audit:
    tally: Tally
    copies: CopyTally
    proportions: dict[str, float]  # for each margin, the most rows by which a value is off
    too_early: Array  # parts x parts: the later part's rows no later than the earlier one's end


def tally_of(buckets: Pieces[Bucket], labels: Pieces[Array], n_parts: int) -> Tally:
    return buckets.map(lambda bucket, each: Tally.of(bucket, each, n_parts), labels).merged()


def audit(buckets: Pieces[Bucket], labels: Pieces[Array], tally: Tally, mover: Mover) -> Audit:
    n_parts = len(tally.sizes)

    def survey(bucket: Bucket, labels: Array) -> tuple[Census, set[str]]:
        return bucket.census(labels, n_parts), set(bucket.keys)

    census, keys = buckets.map(survey, labels).merged(lambda a, b: (a[0] + b[0], a[1]))
    proportions = {}
    for name, codes in census.margins().items():
        table = sum_by(codes, census.counts[:, 1:])
        proportions[name] = np.abs(table - proportional(table.sum(axis=1), tally.sizes)).max()
    copies, too_early = CopyTally(0, 0, np.zeros(n_parts, int)), np.zeros((n_parts, n_parts), int)
    if "copies" in keys:  # which may lie in several buckets, if they yielded to groups
        sets = buckets.map(
            lambda b, each: Table.of_keys(copies=b.keys["copies"], labels=each), labels
        )
        copies = mover.by_key(sets, "copies").map(lambda each: CopyTally.of(each, n_parts)).merged()
    if "time" in keys:
        too_early = _count_too_early(buckets.map(times_of), labels, n_parts)
    return Audit(tally, copies, proportions, np.triu(too_early, 1) * (tally.sizes > 0)[:, None])


def check_usable_together(tally: Tally, wanted: Sequence[int]) -> None:
    """Refuse a split that duplicates="together" has ruined, unless groups or keep may have."""
    if tally.groups or tally.kept.any() or not tally.has_units:
        return
    if len(tally.class_units) > 1 and (tally.class_units == 1).all():
        raise no_usable_split("each class would lie whole in one part")
    if (tally.sizes < USABLE_SHARE * np.array(wanted)).any():
        got, asked = (" : ".join(f"{n:,}" for n in each) for each in (tally.sizes, wanted))
        raise no_usable_split(f"the parts would have {got} rows, not {asked}")


def _count_too_early(times: Pieces[Array], labels: Pieces[Array], n_parts: int) -> Array:
    def last(times: Array, labels: Array) -> Array:
        return np.array([times[labels == part].max(initial=-np.inf) for part in range(n_parts)])

    def count(times: Array, labels: Array) -> Array:
        return np.array([np.bincount(labels[times <= end], minlength=n_parts) for end in ends])

    ends = times.map(last, labels).merged(np.maximum)
    return times.map(count, labels).merged()


def _count_divided(codes: Array, labels: Array) -> int:
    """How many codes have rows in more than one part."""
    return len(np.unique(codes[labels != labels[first_rows(codes)][codes]]))
