"""The energy distance between train and test, and what a random split would give."""

import math
from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array, spans
from optsplit.common.workers import Workers
from optsplit.geometry.energy import pair_sum

EXACT_WORK = 2.5e9  # rows² x (coordinates + 4)
PROJECTIONS = 96
BINS = 4096


@dataclass(frozen=True)
class Distance:
    value: float
    expected_at_random: float
    is_exact: bool


def measure_distance(train: Array, test: Array, workers: Workers) -> Distance:
    """A random split's expected distance is (1/n + 1/m) times the mean distance of two rows."""
    n, m = len(train), len(test)
    is_exact = (n + m) ** 2 * (train.shape[1] + 4) <= EXACT_WORK or not train.shape[1]
    if not train.shape[1]:
        value = spread = 0.0
    elif is_exact:
        points = np.vstack([train, test])
        value = -pair_sum(points, np.repeat([1 / n, -1 / m], [n, m]), workers)
        spread = pair_sum(points, np.full(n + m, 1 / (n + m)), workers)
    else:
        value, spread = _from_projections(train, test, workers)
    return Distance(max(value, 0.0), spread * (n + m) / (n + m - 1) * (1 / n + 1 / m), is_exact)


def _from_projections(train: Array, test: Array, workers: Workers) -> tuple[float, float]:
    """A length is a constant times its mean projection, and on a line E = 2 ∫ (F - G)².

    Every row counts: a subsample of a balanced split would look like a random one.
    """
    width, rng = train.shape[1], np.random.default_rng(0)
    frames = [
        np.linalg.qr(rng.normal(size=(width, width)))[0] for _ in range(-(-PROJECTIONS // width))
    ]
    directions = np.vstack(frames)[:PROJECTIONS].astype(np.float32)

    def along(batch: slice) -> Array:
        sums = np.zeros(2)
        for first, second in zip(
            directions[batch] @ train.T, directions[batch] @ test.T, strict=True
        ):
            low, high = min(first.min(), second.min()), max(first.max(), second.max())
            step = (high - low) / BINS + np.float32(1e-30)
            counts = [
                np.bincount(((each - low) / step).astype(np.intp), minlength=BINS + 1)
                for each in (first, second)
            ]
            f, g, pooled = (
                np.cumsum(each) / each.sum() for each in (*counts, counts[0] + counts[1])
            )
            sums += 2 * step * np.array([np.square(f - g).sum(), (pooled * (1 - pooled)).sum()])
        return sums

    constant = math.sqrt(math.pi) * math.exp(math.lgamma((width + 1) / 2) - math.lgamma(width / 2))
    value, spread = (
        constant * np.sum(workers.map(along, spans(PROJECTIONS, 8)), axis=0) / PROJECTIONS
    )
    return float(value), float(spread)
