"""How steady, and how honest, is a 5-fold score with SupportKFold and with a shuffled KFold?

For each sample of 500 rows, the seed varies. The truth is the fold models' loss on fresh rows.
"""

import numpy as np
import populations
from common import heading, row
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_limits

from optsplit.sklearn import SupportKFold

ROWS, SAMPLES, SEEDS = 500, 40, 3
LEARNERS = {"least squares": Ridge(), "5 neighbours": KNeighborsRegressor(5, algorithm="brute")}


def scores(learner, x, y, splitter):
    losses = [
        ((learner.fit(x[train], y[train]).predict(x) - y) ** 2, test)
        for train, test in splitter.split(x[:ROWS], y[:ROWS])
    ]
    by_fold = [loss[test].mean() for loss, test in losses]
    return np.mean(by_fold), np.std(by_fold), np.mean([loss[ROWS:].mean() for loss, _ in losses])


def study(population, learner):
    """Three figures, each for KFold and for SupportKFold, in percent of the true error."""
    found = []
    for sample in range(SAMPLES):
        _, x, y = population.draw(sample, ROWS)
        for seed in range(SEEDS):
            pair = KFold(shuffle=True, random_state=seed), SupportKFold(random_state=seed)
            found.append([scores(learner, x, y, splitter) for splitter in pair])
    mean, spread, truth = np.reshape(found, (SAMPLES, SEEDS, 2, 3)).transpose(3, 0, 1, 2)
    figures = (
        np.sqrt(mean.var(axis=1, ddof=1).mean(axis=0)),
        spread.mean(axis=(0, 1)),
        (mean - truth).mean(axis=(0, 1)),
    )
    return 100 * np.array(figures) / truth.mean()


if __name__ == "__main__":
    threadpool_limits(1)
    heading("population", "learner", "seed-to-seed sd, %", "fold-to-fold sd, %", "bias, %")
    everything = populations.numbers()
    for name in ("Friedman", "CPS1988, log wage", "Computers †"):
        for kind, learner in LEARNERS.items():
            figures = study(everything[name], learner)
            row(name, kind, *(f"{theirs:.1f} / {ours:.1f}" for theirs, ours in figures))
