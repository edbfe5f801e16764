import numpy as np
import pytest
from helpers import naive_energy, sentences
from scipy.spatial.distance import cdist

import optsplit
from optsplit import kernels
from optsplit.balance.published.nearest import build_tree
from optsplit.common.workers import Workers
from optsplit.constraints import quotas
from optsplit.constraints.copies.texts import min_hashes
from optsplit.frames.ordering import _argsort
from optsplit.geometry import leaves


def filled(points, is_city_block=False, masses=(), means=None):
    out = np.empty((len(points),) * 2, np.uint16)
    means = np.zeros((len(points), 0), np.float32) if means is None else means
    masses = np.array(masses, np.float32)
    return out, kernels.matrix.fill_distances(points, is_city_block, masses, means, out)


@pytest.mark.parametrize("width", [1, 4, 7])
def test_energy_distance(rng, width):
    a, b = rng.normal(size=(700, width)), rng.normal(1, size=(333, width))
    assert optsplit.energy_distance(a + 1e6, b + 1e6) == pytest.approx(naive_energy(a, b), rel=1e-8)
    for bad, message in (
        (b[:0], "non-empty"),
        (b * np.nan, "missing"),
        (np.hstack([b, b]), "columns"),
    ):
        with pytest.raises(optsplit.OptsplitError, match=message):
            optsplit.energy_distance(a, bad)


@pytest.mark.parametrize("width", [1, 4, 7])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_distances_add_the_squared_difference_of_the_means(rng, metric, width):
    points, means = (rng.normal(size=(50, each)).astype(np.float32) for each in (width, 4))
    out, scale = filled(points, metric == "cityblock", means=means)
    expected = cdist(points, points, metric) + cdist(means, means, "sqeuclidean")
    rounding = 0.6 + width * (metric == "cityblock")  # there, each column is rounded too
    assert np.abs(out - scale * expected).max() < rounding and out.max() > 10_000


def test_weighted_distances_are_those_of_the_weighted_energy_kernel(rng):
    points, masses = rng.normal(size=(50, 3)).astype(np.float32), rng.random(50)
    radii = np.linalg.norm(points, axis=1) + 1
    gram = np.outer(masses, masses) * (radii[:, None] + radii - cdist(points, points))
    out, scale = filled(points, masses=masses)
    expected = (gram.diagonal()[:, None] + gram.diagonal()) / 2 - gram
    assert np.abs(out - scale * expected).max() < 0.6


def test_swaps_reach_a_local_optimum_and_keep_their_sums(rng):
    distances, _ = filled(rng.normal(size=(40, 3)).astype(np.float32))
    folds, kinds = np.arange(40, dtype=np.int32) % 5, np.arange(40, dtype=np.int32) // 20

    def spread(folds):
        return int(distances[folds[:, None] == folds].sum(dtype=int))

    potentials = kernels.swaps.fold_potentials(distances, folds, 5)
    calm, seed = np.zeros(80, np.float32), np.ones(1, np.uint64)
    kernels.swaps.search(distances, potentials, folds, kinds, np.zeros(50), calm, seed)
    assert np.abs(potentials - (np.eye(5)[folds].T - 0.2) @ distances).max() <= 1
    assert (np.bincount(folds[:20]) == 4).all()
    for i, j in zip(*np.nonzero(kinds[:, None] == kinds), strict=True):
        swapped = folds.copy()
        swapped[[i, j]] = folds[[j, i]]
        assert spread(swapped) <= spread(folds)


def test_near_pairs_lie_within_both_rows_reach(rng):
    distances, _ = filled(rng.normal(size=(203, 3)).astype(np.float32))
    reaches = np.sort(distances[::2], axis=0)[8].astype(int)  # judged on every second row
    expected = np.tril(np.minimum.outer(reaches, reaches) - distances, -1).clip(0)
    pairs, gaps = kernels.matrix.near_pairs(distances, 16)
    assert (pairs == np.argwhere(expected)).all() and (gaps == expected[expected > 0]).all()


def test_the_steered_search_leaves_near_pairs_together_as_chance_would(rng):
    distances, _ = filled(rng.normal(size=(1000, 4)).astype(np.float32))
    folds, kinds = np.arange(1000, dtype=np.int32) % 5, np.zeros(1000, np.int32)
    pairs, gaps = kernels.matrix.near_pairs(distances, 16)
    potentials, seed = kernels.swaps.fold_potentials(distances, folds, 5), np.ones(1, np.uint64)
    kernels.swaps.steered_search(distances, potentials, folds, kinds, pairs, gaps, 4, seed)
    together = np.average(folds[pairs[:, 0]] == folds[pairs[:, 1]], weights=gaps)
    assert together == pytest.approx(0.2, abs=0.02)
    sums = np.eye(5)[folds].T @ distances  # only differences between the folds matter
    assert np.abs(potentials - potentials[0] - (sums - sums[0])).max() <= 1


def test_evening_out_swaps_exactly_where_the_squared_excess_falls(rng):
    folds, leaf, sizes = (rng.integers(low, 5, 300, np.int32) for low in (0, 0, 1))
    first, second = rng.integers(0, 300, (2, 200))
    fair = np.bincount(leaf, sizes)[:, None] / 5

    def excess_of(folds):
        return np.eye(5)[leaf].T @ (np.eye(5)[folds] * sizes[:, None]) - fair

    expected, excess = folds.copy(), excess_of(folds)
    for pair in map(list, zip(first, second, strict=True)):
        tried = expected.copy()
        tried[pair] = expected[pair[::-1]]
        gain = np.square(excess_of(expected)).sum() - np.square(excess_of(tried)).sum()
        expected = tried if gain > 1e-6 and leaf[pair[0]] != leaf[pair[1]] else expected
    assert kernels.rows.even_out(first, second, folds, leaf, sizes, excess) > 10
    assert (folds == expected).all() and excess == pytest.approx(excess_of(folds))


