"""How far a test score may be from the score on fresh rows.

Other models' influences are known for every row. What they explain of this model's errs only as a
mean over all rows does, plus whatever imbalance the split left in it. The rest errs as a mean over
the test rows. Without such models, this is the usual standard error.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import nnls
lazy from scipy.special import expit, logit, stdtrit

from optsplit.common.arrays import Array, dense_codes
from optsplit.evaluation.score.metrics import Scale

UNITS_FOR_MODEL = 4  # tested, so that a model's part can be estimated
MOST_LEVERAGE = 0.9
# On the variance over all rows. Each row also trained the others' predictions, so they are not
# independent, and the true score moves with the rows trained on.
ALLOWANCE = 1.25


@dataclass(frozen=True)
class Spread:
    variance: float
    freedom: float  # few where a few rows decide the variance
    at_random: float  # the variance on a random test part of this size


def spread_of(
    influence: Array, is_test: Array, units: Array, others: Sequence[Array] = ()
) -> Spread:
    """`influence` is of the test rows; `others` and `units` (groups, copies) are of all rows."""
    n_rows, n_test = len(is_test), len(influence)
    tested = dense_codes(units[is_test])
    own, sizes = np.bincount(tested, influence), np.bincount(tested)
    if len(own) < 2:
        return Spread(np.nan, np.nan, np.nan)
    leverages, explained = sizes / n_test, np.zeros(n_rows)
    others = [each for each in others if each[is_test].std() > 0][: len(own) // UNITS_FOR_MODEL]
    if others and own.any():
        centred = (each[is_test] - each[is_test].mean() for each in others)
        known = np.column_stack([np.bincount(tested, each) for each in centred])
        slopes = nnls(known, own)[0]
        own, explained = own - known @ slopes, slopes @ np.array(others)
        leverages = leverages + np.square(np.linalg.qr(known[:, slopes > 0])[0]).sum(axis=1)
    # A slope that hangs on one unit is as uncertain as that unit, left out, shows it to be.
    left_out = (1 - leverages.clip(max=MOST_LEVERAGE)) ** (2 if explained.any() else 1)
    by_test = np.square(own / n_test) / left_out
    by_all = np.square(np.bincount(units, explained) / n_rows)
    shares = np.append(by_test, ALLOWANCE * by_all)
    variance = shares.sum() + explained[is_test].mean() ** 2
    freedom = 2 * variance**2 / np.square(shares).sum() if shares.any() else np.inf
    at_random = by_test.sum() + by_all.sum() * n_rows / n_test
    return Spread(float(variance), min(float(freedom), len(own) - 1), float(at_random))


def half_width(spread: Spread, level: float) -> float:
    return float(stdtrit(spread.freedom, (1 + level) / 2) * spread.variance**0.5)


def interval_of(
    estimate: float, spread: Spread, scale: Scale, level: float, n_decisive: int
) -> tuple[float, float]:
    """On a scale where the score has no bounds. A perfect share rests on `n_decisive` rows."""
    half = half_width(spread, level)
    if scale == "share" and (not half or estimate in (0, 1)):
        unseen = 1 - ((1 - level) / 2) ** (1 / n_decisive)  # could be missed in so many rows
        return max(estimate - unseen, 0.0), min(estimate + unseen, 1.0)
    if scale == "share":
        low, high = expit(logit(estimate) + np.array([-half, half]) / (estimate * (1 - estimate)))
        return float(low), float(high)
    error = estimate if scale == "error" else 1 - estimate
    # The ends are a factor either way, and 2 * half apart however large that is.
    factor = float(np.exp(np.arcsinh(half / error))) if error else 1.0
    low, high = error / factor, error * factor
    return (low, high) if scale == "error" else (1 - high, 1 - low)
