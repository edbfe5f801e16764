"""Judge each set of equal or near rows: they are copies if chance would hardly put them so close.

Every row gets a key, which it shares with the equal rows that its values identify. Each further
search then links keys. The surest searches come first, and none may make a set too large.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from optsplit.common.arrays import Array, scramble
from optsplit.constraints.copies import texts
from optsplit.constraints.copies.equal_rows import find_equal_rows
from optsplit.constraints.copies.fields import LONG, Fields, Ties
from optsplit.constraints.copies.near_rows import NearRows
from optsplit.constraints.copies.repeats import find_repeats
from optsplit.constraints.links import Links
from optsplit.frames.pieces import Pieces
from optsplit.frames.table import Source, Table
from optsplit.model.roles import Roles

SMALL_SET, LARGEST_SHARE = 11, 0.1  # rows, and of the smallest part: the limits on near-copies
# Many rows that differ in one column are a subject followed over time, or a design: not copies.
LOOSE_ROWS = 0.25  # times the square root of all rows

#: Links between keys, and the most rows that they may put in one set.
Find = tuple[Links, float]


@dataclass(frozen=True)
class _Limits:
    """The most rows in a set that is not of equal rows."""

    near: int
    but_one: int

    @classmethod
    def of(cls, n_rows: int, smallest_part: int) -> _Limits:
        near = max(SMALL_SET, int(LARGEST_SHARE * smallest_part))
        return cls(near, min(near, max(SMALL_SET, int(LOOSE_ROWS * n_rows**0.5))))


def find_copies(
    source: Source, roles: Roles, buckets: Pieces[Table], sizes: Sequence[int], every_tie: bool
) -> Pieces[Array] | None:
    """For each of the source's rows, a key that only its copies share; None if there are none.

    `buckets` hold near rows together. With `every_tie`, equal rows count however common they are.
    """
    limits = _Limits.of(source.n_rows, min(sizes))
    fields, ties = Fields.of(source, roles), Ties.of(source, roles)
    tables, keys = fields.tables, None
    if every_tie:
        keys = ties.whole_rows(tables) if ties else tables.map(lambda table: table.keys["hash"])
        tables = with_copies(tables, keys)
    equal = find_equal_rows(tables, fields.weights, source.mover, limits.but_one)
    if keys is None:
        keys = tables.map(_own_keys, tables.numbers)
        if equal.hashes is not None:
            keys = keys.map(_shared_or_own, equal.hashes)
    keys = keys.hold()
    tables = with_copies(tables, keys)
    finds = [
        (equal.equal, np.inf),
        (equal.but_one, limits.but_one),
        (find_repeats(tables, source, roles), limits.near),
        *_equal_in_other_columns(tables, source, fields, ties, limits),
        *_near(tables, buckets, source, fields, limits.near),
        *_near_in_text(tables, source, roles, limits.near),
    ]
    links = Links()
    for found, most_rows in sorted(finds, key=lambda find: -find[1]):
        links = _grown(links, found, most_rows, keys) if len(found.keys) else links
    if len(links.keys):
        return keys.map(links.resolve).hold()
    may_repeat = every_tie or equal.hashes is not None
    return keys if may_repeat and source.mover.count_distinct(keys) < source.n_rows else None


def _own_keys(table: Table, number: int) -> Array:
    return scramble(np.arange(table.n_rows, dtype=np.uint64) + np.uint64(number << 32))


def _shared_or_own(own: Array, hashes: Array) -> Array:
    return np.where(hashes != 0, hashes, own)


def with_copies(tables: Pieces[Table], keys: Pieces[Array]) -> Pieces[Table]:
    return tables.map(lambda table, each: table.with_keys(copies=each), keys)


def _equal_in_other_columns(
    tables: Pieces[Table], source: Source, fields: Fields, ties: Ties | None, limits: _Limits
) -> Iterator[Find]:
    """With the columns that are not in use; by the measurements alone; and by each embedding."""
    find = partial(find_equal_rows, mover=source.mover, largest=limits.but_one)
    if ties and ties.weights:
        found = find(ties.beside(tables), fields.weights | ties.weights)
        yield from ((found.equal, np.inf), (found.but_one, limits.but_one))
    subsets = [[*fields.measured, *fields.embeddings]]
    subsets += [[key] for key in fields.embeddings if fields.weights[key] == LONG]
    for names in dict.fromkeys(map(tuple, subsets)):
        if len(names) < len(fields.weights):
            found = find(tables, {name: fields.weights[name] for name in names})
            yield from ((found.equal, limits.near), (found.but_one, limits.but_one))


def _near(
    tables: Pieces[Table], buckets: Pieces[Table], source: Source, fields: Fields, largest: int
) -> Iterator[Find]:
    searches = [NearRows.of(names, source, True) for names in fields.embeddings.values()]
    if fields.has_measurements:
        searches.append(NearRows.of(fields.measured, source))
    for search in searches:
        yield search.find(tables, buckets, source.mover), largest


def _near_in_text(
    tables: Pieces[Table], source: Source, roles: Roles, largest: int
) -> Iterator[Find]:
    for key in roles.texts:
        signed = tables.map(texts.sign, source.texts.map(operator.itemgetter(key))).hold()
        sure, likely = texts.find_near_texts(signed, source.mover)
        yield from ((sure, largest), (likely, SMALL_SET))


def _grown(links: Links, found: Links, most_rows: float, keys: Pieces[Array]) -> Links:
    """The `links`, and those `found` that make no set of over `most_rows` rows."""
    both = Links.union([links, found])
    too_large = both.keys[keys.map(both.count_in_sets).merged() > most_rows]
    if not len(too_large):
        return both
    fits = ~np.isin(found.keys, too_large)
    return Links.union([links, Links(found.keys[fits], found.heads[fits])])
