"""Rows that are equal in every cell, or in all but one, where those cells identify them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from optsplit.common.arrays import Array, dense_codes, first_rows, is_repeated
from optsplit.constraints.copies import chance
from optsplit.constraints.copies.cells import cells_of
from optsplit.constraints.copies.rarity import Rarity
from optsplit.constraints.links import Links
from optsplit.frames.pieces import Pieces
from optsplit.frames.table import Mover, Table

EQUAL, BUT_ONE = 0, 1  # the kinds of match, each with its own tallies


@dataclass(frozen=True)
class EqualRows:
    """Links are between the tables' keys["copies"], or without those, between the `hashes`."""

    hashes: Pieces[Array] | None = None  # of each row that its cells identify, and else 0
    equal: Links = Links()
    but_one: Links = Links()


def find_equal_rows(
    tables: Pieces[Table], weights: Mapping[str, int], mover: Mover, largest: int
) -> EqualRows:
    """Rows that differ in one cell count only in sets of up to `largest` rows."""
    if not weights:
        return EqualRows()
    n_rows = tables.map(lambda table: table.n_rows).merged()
    cells = tables.map(partial(cells_of, names=list(weights)))
    halves = range(min(len(weights), 2))  # rows that differ in one cell are equal in a half
    hashed_halves = (cells.map(partial(_hash_half, half=half)) for half in halves)
    if all(mover.count_distinct(each) == n_rows for each in hashed_halves):
        return EqualRows()
    rarity = Rarity.of(cells, list(weights.values()), n_rows)
    scored = tables.map(partial(_score, rarity), cells).hold()
    suspects = scored.map(lambda table: table.take(table.keys["surprise"] >= chance.FEWEST_BITS))
    if not suspects.map(lambda table: table.n_rows).merged():
        return EqualRows()

    def match(half: int) -> Pieces[list[_Matches]]:
        keyed = suspects.map(lambda each: each.with_keys(half=_hash_half(each.keys["cells"], half)))
        return mover.by_key(keyed, "half").map(partial(_match, rarity, half, largest)).hold()

    matches = [match(half) for half in halves]
    found = np.sum([each.map(_tally_found).merged() for each in matches], axis=0)
    least = list(map(chance.least_surprise, found, _tally_expected(rarity), strict=True))
    least[EQUAL] = min(least)
    if least[EQUAL] == np.inf:
        return EqualRows()

    def links(kind: int) -> Links:
        accepted = (each.map(partial(_accept, kind, least[kind])).merged() for each in matches)
        return Links.union(list(accepted))

    hashes = scored.map(lambda table: table.keys["hash"] * (table.keys["surprise"] >= least[EQUAL]))
    return EqualRows(hashes, links(EQUAL), links(BUT_ONE))


def _hash_half(cells: Array, half: int) -> Array:
    return cells[:, half::2].sum(axis=1)


def _score(rarity: Rarity, table: Table, cells: Array) -> Table:
    hashes, by_cells = cells.sum(axis=1), rarity.of_rows(cells)
    surprise = np.minimum(by_cells, rarity.ceiling(cells))
    copies = table.keys.get("copies", hashes)
    return Table.of_keys(
        hash=hashes, copies=copies, cells=cells, by_cells=by_cells, surprise=surprise
    )


@dataclass(frozen=True)
class _Matches:
    kind: int
    sets: Array  # each one's surprise
    pairs: Array  # 2 x pairs: the keys to link
    set_of_pair: Array

    @classmethod
    def of(cls, kind: int, hashes: Array, copies: Array, surprises: Array) -> _Matches:
        """The rows of each hash are a set."""
        codes = dense_codes(hashes)
        first = first_rows(codes)
        rows = np.flatnonzero(copies != copies[first][codes])
        pairs = np.array([copies[rows], copies[first][codes[rows]]])
        return cls(kind, surprises[first], pairs, codes[rows])


def _match(rarity: Rarity, half: int, largest: int, table: Table) -> list[_Matches]:
    """Among the rows that are equal in this half, each cell of the other is left out in turn."""
    table = table.take(is_repeated(table.keys["half"]))
    found = []
    if half == 0 and (keys := table.take(is_repeated(table.keys["hash"])).keys)["hash"].size:
        found.append(_Matches.of(EQUAL, keys["hash"], keys["copies"], keys["surprise"]))
    codes = dense_codes(table.keys["hash"])
    distinct = table.with_keys(count=np.bincount(codes)[codes]).take(first_rows(codes))
    keys = distinct.take(is_repeated(distinct.keys["half"])).keys
    for field in range(1 - half, keys["cells"].shape[1] if keys["cells"].size else 0, 2):
        cells = keys["cells"][:, field]
        rest, surprises = keys["hash"] - cells, keys["by_cells"] - rarity.of_cells(field, cells)
        rows = np.flatnonzero(surprises >= chance.FEWEST_BITS)
        rows = rows[is_repeated(rest[rows])]
        codes = dense_codes(rest[rows])
        rows = rows[np.bincount(codes, keys["count"][rows])[codes] <= largest]
        if len(rows):
            found.append(_Matches.of(BUT_ONE, rest[rows], keys["copies"][rows], surprises[rows]))
    return found


def _tally_found(matches: list[_Matches]) -> Array:
    found = np.zeros((2, chance.MOST_BITS + 1))
    for each in matches:
        found[each.kind] += chance.tally(each.sets)
    return found


def _tally_expected(rarity: Rarity) -> list[Array]:
    """The pairs of each kind that chance would give."""
    cells, by_cells = rarity.sample, rarity.of_rows(rarity.sample)
    left_out = np.array([rarity.of_cells(*each) for each in enumerate(cells.T)])
    kinds = np.minimum(by_cells, rarity.ceiling(cells)), by_cells - left_out
    return [chance.tally(each, rarity.step * 0.5 ** each.clip(0) / 2) for each in kinds]


def _accept(kind: int, least: float, matches: list[_Matches]) -> Links:
    pairs = [
        each.pairs[:, each.sets[each.set_of_pair] >= least] for each in matches if each.kind == kind
    ]
    return Links.between(*np.hstack(pairs)) if pairs else Links()
