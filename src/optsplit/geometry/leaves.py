"""Cut many rows into leaves that can be worked on alone."""

import numpy as np

from optsplit import kernels
from optsplit.common.arrays import Array
from optsplit.common.workers import Workers

TASK_ROWS = 1 << 14  # a node this small is finished in one call


def cut(points: Array, order: Array, starts: Array, leaf_size: int, workers: Workers) -> Array:
    """Reorder `points` and `order` in place into leaves, and return the leaves' bounds.

    `starts` are the positions that must begin a leaf.
    """
    is_start = np.zeros(len(points) + 1, bool)
    is_start[starts] = is_start[-1] = True
    while True:
        bounds = np.flatnonzero(is_start)
        large = np.flatnonzero(np.diff(bounds) > max(TASK_ROWS, len(points) // 64))
        if not len(large):
            break
        nodes = [(int(bounds[at]), int(bounds[at + 1])) for at in large]
        is_start[workers.map(lambda node: kernels.tree.bisect(points, order, *node), nodes)] = True

    def finish(batch: slice) -> None:
        start, stop = int(bounds[batch.start]), int(bounds[batch.stop])
        kernels.tree.cut_into_leaves(points, order, start, stop, leaf_size, is_start)

    workers.map(finish, batches(bounds, TASK_ROWS))
    return np.flatnonzero(is_start)


def batches(bounds: Array, rows: int) -> list[slice]:
    """Runs of consecutive leaves with about `rows` rows in each."""
    firsts = np.flatnonzero(np.diff(bounds[:-1] // rows, prepend=-1)).tolist()
    return [slice(*pair) for pair in zip(firsts, [*firsts[1:], len(bounds) - 1], strict=True)]
