"""How one column differs between the parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.stats import ks_2samp

from optsplit.common.arrays import Array
from optsplit.frames.column import Column
from optsplit.frames.profile import Profile
from optsplit.plots import Distribution

PLOTTED_LEVELS = 8
PLOTTED_BINS, TIMELINE_BINS = 24, 100
FINE_GRID = 50  # points to a bin, from which one more or less does not show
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
    n_bins = int(np.clip(len(test) ** 0.5, 5, PLOTTED_BINS))
    edges = _edges(np.concatenate([_thinned(train), _thinned(test)]), low, high, n_bins)
    shares = {
        part: np.diff([0, *np.searchsorted(each, edges[1:-1]), len(each)]) / max(len(each), 1)
        for part, each in values.items()
    }
    return difference, distance, Distribution(name, shares, edges, is_time=profile.is_date)


def _edges(values: Array, low: float, high: float, n_bins: int) -> Array:
    """Where the values lie on a grid, each bin holds as many of its points, or some would spike."""
    gaps = np.diff(np.unique(values))
    step = float(gaps.min()) if len(gaps) else 1.0
    n_points = (high - low) / step + 1
    if n_points > FINE_GRID * n_bins:
        return np.linspace(low, high, n_bins + 1)
    in_bin = 1 if n_points < PLOTTED_BINS + 1.5 else np.ceil(n_points / n_bins)
    return low + step * (in_bin * np.arange(np.ceil(round(n_points) / in_bin) + 1) - 0.5)


def timeline_of(
    name: str, column: Column, times: Array, labels: Array, parts: Sequence[str]
) -> Distribution | None:
    """Each part's rows over the `times`, in which a missing one is infinite."""
    is_known = np.isfinite(times)
    if not is_known.any():
        return None
    known = np.sort(times[is_known])
    edges = _edges(_thinned(known), known[0], known[-1], TIMELINE_BINS)
    counts = {
        part: np.histogram(times[is_known & (labels == at)], edges)[0]
        for at, part in enumerate(parts)
    }
    return Distribution(name, counts, edges, is_time=Profile.of(name, column).is_date)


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
