"""Read the columns that constrain a split, and check them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from optsplit.common.arrays import Array, dense_codes
from optsplit.common.errors import OptsplitError, listing
from optsplit.frames.column import Column, Columns
from optsplit.frames.pandas_frame import read_series

FREE = -1


@dataclass(frozen=True)
class Constraints:
    """One value for each row in each; None where the constraint does not apply."""

    groups: Array | None = None
    strata: Array | None = None
    classes: Array | None = None  # rows without a response are a class of their own
    time: Array | None = None
    weights: Array | None = None
    kept: Array | None = None  # the part that a row must stay in, or FREE

    @classmethod
    def read(
        cls,
        columns: Columns,
        keys: Mapping[str, Sequence[str]],
        responses: Mapping[str, str],
        parts: Sequence[str],
    ) -> Constraints:
        for argument, names in keys.items():
            for name in names:
                if columns[name].kind == "nested":
                    raise OptsplitError(
                        f"{argument}: column {name!r} holds nested values. Unnest it."
                    )

        def first(argument: str) -> tuple[str, Column]:
            return keys[argument][0], columns[keys[argument][0]]

        shared = class_keys(columns, responses)
        return cls(
            read_groups([columns[name] for name in keys["groups"]]) if keys["groups"] else None,
            dense_codes(*(columns[name].identity() for name in keys["strata"]))
            if keys["strata"]
            else None,
            dense_codes(*shared) if shared else None,
            read_time(*first("time")) if keys["time"] else None,
            read_weights(*first("weights")) if keys["weights"] else None,
            read_kept(*first("keep"), parts) if keys["keep"] else None,
        )

    @property
    def margins(self) -> list[Array]:
        """The codes whose values are each shared out in proportion."""
        return [codes for codes in (self.strata, self.classes) if codes is not None]


def class_keys(columns: Columns, responses: Mapping[str, str]) -> list[Array]:
    """What is shared out of each response: its classes, or else whether it is missing."""
    keys = [
        columns[name].identity() if kind == "classes" else columns[name].missing
        for name, kind in responses.items()
    ]
    return [key for key in keys if key.dtype != bool or key.any()]


def read_groups(columns: Sequence[Column]) -> Array:
    """A row with no value in any of the columns shares none, and is a group of its own."""
    keys = [column.identity() for column in columns]
    is_alone = np.logical_and.reduce([column.missing for column in columns])
    if is_alone.any():
        keys.append(np.cumsum(is_alone) * is_alone)
    return dense_codes(*keys)


def read_time(name: str, column: Column) -> Array:
    """Values that sort as the times do. A missing time sorts first, and so goes to train."""
    if column.levels is not None:
        column = Column(
            "time", np.append(_times_of_levels(name, column.levels), np.nan)[column.values]
        )
    times = column.values
    if column.remainder is not None:  # complex numbers sort by one part, then by the other
        times = np.unique(times + 1j * column.remainder, return_inverse=True)[1].astype(float)
    return np.where(column.missing, -np.inf, times)


def _times_of_levels(name: str, levels: Array) -> Array:
    texts = pd.Series(levels, dtype=object)
    if (numbers := pd.to_numeric(texts, errors="coerce")).notna().all():
        return numbers.to_numpy(float)
    moments = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if moments.isna().any():
        raise OptsplitError(
            f"time: column {name!r} holds text such as {texts[moments.isna()].iloc[0]!r}, whose "
            "order "
            "is not certain. Convert it to dates or numbers, or write it as 2024-01-31."
        )
    return read_series(moments).values


def check_weights(name: str, column: Column) -> Array:
    values = column.values
    if len(values) and column.kind not in ("number", "boolean"):
        raise OptsplitError(f"weights: column {name!r} is not numeric. Convert it to numbers.")
    if not (np.isfinite(values) & (values >= 0)).all():
        raise OptsplitError(
            f"weights: column {name!r} has missing, negative or infinite values. "
            "Replace them; 0 leaves a row out of the balance."
        )
    return values


def read_weights(name: str, column: Column) -> Array:
    values = check_weights(name, column)
    if not values.any():
        raise OptsplitError(f"weights: column {name!r} is all zero. Some weight must be positive.")
    return values / values.max()


def read_kept(name: str, column: Column, parts: Sequence[str]) -> Array:
    column = column.as_category()
    assert column.levels is not None
    known = {"": FREE} | {part: code for code, part in enumerate(parts)}
    if unknown := [level for level in column.levels if level not in known]:
        advice = (
            "Pass validation=True."
            if unknown == ["validation"]
            else (f"It may hold only {listing(map(repr, parts))} and nulls.")
        )
        raise OptsplitError(f"keep: column {name!r} holds {listing(map(repr, unknown))}. {advice}")
    return np.array([*map(known.get, column.levels), FREE], np.int32)[column.values]
