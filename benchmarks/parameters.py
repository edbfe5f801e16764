"""Is p right? Against a known truth, against exact refits, and on wide real tables.

python benchmarks/parameters.py [known] [approximate] [wide]
"""

import itertools
import sys
from unittest import mock

import numpy as np
import pandas as pd
from common import heading, normal, public, row, timed

import optsplit

SEEDS = 10


def known():
    """Half the predictors are real, and so are a fifth as many products. Each explains alike."""
    heading("real terms", "rows", "t of each", "true gamma", "median gamma", "lowest", "highest")
    for n_terms, n_rows in itertools.product((5, 20, 100), (100, 1000, 10_000)):
        n_main, effect, gammas = n_terms * 4 // 5, (4 / n_terms) ** 0.5, []  # R² is 0.8
        for seed in range(SEEDS):
            frame = normal(n_rows, 2 * n_main, seed)
            x, noise = frame.to_numpy(), np.random.default_rng(seed + 100).normal(size=n_rows)
            products = x[:, : n_terms - n_main] * x[:, 1 : 1 + n_terms - n_main]
            frame["y"] = effect * (x[:, :n_main].sum(axis=1) + products.sum(axis=1)) + noise
            gammas.append(frame.optsplit.optimal_ratio(target="y").gamma)
        true = optsplit.Ratio(n_terms + 1).gamma
        row(n_terms, n_rows, effect * n_rows**0.5, true, *np.quantile(gammas, [0.5, 0, 1]))


def simulated(family, n_rows, n_columns):
    frame, rng = normal(n_rows, n_columns), np.random.default_rng(2)
    eta = (frame.x0 + frame.x1 * frame.x2 / 2 + frame.x3**2 / 4 + frame.x4 / 4) / 2
    if family == "binomial":
        return frame.assign(y=rng.logistic(size=n_rows) < 3 * eta - 2), {"target": "y"}
    if family == "poisson":
        return frame.assign(y=rng.poisson(np.exp(eta))), {"target": "y", "family": family}
    lives, ends = rng.exponential(np.exp(-eta)), rng.exponential(1, n_rows)
    frame = frame.assign(y=np.minimum(lives, ends), event=lives < ends)
    return frame, {"formula": "Surv(y, event) ~ .", "degree": 2}


def large_tables():
    for family, shape in itertools.product(
        ("binomial", "poisson", "cox"), ((1_000_000, 6), (5000, 14))
    ):
        yield f"{family}, {shape[0]:,} x {shape[1]}", *simulated(family, *shape)
    for package, name, target in (
        ("modeldata", "credit_data", "Status"),
        ("AER", "HealthInsurance", "insurance"),
        ("AER", "HMDA", "deny"),
        ("AER", "SmokeBan", "smoker"),
        ("wooldridge", "k401ksubs", "pira"),
    ):
        yield name, public(package, name), {"target": target}
    yield "NMES1988", public("AER", "NMES1988"), {"target": "visits", "family": "poisson"}
    flchain = public("survival", "flchain").drop(columns="chapter")
    yield "flchain", flchain, {"formula": "Surv(futime, death) ~ .", "degree": 2}


def approximate():
    heading("table", "p", "exact p", "gamma / exact", "seconds", "exact", "least squares")
    for name, frame, arguments in large_tables():
        seconds, ours = timed(lambda: frame.optsplit.optimal_ratio(**arguments), 3)  # noqa: B023
        with mock.patch("optsplit.model.search.strategy.REFIT_WORK", np.inf):
            slow, exact = timed(lambda: frame.optsplit.optimal_ratio(**arguments), 1)  # noqa: B023
        with mock.patch("optsplit.model.estimate.choose_family", return_value=None):
            plain, _ = timed(lambda: frame.optsplit.optimal_ratio(**arguments), 3)  # noqa: B023
        assert exact.is_exact and not ours.is_exact, name
        row(name, ours.p, exact.p, ours.gamma / exact.gamma, seconds, slow, plain)


def wide():
    meats = public("modeldata", "meats").drop(columns=["water", "fat"])
    heading("table", "p", "main effects alone", "how")
    for name, frame, target in (
        ("meats", meats, "protein"),
        ("meats, 120 rows", meats[:120], "protein"),
        ("attrition", public("modeldata", "attrition"), "Attrition"),
        ("indo_rct", public("medicaldata", "indo_rct"), "outcome"),
        ("permeability_qsar", public("modeldata", "permeability_qsar"), "permeability"),
    ):
        ratio, mains = (frame.optsplit.optimal_ratio(target=target, degree=d) for d in (None, 1))
        row(name, ratio.p, mains.p, ratio.reason)
    noise = pd.Series(
        normal(200, 151, seed).optsplit.optimal_ratio(target="x0").p for seed in range(200)
    )
    row(
        "noise, 200 x 150",
        f"{noise.median():.0f}",
        "",
        f"{(noise < 10).sum()} of 200 seeds under 10",
    )


if __name__ == "__main__":
    for part in (known, approximate, wide):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
