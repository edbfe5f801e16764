"""Is the test error a good estimate of the fitted model's true error?

Draw 500 rows from a population, test 100 of them, and compare the test loss with the same fitted
model's loss on fresh rows. Bias and RMSE are percentages of the mean true error.

    python benchmarks/honest_estimate.py [samples] [first seed]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import twinning
from common import heading, public, row, standardised
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from threadpoolctl import threadpool_limits

import optsplit

ROWS, TESTED, FRESH = 500, 100, 5000
SPLITTERS = ("random", "twinning", "optsplit")


def populations():
    """Name: (tails, predictors, response). Classes are scored by the Brier loss."""
    rng, size = np.random.default_rng(0), 100_000
    z, u, noise = rng.normal(size=(size, 4)), rng.random((size, 5)), rng.normal(size=size)
    quadratic = z[:, 0] + z[:, 1] * z[:, 2] + 0.5 * z[:, 3] ** 2
    friedman = (
        10 * np.sin(np.pi * u[:, 0] * u[:, 1]) + 20 * (u[:, 2] - 0.5) ** 2 + u[:, 3:] @ [10, 5]
    )
    wages = public("AER", "CPSSW8")
    flights = public("nycflights13", "flights")[
        ["distance", "dep_delay", "hour", "month", "air_time"]
    ].dropna()
    diamonds = public("ggplot2", "diamonds")
    return {
        "quadratic": ("light", z, quadratic + noise),
        "Friedman": ("light", u, friedman + noise),
        "linear": ("light", z, z @ [1, 0.5, -0.5, 0] + noise),
        "CPSSW8 earnings": ("light", standardised(wages.drop(columns="earnings")), wages.earnings),
        "two classes": ("classes", z, 1.0 * (quadratic + rng.logistic(size=size) > 0.5)),
        "t(3) errors": ("heavy", z, quadratic + rng.standard_t(3, size)),
        "flights air time": (
            "heavy",
            standardised(flights.drop(columns="air_time")),
            flights.air_time,
        ),
        "diamond prices": (
            "heavy",
            standardised(diamonds[["carat", "depth", "table"]]),
            diamonds.price,
        ),
    }


def learners(name):
    degree = 2 if name in ("quadratic", "Friedman", "two classes", "t(3) errors") else 1
    return {
        "least squares": make_pipeline(PolynomialFeatures(degree), LinearRegression()),
        "5 neighbours": KNeighborsRegressor(5),
        "extra trees": ExtraTreesRegressor(20, min_samples_leaf=2, random_state=0),
    }


def tested_rows(splitter, x, y, seed):
    if splitter == "random":
        return np.arange(TESTED)
    if splitter == "twinning":
        return twinning.twin(standardised(pd.DataFrame(x).assign(y=y)), ROWS // TESTED, u1=0)
    frame = pd.DataFrame(x).assign(y=y)
    return optsplit.split(frame, target="y", test_size=TESTED, random_state=seed).positions["test"]


def study(task):
    """Test and true errors: samples x splitters x learners x 2."""
    name, (_, all_x, all_y), seeds = task
    all_y, errors = np.asarray(all_y, float), []
    threadpool_limits(1)
    for seed in seeds:
        drawn = np.random.default_rng(seed).choice(len(all_y), ROWS + FRESH, replace=False)
        x, y = all_x[drawn], all_y[drawn]
        for splitter in SPLITTERS:
            test = tested_rows(splitter, x[:ROWS], y[:ROWS], seed).astype(int)
            train = np.setdiff1d(np.arange(ROWS), test)
            for learner in learners(name).values():
                losses = (learner.fit(x[train], y[train]).predict(x) - y) ** 2
                errors.append((losses[test].mean(), losses[ROWS:].mean()))
    return np.reshape(errors, (len(seeds), len(SPLITTERS), -1, 2))


def main(samples=300, first=10_000):
    tasks = [(*item, range(first, first + samples)) for item in populations().items()]
    heading("population (tails)", "learner", *SPLITTERS, "standard error of optsplit's bias")
    shares = []
    with ProcessPoolExecutor(2) as pool:
        for (name, (tails, *_), _), errors in zip(tasks, pool.map(study, tasks), strict=True):
            misses = 100 * (errors[..., 0] - errors[..., 1]) / errors[..., 1].mean(axis=0)
            bias, rmse = misses.mean(axis=0), np.sqrt((misses**2).mean(axis=0))
            for at, learner in enumerate(learners(name)):
                cells = [
                    f"{b:+.1f} / {r:.1f}" for b, r in zip(bias[:, at], rmse[:, at], strict=True)
                ]
                row(
                    f"{name} ({tails})",
                    learner,
                    *cells,
                    f"{misses[:, -1, at].std() / samples**0.5:.1f}",
                )
            shares += [rmse[-1, 0] / rmse[0, 0]] * (tails == "light")
    print(f"\nLeast squares, light tails: RMSE is {np.mean(shares):.2f} of a random split's.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
