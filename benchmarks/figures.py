"""Redraw the four figures of "Optimal Ratio for Data Splitting", and the manual's own pictures.

python benchmarks/figures.py [folder]
"""

import sys
import warnings
from pathlib import Path

import honest_estimate
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import linalg, optimize
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoLarsCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import optsplit
from optsplit import theory
from optsplit.plots import COLOURS

BLUE, ORANGE = COLOURS["train"], COLOURS["test"]
GAMMAS = np.arange(1, 10) / 10


def panels(rows, columns, width, height, **settings):
    return plt.subplots(rows, columns, figsize=(width, height), layout="constrained", **settings)


def optimum():
    figure, ax = panels(1, 1, 6, 3.6)
    p = np.arange(1, 101)
    ax.plot(p, theory.optimal_gamma(p), color=BLUE)
    ax.set(xlabel="parameters p", ylabel="optimal share tested", ylim=(0, 0.52))
    return figure


def intercept_only():
    figure, axes = panels(2, 3, 10, 5.2, sharex=True)
    for n_rows, line in zip((10, 100), axes, strict=True):
        errors = np.array([theory.simulate_random_splits(np.ones((n_rows, 1)), g) for g in GAMMAS])
        exact = theory.matched_split(1, n_rows, GAMMAS)
        simulated = errors.mean(axis=1), errors.var(axis=1), (errors**2).mean(axis=1)
        formulas = exact.mean, exact.variance, exact.second_moment
        for ax, name, dots, curve in zip(
            line, ("E[Ê]", "var Ê", "E[Ê²]"), simulated, formulas, strict=True
        ):
            ax.plot(GAMMAS, curve, color=BLUE, label="formula")
            ax.plot(GAMMAS, dots, "o", color=ORANGE, label="10,000 random splits")
            ax.set_title(f"{name}, N = {n_rows}")
        print(f"Intercept only, N = {n_rows}: least at {GAMMAS[simulated[2].argmin()]}")
    axes[0, 0].legend(frameon=False)
    figure.supxlabel("share tested")
    return figure


def chebyshev():
    figure, axes = panels(1, 2, 10, 3.6)
    for p, ax in zip((4, 9), axes, strict=True):
        n_rows, gammas = 100 * p, np.arange(1, 15) / 20
        matrix = np.polynomial.chebyshev.chebvander(np.polynomial.chebyshev.chebpts1(n_rows), p - 1)
        simulated = [np.mean(theory.simulate_random_splits(matrix, g) ** 2) for g in gammas]
        ax.plot(
            gammas,
            theory.matched_split(p, n_rows, gammas).second_moment,
            color=BLUE,
            label="matched split",
        )
        ax.plot(gammas, simulated, "o", color=ORANGE, label="10,000 random splits")
        ax.axvline(theory.optimal_gamma(p), color="0.4", linestyle=":", label="1 / (√p + 1)")
        ax.set(title=f"p = {p}, N = {n_rows}", xlabel="share tested", ylabel="E[Ê²]")
        print(f"Chebyshev, p = {p}: least at {gammas[np.argmin(simulated)]}")
    axes[0].legend(frameon=False)
    return figure


class GaussianKernel(RegressorMixin, BaseEstimator):
    """A Gaussian kernel with a scale for each column, and a ridge.

    They maximise the likelihood (a Gaussian process), or minimise the leave-one-out error
    (kernel ridge). scikit-learn's own gradients need rows² x columns memory and far more time.
    """

    def __init__(self, by_likelihood=True):
        self.by_likelihood = by_likelihood

    def _solve(self, logs, x, y):
        scaled = x * np.exp(logs[:-1])
        kernel = np.exp(-cdist(scaled, scaled, "sqeuclidean"))
        root = linalg.cholesky(kernel + np.exp(logs[-1]) * np.eye(len(x)), lower=True)
        lower = linalg.lapack.dpotri(root, lower=True)[0]
        inverse = lower + np.tril(lower, -1).T
        return scaled, kernel, root, inverse, inverse @ y

    def _loss(self, logs, x, y):
        scaled, kernel, root, inverse, weights = self._solve(logs, x, y)
        if self.by_likelihood:
            loss = len(y) * np.log(y @ weights) + 2 * np.log(root.diagonal()).sum()
            slope = inverse - len(y) * np.outer(weights, weights) / (y @ weights)
        else:
            misses = weights / inverse.diagonal()
            loss, pull = misses @ misses, misses / inverse.diagonal()
            slope = 2 * (inverse * (pull * misses)) @ inverse - 2 * np.outer(
                inverse @ pull, weights
            )
            slope = (slope + slope.T) / 2
        weighted = slope * kernel
        by_scale = (
            4 * (scaled * (weighted @ scaled)).sum(axis=0) - 4 * weighted.sum(axis=0) @ scaled**2
        )
        return loss, np.append(by_scale, np.exp(logs[-1]) * np.trace(slope))

    def fit(self, x, y):
        self.x_, self.mean_ = x, y.mean()
        start = np.append(np.full(x.shape[1], -1.5), -3)
        settings = {"jac": True, "bounds": [(-9, 3)] * len(start), "options": {"maxiter": 20}}
        self.logs_ = optimize.minimize(
            self._loss, start, (x, (y - y.mean()) / y.std()), **settings
        ).x
        self.weights_ = self._solve(self.logs_, x, y - y.mean())[-1]
        return self

    def predict(self, x):
        scales = np.exp(self.logs_[:-1])
        return (
            self.mean_ + np.exp(-cdist(x * scales, self.x_ * scales, "sqeuclidean")) @ self.weights_
        )


