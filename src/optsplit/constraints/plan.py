"""Plan from the merged census how many rows of each stratum each bucket gives to each part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array, dense_codes, first_rows, stable_order, sum_by
from optsplit.constraints import quotas
from optsplit.constraints.bucket import MARGINS, Bucket, Census
from optsplit.constraints.keys import TRAIN
from optsplit.constraints.margins import loosen
from optsplit.constraints.offers import Moves, Offer
from optsplit.frames.pieces import Pieces, stacked

MIXED_SHARE = 0.02  # groups mix a margin if more of the rows differ from their group's first
FEW_VALUES = 32  # of a margin, so that each can be looked after under groups


@dataclass(frozen=True)
class Share:
    """One bucket's share of the plan. Arrays have one entry for each of its combinations."""

    strata: Array  # combinations with the same code may trade their quotas
    quotas: Array  # x parts: the free rows to give
    pinned: Array  # the free rows to give to train besides, for their rare class
    averaged: Sequence[str]  # the margins that get no quotas, and are balanced as means


@dataclass(frozen=True)
class Plan:
    shares: list[Share]
    fixed: Pieces[Array]  # the part that each row must go to, or FREE
    totals: Array  # the rows in each part, as near to the sizes as keep allows
    pins_classes: bool


def make_plan(
    buckets: Pieces[Bucket],
    sizes: Sequence[int],
    rng: np.random.Generator,
    *,
    has_groups: bool,
    trains_classes: bool,
    holds_combinations: bool,
) -> Plan:
    def count(fixed: Pieces[Array]) -> Census:
        return buckets.map(lambda bucket, each: bucket.census(each, len(sizes)), fixed).merged()

    fixed = buckets.map(lambda bucket: bucket.kept)
    census = count(fixed)
    kept = census.counts[:, 1:].sum(axis=0)
    totals = kept + quotas.apportion((sizes - kept).clip(0), int(census.counts[:, 0].sum()))
    if len(buckets.numbers) > 1 and (moves := _place_large_units(buckets, census, sizes, rng)):
        fixed = buckets.map(moves.apply, fixed)
        census = count(fixed)
    pinned = np.zeros(len(census.bucket), np.int64)
    if trains_classes and not has_groups:
        pinned = _pin_rare_classes(census, sizes[TRAIN] / sum(sizes), rng)
    counts = census.counts.copy()
    counts[:, 0] -= pinned
    counts[:, 1 + TRAIN] += pinned

    margins = census.margins()
    counted = _counted_under_groups(margins, census) if has_groups else list(margins)
    strata = _strata([margins[name] for name in counted], counts.sum(axis=1))
    by_stratum = sum_by(strata, counts).astype(np.int64)
    crossed = [margins[name][first_rows(strata)] for name in counted] if len(counted) == 2 else []
    ideal = quotas.proportional(by_stratum.sum(axis=1), sizes)
    table = quotas.free_quotas(ideal, by_stratum[:, 1:], crossed, rng)
    if crossed and not holds_combinations:
        table = loosen(table, crossed, rng)

    owed, averaged = _hand_out(table, strata, counts[:, 0], rng), margins.keys() - counted
    starts = np.flatnonzero(np.diff(census.bucket)) + 1
    pieces = zip(*(np.split(each, starts) for each in (strata, owed, pinned)), strict=True)
    shares = [Share(codes, rows, pins, sorted(averaged)) for codes, rows, pins in pieces]
    return Plan(shares, fixed, totals, bool(pinned.any()))


