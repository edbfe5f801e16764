"""Assemble the panel, and turn its predictions into the quantities to balance.

A test score is a mean over rows. Giving the parts equal means of each row's likely contribution
removes most of its error, and balances nothing else.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from optsplit.arrays import Array
from optsplit.balance.encoding import narrowed
from optsplit.balance.units import Losses
from optsplit.frames.column import take
from optsplit.frames.table import Table
from optsplit.model.candidates import Candidates
from optsplit.model.design import Design, multiply_rows
from optsplit.model.roles import Roles
from optsplit.panel.neighbours import Neighbours
from optsplit.panel.outcome import Outcome
from optsplit.panel.regression import Regression
from optsplit.workers import single_threaded_blas

#: From each row's fold to its prediction by a fit to the other folds: rows x columns.
Predictor: TypeAlias = Callable[[Array], Array]
#: The same for a user's estimator, which must be told the outcome's columns.
Learner: TypeAlias = Callable[[Outcome, Array], Array]

FOLDS = 10
LEARNER_FOLDS = 5
FEWEST_ROWS = 12
SIGNIFICANT = 2.0  # standard errors
RESCORED_ROWS = 6000
MOST_TERMS = 256  # columns; more are narrowed by random sums
MOST_PRODUCTS = 66
ROWS_FOR_PRODUCT = 12
QL = 1.0


def measure_losses(
    table: Table,
    roles: Roles,
    degree: int | None,
    outcome: Outcome,
    points: Array,
    together: Array | None,
    learner: Learner | None,
) -> Losses:
    """`together` has a code for each row, shared by those that will be in one part."""
    owners = (outcome.rows if together is None else together[outcome.rows]).astype(np.int32)
    steady = outcome.shape()
    predictors: list[Predictor] = []
    predictions: list[Array] = []
    is_pivotal = None
    if points.shape[1] and len(owners) >= FEWEST_ROWS:
        with single_threaded_blas():
            judge = _Judge(outcome, owners)
            predictors += _regressions(table, roles, degree, points, judge)
            predictions += [predict(owners % FOLDS) for predict in predictors]
            if learner and judge.passes(
                (own := learner(outcome, owners % LEARNER_FOLDS))[outcome.sample]
            ):
                steady += outcome.contributions(own)
        neighbours = Neighbours.find(points, owners, outcome, table.workers)
        expected = neighbours.expected()
        if judge.passes(expected[outcome.sample]):
            predictors.append(neighbours)
            predictions.append(expected)
            if outcome.codes is None and len(pivotal := neighbours.pivotal(expected)):
                is_pivotal = np.isin(np.arange(table.n_rows), outcome.rows[pivotal])

    def means(predictions: Sequence[Array]) -> Array:
        found = table.workers.map(outcome.contributions, predictions)
        columns = [*steady, *(column for each in found for column in each)]
        matrix = np.zeros((table.n_rows, len(columns)), np.float32)
        if columns:
            matrix[outcome.rows] = np.column_stack(columns)
        return matrix

    def rescore(folds: Array) -> Array:
        with single_threaded_blas():
            return means([predict(folds[outcome.rows]) for predict in predictors])

    is_rescored = predictors and table.n_rows <= RESCORED_ROWS
    return Losses(means(predictions), is_pivotal, rescore if is_rescored else None)


@dataclass(frozen=True)
class _Judge:
    """Keeps a model that predicts no better than chance off the panel.

    Its losses would differ only by the accidents of the data, which test would then share.
    """

    outcome: Outcome
    owners: Array

    def passes(self, predicted: Array) -> bool:
        """Whether held-out predictions of the sample covary with the response, beyond chance."""
        values = self.outcome.values[self.outcome.sample]
        products = (values - values.mean(axis=0)) * (predicted - predicted.mean(axis=0))
        by_owner = np.bincount(self.owners[self.outcome.sample], products.sum(axis=1))
        return bool(by_owner.sum() > SIGNIFICANT * np.sqrt(np.square(by_owner).sum()))


def _regressions(
    table: Table, roles: Roles, degree: int | None, points: Array, judge: _Judge
) -> list[Regression]:
    """A fit to the user's terms, and one that adds squares and products, if they beat chance."""
    outcome, folds = judge.outcome, judge.owners % FOLDS
    sample = outcome.rows[outcome.sample]
    terms, sampled = _standardised_terms(table, roles, degree, sample)
    # Next to nothing where rows are plenty, and heavy where they are fewer than the terms.
    penalties = np.full(len(sampled), len(sampled) ** 2 / len(sample))
    plain = Regression(terms, sampled, penalties, outcome, table.workers)
    found = [plain] if judge.passes(plain.trial(folds)) else []

    count = int((2 * min(MOST_PRODUCTS, len(sample) / ROWS_FOR_PRODUCT)) ** 0.5)
    values = outcome.values[outcome.sample]
    strengths = np.square(points[sample].T @ (values - values.mean(axis=0))).sum(axis=1)
    # Choosing the strongest coordinates of pure noise would fool the judge.
    chosen = np.argsort(-strengths * bool(found), kind="stable")[:count]
    pairs = np.column_stack(np.triu_indices(len(chosen)))

    def with_products(rows: Array, terms_of_rows: Array | None = None) -> Array:
        features = np.empty((len(sampled) + len(pairs), len(rows)))
        features[: len(sampled)] = terms(rows) if terms_of_rows is None else terms_of_rows
        factors = points.take(rows, axis=0).T[chosen].astype(float, order="C")
        multiply_rows(np.vstack([np.ones(len(rows)), factors]), pairs + 1, features[len(sampled) :])
        return features

    penalties = np.append(penalties, np.full(len(pairs), QL * len(pairs)))
    curved = Regression(
        with_products, with_products(sample, sampled), penalties, outcome, table.workers
    )
    return [*found, curved] if judge.passes(curved.trial(folds)) else found


def _standardised_terms(
    table: Table, roles: Roles, degree: int | None, sample: Array
) -> tuple[Callable[[Array], Array], Array]:
    """A function from rows to a constant and the centred terms (features x rows); its sample."""
    candidates = Candidates.of(roles, table.profiles, degree or 1, False, True)
    design = Design(candidates, candidates.terms)
    width = min(design.width, MOST_TERMS)

    def raw(rows: Array) -> Array:
        features = np.ones((1 + width, len(rows)))
        step = max(64, (1 << 22) // design.width)
        for start in range(0, len(rows), step):
            matrix = design.matrix(take(table.columns, rows[start : start + step]))[: design.width]
            features[1:, start : start + step] = narrowed(matrix.T, width).T
        return features

    sampled = raw(sample)
    centres = np.append(0, sampled[1:].mean(axis=1))[:, None]
    return lambda rows: raw(rows) - centres, sampled - centres
