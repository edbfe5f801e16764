"""Small sets of rows that are far nearer to each other than to any other.

A probe of the gaps says whether there are such sets, and how wide. Only then are all rows searched.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array, dense_codes, first_rows, is_repeated, linked_sets
from optsplit.common.workers import Workers
from optsplit.constraints.copies import chance
from optsplit.constraints.copies.gaps import NEIGHBOURS, ONE_LEAF, Neighbours, in_leaves
from optsplit.constraints.copies.nearness import surprise_of_sets
from optsplit.constraints.links import Links
from optsplit.frames.ordering import hash_rows
from optsplit.frames.pieces import Pieces, stacked
from optsplit.frames.table import Mover, Source, Table
from optsplit.geometry.encoding import Encoding, most_width

NEAR = 0.2  # the widest set, in standard deviations for each column
# A copy is at most this share of the distance to the next row. Among ordinary columns, where gaps
# are common, only a WIDE_GAP is evidence of copies.
GAP, WIDE_GAP = 0.5, 0.25
MOST_WIDTH = 128  # coordinates
PROBED_LEAVES = 40
# The radius is the lesser of these multiples of the median set's width, and of the widest's.
TYPICAL_MARGIN, WIDEST_MARGIN = 3.5, 1.5
# A cut into leaves parts some copies, so it is repeated until two add only this share of links.
SETTLED, MOST_CUTS = 2e-4, 12
REACH = 4  # standard deviations of the step from a row to its copy, in one direction


@dataclass(frozen=True)
class _Probe:
    """Of each probed row."""

    nearest: Array  # the distance to its first neighbour
    widths: Array  # that to the last before its best gap; infinite if it has no gap
    surprises: Array


@dataclass(frozen=True)
class _Rule:
    radius: float
    gap: float
    least: float  # the surprise that a gap needs
    is_clear: bool  # whether nearly all rows within the radius lie before a gap: then all count

    @property
    def most_members(self) -> int:
        return 2 * NEIGHBOURS if self.is_clear else NEIGHBOURS

    @property
    def least_by_values(self) -> float:
        return chance.FEWEST_BITS if self.is_clear else self.least

    def pairs(self, found: Neighbours) -> Array:
        found = found.within(self.radius)
        is_copy = found.distances <= self.radius
        is_crowd = is_copy[:, -1]
        counts, surprises = found.best_gaps(self.radius, self.gap)
        is_sure = (np.arange(NEIGHBOURS) < counts[:, None]) & (surprises >= self.least)[:, None]
        is_copy = np.where((is_crowd | (not self.is_clear))[:, None], is_sure, is_copy)
        return np.array([found.rows[is_copy.nonzero()[0]], found.nearest[is_copy]])


@dataclass(frozen=True)
class NearRows:
    """A search in some columns. In an embedding, all rows are probed, and only gaps are judged."""

    encoding: Encoding
    is_embedding: bool

    @classmethod
    def of(cls, names: Sequence[str], source: Source, is_embedding: bool = False) -> NearRows:
        width = min(most_width(source.n_rows), MOST_WIDTH)
        return cls(Encoding(names, source.profiles, width), is_embedding)

    @property
    def gap(self) -> float:
        return GAP if self.is_embedding else WIDE_GAP

    def find(self, tables: Pieces[Table], buckets: Pieces[Table], mover: Mover) -> Links:
        """Links between the tables' keys["copies"]. The buckets hold near rows together."""
        probe = buckets.map(self._probe).merged(stacked)
        found = chance.tally(probe.surprises)
        expected = len(probe.surprises) * 0.5 ** np.arange(1, len(found) + 1)
        least = chance.least_surprise(found / 2, expected / 2)  # a pair is seen from both ends
        if least == np.inf:
            return Links()
        typical, widest = np.quantile(probe.widths[probe.surprises >= least], [0.5, 0.99])
        radius = float(min(TYPICAL_MARGIN * typical, WIDEST_MARGIN * widest))
        before_gap = np.mean(probe.widths[probe.nearest <= radius] <= radius)
        rule = _Rule(radius, self.gap, least, bool(before_gap >= 1 - chance.FALSE_SHARE))
        reach = radius * min(1, REACH / self.encoding.width**0.5)
        near = mover.within_reach(tables, list(self.encoding.profiles), reach)
        return near.map(functools.partial(self._link, rule)).merged()

    def _points(self, table: Table) -> tuple[Array, Array]:
        """The distinct points, and which of them each row is."""
        columns = (table.columns[name] for name in self.encoding.profiles)
        hashes = hash_rows(columns, table.n_rows, table.workers)
        points = self.encoding.of_table(table)
        if not is_repeated(hashes).any():
            return points, np.arange(table.n_rows)
        codes = dense_codes(hashes)
        return points.take(first_rows(codes), axis=0), codes

    def _surprise_by_values(self, table: Table, rows: Array, sets: Array) -> Array:
        """Rounded or heaped values also leave gaps, but not between rows of rare values."""
        if self.is_embedding or not len(rows):
            return np.full(sets.max(initial=-1) + 1, np.inf)
        return surprise_of_sets(table, list(self.encoding.profiles), rows, sets)

    def _probe(self, table: Table) -> _Probe:
        widest = np.inf if self.is_embedding else NEAR * self.encoding.variance**0.5
        points, point_of_row = self._points(table)
        order = np.arange(len(points), dtype=np.int32)
        most_leaves = None if self.is_embedding else PROBED_LEAVES
        batches = in_leaves(lambda each: each, points, order, table.workers, most_leaves)
        found = Neighbours.joined(batches)
        counts, surprises = found.best_gaps(widest, self.gap)
        suspects = np.flatnonzero(surprises >= chance.FEWEST_BITS)
        members = np.column_stack([found.rows, found.nearest])[suspects]
        sets, ranks = np.nonzero(np.arange(1 + NEIGHBOURS) <= counts[suspects, None])
        by_values = self._surprise_by_values(
            table, first_rows(point_of_row)[members[sets, ranks]], sets
        )
        surprises[suspects] = np.minimum(surprises[suspects], by_values)
        return _Probe(found.distances[:, 0], found.widths(widest, GAP), surprises)

    def _link(self, rule: _Rule, table: Table) -> Links:
        points, point_of_row = self._points(table)
        sets = _sets_of_points(rule, points, table.workers)
        rows = np.flatnonzero(is_repeated(sets)[point_of_row])
        codes, copies = dense_codes(sets[point_of_row[rows]]), table.keys["copies"][rows]
        # Equal rows that are no copies of each other each count as a member.
        members = np.bincount(codes[first_rows(dense_codes(copies))], minlength=len(codes))
        is_rare = self._surprise_by_values(table, rows, codes) >= rule.least_by_values
        kept = is_rare[codes] & (members[codes] <= rule.most_members)
        return Links.within(codes[kept], copies[kept])


def _sets_of_points(rule: _Rule, points: Array, workers: Workers) -> Array:
    """A code for each point, shared by those that the rule links in any number of steps."""
    order, rng = np.arange(len(points), dtype=np.int32), np.random.default_rng(0)
    sets, n_links = order.copy(), [0, 0]
    cuts = range(MOST_CUTS if len(points) > ONE_LEAF else 1)
    for _ in workers.watch(iter(cuts), len(cuts), "Finding copies"):
        first, second = np.hstack(in_leaves(rule.pairs, points, order, workers))
        sets = linked_sets(sets[first], sets[second], int(sets.max()) + 1)[sets]
        n_links.append(len(points) - 1 - int(sets.max()))
        if len(n_links) > 3 and n_links[-1] <= (1 + SETTLED) * n_links[-3]:
            break
        shuffle = rng.permutation(len(points))
        points, order = points.take(shuffle, axis=0), order[shuffle]
    return sets
