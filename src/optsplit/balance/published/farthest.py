"""CADEX (Kennard and Stone), DUPLEX (Snee) and SPXY (Galvão and others)."""

from collections.abc import Sequence

import numpy as np

from optsplit import kernels
from optsplit.common.arrays import Array, spans
from optsplit.common.workers import Workers

WORK_IN_CALL = 300_000_000


def cadex(points: Array, block_ends: Array, sizes: Sequence[int], workers: Workers) -> Array:
    """Rank the rows by farthest-point selection; train takes the first, and test the last."""
    count = len(points) - sizes[-1]
    pair = farthest_pair(points, block_ends)[1:]
    ranked = _take(points, block_ends, np.zeros(count, np.int64), pair, workers)
    labels = np.full(len(points), len(sizes) - 1, np.int32)
    labels[ranked] = np.repeat(np.arange(len(sizes) - 1), sizes[:-1])
    return labels


def spxy(points: Array, x_width: int, sizes: Sequence[int], workers: Workers) -> Array:
    blocks = np.split(points.astype(float), [x_width], axis=1)
    scaled = [
        block / (farthest_pair(block, np.array([block.shape[1]]))[0] or 1.0) for block in blocks
    ]
    return cadex(np.hstack(scaled), np.array([x_width, points.shape[1]]), sizes, workers)


def duplex(points: Array, block_ends: Array, sizes: Sequence[int], workers: Workers) -> Array:
    """Each part starts with the farthest pair left; then those with room take turns."""
    forced: list[int] = []
    opening = [min(size, 2) for size in sizes]
    for count in opening:
        rest = np.setdiff1d(np.arange(len(points)), forced)
        forced += rest[list(farthest_pair(points[rest], block_ends)[1:])][:count].tolist()
    largest = int(np.argmax(sizes))
    rounds = np.arange(2, sorted(sizes)[-2])  # the largest part takes what is left after these
    turns = np.nonzero(rounds[:, None] < np.array(sizes))[1]
    parts = np.append(np.repeat(np.arange(len(sizes)), opening), turns)
    labels = np.full(len(points), largest, np.int32)
    labels[_take(points, block_ends, parts, forced, workers)] = parts
    return labels


def farthest_pair(points: Array, block_ends: Array) -> tuple[float, int, int]:
    centred = points - points.mean(axis=0, dtype=float)
    radii = np.sum(
        [np.linalg.norm(block, axis=1) for block in np.split(centred, block_ends[:-1], axis=1)],
        axis=0,
    )
    order = np.argsort(-radii, kind="stable")
    columns, radii = np.array(points[order].T, float, order="C"), radii[order] * (1 + 1e-12)
    best = (0.0, 0, min(1, len(points) - 1))
    for rows in spans(len(points), WORK_IN_CALL // points.size + 1):
        if 2 * radii[rows.start] > best[0]:
            best = kernels.farthest.farthest_pair(
                columns, block_ends, radii, rows.start, rows.stop, best
            )
    return best[0], int(order[best[1]]), int(order[best[2]])


def _take(
    points: Array, block_ends: Array, parts: Array, first: Sequence[int], workers: Workers
) -> Array:
    """The rows that `parts` take in turn, beginning with `first`."""
    columns, ids = np.array(points.T, float, order="C"), np.arange(len(points))
    nearest = np.full((parts.max() + 1, len(points)), 1e300)
    forced = np.append(first, np.full(len(parts), -1))
    steps = spans(len(parts), WORK_IN_CALL // points.size + 1)
    for step in workers.watch(iter(steps), len(steps), "Selecting"):
        left = len(points) - step.start
        kernels.farthest.take_farthest(
            columns, block_ends, ids, nearest, left, parts[step], forced[step]
        )
    return ids[::-1][: len(parts)]
