"""Read the columns that constrain a split into keys, which mean the same in every piece.

A table gets one array for each constraint that applies:

    groups, strata, classes   64 bits, equal where the values are
    time, time_rest           they sort as the times do, and a missing time sorts first
    is_answered               with time: whether the row has a response
    weights                   scaled to at most 1
    kept                      the part that the row must stay in, or FREE
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from optsplit.common.arrays import Array, scramble
from optsplit.common.errors import OptsplitError, listing
from optsplit.constraints.links import Links
from optsplit.frames.column import Column
from optsplit.frames.pandas_series import read_series
from optsplit.frames.pieces import Pieces
from optsplit.frames.table import Table
from optsplit.frames.typed_text import parse_iso_times
from optsplit.model.roles import Roles

FREE, TRAIN = -1, 0


def read_keys(
    tables: Pieces[Table], roles: Roles, responses: Mapping[str, str], parts: Sequence[str]
) -> Pieces[Table]:
    """The tables with their keys, and with only the columns in use."""
    named = roles.constraints
    heaviest = _heaviest(tables, named["weights"][0]) if named["weights"] else 1.0
    if named["time"]:
        _check_one_order(tables, named["time"][0])
    links = Links()
    if len(roles.groupings) > 1:
        groups = tables.map(lambda table, at: _groups(table, at, roles), tables.numbers)
        links = groups.map(lambda keys: Links.between(*keys)).merged()

    def read(table: Table, number: int) -> Table:
        columns, keys = table.columns, {}
        for argument, names in named.items():
            for name in (name for name in names if columns[name].kind in ("nested", "embedding")):
                raise OptsplitError(f"{argument}: column {name!r} holds nested values. Unnest it.")
        if named["groups"]:
            keys["groups"] = links.resolve(_groups(table, number, roles)[0])
        if named["strata"]:
            keys["strata"] = _combine([columns[name].hashed() for name in named["strata"]])
        if shared := _shared_out(table, responses):
            keys["classes"] = _combine(shared)
        for name in named["time"]:
            keys["time"], keys["time_rest"] = _read_time(name, columns[name])
            keys["is_answered"] = ~is_unanswered(columns, list(responses), table.n_rows)
        for name in named["weights"]:
            keys["weights"] = columns[name].values / heaviest
        for name in named["keep"]:
            keys["kept"] = _read_kept(name, columns[name], parts)
        in_use = {name: columns[name] for name in table.profiles}
        return replace(table.with_keys(**keys), columns=in_use)

    return tables.map(read, tables.numbers)


def is_unanswered(columns: Mapping[str, Column], responses: Sequence[str], n_rows: int) -> Array:
    """Mask the rows that lack every response. With none named, no row does."""
    masks = [columns[name].missing for name in responses]
    return np.logical_and.reduce(masks) if masks else np.zeros(n_rows, bool)


def _combine(keys: Sequence[Array]) -> Array:
    return functools.reduce(lambda total, key: scramble(total) + key, keys)


def _shared_out(table: Table, responses: Mapping[str, str]) -> list[Array]:
    """What is shared out of each response: its classes, or else whether it is missing."""
    return [
        column.identity() if kind == "classes" else column.missing.astype(np.uint64)
        for name, kind in responses.items()
        for column in [table.columns[name]]
        if kind == "classes" or table.profiles[name].missing
    ]


def _groups(table: Table, number: int, roles: Roles) -> list[Array]:
    """Each row's key under each grouping.

    A missing value links nothing: the row uses another grouping's key, or else one of its own.
    """
    own = np.arange(table.n_rows, dtype=np.uint64) + np.uint64(number << 32)
    fallback, found = scramble(~own), []
    for at, names in enumerate(roles.groupings):
        columns = [table.columns[name] for name in names]
        keys = scramble(_combine([column.hashed() for column in columns])) + np.uint64(at)
        is_missing = np.logical_and.reduce([column.missing for column in columns])
        fallback = np.where(is_missing, fallback, keys)
        found.append((keys, is_missing))
    return [np.where(is_missing, fallback, keys) for keys, is_missing in found]


def _read_time(name: str, column: Column) -> tuple[Array, Array]:
    if column.ranks is not None:
        column = Column("time", column.ranks).repeated(column.values)
    elif column.levels is not None:
        moments = parse_iso_times(column.levels)
        for text in column.levels[moments.isna()]:
            raise OptsplitError(
                f"time: column {name!r} holds text such as {text!r}, whose order is not certain. "
                "Convert it to dates or numbers, or write it as 2024-01-31."
            )
        column = read_series(moments).repeated(column.values)
    rest = column.remainders[0] if column.remainders else np.zeros(len(column.values))
    return np.where(column.missing, -np.inf, column.values), rest


def _check_one_order(tables: Pieces[Table], name: str) -> None:
    """Pieces that each declare their own order of the levels have none in common."""

    def ranked(table: Table) -> dict[str, float]:
        column = table.columns[name]
        if column.levels is None or column.ranks is None:
            return {}
        used = np.unique(column.values[~column.missing])
        return dict(zip(column.levels[used], column.ranks[used], strict=True))

    def merge(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
        both = first | second
        if both != second | first or len(set(both.values())) < len(both):
            raise OptsplitError(
                f"time: the partitions of column {name!r} have different categories, so their "
                "order is not certain. Give it one ordered dtype, with astype."
            )
        return both

    if len(tables.numbers) > 1:
        tables.map(ranked).merged(merge)


def _heaviest(tables: Pieces[Table], name: str) -> float:
    def heaviest(table: Table) -> float:
        column = table.columns[name]
        if table.n_rows and column.kind not in ("number", "boolean"):
            raise OptsplitError(f"weights: column {name!r} is not numeric. Convert it to numbers.")
        if not (np.isfinite(column.values) & (column.values >= 0)).all():
            raise OptsplitError(
                f"weights: column {name!r} has missing, negative or infinite values. "
                "Replace them; 0 leaves a row out of the balance."
            )
        return float(column.values.max(initial=0))

    if not (found := tables.map(heaviest).merged(max)):
        raise OptsplitError(f"weights: column {name!r} is all zero. Some weight must be positive.")
    return found


def _read_kept(name: str, column: Column, parts: Sequence[str]) -> Array:
    column = column.as_category()
    assert column.levels is not None
    known = {"": FREE} | {part: code for code, part in enumerate(parts)}
    if unknown := [level for level in column.levels if level not in known]:
        advice = f"It may hold only {listing(map(repr, parts))} and nulls."
        advice = "Pass validation=True." if unknown == ["validation"] else advice
        raise OptsplitError(f"keep: column {name!r} holds {listing(map(repr, unknown))}. {advice}")
    return np.array([*map(known.get, column.levels), FREE], np.int32)[column.values]
