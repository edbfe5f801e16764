"""Do `evaluate`'s intervals cover the true score, and how narrow are they?

The samples and learners are those of honest_estimate.py. The yardstick is the usual interval on a
random split, stratified for classes: the score, plus and minus 1.96 standard errors. Each cell has
our coverage in percent, the yardstick's, and the ratio of the median widths.

    python benchmarks/intervals.py [default] [metrics] [designs] [margins] [differences]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import patsy
from common import heading, row
from honest_estimate import FIRST_SEED, LEARNERS, POPULATIONS
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

SAMPLES = 300
METRICS = {
    "numbers": ["neg_root_mean_squared_error", "neg_mean_absolute_error", "r2"],
    "classes": ["roc_auc", "accuracy", "neg_log_loss", "neg_brier_score"],
}


def measure(task):
    """For each learner and metric: whether each interval covers, and its width."""
    kind, name, learners, metrics, seed = task
    frame, x, y = POPULATIONS[kind][name].draw(seed)
    fresh, found = np.arange(len(frame), len(y)), []
    for method in ("support", "random"):
        split = frame.optsplit.split(
            target="y", test_size=0.2, method=method, random_state=seed, n_jobs=1
        )
        train, test = split.positions.values()
        for learner in learners:
            model = clone(LEARNERS[kind][learner]).fit(x[train], y[train])
            predicted = (
                model.predict_proba(x[test]) if kind == "classes" else model.predict(x[test])
            )
            for metric in metrics:
                ours = split.evaluate(predicted, metric)
                true = get_scorer(metric)(model, x[fresh], y[fresh]) * (
                    -1 if "neg_" in metric else 1
                )
                usual = ours.estimate + 1.96 * ours.standard_error * np.array([-1, 1])
                low, high = ours.interval if method == "support" else usual
                found.append((method, learner, metric, low <= true <= high, high - low))
    return found


def cells(pool, kind, name, learners, metrics):
    tasks = [(kind, name, learners, metrics, FIRST_SEED + at) for at in range(SAMPLES)]
    found = [each for rows in pool.map(measure, tasks, chunksize=10) for each in rows]
    found = pd.DataFrame(found, columns=["method", "learner", "metric", "covers", "width"])
    found = found.groupby(["method", "learner", "metric"], sort=False).agg(
        {"covers": "mean", "width": "median"}
    )
    ours, usual = found.loc["support"], found.loc["random"]
    return [
        f"{100 * a:.0f}; {100 * b:.0f}; {c:.2f}"
        for a, b, c in zip(ours.covers, usual.covers, ours.width / usual.width, strict=True)
    ]


def default(pool):
    for kind, populations in POPULATIONS.items():
        heading("population", *LEARNERS[kind])
        for name in populations:
            row(name, *cells(pool, kind, name, list(LEARNERS[kind]), METRICS[kind][:1]))


def metrics(pool):
    for kind, names in (
        ("numbers", ["Friedman", "BudgetFood †"]),
        ("classes", ["weak signal", "HealthInsurance †"]),
    ):
        heading("population", *METRICS[kind][1:])
        for name in names:
            row(name, *cells(pool, kind, name, list(LEARNERS[kind])[:1], METRICS[kind][1:]))


def simulated(rng, n_rows, size=1):
    """In groups of this size, which share most of their noise."""
    x = rng.normal(size=(n_rows, 4))
    noise = (
        rng.normal(size=n_rows)
        if size == 1
        else rng.normal(size=n_rows // size).repeat(size) + rng.normal(size=n_rows) / 2
    )
    return pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] + x[:, 1] + noise)


DESIGNS = {  # rows, rows in a group, arguments
    "60 rows": (60, 1, {}),
    "200 rows": (200, 1, {}),
    "10,000 rows": (10_000, 1, {}),
    "50 groups of ten": (500, 10, {"groups": "g"}),
    "every row twice": (500, 1, {}),
    "three parts": (500, 1, {"validation": True}),
    "weights": (500, 1, {"weights": "w"}),
    'method="random"': (500, 1, {"method": "random"}),
    'response="ignore"': (500, 1, {"response": "ignore"}),
}


def measure_design(task):
    name, seed = task
    (n_rows, size, arguments), rng = DESIGNS[name], np.random.default_rng(seed)
    frame = simulated(rng, n_rows, size).assign(
        g=np.arange(n_rows) // size, w=rng.exponential(size=n_rows)
    )
    frame = pd.concat([frame] * (2 if name == "every row twice" else 1))
    split = frame.optsplit.split("y ~ x0 + x1 + x2 + x3", random_state=seed, n_jobs=1, **arguments)
    model = Ridge(1e-6).fit(split.train.filter(like="x"), split.train.y)
    true = (
        np.square(model.coef_ - [1, 1, 0, 0]).sum()
        + model.intercept_**2
        + (1.25 if size > 1 else 1)
    ) ** 0.5
    found = split.evaluate(model.predict(split.test.filter(like="x")))
    low, high = found.interval
    return (
        low <= true <= high,
        found.equivalent_rows / found.n_rows,
        split.margin / ((high - low) / 2 / found.estimate),
    )


def designs(pool):
    heading(
        "least squares on", "covers, %", "equivalent rows / test rows", "margin within a quarter, %"
    )
    for name in DESIGNS:
        covers, gains, margins = np.array(
            list(
                pool.map(
                    measure_design, [(name, FIRST_SEED + at) for at in range(1000)], chunksize=20
                )
            )
        ).T
        row(
            name,
            f"{100 * covers.mean():.0f}",
            f"{np.median(gains):.1f}",
            f"{100 * np.mean(abs(margins - 1) <= 0.25):.0f}",
        )


def measure_margin(task):
    """The margin, over that found for scikit-learn's fit of the selected terms."""
    kind, name, seed = task
    frame = (
        POPULATIONS[kind][name].draw(seed)[0].rename(columns=lambda name: name.replace(".", "_"))
    )
    split = frame.optsplit.split(target="y", random_state=seed, n_jobs=1)
    x = StandardScaler().fit_transform(patsy.dmatrix(" + ".join(["1", *split.ratio.terms]), frame))
    train, test = split.positions.values()
    model = clone(next(iter(LEARNERS[kind].values()))).fit(x[train], frame.y[train])
    found = split.evaluate(
        model.predict(x[test]) if kind == "numbers" else model.predict_proba(x[test])
    )
    return split.margin / (
        np.ptp(found.interval) / 2 / (found.estimate if kind == "numbers" else 1)
    )


