"""The response as the panel sees it, and what a prediction of it adds to a test score."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from optsplit.common.arrays import Array, first_rows
from optsplit.frames.table import Table
from optsplit.geometry.encoding import Encoding
from optsplit.model.roles import Roles

MOST_COLUMNS = 10  # the commonest classes, or random sums of many responses
SAMPLED_ROWS = 3000  # to which the regressions are fitted
RANKS = 1024  # steps in which a score is ranked
RAMPS = 3
SUREST = 1e-6  # no predicted chance is nearer to 0 or 1
ROUNDING = 1e-9
CAP = 40.0  # standard deviations; beyond it one wild row would use up the distances' resolution

# The standard deviation of each balanced quantity, tuned on the benchmarks' populations.
LOSS_WEIGHT = 1.2  # a squared error
CLASS_WEIGHT = 0.7  # a row's part in the AUC, in a score of many classes, or in a class's weight
LOG_LOSS_WEIGHT = 0.5
ERROR_WEIGHT = 0.2  # whether the wrong one of two classes is predicted
SHAPE_WEIGHT = 0.4  # the response and its square
RAMP_WEIGHT = 0.2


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

    def shown_among(self, labels: Array) -> Array:
        """The class of each column of `values`, given each row's class under any other name."""
        assert self.codes is not None
        return labels[first_rows(self.codes)][_shown(self.codes)]

    @cached_property
    def sample(self) -> Array:
        """Enough of the rows to fit to, rare classes in full. The table's order is random."""
        if self.codes is None or len(self.rows) <= SAMPLED_ROWS:
            return np.arange(min(len(self.rows), SAMPLED_ROWS))
        codes = self.codes.clip(max=MOST_COLUMNS)
        counts = np.bincount(codes)
        # Half is spread over the classes, and half goes by their sizes.
        quotas = SAMPLED_ROWS // 2 * (1 / len(counts) + counts / len(codes))
        firsts = [np.flatnonzero(codes == code)[: int(n)] for code, n in enumerate(quotas)]
        return np.sort(np.concatenate(firsts))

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
        if self.codes is not None:  # quotas settle the classes' counts, but not their weights
            weighted = () if self.weights is None else self.values.T
            return [self._scaled(each, CLASS_WEIGHT) for each in weighted]
        found = [self._scaled(_squared(self.values), SHAPE_WEIGHT)]
        n_ramps = RAMPS // self.values.shape[1]
        for column in self.values.T:
            found.append(self._scaled(column, SHAPE_WEIGHT))
            # Each ramp is a smooth stand-in for the share of the rows below one quantile.
            edges = _quantiles(column[self.sample], n_ramps + 2)[1:-1]
            found += [self._scaled(column.clip(*ends), RAMP_WEIGHT) for ends in pairwise(edges)]
        return found

    def contributions(self, predicted: Array) -> list[Array]:
        """What each row adds to the usual scores of a model that has `predicted` it."""
        if self.codes is None:
            return [self._scaled(_squared(self.values - predicted), LOSS_WEIGHT)]
        if not self.has_two_classes:
            brier = _squared(self.values - predicted.clip(0, 1))  # a linear fit overshoots
            is_wrong = predicted.argmax(axis=1) != self.codes
            return [self._scaled(each, CLASS_WEIGHT) for each in (brier, is_wrong)]
        chances, events = predicted[:, 0].clip(SUREST, 1 - SUREST), self.values[:, 0]
        log_loss = -np.log(np.maximum(np.abs(1 - events - chances), 1 / len(chances)))
        return [
            self._scaled(self._influence_on_auc(np.log(chances / (1 - chances))), CLASS_WEIGHT),
            self._scaled(self._centred_in_classes(log_loss), LOG_LOSS_WEIGHT),
            self._scaled((chances > 0.5) != events, ERROR_WEIGHT),
        ]

    def _influence_on_auc(self, scores: Array) -> Array:
        """The share of the other class that a row outranks (DeLong), over its own class's share."""
        assert self.codes is not None
        step = (scores.max() - scores.min()) / (RANKS - 1) + 1e-9
        cells = ((scores - scores.min()) / step).astype(np.intp) + RANKS * self.codes
        counts = np.bincount(cells, minlength=2 * RANKS).reshape(2, RANKS)
        totals = counts.sum(axis=1, keepdims=True)
        placements = ((counts.cumsum(axis=1) - counts / 2) / totals)[::-1] * [[-1], [1]]
        placements -= (placements * counts).sum(axis=1, keepdims=True) / totals
        return (placements * len(scores) / totals).astype(np.float32).take(cells)

    def _centred_in_classes(self, values: Array) -> Array:
        events = self.values[:, 0]
        among_events = np.einsum("i,i->", values, events, dtype=float)
        n_events = events.sum(dtype=float)
        among_others = (values.sum(dtype=float) - among_events) / (len(events) - n_events)
        return values - float(among_events / n_events - among_others) * events

    def _scaled(self, values: Array, weight: float) -> Array:
        """Centred, weighted by row and standardised. Mere rounding noise becomes zeros."""
        if self.weights is None or not self.weights.any():
            centred = np.subtract(values, float(values.mean(dtype=float)), dtype=np.float32)
        else:
            centred = (values - np.average(values, weights=self.weights)) * self.weights
        spread = float(np.einsum("i,i->", centred, centred, dtype=float) / len(centred)) ** 0.5
        centred *= weight / spread if spread > ROUNDING else 0.0
        return centred.clip(-weight * CAP, weight * CAP, out=centred)

    def unexplained(self, weights: Array) -> Array:
        """The table's `weights`, less what the response explains of them.

        Balancing the predictors under weights that depend on the response would leak it.
        """
        bins = self.codes
        if bins is None:
            edges = _quantiles(self.values[self.sample, 0], round(len(self.rows) ** (1 / 3)))
            bins = np.searchsorted(edges[:-1], self.values[:, 0])
        own, counts = weights[self.rows], np.bincount(bins)
        means = np.bincount(bins, own) / np.maximum(counts, 1)
        spare = len(own) - np.count_nonzero(counts)
        by_chance = np.square(own - means[bins]).sum() / max(spare, 1) * (len(own) - spare - 1)
        between = counts @ np.square(means - own.mean())
        if between <= by_chance or not spare:
            return weights
        shrinkage = 1 - by_chance / between  # as in James and Stein's estimator
        explained = 1 + shrinkage * (means / own.mean() - 1)
        weights = weights.copy()
        weights[self.rows] /= np.maximum(explained, 1e-9)[bins]
        return weights


def _shown(codes: Array) -> Array:
    """The classes that have a column: the commonest, or the rarer of two."""
    count = codes.max(initial=0) + 1
    return np.array([1]) if count == 2 else np.arange(min(count, MOST_COLUMNS))


def _squared(vectors: Array) -> Array:
    return np.einsum("ij,ij->i", vectors, vectors)


def _quantiles(values: Array, count: int) -> Array:
    """The ends of `count` equally full intervals."""
    return np.sort(values)[np.arange(count + 1) * (len(values) - 1) // count]
