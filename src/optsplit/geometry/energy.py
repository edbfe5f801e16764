"""Energy distance."""

from typing import Any

import numpy as np

from optsplit import kernels
from optsplit.common.arrays import Array, spans
from optsplit.common.errors import OptsplitError
from optsplit.common.workers import Workers

ROWS_IN_TASK = 256


def energy_distance(a: Any, b: Any) -> float:
    """The V-statistic 2 E|a - b| - E|a - a'| - E|b - b'| of two samples, unscaled.

    It is exact. Time grows with the square of the rows, and memory linearly.

    Parameters
    ----------
    a, b : array-like
        One row for each observation, with the same columns. A 1-D array is one column.

    Examples
    --------
    >>> energy_distance([0, 2], [1])
    1.0
    """
    first, second = _sample("a", a), _sample("b", b)
    if first.shape[1] != second.shape[1]:
        raise OptsplitError(
            f"a has {first.shape[1]} columns and b has {second.shape[1]}. Give both the same "
            "columns."
        )
    weights = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
    return max(0.0, -pair_sum(np.vstack([first, second]), weights, Workers(-1, None)))


def pair_sum(points: Array, weights: Array, workers: Workers) -> float:
    """The sum of w[i] w[j] |x[i] - x[j]| over all ordered pairs."""
    points = np.array(points, np.float64, order="C")
    columns = points.T.copy()

    def from_block(rows: slice) -> float:
        # A pair with a later block stands for both of its orders.
        doubled = 2 * weights
        doubled[rows] = weights[rows]
        sums = kernels.distances.distance_sums(points[rows], columns, doubled, rows.start)
        return float((weights[rows] * sums).sum())

    step = int(np.clip(2e9 // points.size, 8, ROWS_IN_TASK))
    return sum(workers.map(from_block, spans(len(points), step), "Measuring"))


def _sample(name: str, values: Any) -> Array:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise OptsplitError(
            f"{name} must hold only numbers ({error}). For frames, use optsplit.assess."
        ) from None
    if array.ndim not in (1, 2) or not array.size:
        raise OptsplitError(
            f"{name} must be a non-empty array of rows, but its shape is {array.shape}."
        )
    if not np.isfinite(array).all():
        raise OptsplitError(
            f"{name} has missing or infinite values. Remove them, or use optsplit.assess."
        )
    return array.reshape(len(array), -1)
