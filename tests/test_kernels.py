import numpy as np
import pytest
from helpers import naive_energy
from scipy.spatial.distance import cdist

import optsplit
from optsplit import kernels
from optsplit.balance import leaves, quotas
from optsplit.balance.published.nearest import build_tree
from optsplit.frames.ordering import _argsort
from optsplit.workers import Workers


def filled(points, block_ends, masses=()):
    out = np.empty((len(points),) * 2, np.uint16)
    rows = np.arange(len(points), dtype=np.int32)
    return out, kernels.swaps.fill_distances(
        points, np.array(block_ends), np.array(masses, np.float32), rows, out
    )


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


def test_distances_add_over_blocks(rng):
    points = rng.normal(size=(50, 6)).astype(np.float32)
    out, scale = filled(points, [4, 5])
    first, second, last = (cdist(block, block) for block in np.split(points, [4, 5], axis=1))
    expected = first + second + last**2
    assert np.abs(out - scale * expected).max() < 0.6


def test_weighted_distances_are_those_of_the_weighted_energy_kernel(rng):
    points, masses = rng.normal(size=(50, 3)).astype(np.float32), rng.random(50)
    radii = np.sqrt(np.square(points).sum(axis=1) + 1)
    gram = np.outer(masses, masses) * (radii[:, None] + radii - cdist(points, points))
    out, scale = filled(points, [3], masses)
    assert (
        np.abs(out - scale * ((gram.diagonal()[:, None] + gram.diagonal()) / 2 - gram)).max() < 0.6
    )


def test_swaps_reach_a_local_optimum_and_keep_their_sums(rng):
    distances, _ = filled(rng.normal(size=(60, 3)).astype(np.float32), [3])
    folds, cells = (
        (np.arange(60) % 5).astype(np.int32),
        np.repeat(np.int32([[0, 30], [30, 60]]), 30, axis=0),
    )

    def spread(folds):
        return int(distances[folds[:, None] == folds].sum(dtype=int))

    potentials, chosen = kernels.swaps.fold_potentials(distances, folds, 5), folds == 0
    while kernels.swaps.swap_pass(
        distances, potentials, folds, chosen, cells, np.zeros(120, np.int32), np.ones(1, np.uint64)
    ):
        pass
    expected = (np.eye(5)[folds].T - 0.2) @ distances
    assert np.abs(potentials - expected).max() <= 1 and (chosen == (folds == 0)).all()
    assert (np.bincount(folds[:30]) == 6).all()
    for i, j in zip(*np.nonzero(cells[:, :1] == cells[:, 0]), strict=True):
        swapped = folds.copy()
        swapped[[i, j]] = folds[[j, i]]
        assert spread(swapped) <= spread(folds)


def test_leaves_are_compact_and_keep_every_row(rng):
    original = np.vstack([rng.normal(size=(40_000, 2)), np.zeros((999, 2))]).astype(np.float32)
    points, order = original.copy(), np.arange(len(original), dtype=np.int32)
    bounds = leaves.cut(points, order, np.zeros(1, int), 200, Workers(2))
    assert (points == original[order]).all() and len(set(order)) == len(order)
    assert np.diff(bounds).max() <= 200
    assert np.median([leaf.std(axis=0).max() for leaf in np.split(points, bounds[1:-1])]) < 0.1


def test_nearest_distances(rng):
    points = rng.normal(size=(70, 4)).astype(np.float32)
    assert kernels.neighbours.nearest_distances(points, 5) == pytest.approx(
        np.sort(cdist(points, points))[:, 1:6], rel=1e-5
    )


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
