"""The response as the panel sees it, and what a prediction of it adds to a test score."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optsplit.arrays import Array, places_in_runs, stable_order
from optsplit.balance.encoding import Encoding
from optsplit.frames.table import Table
from optsplit.model.roles import Roles

MOST_COLUMNS = 10  # the commonest classes, or random sums of many responses
SAMPLED_ROWS = 20_000
QUANTILES = 64
WAVES = 3
CAP = 40.0  # standard deviations; beyond it one wild row would use up the distances' resolution
LOSS_WEIGHT = 1.2
CLASS_WEIGHT = 0.7
ERROR_WEIGHT = 0.2
SHAPE_WEIGHT = 0.4
SPREAD_WEIGHT = 0.4


@dataclass(frozen=True)
class Outcome:
    """Arrays have one entry for each of `rows`, the table's rows that have a response."""

    rows: Array
    values: Array  # rows x columns: standardised numbers, or indicators of classes
    codes: Array | None  # each row's class, from the commonest, if the response is classes
    weights: Array | None

    @classmethod
    def of(cls, table: Table, roles: Roles, weights: Array | None) -> Outcome:
        names = roles.response_columns(table.profiles)
        is_missing = np.logical_and.reduce([table.columns[name].missing for name in names])
        rows, codes = np.flatnonzero(~is_missing), None
        if len(names) == 1 and roles.classes(table.profiles):
            codes = table.columns[names[0]].as_category().values[rows]
            codes = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]
            values = (codes[:, None] == _shown(codes)).astype(np.float32)
        else:
            values = Encoding(names, table.profiles, MOST_COLUMNS).of_table(table)[rows]
        return cls(rows, values, codes, None if weights is None else weights[rows])

    @property
    def has_two_classes(self) -> bool:
        return self.codes is not None and self.codes.max() == 1

    @property
    def shown_classes(self) -> Array:
        assert self.codes is not None
        return _shown(self.codes)

    @cached_property
    def sample(self) -> Array:
        """Enough of the rows to fit to, rare classes in full. The table's order is random."""
        if self.codes is None or len(self.rows) <= SAMPLED_ROWS:
            return np.arange(min(len(self.rows), SAMPLED_ROWS))
        codes = self.codes.clip(max=MOST_COLUMNS)
        order = stable_order(codes)
        return np.sort(order[places_in_runs(codes[order]) < SAMPLED_ROWS // (codes.max() + 1)])

    @cached_property
    def sample_weights(self) -> Array:
        """How many rows each of the sample stands for, relative to the average."""
        if self.codes is None:
            return np.ones(len(self.sample))
        codes = self.codes.clip(max=MOST_COLUMNS)
        stands_for = (np.bincount(codes) / np.bincount(codes[self.sample]))[codes[self.sample]]
        return stands_for / stands_for.mean()

    def shape(self) -> list[Array]:
        """Quantities whose means pin down the response's own distribution."""
        if self.codes is not None:  # their counts are settled by quotas, but not their weights
            return [
                self._scaled(each, CLASS_WEIGHT)
                for each in self.values.T
                if self.weights is not None
            ]
        found = [self._scaled(np.square(self.values).sum(axis=1), SPREAD_WEIGHT)]
        for column in self.values.T:
            angles = np.pi * _share_below(column, column[self.sample])
            found.append(self._scaled(column, SHAPE_WEIGHT))
            # The energy distance on a line weighs the k-th wave of the ranks by about 1 / k.
            for k in range(2, 2 + WAVES // self.values.shape[1]):
                found.append(self._scaled(np.cos(k * angles), SHAPE_WEIGHT / k))
        return found

    def contributions(self, predicted: Array) -> list[Array]:
        """What each row adds to the usual scores of a model that has `predicted` it."""
        if self.codes is None:
            return [self._scaled(np.square(self.values - predicted).sum(axis=1), LOSS_WEIGHT)]
        if not self.has_two_classes:
            brier = np.square(self.values - predicted).sum(axis=1)
            is_wrong = predicted.argmax(axis=1) != self.codes
            return [self._scaled(each, CLASS_WEIGHT) for each in (brier, 1.0 * is_wrong)]
        chances, is_event = predicted[:, 0], self.codes == 1
        log_loss = -np.log(np.where(is_event, chances, 1 - chances).clip(1 / len(chances), 1))
        return [
            self._scaled(self._influence_on_auc(chances), CLASS_WEIGHT),
            self._scaled(self._centred_in_classes(log_loss), CLASS_WEIGHT),
            self._scaled(1.0 * ((chances > 0.5) != is_event), ERROR_WEIGHT),
        ][: 3 if ERROR_WEIGHT else 2]

    def _influence_on_auc(self, scores: Array) -> Array:
        """The share of the other class that a row outranks (DeLong), over its own class's share."""
        is_event, influence = self.codes == 1, np.empty(len(scores))
        for own, sign in ((is_event, 1), (~is_event, -1)):
            others = scores[self.sample[~own[self.sample]]]
            influence[own] = sign * _share_below(scores[own], others) / own.mean()
        return self._centred_in_classes(influence)

    def _centred_in_classes(self, values: Array) -> Array:
        assert self.codes is not None
        return values - (np.bincount(self.codes, values) / np.bincount(self.codes))[self.codes]

    def _scaled(self, values: Array, weight: float) -> Array:
        """Centred, weighted by row and standardised. Mere rounding noise becomes zeros."""
        if self.weights is None or not self.weights.any():
            centred = values - values.mean(dtype=float)
        else:
            centred = (values - np.average(values, weights=self.weights)) * self.weights
        spread = np.sqrt(np.square(centred).mean())
        scale = 1 / spread if spread > 1e-9 else 0.0
        return (weight * (centred * scale).clip(-CAP, CAP)).astype(np.float32)

    def unexplained(self, weights: Array) -> Array:
        """The table's `weights`, less what the response explains of them.

        Balancing the predictors under weights that depend on the response would leak it.
        """
        bins = self.codes
        if bins is None:
            ranks = _share_below(self.values[:, 0], self.values[self.sample, 0])
            bins = (ranks * len(ranks) ** (1 / 3)).astype(np.intp)
        own, counts = weights[self.rows], np.bincount(bins)
        means = np.bincount(bins, own) / np.maximum(counts, 1)
        spare = len(own) - np.count_nonzero(counts)
        by_chance = np.square(own - means[bins]).sum() / max(spare, 1) * (len(own) - spare - 1)
        between = counts @ np.square(means - own.mean())
        if between <= by_chance or not spare:
            return weights
        explained = 1 + (1 - by_chance / between) * (
            means / own.mean() - 1
        )  # shrunk, as James-Stein
        weights = weights.copy()
        weights[self.rows] /= np.maximum(explained, 1e-9)[bins]
        return weights


def _shown(codes: Array) -> Array:
    """The classes that have a column: the commonest, or the rarer of two."""
    count = codes.max(initial=0) + 1
    return np.array([1]) if count == 2 else np.arange(min(count, MOST_COLUMNS))


def _share_below(values: Array, reference: Array) -> Array:
    """About what share of `reference` lies below each value, with ties counting half."""
    step = len(reference) // (4 * QUANTILES) + 1
    knots, counts = np.unique(np.sort(reference)[step // 2 :: step], return_counts=True)
    return np.interp(values, knots, (np.cumsum(counts) - counts / 2) / counts.sum())
