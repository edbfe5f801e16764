"""Cut rows into compact leaves along their leading principal direction."""

import numpy as np

from optsplit.common.arrays import Array
from optsplit.kernels.jit import kernel

SAMPLE = 96
BINS = 32


@kernel
def _principal_direction(sample: Array) -> Array:
    """Power iteration on a centred sample, started from its first non-zero row."""
    size, width = sample.shape
    direction = np.zeros(width, np.float32)
    following = np.zeros(width, np.float32)
    for i in range(size):
        for c in range(width):
            following[c] += sample[i, c] * np.float32(i * 7 % 11 - 4.5)
    for _ in range(6):
        norm = 1e-30
        for c in range(width):
            norm += np.float64(following[c]) ** 2
        for c in range(width):
            direction[c] = following[c] / np.sqrt(norm)
            following[c] = 0
        for i in range(size):
            score = np.float32(0)
            for c in range(width):
                score += sample[i, c] * direction[c]
            for c in range(width):
                following[c] += score * sample[i, c]
    return direction


@kernel
def _threshold(scores: Array) -> float:
    """The cut that separates the scores best; it falls between clusters where there are any."""
    size = len(scores)
    low, high, total = scores[0], scores[0], 0.0
    for score in scores:
        low, high, total = min(low, score), max(high, score), total + score
    step = (high - low) / BINS + 1e-30
    counts, sums = np.zeros(BINS), np.zeros(BINS)
    for score in scores:
        at = min(int((score - low) / step), BINS - 1)
        counts[at] += 1
        sums[at] += score
    best, cut, count, left = -1.0, total / size, 0.0, 0.0
    for at in range(BINS - 1):
        count, left = count + counts[at], left + sums[at]
        if size / 8 <= count <= size * 7 / 8:
            left_mean, right_mean = left / count, (total - left) / (size - count)
            between = count * (size - count) * (right_mean - left_mean) ** 2
            if between > best:
                best, cut = between, (left_mean + right_mean) / 2
    return float(cut)


@kernel
def choose_plane(points: Array, start: int, stop: int) -> tuple[Array, float]:
    """A direction and threshold for points[start:stop], from evenly spaced rows."""
    width = points.shape[1]
    size = min(stop - start, max(SAMPLE, min((stop - start) // 32, 2048)))
    sample = np.empty((size, width), np.float32)
    centre = np.zeros(width, np.float32)
    for i in range(size):
        row = start + i * (stop - start) // size
        for c in range(width):
            sample[i, c] = points[row, c]
            centre[c] += points[row, c] / np.float32(size)
    for i in range(size):
        for c in range(width):
            sample[i, c] -= centre[c]
    direction = _principal_direction(sample)
    scores = np.zeros(size)
    for i in range(size):
        for c in range(width):
            scores[i] += (sample[i, c] + centre[c]) * direction[c]
    return direction, _threshold(scores)


@kernel
def bisect(points: Array, order: Array, start: int, stop: int) -> int:
    """Reorder points[start:stop], and `order` alike, into two sides; return where they meet."""
    direction, threshold = choose_plane(points, start, stop)
    width, size = points.shape[1], stop - start
    node, node_order = points[start:stop], order[start:stop]
    below = np.empty(size, np.uint8)
    count = 0
    for i in range(size):
        score = np.float32(0)
        for c in range(width):
            score += node[i, c] * direction[c]
        below[i] = score < threshold
        count += below[i]
    if min(count, size - count) <= size // 200:  # equal rows, or next to it: any cut will do
        return start + size // 2
    # Listing the misplaced rows first keeps both loops free of unpredictable branches.
    misplaced = np.empty(size + 1, np.int32)
    found = 0
    for i in range(size):
        misplaced[found] = i
        found += below[i] != (i < count)
    for pair in range(found // 2):
        a, b = np.uint32(misplaced[pair]), np.uint32(misplaced[pair + found // 2])
        node_order[a], node_order[b] = node_order[b], node_order[a]
        for c in range(width):
            node[a, c], node[b, c] = node[b, c], node[a, c]
    return start + count


@kernel
def cut_into_leaves(
    points: Array, order: Array, start: int, stop: int, leaf_size: int, is_start: Array
) -> None:
    """Bisect points[start:stop] down to `leaf_size`, marking each leaf's first row."""
    is_start[start] = True
    while start < stop:
        end = start + 1
        while end < stop and not is_start[end]:
            end += 1
        while end - start > leaf_size:
            end = bisect(points, order, start, end)
            is_start[end] = True
        start = end


@kernel
def pack_runs(lengths: Array, leaf_size: int) -> Array:
    """Mark the runs that open a node, when short runs share one of at most `leaf_size` rows."""
    opens = np.zeros(len(lengths), np.bool_)
    filled = leaf_size
    for run in range(len(lengths)):
        if filled + lengths[run] > leaf_size:
            opens[run], filled = True, 0
        filled += lengths[run]
    return opens
