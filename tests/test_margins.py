import numpy as np
import pandas as pd
import pytest
from helpers import parts_of, regression, worst_proportion

from optsplit.constraints.margins import loosen


@pytest.mark.parametrize("seed", range(10))
def test_strata_and_classes_each_hold_in_every_fold(seed):
    rng = np.random.default_rng(seed)
    n, n_folds = rng.integers(60, 600), rng.integers(2, 8)
    frame = regression(n).assign(s=rng.geometric(0.08, n), y=rng.geometric(0.4, n).astype(str))
    folds = frame.optsplit.folds(int(n_folds), target="y", strata="s")
    fold_of = np.argmax([fold.labels for fold in folds], axis=0)
    assert worst_proportion(frame.s, fold_of) <= 1 and worst_proportion(frame.y, fold_of) <= 1


def test_both_hold_for_very_many_combinations(rng):
    n = 40_000
    frame = regression(n).assign(s=rng.integers(0, 3000, n), y=rng.integers(0, 8, n).astype(str))
    parts = parts_of(frame, "y ~ a + b", strata="s", test_size=0.23, validation=0.1)
    assert worst_proportion(frame.s, parts) <= 1 and worst_proportion(frame.y, parts) <= 1


def test_loosened_combinations_vary_as_at_random_within_the_same_margins(rng):
    margins = list(np.divmod(np.arange(90), 3))  # 30 strata x 3 classes
    table = np.tile([80, 20], (90, 1))
    loosened = loosen(table, margins, rng)
    assert (loosened.sum(axis=1) == 100).all()
    for codes in margins:
        assert pd.DataFrame(loosened - table).groupby(codes).sum().eq(0).all(axis=None)
    assert loosened[:, 1].var() == pytest.approx(100 * 0.2 * 0.8 * (2 / 3), rel=0.4)
