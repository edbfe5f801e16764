"""How precise a Cox model's test concordance is, and how near the parts' Kaplan-Meier curves lie.

Each sample has a fifth tested. The truth is the fitted model's concordance on fresh rows.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from common import heading, public, row
from scipy.optimize import minimize
from statsmodels.duration.survfunc import SurvfuncRight
from threadpoolctl import threadpool_limits

import optsplit

SAMPLES, FRESH_ROWS = 1000, 4000


def simulated(strength, censoring):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50_000, 5))
    lives = rng.weibull(1.5, len(x)) * np.exp(-strength * x @ [1, 0.7, 0.5, 0, 0])
    ends = rng.exponential(censoring, len(x))
    return pd.DataFrame(x).add_prefix("x").assign(time=np.minimum(lives, ends), event=lives < ends)


def real(package, name, time, event, predictors):
    frame = public(package, name).rename(columns={time: "time", event: "event"})
    frame = frame[["time", "event", *predictors.split()]].dropna().query("time > 0")
    return pd.get_dummies(frame, drop_first=True).astype(float)


POPULATIONS = {
    "simulated": (500, lambda: simulated(0.6, 2)),
    "simulated, weak and 80% censored": (1000, lambda: simulated(0.2, 0.4)),
    "pure noise": (500, lambda: simulated(0, 2)),
    "flchain": (
        800,
        lambda: real("survival", "flchain", "futime", "death", "age sex kappa lambda"),
    ),
    "rotterdam": (
        500,
        lambda: real("survival", "rotterdam", "dtime", "death", "age size grade nodes pgr"),
    ),
    "nafld1": (1500, lambda: real("survival", "nafld1", "futime", "status", "age male bmi")),
}


def cox_fit(frame, predictors):
    """By a general optimiser, since statsmodels' PHReg diverges on some of these samples."""
    frame = frame.sort_values("time", ascending=False)
    x, events = frame[predictors].to_numpy(), frame.event.to_numpy(float)
    scales = x.std(axis=0)

    def loss(coefficients):
        eta = x @ (coefficients / scales)
        return events @ (np.logaddexp.accumulate(eta) - eta)

    return minimize(loss, np.zeros(len(scales))).x / scales


def concordance(frame, risks):
    times, events = frame.time.to_numpy(), frame.event.to_numpy(bool)
    comparable = times[events, None] < times
    return 0.5 + (np.sign(risks[events, None] - risks) * comparable).sum() / comparable.sum() / 2


def gap_between_curves(train, test):
    """The root mean square, over the times of the first nine tenths of the events."""
    times = np.quantile(train.time[train.event > 0], np.linspace(0.05, 0.9, 18))
    curves = [SurvfuncRight(part.time, part.event) for part in (train, test)]
    one, other = (
        np.append(1, c.surv_prob)[c.surv_times.searchsorted(times, "right")] for c in curves
    )
    return np.sqrt(np.mean((one - other) ** 2))


def measure(name):
    n_rows, load = POPULATIONS[name]
    population, rng = load(), np.random.default_rng(1)
    predictors, found = population.columns.difference(["time", "event"]), []
    for seed in range(SAMPLES):
        shuffled = population.sample(frac=1, random_state=rng)
        sample, fresh = shuffled[:n_rows], shuffled[n_rows : n_rows + FRESH_ROWS]
        ours = optsplit.split(sample, "Surv(time, event) ~ .", test_size=0.2, random_state=seed)
        for train, test in (ours, (sample[n_rows // 5 :], sample[: n_rows // 5])):
            fit = cox_fit(train, predictors)
            tested, true = (concordance(p, p[predictors].to_numpy() @ fit) for p in (test, fresh))
            found.append((tested - true, gap_between_curves(train, test)))
    (errors, random_errors), (gaps, random_gaps) = np.reshape(found, (SAMPLES, 2, 2)).T
    ratio = np.sqrt(np.mean(errors**2) / np.mean(random_errors**2))
    bias = f"{errors.mean():+.4f} ± {errors.std() / SAMPLES**0.5:.4f}"
    return name, n_rows, ratio, bias, gaps.mean() / random_gaps.mean()


if __name__ == "__main__":
    heading("population", "rows", "error / random", "bias", "gap between the curves / random")
    with ProcessPoolExecutor(2, initializer=threadpool_limits, initargs=(1,)) as pool:
        for cells in pool.map(measure, POPULATIONS):
            row(*cells)
