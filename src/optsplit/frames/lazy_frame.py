"""The adapter for a polars LazyFrame.

A query may return its rows in another order each time, so a row is found again by a hash of its
values and never by its position. A query that may not even return the same values is held.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from optsplit.common import limits
from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.frames.column import Column
from optsplit.frames.frame import Frame, Header
from optsplit.frames.pieces import Pieces
from optsplit.frames.polars_frame import label_series, read_series

KEY, WHOLE, REPEAT, LABEL, COUNT = (
    f"__optsplit_{each}" for each in ("key", "whole", "repeat", "label", "count")
)
# The steps of a plan that depend on the order of the rows or threads, as a sum's last bits do.
UNREPEATABLE = re.compile(
    r"AGGREGATE|JOIN|UNIQUE|[._](sum|mean|product|std|var|skew|kurtosis|covariance|correlation"
    r"|entropy|over|sample|shuffle)\("
)
CHANGED = (
    "The query gave other rows when it ran again, so its parts cannot be lazy. "
    "Collect it, or sink it to a file and scan that."
)


class LazyFrame(Frame):
    def __init__(self, native: pl.LazyFrame) -> None:
        self.native = native
        self.header = Header(native.collect_schema().names())
        self._loaded = pl.DataFrame()
        self._key = self._whole = pl.lit(0, pl.UInt64)
        self._wholes: Array | None = None

    @property
    def n_rows(self) -> int:
        return self._loaded.height

    def pieces(self, keys: Sequence[str]) -> Pieces[Frame]:
        if not self._loaded.width:  # labels refer to the rows in the order in which they came
            if UNREPEATABLE.search(self.native.explain(optimized=False)):
                self.native = self.native.collect().lazy()
            count = self.native.select(pl.len()).collect().item()
            limits.check(count, limits.ROWS, "rows", "Use a Dask frame.")
            keys = keys or list(self.header.keys)[:1]  # something must count the rows
            self._key = self._hash(keys)
            self._loaded = self.native.select(*self._columns(keys), self._key.alias(KEY)).collect()
        return Pieces(self)

    def _columns(self, keys: Sequence[str]) -> list[pl.Expr]:
        return [pl.nth(self.header.keys[key]) for key in keys]

    def _hash(self, keys: Sequence[str]) -> pl.Expr:
        schema = self.native.collect_schema()
        fields = [  # a category's codes can depend on the order in which it was read
            column.cast(pl.String) if schema[key] == pl.Categorical else column
            for key, column in zip(keys, self._columns(keys), strict=True)
            if schema[key] != pl.Object
        ]
        return pl.struct(fields).hash() if fields else pl.repeat(0, pl.len(), dtype=pl.UInt64)

    def read(self, key: str, rows: Array | None = None) -> Column:
        series = self._loaded.get_column(key)
        return read_series(series if rows is None else series.gather(rows), rows is not None)

    def tie_breakers(self, keys: Sequence[str], rows: Array) -> list[Column]:
        unread = [key for key in keys if key not in self._loaded.columns]
        if not unread:
            return super().tie_breakers(keys, rows)
        tied = self._loaded.get_column(KEY).gather(rows)
        self._whole = self._hash(unread)
        again = (
            self.native.select(
                *self._columns(unread), self._key.alias(KEY), self._whole.alias(WHOLE)
            )
            .join(tied.unique().to_frame().lazy(), on=KEY, how="semi", maintain_order="left")
            .sort(KEY, maintain_order=True)
            .collect()
        )
        if not again.get_column(KEY).equals(tied.sort()):
            raise OptsplitError(CHANGED)
        # Rows of one key are alike in all that was loaded, so any pairing of them is right.
        again = again[tied.rank("ordinal") - 1]
        self._wholes = np.zeros(self.n_rows, np.uint64)
        self._wholes[rows] = again.get_column(WHOLE).to_numpy()
        return [
            read_series(again.get_column(key), True) if key in unread else self.read(key, rows)
            for key in keys
        ]

    def _with_column(self, values: pl.Series) -> pl.LazyFrame:
        """The query plus `values`, each matched to its row. Any other rows are an error."""
        table = pl.DataFrame([self._loaded.get_column(KEY), values.alias(LABEL)])
        query = self.native.with_columns(self._key.alias(KEY))
        on = [KEY]

        def is_ambiguous() -> pl.Series:
            return table.select(pl.col(LABEL).n_unique().over(on) > 1).to_series()

        if table.get_column(KEY).n_unique() < table.height:
            if self._wholes is not None and is_ambiguous().any():
                table = table.with_columns(pl.Series(WHOLE, self._wholes))
                tied = table.filter(pl.col(WHOLE) != 0).get_column(KEY).unique().implode()
                whole = pl.when(pl.col(KEY).is_in(tied)).then(self._whole).otherwise(0)
                query, on = query.with_columns(whole.alias(WHOLE)), [*on, WHOLE]
            if is_ambiguous().any():  # wholly identical rows: number them
                repeat = pl.int_range(pl.len()).over(on).alias(REPEAT)
                table, query = table.with_columns(repeat), query.with_columns(repeat)
                on = [*on, REPEAT]
            table = table.unique(on)
        joined = query.join(table.lazy(), on=on, how="left", maintain_order="left").drop(on)
        checked = pl.col(LABEL).map_batches(_all_matched, values.dtype, is_elementwise=True)
        is_all = pl.col(COUNT).map_batches(
            partial(_is_count, self.n_rows), pl.Boolean, is_elementwise=True
        )
        counted = self.native.select(pl.len().alias(COUNT)).filter(is_all)
        return (
            joined.with_columns(checked)
            .join(counted, how="cross", maintain_order="left")
            .drop(COUNT)
        )

    def select(self, mask: Array) -> pl.LazyFrame:
        return self._with_column(pl.Series(mask)).filter(LABEL).drop(LABEL)

    def with_labels(self, name: Any, codes: Array, parts: Sequence[str]) -> pl.LazyFrame:
        labelled = self._with_column(label_series(LABEL, codes, parts))
        return labelled.with_columns(pl.col(LABEL).alias(str(name))).drop(LABEL)


def _all_matched(labels: pl.Series) -> pl.Series:
    if labels.has_nulls():
        raise OptsplitError(CHANGED)
    return labels


def _is_count(expected: int, counts: pl.Series) -> pl.Series:
    if (counts != expected).any():
        raise OptsplitError(CHANGED)
    return counts == expected
