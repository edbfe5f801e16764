"""How steady, and how honest, is a 5-fold score with SupportKFold and with a shuffled KFold?

For each sample of 500 rows, the seed varies. The truth is the fold models' loss on fresh rows.
"""

import numpy as np
from common import heading, row
from honest_estimate import FRESH, ROWS, learners, populations
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from optsplit.sklearn import SupportKFold

SAMPLES, SEEDS = 40, 3


def scores(learner, x, y, splitter):
    losses = [
        ((learner.fit(x[train], y[train]).predict(x) - y) ** 2, test)
        for train, test in splitter.split(x[:ROWS], y[:ROWS])
    ]
    by_fold = [loss[test].mean() for loss, test in losses]
    return np.mean(by_fold), np.std(by_fold), np.mean([loss[ROWS:].mean() for loss, _ in losses])


if __name__ == "__main__":
    threadpool_limits(1)
    heading("population", "learner", "seed-to-seed sd, %", "fold-to-fold sd, %", "bias, %")
    everything = populations()
    for name in ("quadratic", "Friedman", "CPSSW8 earnings"):
        _, all_x, all_y = everything[name]
        for kind, learner in list(learners(name).items())[:2]:
            found = []
            for sample in range(SAMPLES):
                drawn = np.random.default_rng(sample).choice(
                    len(all_y), ROWS + FRESH, replace=False
                )
                x, y = all_x[drawn], np.asarray(all_y)[drawn]
                for seed in range(SEEDS):
                    pair = KFold(shuffle=True, random_state=seed), SupportKFold(random_state=seed)
                    found.append([scores(learner, x, y, splitter) for splitter in pair])
            mean, spread, truth = np.reshape(found, (SAMPLES, SEEDS, 2, 3)).transpose(3, 0, 1, 2)
            figures = (
                np.sqrt(mean.var(axis=1, ddof=1).mean(axis=0)),
                spread.mean(axis=(0, 1)),
                (mean - truth).mean(axis=(0, 1)),
            )
            row(
                name,
                kind,
                *(
                    "{:.1f} / {:.1f}".format(*100 * each / truth.mean(axis=(0, 1)))
                    for each in figures
                ),
            )
    print("\nEach cell is KFold / SupportKFold.")