def _place_large_units(
    buckets: Pieces[Bucket], census: Census, sizes: Sequence[int], rng: np.random.Generator
) -> Moves:
    """Place the units that are too large for their bucket's share of a part.

    From the largest down, each goes where it fits, with chances by the room that its class has.
    """
    least_share = min(sizes) / sum(sizes)

    def large(bucket: Bucket) -> Offer:
        rows = np.bincount(bucket.unit_of_row)
        is_large = rows > max(least_share * bucket.n_rows / 2, 1)
        return Offer.of(bucket, np.flatnonzero(is_large), bucket.kept)

    offer = buckets.map(large).merged(stacked)
    classes = dense_codes(np.append(census.keys[:, -1], offer.keys[:, -1]))
    counts, classes = (
        sum_by(classes[: len(census.keys)], census.counts),
        classes[len(census.keys) :],
    )
    room = quotas.proportional(counts.sum(axis=1), sizes) - counts[:, 1:]  # classes x parts
    labels, order = offer.labels.copy(), rng.permutation(len(classes))
    for unit in order[np.argsort(-offer.sizes[order], kind="stable")]:
        size, overall = offer.sizes[unit], room.sum(axis=0)
        chances = (overall >= min(size, overall.max())) * room[classes[unit]].clip(1e-9)
        labels[unit] = rng.choice(len(sizes), p=chances / chances.sum())
        room[classes[unit], labels[unit]] -= size
    return offer.moves(labels)


def _pin_rare_classes(census: Census, train_share: float, rng: np.random.Generator) -> Array:
    """Set aside for train one free row of each class that is too small to be sure of a place."""
    pinned = np.zeros(len(census.bucket), np.int64)
    rows, free, trained = census.counts.sum(axis=1), census.counts[:, 0], census.counts[:, 1]
    for codes in census.classes.T + 1:  # 0 is now a missing response
        is_rare = np.bincount(codes, rows) * train_share < 1
        is_lacking = (is_rare & (np.bincount(codes, trained + pinned) == 0))[codes] & (codes > 0)
        candidates = rng.permutation(np.repeat(np.flatnonzero(is_lacking), free[is_lacking]))
        room = max(free.sum() - pinned.sum() - 2, 0)  # something must be left to test
        pinned[candidates[np.unique(codes[candidates], return_index=True)[1]][:room]] += 1
    return pinned


def _counted_under_groups(margins: Mapping[str, Array], census: Census) -> list[str]:
    """Quotas need groups that lie in one stratum, and whole groups cannot meet two sets of them."""
    strays = dict(zip(MARGINS, census.strays.sum(axis=0) / census.counts.sum(), strict=True))
    ranked = list(margins)[::-1]  # the classes first ...
    ranked.sort(key=lambda name: margins[name].max() < FEW_VALUES)  # ... or too many for means
    return [name for name in ranked if strays[name] <= MIXED_SHARE][:1]


def _strata(margins: Sequence[Array], rows: Array) -> Array:
    """The code under which each entry of the census gets its quota."""
    if len(margins) == 2:  # sorted by the first, so that what a stratum carries over stays near
        return np.unique(margins[0] * len(rows) + margins[1], return_inverse=True)[1]
    if not margins:
        return np.zeros(len(rows), np.int64)
    # A stratum of one row is in proportion wherever it goes, so such rows may all swap.
    is_single = np.bincount(margins[0], rows) == 1
    return dense_codes(np.where(is_single[margins[0]], -1, margins[0]))


def _hand_out(table: Array, strata: Array, free: Array, rng: np.random.Generator) -> Array:
    """Divide each stratum's quotas among its entries, in proportion to their `free` rows."""
    if len(strata) == len(table):
        return table[strata]
    order, owed = stable_order(strata), np.zeros((len(strata), table.shape[1]), np.int64)
    strata, left = strata[order], free[order]
    for part in range(table.shape[1]):  # a systematic sample of the rows that are left
        available = table[:, part:].sum(axis=1).clip(1)
        before = np.cumsum(left) - left
        before -= before[first_rows(strata)][strata]
        offsets = rng.integers(available)[strata]
        low, high = (
            (rows * table[strata, part] + offsets) // available[strata]
            for rows in (before, before + left)
        )
        owed[order, part] = high - low
        left = left - (high - low)
    return owed