def concrete_models():
    estimators = {
        "lasso": make_pipeline(
            StandardScaler(), PolynomialFeatures(2), StandardScaler(), LassoLarsCV()
        ),
        "random forest": RandomForestRegressor(200, max_features=1 / 3),
        "kernel ridge": make_pipeline(StandardScaler(), GaussianKernel(by_likelihood=False)),
        "Gaussian process": make_pipeline(StandardScaler(), GaussianKernel()),
    }
    figure, axes = panels(1, 2, 10, 3.8, sharey=True)
    for share, ax in zip((0.1, 0.5), axes, strict=True):
        found = optsplit.compare(
            optsplit.datasets.load_concrete(),
            estimators,
            target="compressive_strength",
            test_size=share,
            method="split",
        )
        found.plot(ax=ax).set(
            title=f"{1 - share:.0%} : {share:.0%}".replace("%", ""),
            ylabel="test RMSE over 30 splits",
        )
        print(f"Concrete, {share:.0%} tested\n{found}")
    return figure


def cloud():
    rng = np.random.default_rng(4)
    x = rng.normal(size=400)
    return pd.DataFrame({"x": x, "z": 0.6 * x**2 + 0.7 * rng.normal(size=400)})


def draw_splits(frame, methods, axes, **arguments):
    """Each method's median split of 21, by energy distance."""
    for method, ax in zip(methods, np.ravel(axes), strict=True):
        splits = [
            frame.optsplit.split(method=method, test_size=0.15, random_state=seed, **arguments)
            for seed in range(21)
        ]
        result = sorted(splits, key=lambda each: each.report().relative_to_random)[10]
        ax.scatter(
            result.train.x, result.train.z, s=9, color=BLUE, alpha=0.35, linewidths=0, label="train"
        )
        ax.scatter(result.test.x, result.test.z, s=22, color=ORANGE, linewidths=0, label="test")
        ax.set(xticks=[], yticks=[])
        yield ax, result
    np.ravel(axes)[0].legend(frameon=False, loc="upper center")


def headline():
    figure, axes = panels(1, 2, 9, 3.2)
    titles = ("A random split: clumps and gaps", "optsplit: test follows the data")
    for (ax, _), title in zip(
        draw_splits(cloud(), ("random", "support"), axes, formula="~ ."), titles, strict=True
    ):
        ax.set_title(title)
    return figure


def precision():
    """Least squares on 1,000 rows of Friedman's function, of which a fifth are tested."""
    figure, axes = panels(2, 1, 8, 3.2, sharex=True, sharey=True)
    for ax, way, name, colour in zip(
        axes, ("random", "default"), ("random split", "optsplit"), ("0.55", BLUE), strict=True
    ):
        tasks = [("numbers", "Friedman", way, ["least squares"], seed) for seed in range(500)]
        tested, true = np.sqrt([honest_estimate.scores(task)[0] for task in tasks]).T
        ax.hist(tested / true - 1, np.linspace(-0.2, 0.2, 41), color=colour)
        ax.axvline(0, color="black", linewidth=1)
        within = np.quantile(abs(tested / true - 1), 0.95)
        ax.text(
            0.01, 0.85, f"{name}\n19 in 20 within {within:.0%}", transform=ax.transAxes, va="top"
        )
        ax.set(yticks=[])
        ax.spines.left.set_visible(False)
    axes[1].xaxis.set_major_formatter("{x:+.0%}")
    axes[1].set_xlabel("how far the test RMSE is from the true one, in 500 samples of 1,000 rows")
    return figure


def methods():
    names = ("support", "split", "twinning", "random", "cadex", "duplex", "spxy")
    figure, axes = panels(2, 4, 11, 5.4)
    frame = cloud().assign(y=lambda d: d.x * d.z + np.random.default_rng(5).normal(size=400))
    for (ax, result), name in zip(
        draw_splits(frame, names, axes.ravel()[:-1], target="y"), names, strict=True
    ):
        ax.set_title(f"{name}: {result.report().relative_to_random:.2f}")
    axes[-1, -1].axis("off")
    axes[-1, -1].text(
        0.05,
        0.5,
        "Numbers: energy distance\nbetween train and test, as\na share of an average\nrandom "
        "split's.",
        va="center",
    )
    return figure


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    folder = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "images")
    folder.mkdir(exist_ok=True)
    for draw in (precision, headline, methods, optimum, intercept_only, chebyshev, concrete_models):
        draw().savefig(folder / f"{draw.__name__}.png", dpi=100)
