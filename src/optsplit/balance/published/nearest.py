"""Twinning (Vakayil and Joseph) and SPlit (Joseph and Vakayil): both take nearest unused rows."""

from functools import partial

import numpy as np

from optsplit import kernels
from optsplit.common.arrays import Array, spans
from optsplit.common.workers import Workers

WORK_IN_CALL = 1_000_000_000
MOST_ITERATIONS = 500
SETTLED = 2e-4  # the mean step, as a share of the data's radius


def build_tree(points: Array) -> tuple[tuple[Array, Array, Array, Array], Array]:
    """The arrays of `kernels.kdtree`, and the row in each slot."""
    n_rows, width = points.shape
    depth = ((n_rows - 1) // (64 if width <= 8 else 128)).bit_length()
    slots = -(-n_rows // (16 << depth)) * 16  # whole vectors; the spare slots repeat rows, barred
    rows: Array = np.arange(slots << depth)
    columns = np.ascontiguousarray(points.T)
    for level in range(depth):
        nodes = rows.reshape(1 << level, -1)
        sample = points[nodes[:, :: nodes.shape[1] // 32] % n_rows]
        values = columns[sample.var(axis=1).argmax(axis=1)[:, None], nodes % n_rows]
        rows = np.take_along_axis(nodes, values.argpartition(nodes.shape[1] // 2), axis=1)
    rows = rows.reshape(-1, slots)
    blocks = np.ascontiguousarray(columns[:, rows % n_rows].swapaxes(0, 1))
    boxes = np.zeros((2 << depth, 2, width), np.float32)
    unused = np.zeros(2 << depth, np.int64)
    boxes[1 << depth :] = np.stack([blocks.min(axis=2), blocks.max(axis=2)], axis=1)
    unused[1 << depth :] = (rows < n_rows).sum(axis=1)
    for level in range(depth - 1, -1, -1):
        parents, children = slice(1 << level, 2 << level), slice(2 << level, 4 << level)
        pairs = boxes[children].reshape(-1, 2, 2, width)
        boxes[parents] = np.stack([pairs[:, :, 0].min(axis=1), pairs[:, :, 1].max(axis=1)], axis=1)
        unused[parents] = unused[children].reshape(-1, 2).sum(axis=1)
    barred = np.where(rows < n_rows, 0, kernels.kdtree.USED).astype(np.float32)
    return (blocks, barred, boxes, unused), rows.ravel()


def twinning(points: Array, count: int, rng: np.random.Generator, workers: Workers) -> Array:
    """`count` rows, each the first of a run of neighbours; runs differ in length by at most 1."""
    tree, rows = build_tree(points)
    neighbours = np.diff(np.arange(count + 1) * len(points) // count) - 1
    query = points[rng.integers(len(points))].copy()
    steps = spans(count, WORK_IN_CALL // points.size + 1)
    leaders = [
        kernels.kdtree.twin(*tree, query, neighbours[step])
        for step in workers.watch(iter(steps), len(steps), "Twinning")
    ]
    return rows[np.concatenate(leaders)]


def support_points(points: Array, count: int, rng: np.random.Generator, workers: Workers) -> Array:
    """`count` rows: each continuous support point in turn takes its nearest unused row."""
    tree, rows = build_tree(points)
    slots = np.empty(count, np.int64)
    for at, query in enumerate(continuous_support_points(points, count, rng, workers)):
        kernels.kdtree.take_nearest(*tree, query, slots[at : at + 1])
    return rows[slots]


def continuous_support_points(
    points: Array, count: int, rng: np.random.Generator, workers: Workers
) -> Array:
    """The convex-concave iteration of Mak and Joseph, from a jittered random sample."""
    data, spread = np.array(points.T, order="C"), points.std(axis=0)
    support = points[rng.choice(len(points), count, replace=False)]
    support += (0.05 * spread * rng.normal(size=support.shape)).astype(np.float32)
    blocks = spans(count, max(8, min(WORK_IN_CALL // 8 // points.size, -(-count // 8))))
    threads = workers.for_rows(points.size * count // 500)

    def step(current: Array, others: Array, block: slice) -> Array:
        attraction, weights = kernels.distances.unit_vector_sums(current[block], data)
        repulsion, _ = kernels.distances.unit_vector_sums(current[block], others)
        return (attraction - len(points) / count * repulsion) / weights[:, None]

    for _ in workers.watch(iter(range(MOST_ITERATIONS)), MOST_ITERATIONS, "Support points"):
        steps = np.vstack(threads.map(partial(step, support, support.T.copy()), blocks))
        support += steps.astype(np.float32)
        if np.linalg.norm(steps, axis=1).mean() <= SETTLED * np.linalg.norm(spread):
            break
    return support
