"""`optimal_ratio` beside R's `step`, both ways from the full model. Skipped without Rscript.

`against_r.py generated` compares p and the score on 120 simulated tables, in six searches each.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import heading, public, row, timed

import optsplit

DATA = Path(__file__).parents[1] / "tests" / "data"
TIMING = """
library(survival); a <- commandArgs(TRUE); f <- as.formula(a[2])
d <- read.csv(a[1], stringsAsFactors = TRUE)
fit <- switch(a[3], gaussian = quote(lm(f, d)), cox = quote(coxph(f, d)),
              bquote(glm(f, .(a[3]), d)))
cat(median(replicate(5, system.time(step(eval(fit), scope = f, trace = 0))[3])))
"""
FORMULAS = (
    "(a + b + e + h)^2 + g + year + I(year^2)",
    "a*g + b*h + e + year",
    "g*h + a*e + log(b) + b",
    "a + e + I(a + e) + g*b",
)


def run_r(script, frame, formula, family):
    formula = formula.replace("C(", "factor(").replace("Q('class')", "class")
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "data.csv"), index=False)
        Path(folder, "script.R").write_text(script)
        command = ["Rscript", "script.R", "data.csv", formula, family]
        return subprocess.run(
            command, cwd=folder, text=True, capture_output=True, check=True
        ).stdout


def speed():
    cases = json.loads((DATA / "stepwise.json").read_text())["cases"][:1]
    cases += json.loads((DATA / "stepwise_glm.json").read_text())["cases"]
    heading("data", "model", "rows", "optsplit, s", "R, s", "speed-up")
    for case in cases:
        frame = public(case["package"], case["data"])[case["columns"]].dropna()
        formula, family = case["formula"], case.get("family", "gaussian")
        ours, _ = timed(
            partial(optsplit.optimal_ratio, frame, formula, family=family.replace("cox", "auto")),
            21,
        )
        theirs = float(run_r(TIMING, frame, formula, family))
        row(case["data"], family, len(frame), ours, theirs, theirs / ours)


def simulated(rng, family):
    """With a rare level, collinear columns, a year and tied times."""
    n = rng.choice([80, 150, 400, 1500])
    d = pd.DataFrame({"a": rng.normal(5, 1, n), "b": rng.lognormal(size=n)})
    d["e"], d["year"] = d.a + 0.3 * rng.normal(size=n), rng.integers(1990, 2020, n)
    d["g"], d["h"] = (
        rng.choice(list("uvwz"), n, p=[0.5, 0.3, 0.15, 0.05]),
        rng.choice(list("st"), n),
    )
    effects = np.array([d.a - 5, np.log(d.b) / 2, d.g == "v", (d.h == "s") * (d.e - 5) / 2], float)
    eta = rng.choice([0.3, 1, 2]) * (rng.normal(size=4) @ effects + (d.year - 2005) / 50)
    if family == "binomial":
        return d.assign(y=(rng.logistic(size=n) < eta - 1) * 1), "y"
    if family == "poisson":
        return d.assign(y=rng.poisson(np.exp(0.7 * eta.clip(-9, 5) - rng.choice([0, 1.5])))), "y"
    lives, ends = rng.exponential(np.exp(-eta)), rng.exponential(2, n)
    times = np.ceil(np.minimum(lives, ends) * rng.choice([5, 1000]))
    return d.assign(t=times, s=(lives < ends) * 1), "Surv(t, s)"


def generated():
    script, agreed = (DATA / "stepwise.R").read_text(), []
    for seed, family in enumerate(["binomial", "poisson", "cox"] * 40):
        rng = np.random.default_rng(seed)
        frame, response = simulated(rng, family)
        formula = f"{response} ~ {rng.choice(FORMULAS)}"
        for line in run_r(script, frame, formula, family).splitlines():
            criterion, direction, p, score, _ = line.split("\t")
            search = {"criterion": criterion, "direction": direction}
            ours = optsplit.optimal_ratio(
                frame, formula, family=family.replace("cox", "auto"), **search
            )
            agreed.append(ours.p == int(p) and abs(ours.score - float(score)) < 1e-3)
            if not agreed[-1]:
                row(seed, formula, criterion, direction, ours.p, p, f"{ours.score:.4f}", score)
    print(f"{sum(agreed)} of {len(agreed)} searches agree with R")


if __name__ == "__main__":
    if not shutil.which("Rscript"):
        sys.exit("Skipped: Rscript is not installed.")
    generated() if "generated" in sys.argv else speed()
