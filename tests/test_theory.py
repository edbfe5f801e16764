import numpy as np
import pytest

from optsplit import OptsplitError, theory


def test_exact_moments_hold_against_the_simulation(rng):
    train, test = np.vander(rng.normal(size=30), 3), np.vander(rng.normal(0.5, size=12), 3)
    errors, exact = (
        theory.simulate(train, test, 200_000, sigma=2),
        theory.exact_moments(train, test, sigma=2),
    )
    assert (errors.mean(), errors.var()) == (
        pytest.approx(exact.mean, rel=0.01),
        pytest.approx(exact.variance, rel=0.04),
    )


@pytest.mark.parametrize("gamma", [0.1, 0.5, 0.8])
def test_an_intercept_is_matched_in_every_split(gamma):
    errors = theory.simulate_random_splits(np.ones((20, 1)), gamma, 100_000)
    assert np.square(errors).mean() == pytest.approx(
        theory.matched_split(1, 20, gamma).second_moment, rel=0.025
    )


def test_the_curves_agree_for_many_rows():
    gamma = np.linspace(0.01, 0.99, 99)
    assert gamma[theory.large_n(16, 10**4, gamma).argmin()] == pytest.approx(
        theory.optimal_gamma(16)
    )
    assert theory.finite_optimum(16, 10**6) == pytest.approx(0.2, abs=1e-4)
    assert theory.finite_optimum(9, 100) == pytest.approx(
        gamma[theory.matched_split(9, 100, gamma).second_moment.argmin()]
    )


def test_a_singular_matrix_is_refused():
    with pytest.raises(OptsplitError, match="full column rank"):
        theory.exact_moments(np.ones((9, 2)), np.ones((3, 2)))
