"""A Dask frame as a Source: profiles and sums are taken in each partition, and merged."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from optsplit.common.arrays import Array, spans
from optsplit.common.errors import OptsplitError
from optsplit.common.workers import Workers, single_threaded_blas
from optsplit.frames.column import Column, Columns, take
from optsplit.frames.ordering import canonical_order, hash_rows
from optsplit.frames.pandas_frame import PandasFrame
from optsplit.frames.profile import Profile
from optsplit.frames.table import Table, profile_columns
from optsplit.model.functions import ROW_BY_ROW
from optsplit.model.ratio import require_rows
from optsplit.model.roles import Request, Roles, check_responses
from optsplit.options import Options

ONE_THREAD = Workers()  # Dask provides the parallelism
FAN_IN = 8


def each(function: Callable[..., Any], pieces: Sequence[Any], *others: Sequence[Any]) -> list[Any]:
    """Delayed calls of `function`, which is put in the graph once and not once for each piece."""
    shared = dask.delayed(_Call(function), traverse=False)
    call = dask.delayed(_Call.run, pure=False)
    return [call(shared, *arguments) for arguments in zip(pieces, *others, strict=True)]


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]

    def run(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def merged(results: list[Any], merge: Callable[[Any, Any], Any]) -> Any:
    """Compute and merge delayed results in a tree, so that no process holds them all."""

    def merge_all(items: list[Any]) -> Any:
        total, *rest = items
        for item in rest:
            total = merge(total, item)
        return total

    while len(results) > 1:
        results = each(merge_all, [results[batch] for batch in spans(len(results), FAN_IN)])
    return results[0].compute()


@dataclass(frozen=True)
class Reader:
    """Reads a partition into columns that are coded as in every other partition."""

    roles: Roles
    profiles: Mapping[str, Profile]

    def columns(self, frame: PandasFrame) -> dict[str, Column]:
        columns = {key: frame.read(key) for key in self.roles.in_use}
        columns = self._aligned(columns)
        return columns | self._aligned(self.roles.derive(columns))

    def _aligned(self, columns: Columns) -> dict[str, Column]:
        return {
            name: column.with_levels(levels)
            if (levels := getattr(self.profiles.get(name), "levels", None)) is not None
            else replace(column, remainder=None)
            for name, column in columns.items()
        }

    def ordered(
        self, partition: pd.DataFrame
    ) -> tuple[PandasFrame, dict[str, Column], Array, Array]:
        """The frame, its columns in canonical order, that order, and the rows' hashes."""
        frame = PandasFrame(partition)
        columns = self.columns(frame)
        order, hashes = canonical_order(
            frame, {key: columns[key] for key in self.roles.in_use}, ONE_THREAD
        )
        return frame, take(columns, order), order, hashes

    def table(self, columns: dict[str, Column], n_rows: int, n_distinct: int = 0) -> Table:
        return Table(columns, self.profiles, n_rows, ONE_THREAD, n_distinct)


class Partitions:
    def __init__(self, native: Any, options: Options) -> None:
        request = Request(PandasFrame(native._meta).header, options)
        for expression in request.expressions.values():
            for call in set(expression.calls) - ROW_BY_ROW:
                raise OptsplitError(
                    f"The formula's {expression.label} cannot be distributed: {call} may need all "
                    "rows at once. Compute it as a column first."
                )
        self.native, self.pieces = native, native.to_delayed()
        keys = request.candidates
        self.n_rows, profiles = self._profile(lambda frame: {key: frame.read(key) for key in keys})
        require_rows(self.n_rows, len(options.parts))
        self.roles = request.assign(profiles)
        self.profiles: dict[str, Profile] = {key: profiles[key] for key in self.roles.in_use}
        if any(expression.code for expression in self.roles.expressions.values()):
            self.profiles = self._profile(Reader(self.roles, self.profiles).columns)[1]
        check_responses(self.roles, self.profiles)
        self.reader = Reader(self.roles, self.profiles)

    def numbered(self, function: Callable[[pd.DataFrame, int], Any]) -> list[Any]:
        """Delayed calls of `function` on each partition and its number."""
        return each(function, self.pieces, range(len(self.pieces)))

    def _profile(self, read: Callable[[PandasFrame], Columns]) -> tuple[int, dict[str, Profile]]:
        def summarise(partition: pd.DataFrame) -> tuple[int, dict[str, Profile]]:
            return len(partition), profile_columns(read(PandasFrame(partition)), ONE_THREAD) if len(
                partition
            ) else {}

        def merge(first: Any, second: Any) -> Any:
            if not (first[0] and second[0]):
                return first if first[0] else second
            return first[0] + second[0], {
                name: one.merge(second[1][name]) for name, one in first[1].items()
            }

        found: tuple[int, dict[str, Profile]] = merged(each(summarise, self.pieces), merge)
        return found

    def total(self, summand: Callable[[Columns], Array], width: int) -> Array:
        reader = self.reader

        def add_up(partition: pd.DataFrame) -> Array | int:
            if not len(partition):
                return 0
            with single_threaded_blas():
                return reader.table(reader.columns(PandasFrame(partition)), len(partition)).total(
                    summand, width
                )

        return np.asarray(merged(each(add_up, self.pieces), operator.add))

    def count_distinct(self) -> int:
        reader = self.reader

        def hashes(partition: pd.DataFrame) -> pd.DataFrame:
            columns = reader.columns(PandasFrame(partition))
            in_use = [columns[key] for key in reader.roles.in_use]
            return pd.DataFrame({"hash": hash_rows(in_use, len(partition), ONE_THREAD)})

        frame = dd.from_delayed(each(hashes, self.pieces), meta={"hash": np.uint64})
        return len(frame.drop_duplicates(split_out=len(self.pieces)))


def shuffled(pieces: list[Any], meta: pd.DataFrame, by: str, count: int) -> list[Any]:
    """Delayed frames, of which number i has the rows where column `by` is i."""
    frame = dd.from_delayed(pieces, meta=meta, verify_meta=False)
    return list(frame.set_index(by, divisions=list(range(count + 1))).to_delayed())
