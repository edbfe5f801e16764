"""The columns in use, as the model sees them: summaries, and sums over chunks of rows."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from optsplit.common.arrays import Array, spans
from optsplit.common.workers import Workers
from optsplit.frames.column import Column, Columns, take
from optsplit.frames.profile import Profile

CHUNK_CELLS = 1 << 18


class Source(Protocol):
    """Rows that may live in this process or be spread over a cluster."""

    @property
    def n_rows(self) -> int: ...

    @property
    def profiles(self) -> Mapping[str, Profile]: ...

    def total(self, summand: Callable[[Columns], Array], width: int) -> Array:
        """The sum of `summand` over chunks of rows, sized for `width` numbers a row."""

    def count_distinct(self) -> int: ...


@dataclass(frozen=True)
class Table:
    """A Source in memory."""

    columns: dict[str, Column]
    profiles: Mapping[str, Profile]
    n_rows: int
    workers: Workers
    n_distinct: int = 0

    def chunks(self, width: int) -> list[slice]:
        return spans(self.n_rows, max(512, min(CHUNK_CELLS // max(width, 1), 1 << 15)))

    def total(self, summand: Callable[[Columns], Array], width: int) -> Array:
        chunks = self.chunks(width)

        def add_up(batch: slice) -> Array:
            terms = (summand(take(self.columns, rows)) for rows in chunks[batch])
            return functools.reduce(operator.iadd, terms)

        sums = self.workers.each(add_up, spans(len(chunks), 8), "Fitting")
        return functools.reduce(operator.iadd, sums)

    def fill(self, out: Array, compute: Callable[[Columns], Array], width: int) -> Array:
        """Write `compute` of each chunk to the same rows of `out`."""

        def write(rows: slice) -> None:
            out[rows] = compute(take(self.columns, rows))

        self.workers.map(write, self.chunks(width))
        return out

    def count_distinct(self) -> int:
        return self.n_distinct


def profile_columns(columns: Columns, workers: Workers) -> dict[str, Profile]:
    profiles = workers.map(lambda item: Profile.of(*item), list(columns.items()))
    return dict(zip(columns, profiles, strict=True))
