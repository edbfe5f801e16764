"""A censored time as the panel sees it: its Kaplan-Meier curve, and a model's concordance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from optsplit.balance.panel.outcome import Outcome
from optsplit.common.arrays import Array
from optsplit.frames.table import Table
from optsplit.model.roles import Roles
from optsplit.model.search.families import is_event

STEPS = 256  # in which times and scores are ranked
CURVE_POINTS = 6  # times, with equal numbers of events between them
CURVE_WEIGHT, CONCORDANCE_WEIGHT = 0.35, 1.0


@dataclass(frozen=True)
class Survival(Outcome):
    """`values` are the log-rank scores: least squares on them is a Cox model's first step."""

    steps: Array  # each row's rank in time
    events: Array

    @classmethod
    def of(cls, table: Table, roles: Roles, weights: Array | None) -> Self:
        time, event = (table.columns[name] for name in roles.responses)
        rows = np.flatnonzero(~(time.missing | event.missing))
        events = is_event(event, table.profiles[roles.responses[1]])[rows]
        steps = _ranked(time.values[rows])
        scores = _accumulated(steps, events, np.ones(STEPS))
        values = (scores / (scores.std() if scores.any() else 1)).astype(np.float32)[:, None]
        return cls(rows, values, None, None if weights is None else weights[rows], steps, events)

    def shape(self) -> list[Array]:
        """Each row's influence on the Kaplan-Meier curve, at several times."""
        at_risk, ordered = _at_risk(self.steps), np.sort(self.steps[self.events])
        places = np.arange(1, CURVE_POINTS + 1) * (len(ordered) - 1) // CURVE_POINTS
        untils = np.unique(ordered[places]) if len(ordered) else ordered
        rates = ((np.arange(STEPS) <= until) / at_risk for until in untils)
        influences = (_accumulated(self.steps, self.events, each) for each in rates)
        return [self._scaled(len(self.rows) * each, CURVE_WEIGHT) for each in influences]

    def contributions(self, predicted: Array) -> list[Array]:
        """Each row's influence on Harrell's concordance."""
        cells = self.steps * STEPS + _ranked(predicted[:, 0])
        rows, events = (
            np.bincount(cells, each, STEPS**2).reshape(STEPS, STEPS) for each in (None, self.events)
        )
        # For each time and score: how many rows outlive it, and how many events precede it.
        later, earlier = rows[::-1].cumsum(axis=0)[::-1] - rows, events.cumsum(axis=0) - events
        below, above = (
            later.cumsum(axis=1) - later / 2,
            earlier[:, ::-1].cumsum(axis=1)[:, ::-1] - earlier / 2,
        )
        agreeing = self.events * below.take(cells) + above.take(cells)
        pairs = self.events * later.sum(axis=1)[self.steps] + earlier.sum(axis=1)[self.steps]
        concordance = agreeing.sum() / max(pairs.sum(), 1)
        return [self._scaled(agreeing - concordance * pairs, CONCORDANCE_WEIGHT)]


def _ranked(values: Array) -> Array:
    """From 0 to below STEPS, in equally full steps. The table's order is random."""
    sample = np.sort(values[: 64 * STEPS])
    edges = sample[np.arange(1, STEPS) * len(sample) // STEPS] if len(sample) else sample
    return np.searchsorted(edges, values, "right")


def _at_risk(steps: Array) -> Array:
    return np.maximum(np.bincount(steps, minlength=STEPS)[::-1].cumsum()[::-1], 1)


def _accumulated(steps: Array, events: Array, rates: Array) -> Array:
    """Each row's event less the hazard that it met, counting each step of time at its rate."""
    hazards = np.bincount(steps, events, STEPS) / _at_risk(steps)
    return events * rates[steps] - np.cumsum(hazards * rates)[steps]