def test_leaves_are_compact_and_keep_every_row(rng):
    original = np.vstack([rng.normal(size=(40_000, 2)), np.zeros((999, 2))]).astype(np.float32)
    points, order = original.copy(), np.arange(len(original), dtype=np.int32)
    bounds = leaves.cut(points, order, np.zeros(1, int), 200, Workers(2))
    assert (points == original[order]).all() and len(set(order)) == len(order)
    assert np.diff(bounds).max() <= 200
    assert np.median([leaf.std(axis=0).max() for leaf in np.split(points, bounds[1:-1])]) < 0.1


@pytest.mark.parametrize("width", [1, 4, 5])
def test_nearest_rows_have_other_owners_and_the_same_leaf(rng, width):
    points, owners = rng.normal(size=(74, width)).astype(np.float32), np.arange(74, dtype="i") // 2
    leaf = np.arange(74) >= 70
    expected = cdist(points, points)
    expected[(owners[:, None] == owners) | (leaf[:, None] != leaf)] = np.inf
    distances = kernels.neighbours.nearest(points[:70], owners[:70], 5)[1]
    assert distances == pytest.approx(np.sort(expected)[:70, :5], rel=1e-3)
    rows = np.empty((74, 5), np.int32)
    kernels.neighbours.nearest_in_leaves(points, owners, np.array([0, 70, 74]), rows)
    found = np.where(rows < 0, np.inf, np.take_along_axis(expected, rows, axis=1))
    assert found == pytest.approx(np.sort(expected)[:, :5], rel=1e-3)


def test_dealing_is_a_systematic_sample():
    selected = kernels.rows.deal(
        np.ones(100, np.int32),
        np.full(100, 0.37),
        np.array([0, 100]),
        np.array([37]),
        np.array([0.405]),
    )
    assert (selected == np.diff(np.floor(np.arange(101) * 0.37 + 0.595))).all()


def test_unit_vector_sums(rng):
    rows, points = (rng.normal(size=(n, 3)).astype(np.float32) for n in (5, 700))
    vectors, weights = kernels.distances.unit_vector_sums(rows, points.T.copy())
    inverse = 1 / cdist(rows, points)
    assert weights == pytest.approx(inverse.sum(axis=1), rel=1e-4)
    assert vectors == pytest.approx(
        ((points - rows[:, None]) * inverse[..., None]).sum(axis=1), abs=1e-2
    )


def test_twinning_equals_the_naive_walk(rng):
    points = rng.normal(size=(1000, 3)).astype(np.float32)
    distances, unused, at, expected = cdist(points, points), list(range(1000)), 17, []
    while unused:
        leader = min(unused, key=distances[at].__getitem__)
        unused.sort(key=distances[leader].__getitem__)
        at, unused = unused[4], unused[5:]
        expected.append(leader)
    tree, rows = build_tree(points)
    assert rows[kernels.kdtree.twin(*tree, points[17].copy(), np.full(200, 4))].tolist() == expected


def test_rounded_tables_keep_their_sums_and_the_test_columns_mean(rng):
    wanted = quotas.proportional(np.array([1, 2, 3, 5, 8, 13, 21, 47]), [61, 16, 23])
    tables = np.array(
        [quotas.round_table(wanted, np.array([61, 16, 23]), rng) for _ in range(1000)]
    )
    assert (tables.sum(axis=1) == [61, 16, 23]).all() and np.abs(tables - wanted).max() < 1
    bias = np.abs(tables.mean(axis=0) - wanted)
    assert bias[:, -1].max() < 0.05 and bias.max() < 0.15


def test_hashes_that_differ_only_in_low_bits_are_sorted(rng):
    hashes = rng.integers(0, 2**64, 40, np.uint64)[rng.integers(0, 40, 3000)] ^ rng.integers(
        0, 4, 3000, np.uint64
    )
    assert (_argsort(hashes, Workers(3)) == np.argsort(hashes, kind="stable")).all()


def test_min_hashes_agree_as_often_as_shingles_overlap(rng):
    def shingles(text):
        packed = "".join(text.lower().split())
        return {packed[start : start + 8] for start in range(len(packed) - 7)}

    texts = sentences(400, words=40)
    cuts = rng.integers(0, 200, len(texts))
    edited = [
        (other[:cut] + text[cut:]).upper().replace(" ", " \n")
        for text, other, cut in zip(texts, texts[::-1], cuts, strict=True)
    ]
    hashes, is_long = min_hashes(np.array([*texts, *edited, "too short"], object), Workers())
    pairs = [(shingles(one), shingles(other)) for one, other in zip(texts, edited, strict=True)]
    overlaps = np.array([len(one & other) / len(one | other) for one, other in pairs])
    errors = (hashes[:400] == hashes[400:800]).mean(axis=1) - overlaps
    assert abs(errors.mean()) < 0.01 and errors.std() < 0.05
    assert is_long.tolist() == [True] * 800 + [False]
