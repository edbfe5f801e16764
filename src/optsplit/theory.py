"""The formulas and simulations of Joseph's "Optimal Ratio for Data Splitting".

Ê is the test mean squared error of a least-squares fit with p parameters, when the model is
correct, the errors are normal with variance σ², and the split is blind to them. The optimal
split minimises E[Ê²]. Model matrices include their intercept column.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optsplit.common.arrays import Array, spans
from optsplit.common.errors import OptsplitError
from optsplit.options import RandomState, is_count

__all__ = [
    "Moments",
    "exact_moments",
    "finite_optimum",
    "large_n",
    "matched_split",
    "optimal_gamma",
    "simulate",
    "simulate_random_splits",
]
BATCH_CELLS = 2_000_000


@dataclass(frozen=True)
class Moments:
    """The mean and variance of Ê: numbers, or arrays where gamma was one."""

    mean: Any
    variance: Any

    @property
    def second_moment(self) -> Any:
        """E[Ê²], the paper's criterion."""
        return self.mean**2 + self.variance


def optimal_gamma(p: Any) -> Any:
    """The large-N optimum 1 / (√p + 1), for a number or an array.

    >>> float(optimal_gamma(81))
    0.1
    """
    if not np.all(np.asarray(p) >= 1):
        raise OptsplitError(f"p must be at least 1, not {p!r}.")
    return 1 / (np.sqrt(p) + 1)


def _moments(trace: Any, trace_of_square: Any, n: Any, m: Any, sigma: float) -> Moments:
    variance = 2 / m + 4 * trace / (m * n) + 2 * trace_of_square / n**2
    return Moments(sigma**2 * (1 + trace / n), sigma**4 * variance)


def exact_moments(train: Any, test: Any, sigma: float = 1.0) -> Moments:
    """The moments for one pair of model matrices, through A = (n/m) (Fx'Fx)⁻¹ Fu'Fu."""
    n, m = len(train), len(test)
    _, projected = _orthonormal(train, test)
    a = n / m * projected.T @ projected
    return _moments(float(np.trace(a)), float(np.square(a).sum()), n, m, sigma)


def matched_split(p: float, n_rows: int, gamma: Any, sigma: float = 1.0) -> Moments:
    """The moments when the parts have the same second moments (A = I)."""
    gamma = _shares(gamma)
    return _moments(p, p, n_rows * (1 - gamma), n_rows * gamma, sigma)


def large_n(p: float, n_rows: int, gamma: Any, sigma: float = 1.0) -> Any:
    """E[Ê²] to first order in 1 / N. It is least at :func:`optimal_gamma`."""
    gamma = _shares(gamma)
    return sigma**4 * (1 + 2 * p / (n_rows * (1 - gamma)) + 2 / (n_rows * gamma))


def finite_optimum(p: float, n_rows: int) -> float:
    """The gamma, among whole numbers of test rows, at which a matched split's E[Ê²] is least."""
    if not is_count(n_rows, 2):
        raise OptsplitError(f"n_rows must be a whole number of at least 2, not {n_rows!r}.")
    low, high = 1, n_rows - 1
    while low < high:  # the criterion is convex
        middle = (low + high) // 2
        here, following = matched_split(
            p, n_rows, np.array([middle, middle + 1]) / n_rows
        ).second_moment
        low, high = (middle + 1, high) if following < here else (low, middle)
    return low / n_rows


def simulate(
    train: Any,
    test: Any,
    repetitions: int = 10_000,
    sigma: float = 1.0,
    random_state: RandomState = 0,
) -> Array:
    """Ê in each of many draws of the errors, for one pair of model matrices."""
    basis, projected = _orthonormal(train, test)
    rng, errors = np.random.default_rng(random_state), []
    for batch in _batches(repetitions, len(basis) + len(projected)):
        coefficients = rng.normal(size=(batch, len(basis))) @ basis
        misses = rng.normal(size=(batch, len(projected))) - coefficients @ projected.T
        errors.append(np.square(misses).mean(axis=1))
    return sigma**2 * np.concatenate(errors)


def simulate_random_splits(
    matrix: Any,
    gamma: float,
    repetitions: int = 10_000,
    sigma: float = 1.0,
    random_state: RandomState = 0,
) -> Array:
    """Ê in each of many draws of both the errors and a random split of one model matrix."""
    basis, _ = _orthonormal(matrix, matrix)
    n_rows, p = basis.shape
    m = max(1, round(float(_shares(gamma)) * n_rows))
    if n_rows - m < p:
        raise OptsplitError(
            f"gamma={gamma} leaves {n_rows - m} rows to fit {p} parameters. Lower it."
        )
    products = (basis[:, :, None] * basis[:, None, :]).reshape(n_rows, -1)
    rng, errors = np.random.default_rng(random_state), []
    for batch in _batches(repetitions, n_rows + p * p):
        draws = rng.random((batch, n_rows))
        in_train = draws > np.partition(draws, m - 1, axis=1)[:, [m - 1]]
        noise = rng.normal(size=(batch, n_rows))
        grams = (in_train @ products).reshape(batch, p, p)
        try:
            coefficients = np.linalg.solve(grams, ((noise * in_train) @ basis)[:, :, None])[:, :, 0]
        except np.linalg.LinAlgError:
            raise OptsplitError("Some split leaves train without full rank. Lower gamma.") from None
        errors.append((np.square(noise - coefficients @ basis.T) * ~in_train).sum(axis=1) / m)
    return sigma**2 * np.concatenate(errors)


def _batches(repetitions: int, cells: int) -> list[int]:
    if not is_count(repetitions, 1):
        raise OptsplitError(f"repetitions must be a positive whole number, not {repetitions!r}.")
    return [span.stop - span.start for span in spans(repetitions, BATCH_CELLS // cells + 1)]


def _shares(gamma: Any) -> Array:
    shares = np.asarray(gamma, float)
    if not ((shares > 0) & (shares < 1)).all():
        raise OptsplitError("gamma must lie strictly between 0 and 1.")
    return shares


def _orthonormal(train: Any, test: Any) -> tuple[Array, Array]:
    """Both matrices, in the coordinates that make train's columns orthonormal."""
    train, test = np.asarray(train, float), np.asarray(test, float)
    if (
        train.ndim != 2
        or test.ndim != 2
        or train.shape[1] != test.shape[1]
        or not (train.size and test.size)
    ):
        raise OptsplitError(
            f"Expected two matrices with the same columns, not {train.shape} and {test.shape}."
        )
    scales = np.linalg.norm(train, axis=0)
    if not (scales > 0).all() or np.linalg.matrix_rank(train / scales) < train.shape[1]:
        raise OptsplitError(
            "The train matrix lacks full column rank. Remove the redundant columns."
        )
    basis, triangle = np.linalg.qr(train)
    return basis, np.linalg.solve(triangle.T, test.T).T
