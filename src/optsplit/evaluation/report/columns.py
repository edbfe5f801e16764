"""How one column differs between the parts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
lazy from scipy.stats import ks_2samp

from optsplit.common.arrays import Array
from optsplit.frames.column import Column
from optsplit.frames.profile import Profile
from optsplit.plots import Distribution

PLOTTED_LEVELS = 8
PLOTTED_BINS = 24
COMPARED_VALUES = 20_000  # of each part; the distance is then right to 0.00005


@dataclass(frozen=True)
class ColumnBalance:
    """Test against train. For a category, the difference is that of the level that differs most."""

    column: str
    kind: str
    standardised_difference: float
    distribution_distance: float  # Kolmogorov-Smirnov for numbers, total variation for categories
    missing_train: float
    missing_test: float


def compare_column(
    name: str, column: Column, profile: Profile, masks: Mapping[str, Array]
) -> tuple[ColumnBalance, Distribution]:
    is_present = ~column.missing
    values = {part: column.values[mask & is_present] for part, mask in masks.items()}
    missing = [1 - len(values[part]) / np.count_nonzero(masks[part]) for part in ("train", "test")]
    compare = _compare_numbers if column.levels is None else _compare_levels
    difference, distance, picture = compare(name, values, profile)
    if 1 in missing:
        difference = distance = np.nan
    return ColumnBalance(
        name, column.kind, float(difference), float(distance), *map(float, missing)
    ), picture


def _compare_numbers(
    name: str, values: dict[str, Array], profile: Profile
) -> tuple[float, float, Distribution]:
    for each in values.values():
        each.sort()
    train, test = values["train"], values["test"]
    difference = distance = 0.0
    if len(train) and len(test) and profile.varies:
        difference = (test.mean() - train.mean()) / profile.sd
        with np.errstate(divide="ignore"):  # in the p-value of single rows, which is not used
            distance = ks_2samp(_thinned(train), _thinned(test), method="asymp").statistic
    low, high = (profile.low, profile.high) if profile.present else (0.0, 0.0)
    if profile.is_whole and high - low <= PLOTTED_BINS:
        edges = low - 0.5 + np.arange(high - low + 2)
    else:
        edges = np.linspace(low, high, int(np.clip(len(test) ** 0.5, 5, PLOTTED_BINS)) + 1)
    shares = {
        part: np.diff([0, *np.searchsorted(each, edges[1:-1]), len(each)]) / max(len(each), 1)
        for part, each in values.items()
    }
    is_date = profile.kind == "time" and 1e8 < high < 1e11
    return difference, distance, Distribution(name, shares, edges, is_time=is_date)


def _thinned(values: Array) -> Array:
    """Evenly spaced quantiles of the sorted values."""
    count = min(len(values), COMPARED_VALUES)
    return values[((np.arange(count) + 0.5) * len(values) / count).astype(int)]


def _compare_levels(
    name: str, values: dict[str, Array], profile: Profile
) -> tuple[float, float, Distribution]:
    assert profile.levels is not None and profile.counts is not None
    shares = {
        part: np.bincount(codes, minlength=len(profile.levels)) / max(len(codes), 1)
        for part, codes in values.items()
    }
    gaps, pooled = shares["test"] - shares["train"], profile.counts / profile.present
    standardised = gaps / np.sqrt(np.maximum(pooled * (1 - pooled), 1e-12))
    shown = np.sort(np.argsort(-pooled, kind="stable")[:PLOTTED_LEVELS])
    picture = Distribution(
        name,
        {part: each[shown] for part, each in shares.items()},
        levels=profile.levels[shown].tolist(),
    )
    return standardised[np.abs(standardised).argmax()], np.abs(gaps).sum() / 2, picture
