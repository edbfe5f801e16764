"""Find the rows that are far nearer to each other than to any other, beyond chance."""

from __future__ import annotations

import itertools

import numpy as np

from optsplit import kernels
from optsplit.common.arrays import (
    Array,
    count_distinct,
    first_rows,
    is_run_start,
    linked_sets,
    spans,
)
from optsplit.common.workers import Workers
from optsplit.frames.column import Column
from optsplit.frames.table import Table
from optsplit.geometry import leaves
from optsplit.geometry.encoding import Encoding

NEIGHBOURS = 12  # so up to 11 measurements of one thing are recognised
LEAF_SIZE = 128
PROBED_NODES = 40
GAPS = (0.35, 0.1, 0.02)  # how much nearer a copy is than the next row
NEAR = 0.2  # in standard deviations for each column
EXCESS = 4


def shuffle_column(values: Array, position: int, permutation: Array) -> Array:
    """Rolled by its own amount, one shuffle serves as an independent one for every column."""
    return np.roll(
        values[permutation], 7919 * position * (position + 1) // 2 % len(values) + position, axis=0
    )


def _distinct_points(table: Table, encoding: Encoding) -> tuple[Array, Array]:
    """The points of the distinct rows, and a mask of those rows."""
    points, is_first = encoding.of_table(table), is_run_start(table.keys["hash"])
    return points if is_first.all() else points[is_first], is_first


def near_copy_keys(table: Table, encoding: Encoding, radius: float) -> Array:
    """For each row, the least hash in its set of near-copies."""
    points, is_first = _distinct_points(table, encoding)
    sets = _link(points, radius, table.workers)
    return table.keys["hash"][is_first][first_rows(sets)][sets][np.cumsum(is_first) - 1]


def near_copy_radius(table: Table, encoding: Encoding) -> float:
    """The radius of near-copies; 0 unless very near neighbours are far commoner than chance."""
    is_measured = any(
        profile.counts is None and not profile.at_most_two_values
        for profile in encoding.profiles.values()
    )
    if not is_measured or count_distinct(table.keys["hash"]) <= NEIGHBOURS + 1:
        return 0.0
    points = _distinct_points(table, encoding)[0]
    order = np.arange(len(points), dtype=np.int32)
    near = NEAR * encoding.variance**0.5
    distances = probe(points, order, table.workers)[2]
    suspects = [
        gap for gap in GAPS if _is_excess(*_count_gaps(distances, gap, near), len(distances))
    ]
    if not suspects:
        return 0.0
    # Rounded or heaped values also put rows close together, but they do so when shuffled too.
    shuffled = probe(_shuffle_columns(table, encoding, len(points)), order.copy(), table.workers)[2]
    for gap in suspects:
        chance = _count_gaps(shuffled, gap, near)[0] * len(distances) / max(len(shuffled), 1)
        if _is_excess(_count_gaps(distances, gap, near)[0], chance, len(distances)):
            return _radius(distances, gap, near)
    return 0.0


def _shuffle_columns(table: Table, encoding: Encoding, n_rows: int) -> Array:
    permutation = np.random.default_rng(0).permutation(table.n_rows)
    columns = {
        name: Column(
            column.kind,
            shuffle_column(column.values, position, permutation)[:n_rows],
            column.levels,
        )
        for position, name in enumerate(encoding.profiles)
        for column in [table.columns[name]]
    }
    return encoding.of_table(Table(columns, table.profiles, n_rows, table.workers))


def probe(points: Array, order: Array, workers: Workers) -> tuple[Array, Array, Array]:
    """The rows of a spread of leaves, their nearest rows, and the distances to those.

    Reorders `points` and `order`. Rows go by their entry in `order`.
    """
    leaf_size = LEAF_SIZE if len(points) > 4 * LEAF_SIZE else len(points)
    node_size = max(leaf_size, len(points) // PROBED_NODES)
    bounds = leaves.cut(points, order, np.zeros(1, int), node_size, workers).tolist()
    found = [(order[:0], np.empty((0, NEIGHBOURS), np.int32), np.empty((0, NEIGHBOURS)))]
    for start, stop in itertools.pairwise(bounds):
        while stop - start > leaf_size:  # one leaf of each node is enough
            middle = kernels.tree.bisect(points, order, start, stop)
            start, stop = (start, middle) if 2 * middle > start + stop else (middle, stop)
        if stop - start > NEIGHBOURS:
            rows = order[start:stop]
            nearest, distances = kernels.neighbours.nearest(points[start:stop], rows, NEIGHBOURS)
            found.append((rows, rows[nearest], distances))
    rows, nearest, distances = map(np.concatenate, zip(*found, strict=True))
    return rows, nearest, distances


def _gaps(distances: Array, gap: Array | float, near: float) -> Array:
    """Where a row's j nearest are `near`, and nearer than the next by the factor `gap`."""
    return (distances[:, :-1] < gap * distances[:, 1:]) & (distances[:, :-1] < near)


def _count_gaps(distances: Array, gap: float, near: float) -> tuple[float, float]:
    """How many rows have the gap after their j-th neighbour, and how many should; for the best j.

    Among scattered points of any dimension, a gap of g after the j-th neighbour is as likely as
    one of g ** (j / (j + 1)) after the next.
    """
    found = _gaps(distances, gap, near).sum(axis=0)[:-1]
    rank = np.arange(1, NEIGHBOURS)
    chance = _gaps(distances, gap ** ((rank - 1) / rank), near).sum(axis=0)[1:]
    best = int(np.argmax(found - EXCESS * chance))
    if found[best] <= EXCESS * chance[best]:
        return 0.0, 0.0
    return float(found[best]), float(chance[best])


def _is_excess(found: float, chance: float, probed: int) -> bool:
    return found >= EXCESS * chance + max(10, 0.002 * probed)


def _radius(distances: Array, gap: float, near: float) -> float:
    """The distance within which rows are copies."""
    gaps = _gaps(distances, gap, near)
    inside = distances[np.arange(len(gaps)), gaps.argmax(axis=1)][gaps.any(axis=1)]
    typical, largest = np.quantile(inside, [0.5, 0.99])
    return float(max(min(3.5 * typical, 1.5 * largest), 1e-6))


def _link(points: Array, radius: float, workers: Workers) -> Array:
    """Label the sets of copies. In a crowd, where nearness means little, only gaps count."""
    from scipy import spatial

    tree = spatial.cKDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)

    def neighbours(batch: slice) -> Array:
        asked = tree.indices[batch]  # in the tree's own order, which keeps it in cache
        distances, found = tree.query(points[asked], NEIGHBOURS + 1, distance_upper_bound=radius)
        is_gap = distances[:, 1:-1] < 0.5 * np.minimum(distances[:, 2:], 2 * radius)
        before_gap = np.arange(NEIGHBOURS + 1) <= (is_gap.argmax(axis=1) + 1)[:, None]
        before_gap &= is_gap.any(axis=1)[:, None]
        rows, ranks = np.nonzero(np.isfinite(distances))
        return np.array([asked[rows], found[rows, ranks], before_gap[rows, ranks]])

    batches = spans(len(points), 1 << 13)
    first, second, is_sure = np.hstack(workers.map(neighbours, batches, "Finding copies"))
    codes = linked_sets(first, second, len(points))
    kept = (is_sure > 0) | (np.bincount(codes)[codes[first]] <= 2 * NEIGHBOURS)
    return codes if kept.all() else linked_sets(first[kept], second[kept], len(points))
