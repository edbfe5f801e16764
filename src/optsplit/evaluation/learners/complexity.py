"""Effective degrees of freedom and optimism (The Elements of Statistical Learning, chapter 7)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optsplit.common.arrays import Array
from optsplit.common.workers import Workers, single_threaded_blas
from optsplit.evaluation.learners.inputs import (
    blaming,
    check_estimator,
    fitted,
    in_callers_settings,
    inputs_of,
    predictions,
)
from optsplit.model.prepare import Prepared

REPEATS = 50
PERTURBATION = 0.5  # of the noise's standard deviation


@dataclass(frozen=True, repr=False)
class Complexity:
    """How closely an estimator follows its own training responses, under squared loss."""

    #: The sum of cov(ŷ, y) / σ² over the rows.
    degrees_of_freedom: float
    #: The Monte Carlo error of the degrees of freedom; 0 if they are exact.
    standard_error: float
    #: The mean squared error on the training rows; for classes, of the probabilities.
    training_error: float
    #: How far the training error understates the in-sample error: 2 df σ² / N.
    optimism: float
    #: ``"exact"`` or ``"perturbation"``.
    method: str

    @property
    def in_sample_error(self) -> float:
        """The expected error for new responses at the same predictors."""
        return self.training_error + self.optimism

    def __repr__(self) -> str:
        how = (
            "exact"
            if self.method == "exact"
            else f"by perturbation, standard error {self.standard_error:.2g}"
        )
        return (
            f"Degrees of freedom: {self.degrees_of_freedom:.1f} ({how})\n"
            f"  training error {self.training_error:.4g} + optimism {self.optimism:.4g}"
            f" = in-sample error {self.in_sample_error:.4g}"
        )


def measure_complexity(prepared: Prepared, estimator: Any, repeats: int = REPEATS) -> Complexity:
    check_estimator(estimator, "estimator")
    inputs, rng = inputs_of(prepared), prepared.options.generator()
    x, seed = inputs.x, int(rng.integers(2**31))
    with blaming(estimator), single_threaded_blas():
        model = fitted(estimator, x, inputs.y, seed)
        refits = _Refits(estimator, x, seed, rng.spawn(repeats), prepared.options.workers)
        is_classifier = hasattr(model, "classes_")
        y = (inputs.y[:, None] == model.classes_ if is_classifier else inputs.y[:, None]).astype(
            float
        )
        predicted, noise = predictions(model, x), _residual_variance(x, y)
        exact = _closed_form(model, x)
        if exact is not None:
            draws = np.full(2, exact)
        elif is_classifier:
            draws = refits.redraw_classes(0.9 * predicted + 0.1 * y.mean(axis=0), model.classes_)
        else:
            draws = refits.perturb(y, predicted, PERTURBATION * noise**0.5)
    freedom, rss = float(draws.mean()), float(np.square(y - predicted).sum())
    if freedom <= len(y) / 2:  # beyond that, its own residuals say little about the noise
        noise = rss / (len(y) - freedom)
    standard_error = float(draws.std(ddof=1) / len(draws) ** 0.5)
    method = "perturbation" if exact is None else "exact"
    return Complexity(freedom, standard_error, rss / len(y), 2 * freedom * noise / len(y), method)


def _residual_variance(x: Array, y: Array) -> float:
    """From least squares, or the whole variance where that fits exactly."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    x /= x.std(axis=0) + 1e-300
    coefficients, _, rank, _ = np.linalg.lstsq(x, y)
    spare = len(y) - rank - 1
    total = float(y.var(axis=0).sum())
    return (
        max(float(np.square(y - x @ coefficients).sum() / spare), 1e-10 * total)
        if spare > 0
        else total
    )


def _closed_form(model: Any, x: Array) -> float | None:
    """The trace of the hat matrix, for scikit-learn's own linear smoothers."""
    name = type(model).__name__ if type(model).__module__.startswith("sklearn.") else ""
    if name in ("LinearRegression", "Ridge") and not model.positive:
        if name == "LinearRegression":
            return float(model.rank_ + model.fit_intercept)
        values = np.linalg.svd(x - x.mean(axis=0) * model.fit_intercept, compute_uv=False)
        return _shrunk(values**2, model.alpha) + int(model.fit_intercept)
    if name == "KNeighborsRegressor" and model.weights == "uniform":
        return float(len(x) / model.n_neighbors)
    if name == "KernelRidge" and isinstance(model.kernel, str):
        from sklearn.metrics.pairwise import pairwise_kernels

        settings = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
        gram = pairwise_kernels(x, metric=model.kernel, filter_params=True, **settings)
        return _shrunk(np.linalg.eigvalsh(gram), model.alpha)
    return None


def _shrunk(eigenvalues: Array, penalty: Any) -> float:
    eigenvalues = eigenvalues[eigenvalues > 1e-24 * eigenvalues.max()]
    return float((eigenvalues / (eigenvalues + penalty)).sum())


@dataclass(frozen=True)
class _Refits:
    """Each method gives one estimate of the degrees of freedom for each generator."""

    estimator: Any
    x: Array
    seed: int
    generators: list[np.random.Generator]
    workers: Workers

    def perturb(self, y: Array, predicted: Array, size: float) -> Array:
        def refit(rng: np.random.Generator) -> float:
            nudge = size * rng.choice([-1.0, 1.0], y.shape)
            model = fitted(self.estimator, self.x, (y + nudge).ravel(), self.seed)
            return float(((predictions(model, self.x) - predicted) * nudge).sum() / size**2)

        return np.array(self.workers.map(in_callers_settings(refit), self.generators, "Refitting"))

    def redraw_classes(self, chances: Array, classes: Array) -> Array:
        """Classes cannot be nudged, so they are drawn afresh from the fitted probabilities."""
        variances = (chances * (1 - chances)).sum(axis=1, keepdims=True)

        def refit(rng: np.random.Generator) -> float:
            drawn = rng.multinomial(1, chances / chances.sum(axis=1, keepdims=True))
            model = fitted(self.estimator, self.x, classes[drawn.argmax(axis=1)], self.seed)
            followed = (predictions(model, self.x, classes) - chances) * (drawn - chances)
            return float((followed / variances).sum())

        return np.array(self.workers.map(in_callers_settings(refit), self.generators, "Refitting"))
