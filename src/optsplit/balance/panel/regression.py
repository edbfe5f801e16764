"""Ridge regression in which each row is predicted by the fit to the other folds.

For two classes it is logistic, and one Newton step from the whole fit stands in for each refit.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from optsplit.balance.panel.outcome import Outcome
from optsplit.common.arrays import Array, spans
from optsplit.common.workers import Workers

NEWTON_STEPS = 12
LONGEST_STEP = 1.5  # in the typical row's log odds; a longer one can overshoot
CONVERGED = 0.4  # after so short a step, the folds' own step is enough
LEAST_VARIANCE = 1e-5
CHUNK_CELLS = 1 << 18
TINY = 1e-8  # the penalty that keeps a constant feature from making the fit singular


class Regression:
    """`features` gives a features x rows matrix for rows of the table; the first feature is 1.

    `sampled` is that matrix for the outcome's sample. `penalties` are for features of variance 1.
    """

    def __init__(
        self,
        features: Callable[[Array], Array],
        sampled: Array,
        penalties: Array,
        outcome: Outcome,
        workers: Workers,
    ) -> None:
        self.features, self.sampled, self.penalties = features, sampled, penalties
        self._outcome, self._workers = outcome, workers

    def __call__(self, folds: Array) -> Array:
        """The predictions of all the outcome's rows: rows x columns."""
        outcome, fits = self._outcome, self._fit(folds)
        if len(outcome.sample) == len(folds):
            return self._predict(fits, self.sampled, folds)

        def predict(rows: slice) -> Array:
            return self._predict(fits, self.features(outcome.rows[rows]), folds[rows])

        chunks = spans(len(folds), max(512, CHUNK_CELLS // len(self.sampled)))
        return np.vstack(self._workers.map(predict, chunks))

    def _predict(self, fits: Array, features: Array, folds: Array) -> Array:
        by_every_fit = features.T @ fits.reshape(len(fits), -1)
        own = np.arange(len(folds)) * fits.shape[1] + folds
        predicted = by_every_fit.reshape(-1, fits.shape[2]).take(own, axis=0).astype(np.float32)
        return _chances(predicted) if self._outcome.has_two_classes else predicted

    def _fit(self, folds: Array) -> Array:
        """For each fold, the least-squares fit to the others: features x folds x columns."""
        rows, ridge = self._problem
        own, width = folds[self._outcome.sample], len(ridge)
        parts = (rows.compress(own == fold, axis=0) for fold in range(folds.max() + 1))
        grams = np.array([part.T @ part for part in parts])[:, :width]
        others = grams.sum(axis=0) - grams
        fits = np.linalg.solve(others[..., :width] + np.diag(ridge), others[..., width:])
        return np.ascontiguousarray(fits.transpose(1, 0, 2))

    @cached_property
    def _problem(self) -> tuple[Array, Array]:
        """The weighted sample, as rows x (features, then targets), and the ridge's diagonal."""
        targets, weights = self._outcome.values[self._outcome.sample], self._outcome.sample_weights
        penalties = self.penalties
        if self._outcome.has_two_classes:
            # A class's variance is at most 1 / 4, and a penalty of 1 copes with separation.
            penalties = np.maximum(penalties / 4, 1)
        ridge = penalties * self.sampled.var(axis=1) + TINY
        if self._outcome.has_two_classes:
            targets, weights = _linearised(self.sampled, targets[:, 0], weights, ridge)
        rows = np.hstack([self.sampled.T, targets])
        return np.multiply(rows, np.sqrt(weights)[:, None], order="C"), ridge


def _linearised(features: Array, events: Array, counts: Array, ridge: Array) -> tuple[Array, Array]:
    """The targets and weights of a logistic fit's last least-squares step."""
    share, fit = events @ counts / counts.sum(), np.zeros(len(features))
    fit[0] = np.log(share / (1 - share))
    moved = np.inf
    for _ in range(NEWTON_STEPS):
        odds = fit @ features
        chances = _chances(odds)
        variances = np.maximum(chances * (1 - chances), LEAST_VARIANCE)
        weights = counts * variances
        if moved < CONVERGED:
            break
        scaled = features * np.sqrt(weights)
        slope = features @ (counts * (events - chances)) - ridge * fit
        step = np.linalg.solve(scaled @ scaled.T + np.diag(ridge), slope)
        moved = np.sqrt(np.square(step @ scaled).sum() / weights.sum())
        fit += step / max(1, moved / LONGEST_STEP)
    return (odds + (events - chances) / variances)[:, None], weights


def _chances(log_odds: Array) -> Array:
    return 1 / (1 + np.exp(-log_odds.clip(-30, 30)))
