"""Minimise a deviance by Newton's method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array

MOST_TRIALS = 60
JITTER = 1e-12  # of the information's diagonal, so that separation does not make it singular


@dataclass(frozen=True)
class Point:
    """-2 log likelihood at some coefficients, and the log likelihood's slope and curvature."""

    coefficients: Array
    deviance: float
    slope: Array
    information: Array

    @property
    def step(self) -> Array:
        return solve(self.information, self.slope)


def solve(information: Array, right: Array) -> Array:
    jitter = np.diag(JITTER * np.abs(information.diagonal()) + 1e-30)
    return np.linalg.solve(information + jitter, right)


def minimise(
    evaluate: Callable[[Array], Point], start: Point, tolerance: float
) -> tuple[Point, bool]:
    """The best point found, and whether a further step promises less than the `tolerance`."""
    best, step = start, None
    for _ in range(MOST_TRIALS):
        if step is None:
            step = best.step
            promised = abs(float(step @ best.slope))
            if promised < tolerance:
                return best, True
            step = step * min(1.0, best.deviance / promised)  # no deviance is negative
        trial = evaluate(best.coefficients + step)
        best, step = (trial, None) if trial.deviance <= best.deviance else (best, step / 4)
    return best, promised < 1e-9 * best.deviance  # which is lost in rounding
