"""Nearest unused rows, in a complete k-d tree whose node n has the children 2n and 2n + 1.

A tree is `blocks` (leaves x coordinates x slots), `barred` (leaves x slots; huge where a slot is
used), `boxes` (nodes x 2 x coordinates) and `unused` (a count for each node).
"""

import numpy as np

from optsplit.common.arrays import Array
from optsplit.kernels.jit import summing_kernel as kernel

USED = 1e30


@kernel
def _search(
    blocks: Array, barred: Array, boxes: Array, unused: Array, query: Array, found: Array
) -> None:
    """Fill `found` with the nearest unused slots, nearest first."""
    n_leaves, width, slots = blocks.shape
    best, squares = np.full(len(found), USED / 2, np.float32), np.empty(slots, np.float32)
    nodes, gaps = np.empty(64, np.int64), np.empty(64, np.float32)
    nodes[0], gaps[0], depth = 1, 0, 1
    while depth:
        depth -= 1
        node = nodes[depth]
        if gaps[depth] >= best[-1]:
            continue
        if node < n_leaves:
            pushed = 0
            for child in range(2 * node, 2 * node + 2):
                if unused[child]:
                    gap = np.float32(0)
                    for c in range(width):
                        outside = max(
                            boxes[child, 0, c] - query[c],
                            query[c] - boxes[child, 1, c],
                            np.float32(0),
                        )
                        gap += outside * outside
                    at = depth
                    if pushed and gap > gaps[depth - 1]:  # the nearer child goes on top
                        nodes[depth], gaps[depth], at = nodes[depth - 1], gaps[depth - 1], depth - 1
                    nodes[at], gaps[at], depth, pushed = child, gap, depth + 1, 1
            continue
        leaf, bound, closer = node - n_leaves, best[-1], 0
        for j in range(slots):
            squares[j] = barred[leaf, j]
        for c in range(width):
            for j in range(slots):
                squares[j] += (blocks[leaf, c, j] - query[c]) * (blocks[leaf, c, j] - query[c])
        for j in range(slots):
            closer += squares[j] < bound
        for j in range(slots if closer else 0):
            if squares[j] < best[-1]:
                rank = len(found) - 1
                while rank and best[rank - 1] > squares[j]:
                    best[rank], found[rank] = best[rank - 1], found[rank - 1]
                    rank -= 1
                best[rank], found[rank] = squares[j], leaf * slots + j


@kernel
def take_nearest(
    blocks: Array, barred: Array, boxes: Array, unused: Array, query: Array, found: Array
) -> None:
    """Use up the len(found) rows nearest to `query`, and move `query` to the farthest of them."""
    n_leaves, width, slots = blocks.shape
    _search(blocks, barred, boxes, unused, query, found)
    for slot in found:
        barred[slot // slots, slot % slots] = USED
        node = n_leaves + slot // slots
        while node:
            unused[node] -= 1
            node //= 2
    for c in range(width):
        query[c] = blocks[found[-1] // slots, c, found[-1] % slots]


@kernel
def twin(
    blocks: Array, barred: Array, boxes: Array, unused: Array, query: Array, counts: Array
) -> Array:
    """For each count, take the row nearest `query` (returned), then that many neighbours."""
    leaders, found = np.empty(len(counts), np.int64), np.empty(counts.max(), np.int64)
    for step in range(len(counts)):
        take_nearest(blocks, barred, boxes, unused, query, leaders[step : step + 1])
        take_nearest(blocks, barred, boxes, unused, query, found[: counts[step]])
    return leaders
