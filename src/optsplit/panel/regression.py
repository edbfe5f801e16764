"""Ridge regression in which each row is predicted by the fit to the other folds.

For two classes it is logistic, and one Newton step from the whole fit stands in for each refit.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from optsplit.arrays import Array, spans
from optsplit.panel.outcome import Outcome
from optsplit.workers import Workers

NEWTON_STEPS = 12
LONGEST_STEP = 6.0  # in log odds; a longer one can overshoot
CONVERGED = 0.05
CHUNK_CELLS = 1 << 17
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
        self._features, self._sampled, self._penalties = features, sampled, penalties
        self._outcome, self._workers = outcome, workers
        self._variances = sampled.var(axis=1)
        self._values = outcome.values[outcome.sample].astype(float)

    def trial(self, folds: Array) -> Array:
        """Least-squares predictions of the sample, none of which has seen its own fold."""
        folds = folds[self._outcome.sample]
        fits = self._fit(self._values, np.ones(len(folds)), self._penalties, folds)
        return _predict(fits, self._sampled, folds)

    def __call__(self, folds: Array) -> Array:
        """The predictions of all the outcome's rows: rows x columns."""
        outcome = self._outcome
        if outcome.has_two_classes:
            problem = self._linearised
        else:
            problem = self._values, outcome.sample_weights, self._penalties
        fits = self._fit(*problem, folds[outcome.sample], int(folds.max()) + 1)
        if len(outcome.sample) == len(folds):
            predicted = _predict(fits, self._sampled, folds)
        else:
            predicted = np.vstack(
                self._workers.map(
                    lambda rows: _predict(fits, self._features(outcome.rows[rows]), folds[rows]),
                    spans(len(folds), max(512, CHUNK_CELLS // len(self._sampled))),
                )
            )
        return _chances(predicted) if outcome.has_two_classes else predicted

    def _fit(
        self, targets: Array, weights: Array, penalties: Array, folds: Array, n_folds: int = 0
    ) -> Array:
        """For each fold, weighted least squares on the others: folds x features x columns."""
        width = len(self._sampled)
        both = np.vstack([self._sampled, targets.T]) * np.sqrt(weights)
        parts = (both.compress(folds == k, axis=1) for k in range(n_folds or folds.max() + 1))
        grams = np.array([part @ part.T for part in parts])[:, :width]
        others = grams.sum(axis=0) - grams
        ridge = np.diag(penalties * self._variances + TINY)
        return np.linalg.solve(others[..., :width] + ridge, others[..., width:])

    @cached_property
    def _linearised(self) -> tuple[Array, Array, Array]:
        """The targets, weights and penalties of the logistic fit's last least-squares step."""
        features, events, counts = self._sampled, self._values[:, 0], self._outcome.sample_weights
        # A class's variance is at most 1 / 4, and a penalty of 1 copes with separation.
        penalties = np.maximum(self._penalties / 4, 1)
        ridge = penalties * self._variances + TINY
        share, fit = np.average(events, weights=counts), np.zeros(len(features))
        fit[0] = np.log(share / (1 - share))
        for _ in range(NEWTON_STEPS):
            odds = fit @ features
            chances = _chances(odds)
            variances = np.maximum(chances * (1 - chances), 1e-5)
            scaled = features * np.sqrt(counts * variances)
            slope = features @ (counts * (events - chances)) - ridge * fit
            step = np.linalg.solve(scaled @ scaled.T + np.diag(ridge), slope)
            change = np.abs(step @ features)
            if np.average(change, weights=counts * variances) < CONVERGED:
                break
            fit += step / max(1, np.quantile(change, 0.99) / LONGEST_STEP)
        return (odds + (events - chances) / variances)[:, None], counts * variances, penalties


def _predict(fits: Array, features: Array, folds: Array) -> Array:
    by_every_fit = features.T @ np.hstack(list(fits))
    return by_every_fit.reshape(len(folds), len(fits), -1)[np.arange(len(folds)), folds]


def _chances(log_odds: Array) -> Array:
    return 1 / (1 + np.exp(-log_odds.clip(-30, 30)))
