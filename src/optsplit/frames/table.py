"""The columns in use: one piece of the rows, the whole, and moving rows between pieces."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from optsplit.common.arrays import Array, count_distinct, spans
from optsplit.common.workers import Workers, single_threaded_blas
from optsplit.frames.column import Column, Columns, take
from optsplit.frames.ordering import TiedRows
from optsplit.frames.pieces import Pieces
from optsplit.frames.profile import Profile

CHUNK_CELLS = 1 << 18


@dataclass(frozen=True)
class Table:
    """One piece of the rows, sorted by keys["hash"]. The `keys` have an entry for each row."""

    columns: dict[str, Column]
    profiles: Mapping[str, Profile]  # of the whole table
    n_rows: int
    workers: Workers
    keys: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of_keys(cls, **keys: Array) -> Table:
        return cls({}, {}, len(next(iter(keys.values()))), Workers(), keys)

    def with_keys(self, **keys: Array) -> Table:
        return replace(self, keys=self.keys | keys)

    def take(self, rows: Array) -> Table:
        """By position, or by a mask."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        keys = {name: each[rows] for name, each in self.keys.items()}
        return replace(self, columns=take(self.columns, rows), n_rows=len(rows), keys=keys)

    def chunks(self, width: int) -> list[slice]:
        return spans(self.n_rows, max(512, min(CHUNK_CELLS // max(width, 1), 1 << 15)))

    def total(self, summand: Callable[[Columns], Array], width: int) -> Array | int:
        chunks = self.chunks(width)

        def add_up(batch: slice) -> Array:
            terms = (summand(take(self.columns, rows)) for rows in chunks[batch])
            return functools.reduce(operator.iadd, terms)

        with single_threaded_blas():
            sums = self.workers.each(add_up, spans(len(chunks), 8), "Fitting")
            return functools.reduce(operator.iadd, sums) if chunks else 0

    def fill(self, out: Array, compute: Callable[[Columns], Array], width: int) -> Array:
        """Write `compute` of each chunk to the same rows of `out`."""

        def write(rows: slice) -> None:
            out[rows] = compute(take(self.columns, rows))

        self.workers.map(write, self.chunks(width))
        return out


class Mover:
    """Brings rows together in buckets, none of them empty. In memory they already share one."""

    def by_key(self, tables: Pieces[Table], key: str) -> Pieces[Table]:
        """Rows with the same `key` share a bucket."""
        return tables

    def by_place(self, tables: Pieces[Table]) -> Pieces[Table]:
        """Near rows share a bucket, and so do those of one piece with the same keys["copies"]."""
        return tables

    def within_reach(
        self, tables: Pieces[Table], names: Sequence[str], reach: float
    ) -> Pieces[Table]:
        """Rows near in these columns share a bucket. A row is also in any bucket within `reach`."""
        return tables

    def count_distinct(self, keys: Pieces[Array]) -> int:
        tables = self.by_key(keys.map(lambda each: Table.of_keys(key=each)), "key")
        return tables.map(lambda table: count_distinct(np.sort(table.keys["key"]))).merged()


@dataclass(frozen=True)
class Source:
    """The whole table, as the model sees it: summaries, and sums over chunks of rows."""

    tables: Pieces[Table]
    profiles: Mapping[str, Profile]
    n_rows: int
    mover: Mover
    texts: Pieces[Columns]  # the free text, in the tables' order
    ties: Pieces[TiedRows]

    def total(self, summand: Callable[[Columns], Array], width: int) -> Array:
        """The sum of `summand` over chunks of rows, sized for `width` numbers a row."""
        return np.asarray(self.tables.map(lambda table: table.total(summand, width)).merged())

    def count_distinct(self) -> int:
        return self.mover.count_distinct(self.tables.map(lambda table: table.keys["hash"]))
