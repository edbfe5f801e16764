"""Which columns are compared, and each one's weight: how many values a match in it is worth."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from optsplit.common.arrays import Array, scramble
from optsplit.frames.column import Column
from optsplit.frames.ordering import TiedRows, hash_rows
from optsplit.frames.pieces import Pieces
from optsplit.frames.profile import (
    IDENTIFIER,
    ROW_COUNTER,
    VARIED_SHARE,
    WIDE_EMBEDDING,
    Profile,
    merge_each,
    profile_each,
)
from optsplit.frames.table import Source, Table
from optsplit.model.roles import Roles

LONG = 3  # the weight of a text, an embedding or an identifier that seldom repeats
FEW_VALUES = 10  # whole numbers within this range may well be classes


@dataclass(frozen=True)
class Fields:
    """The columns in use, but for a response of classes.

    Were rows joined only where their classes agree, a test row's like rows would be in train only
    where they mislead, and it would score worse than chance.
    """

    tables: Pieces[Table]  # with each wide embedding also as one column, under its own name
    weights: dict[str, int]
    measured: list[str]  # not the embeddings; nor, with no response named, any that may be classes
    embeddings: dict[str, list[str]]  # the coordinates of each wide one
    has_measurements: bool  # numbers that can be near without being equal

    @classmethod
    def of(cls, source: Source, roles: Roles) -> Fields:
        profiles, members = source.profiles, dict[str, list[str]]()
        in_use = roles.columns_in_use(profiles)
        for name in in_use:
            members.setdefault(profiles[name].embedding or name, []).append(name)
        embeddings = {key: names for key, names in members.items() if len(names) >= WIDE_EMBEDDING}
        columns = [name for name in in_use if profiles[name].embedding not in embeddings]
        classes = {name for name in columns if _may_be_classes(profiles[name])}
        columns = [
            name for name in columns if name not in classes or name not in roles.response_keys
        ]
        weights = {name: _weight(profiles[name], source.n_rows) for name in columns}
        tables = source.tables.map(lambda table: _with_digests(table, embeddings))
        for key in embeddings:
            digests = tables.map(lambda table, key=key: table.columns[key].identity())
            is_varied = source.mover.count_distinct(digests) > VARIED_SHARE * source.n_rows
            weights[key] = LONG if is_varied else 1
        measured = [name for name in columns if roles.responses or name not in classes]
        return cls(tables, weights, measured, embeddings, not classes.issuperset(measured))


def _may_be_classes(profile: Profile) -> bool:
    is_narrow = profile.is_whole and profile.high - profile.low <= FEW_VALUES
    return profile.kind == "category" or profile.at_most_two_values or is_narrow


def _weight(profile: Profile, n_rows: int) -> int:
    is_varied = profile.levels is not None and len(profile.levels) > n_rows**0.5
    return LONG if profile.is_prose and is_varied else 1


def _with_digests(table: Table, embeddings: Mapping[str, Sequence[str]]) -> Table:
    """The table plus a number for each embedding: 0, and so blank, where that is 0 or missing."""
    columns, profiles = dict(table.columns), dict(table.profiles)
    for key, names in embeddings.items():
        coordinates = [table.columns[name] for name in names]
        is_filled = functools.reduce(np.logical_or, (abs(each.values) > 0 for each in coordinates))
        digests = hash_rows(coordinates, table.n_rows, table.workers) * is_filled
        columns[key] = Column("number", digests.astype(float))
        profiles[key] = Profile("number", table.n_rows, 0, low=0.0)
    return replace(table, columns=columns, profiles=profiles)


@dataclass(frozen=True)
class Ties:
    """The other columns of the rows that are equal in those in use."""

    rows: Pieces[TiedRows]
    profiles: dict[str, Profile]
    weights: dict[str, int]  # without the identifiers that never repeat

    @classmethod
    def of(cls, source: Source, roles: Roles) -> Ties | None:
        if not roles.others or source.count_distinct() == source.n_rows:
            return None
        rows = source.ties.hold()
        profiles = rows.map(lambda each: profile_each(each.columns)).merged(merge_each)
        weights, identifiers = {}, []
        for name, profile in profiles.items():
            why = roles.carried.get(name, profile.why_useless())
            is_identifier, distinct = why in (IDENTIFIER, ROW_COUNTER), 0
            if is_identifier or profile.kind in ("category", "nested"):
                values = rows.map(lambda each, name=name: each.columns[name].hashed())
                distinct = source.mover.count_distinct(values) - bool(profile.missing)
            weights[name] = LONG if distinct > VARIED_SHARE * profile.present else 1
            if is_identifier and distinct == profile.present:
                identifiers.append(name)
        if roles.predictors or len(identifiers) < len(weights):  # or else only the response is left
            weights = {name: each for name, each in weights.items() if name not in identifiers}
        return cls(rows, profiles, weights)

    def beside(self, tables: Pieces[Table]) -> Pieces[Table]:
        """The tied rows of the source's tables, with every column."""
        profiles = self.profiles

        def join(table: Table, rows: TiedRows) -> Table:
            tied = table.take(rows.places)
            columns = tied.columns | dict(rows.columns)
            return replace(tied, columns=columns, profiles={**tied.profiles, **profiles})

        return tables.map(join, self.rows)

    def whole_rows(self, tables: Pieces[Table]) -> Pieces[Array]:
        """For every row of the source's tables, a hash of all its columns but the identifiers."""
        names = list(self.weights)

        def hash_whole(table: Table, rows: TiedRows) -> Array:
            hashes = table.keys["hash"].copy()
            for name in names:
                hashes[rows.places] = scramble(hashes[rows.places] + rows.columns[name].hashed())
            return hashes

        return tables.map(hash_whole, self.rows)