def margins(pool):
    heading("population", "median margin / interval found", "within a quarter, %")
    for kind, populations in POPULATIONS.items():
        for name in populations:
            tasks = [(kind, name, FIRST_SEED + at) for at in range(40)]
            ratios = np.array(list(pool.map(measure_margin, tasks)))
            row(name, f"{np.median(ratios):.2f}", f"{100 * np.mean(abs(ratios - 1) <= 0.25):.0f}")


RIVALS = {
    "ridge": Ridge(),
    "5 neighbours": KNeighborsRegressor(),
    "tree": DecisionTreeRegressor(max_depth=4),
    "logistic, AUC": LogisticRegression(),
}


def is_called_different(task):
    """One model sees x0 and the other x1, which matter alike, or else x2, which does not."""
    name, repeats, rival, seed = task
    frame = simulated(np.random.default_rng(seed), 300)
    frame["y"], scoring = (frame.y > 0, "roc_auc") if "AUC" in name else (frame.y, None)
    models = {
        at: make_pipeline(make_column_transformer(("passthrough", [at])), RIVALS[name])
        for at in (0, rival)
    }
    found = frame.optsplit.compare(
        models,
        target="y",
        test_size=0.2,
        repeats=repeats,
        scoring=scoring,
        random_state=seed,
        n_jobs=1,
    )
    return found.differences().is_worse.any()


def differences(pool):
    heading("called different, %", "equal, 1 split", "equal, 10 splits", "unequal, 10 splits")
    for name in RIVALS:
        cases = [
            [(name, repeats, rival, at) for at in range(SAMPLES)]
            for repeats, rival in ((1, 1), (10, 1), (10, 2))
        ]
        row(
            name,
            *(
                f"{100 * np.mean(list(pool.map(is_called_different, each, chunksize=10))):.1f}"
                for each in cases
            ),
        )


if __name__ == "__main__":
    with ProcessPoolExecutor(2, initializer=threadpool_limits, initargs=[1]) as pool:
        for part in (default, metrics, designs, margins, differences):
            if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                part(pool)
