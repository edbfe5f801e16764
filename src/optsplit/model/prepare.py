"""Read a frame: settle each column's role, and put the rows in an order of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from optsplit.common.arrays import Array, scramble
from optsplit.common.errors import OptsplitError
from optsplit.common.workers import Workers
from optsplit.frames.column import Column, Columns, Kind, take
from optsplit.frames.frame import Frame
from optsplit.frames.nested import spread_out
from optsplit.frames.ordering import RowOrder, TiedRows
from optsplit.frames.pieces import Pieces
from optsplit.frames.profile import Profile, aligned, levels_of, merge_each, profile_each
from optsplit.frames.table import Source, Table
from optsplit.frames.typed_text import converted
from optsplit.model.estimate import Model
from optsplit.model.functions import ROW_BY_ROW
from optsplit.model.hints import find_hints
from optsplit.model.ratio import require_rows
from optsplit.model.request import Request, check_prepared
from optsplit.model.roles import Roles, columns_of
from optsplit.options import Options


@dataclass(frozen=True)
class Prepared:
    """A table's keys["row"] are its rows' positions in the frame, or in their partition."""

    frame: Frame
    options: Options
    roles: Roles
    source: Source
    model: Model
    order: RowOrder
    workers: Workers  # for one piece: a single thread on Dask, which has its own workers
    hints: Sequence[str]

    @property
    def table(self) -> Table:
        return self.source.tables.only()


def prepare(frame: Frame, options: Options, n_parts: int) -> Prepared:
    request = Request(frame.header, options)
    if frame.is_distributed:
        _refuse_what_needs_all_rows(request, options)
    workers, candidates = Workers() if frame.is_distributed else options.workers, request.candidates
    readers = frame.pieces(request.keys).map(lambda piece: _Reader(piece, workers))
    first = readers.map(lambda reader: reader.summarise(candidates)).merged()
    require_rows(first.n_rows, n_parts)
    if kinds := request.conversions(first.profiles):
        readers = readers.map(lambda reader: reader.converting(kinds))
        again = readers.map(lambda reader: reader.summarise(list(kinds))).merged()
        first = replace(first, profiles=first.profiles | again.profiles)
    roles = request.assign(first.profiles)
    roles = replace(roles, in_use=_by_content(roles.in_use, first.profiles, readers))
    tie_breakers = {*frame.header.keys, *roles.constraint_keys} - set(roles.in_use)
    order = RowOrder(levels_of(first.profiles, roles.in_use), sorted(tie_breakers), kinds)
    widths = {key: first.profiles[key].width for key in roles.in_use if first.profiles[key].width}
    keeps_all = not frame.is_distributed
    held = readers.map(lambda reader: reader.sorted(roles, order, widths, keeps_all)).hold()
    # Profiled again, because even the last bit of a mean must not depend on the input's order.
    second = held.map(lambda piece: piece.summarise(roles)).merged()
    profiles = second.profiles
    for key in widths:
        for name in columns_of(key, profiles):
            profiles[name] = replace(profiles[name], embedding=key)
    check_prepared(roles, profiles)
    tables = held.map(lambda piece: piece.table_with(profiles))
    mover = frame.mover(
        second.n_rows, profiles, roles.columns_in_use(profiles), roles.response_keys
    )
    order = replace(order, checksums=second.checksums)
    texts, ties = held.map(lambda piece: piece.texts), held.map(lambda piece: piece.ties)
    if frame.is_distributed:  # a row may tie with one in any partition, so all are read, if needed
        texts = readers.map(partial(_read_again, order, roles.texts), readers.numbers)
        others = readers.map(partial(_read_again, order, roles.others), readers.numbers)
        ties = tables.map(lambda table, each: TiedRows(np.arange(table.n_rows), each), others)
    source = Source(tables, profiles, second.n_rows, mover, texts, ties)
    hints = find_hints(frame, request, first.profiles)
    return Prepared(
        frame, options, roles, source, Model(source, roles, options), order, workers, hints
    )


def _refuse_what_needs_all_rows(request: Request, options: Options) -> None:
    for expression in request.expressions.values():
        for call in set(expression.calls) - ROW_BY_ROW:
            raise OptsplitError(
                f"The formula's {expression.label} cannot be distributed: {call} may need all "
                "rows at once. Compute it as a column first."
            )
    if options.is_published_method or options.estimator is not None:
        what = f"method={options.method!r}" if options.is_published_method else "estimator"
        raise OptsplitError(
            f"{what} cannot be distributed. Leave it out, or call .compute() on the frame first."
        )


@dataclass(frozen=True)
class _Summary:
    n_rows: int
    profiles: dict[str, Profile]
    checksums: tuple[int, ...] = ()  # of each piece

    @classmethod
    def of(cls, columns: Columns, n_rows: int, workers: Workers) -> _Summary:
        return cls(n_rows, profile_each(columns, workers))

    def __add__(self, other: _Summary) -> _Summary:
        profiles = merge_each(self.profiles, other.profiles)
        return _Summary(self.n_rows + other.n_rows, profiles, self.checksums + other.checksums)


class _Reader:
    """Reads each column of one piece of the frame at most once."""

    def __init__(self, frame: Frame, workers: Workers) -> None:
        self.frame, self.workers = frame, workers.for_rows(frame.n_rows)
        self._read: dict[str, Column] = {}

    def columns(self, keys: Sequence[str]) -> dict[str, Column]:
        unread = [key for key in keys if key not in self._read]
        self._read.update(zip(unread, self.workers.map(self.frame.read, unread), strict=True))
        return {key: self._read[key] for key in keys}

    def converting(self, kinds: Mapping[str, Kind]) -> _Reader:
        """From now on, those columns are of these kinds."""
        for key, column in self.columns(list(kinds)).items():
            self._read[key] = converted(column, kinds[key])
        return self

    def summarise(self, keys: Sequence[str]) -> _Summary:
        return _Summary.of(self.columns(keys), self.frame.n_rows, self.workers)

    def sorted(
        self, roles: Roles, order: RowOrder, widths: Mapping[str, int], keeps_all: bool
    ) -> _Sorted:
        """`widths` has the coordinates of each embedding, which become a column each.

        With `keeps_all`, the result also has the free text, and the other columns of tied rows.
        """
        needed = list(dict.fromkeys([*roles.in_use, *roles.constraint_keys]))
        unsorted, texts = self.columns(needed), self.columns(roles.texts if keeps_all else ())
        self._read.clear()  # so that each column is freed as soon as it is sorted
        unsorted = aligned(unsorted, order.levels)
        sorting = order.sort(self.frame, unsorted, self.workers)
        rows, loaded = sorting.rows, sorting.ties.columns
        # A user's function may depend on the order of the rows, as a lag does.
        derived = take(roles.derive(unsorted, by_users_code=True), rows)
        plain = [key for key in needed if key not in widths]
        in_order = self.workers.map(lambda key: unsorted.pop(key)[rows], plain)
        columns = dict(zip(plain, in_order, strict=True))
        for key, width in widths.items():
            columns |= spread_out(key, unsorted.pop(key), width, rows)
        columns |= derived | roles.derive(columns)
        table = Table(columns, {}, len(rows), self.workers, {"hash": sorting.hashes, "row": rows})
        others = {key: loaded[key] for key in roles.others if keeps_all and loaded}
        return _Sorted(
            table, sorting.checksum, take(texts, rows), replace(sorting.ties, columns=others)
        )


def _read_again(order: RowOrder, keys: Sequence[str], reader: _Reader, number: int) -> Columns:
    rows = order.sort_again(reader.frame, number)
    return {key: reader.frame.read(key, rows) for key in keys}


@dataclass(frozen=True)
class _Sorted:
    table: Table
    checksum: int
    texts: Columns
    ties: TiedRows

    def summarise(self, roles: Roles) -> _Summary:
        table, unused = self.table, set(roles.constraint_keys) - set(roles.in_use)
        columns = {name: each for name, each in table.columns.items() if name not in unused}
        summary = _Summary.of(columns, table.n_rows, table.workers)
        return replace(summary, checksums=(self.checksum,))

    def table_with(self, profiles: Mapping[str, Profile]) -> Table:
        columns = aligned(self.table.columns, levels_of(profiles, profiles))
        return replace(self.table, columns=columns, profiles=profiles)


def _by_content(
    keys: Sequence[str], profiles: Mapping[str, Profile], readers: Pieces[_Reader]
) -> list[str]:
    """The columns sorted by their values, so that neither their names nor order moves a row."""
    marks = {key: profiles[key].fingerprint for key in keys}
    if len(set(marks.values())) == len(keys):
        return sorted(keys, key=marks.__getitem__)
    levels = levels_of(profiles, keys)

    def sums(reader: _Reader) -> Array:
        """Columns of the same values still differ in the rows that hold them."""
        columns = aligned(reader.columns(keys), levels).values()
        rest = sum(scramble(column.identity() + np.uint64(1)) for column in columns)
        return np.array([scramble(column.identity() + rest).sum() for column in columns])

    signatures = dict(zip(keys, readers.map(sums).merged(), strict=True))
    return sorted(keys, key=lambda key: (marks[key], signatures[key]))
