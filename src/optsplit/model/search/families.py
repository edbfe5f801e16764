"""The likelihoods of logistic, Poisson and Cox models.

`observed` is what a family reads from the rows: a few quantities x rows. `eta` is each row's linear
predictor, and a matrix is columns x rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
lazy from scipy.special import gammaln

from optsplit.common.arrays import Array, is_run_start
from optsplit.common.errors import OptsplitError
from optsplit.frames.column import Column, Columns
from optsplit.frames.profile import Profile
from optsplit.model.roles import Roles
from optsplit.model.search.newton import Point

LARGEST_ETA = 200.0  # so that exp and its square stay finite
TIME_BINS, TIME_RANGE = 1 << 13, 1e6  # of equal ratio, from the span of the times over this


class Residuals(NamedTuple):
    deviance: float
    values: Array  # observed less expected
    variances: Array


@dataclass(frozen=True)
class Family:
    name: ClassVar[str]
    title: ClassVar[str]
    has_baseline: ClassVar[bool] = (
        False  # in place of an intercept; it counts in p, but in no score
    )
    response: str
    profile: Profile

    @property
    def telling_rows(self) -> float:
        """Twice the rarer outcomes, where that limits the terms that the data can support."""
        return np.inf

    @property
    def intercept(self) -> float:
        """Of the model without terms."""
        raise NotImplementedError

    def observed(self, chunk: Columns) -> Array:
        raise NotImplementedError

    def residuals(self, observed: Array, eta: Array) -> Residuals:
        raise NotImplementedError

    def share_left(self, deviance: float) -> float:
        """Of the deviance without terms, for a family in which a perfect fit leaves none."""
        return 1.0

    def given(self, total: Callable[[Callable[[Array, Array], Array]], Array]) -> Family:
        """Ready to give `residuals`. `total` sums a function of (observed, eta) over all rows."""
        return self

    def exact(self, observed: Array) -> tuple[Array, Callable[[Array, Array], Point]]:
        """An order for these rows, and the likelihood of a matrix so ordered and coefficients."""

        def evaluate(matrix: Array, coefficients: Array) -> Point:
            return point_of(matrix, coefficients, self.residuals(observed, coefficients @ matrix))

        return np.arange(observed.shape[1]), evaluate


def point_of(matrix: Array, coefficients: Array, found: Residuals) -> Point:
    scaled = matrix * np.sqrt(found.variances)
    return Point(coefficients, found.deviance, matrix @ found.values, scaled @ scaled.T)


def is_event(column: Column, profile: Profile) -> Array:
    """The later of two values. A column of one number is all events."""
    return column.values == (profile.high if column.levels is None else 1)


def _share_of_events(profile: Profile) -> float:
    if profile.counts is not None:
        return float(profile.counts[1] / profile.present)
    return (profile.mean - profile.low) / (profile.high - profile.low) if profile.varies else 1.0


class Binomial(Family):
    name, title = "binomial", "logistic"

    @property
    def telling_rows(self) -> float:
        share = _share_of_events(self.profile)
        return round(2 * self.profile.present * min(share, 1 - share))

    @property
    def intercept(self) -> float:
        share = _share_of_events(self.profile)
        return float(np.log(share / (1 - share)))

    def share_left(self, deviance: float) -> float:
        share = _share_of_events(self.profile)
        entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
        return float(deviance / (2 * self.profile.present * entropy))

    def observed(self, chunk: Columns) -> Array:
        return np.where(is_event(chunk[self.response], self.profile), 1.0, -1.0)[None]

    def residuals(self, observed: Array, eta: Array) -> Residuals:
        against = -observed[0] * eta  # the log odds of the other class
        odds = np.exp(np.minimum(against, LARGEST_ETA))
        own = 1 / (1 + odds)
        other, losses = odds * own, np.maximum(np.log1p(odds), against)
        return Residuals(2 * float(losses.sum()), observed[0] * other, own * other)


class Poisson(Family):
    name, title = "poisson", "Poisson"

    @property
    def intercept(self) -> float:
        return float(np.log(self.profile.mean))

    def observed(self, chunk: Columns) -> Array:
        counts = np.nan_to_num(chunk[self.response].values)
        return np.array([counts, gammaln(counts + 1)])

    def residuals(self, observed: Array, eta: Array) -> Residuals:
        eta = np.minimum(eta, LARGEST_ETA)
        (counts, constants), means = observed, np.exp(eta)
        return Residuals(2 * float((means - counts * eta + constants).sum()), counts - means, means)


@dataclass(frozen=True)
class Cox(Family):
    """The `response` is the event. Row by row, the times are binned, and the model is Poisson's."""

    name, title, has_baseline = "cox", "Cox", True
    time: str
    times: Profile
    hazards: Array | None = None  # for each bin: the baseline's, its running sum, and log at risk

    @property
    def telling_rows(self) -> float:
        return round(2 * self.profile.present * _share_of_events(self.profile))

    @property
    def intercept(self) -> float:
        return 0.0

    def observed(self, chunk: Columns) -> Array:
        times = np.nan_to_num(chunk[self.time].values, nan=self.times.low)
        return np.array([times, is_event(chunk[self.response], self.profile)])

    def _bins(self, times: Array) -> Array:
        places = (times - self.times.low) / (self.times.high - self.times.low)
        return (np.log1p(TIME_RANGE * places) * ((TIME_BINS - 1) / np.log1p(TIME_RANGE))).astype(
            int
        )

    def given(self, total: Callable[[Callable[[Array, Array], Array]], Array]) -> Family:
        def sums(observed: Array, eta: Array) -> Array:
            bins, events, risks = self._bins(observed[0]), observed[1], _risks(eta)
            return np.array(
                [np.bincount(bins, w, TIME_BINS) for w in (events, risks, events * risks)]
            )

        events, leaving, dying = total(sums)
        at_risk = np.cumsum(leaving[::-1])[::-1] - dying / 2  # on average through the bin
        at_risk[events == 0] = 1
        hazards = events / at_risk
        return replace(self, hazards=np.array([hazards, hazards.cumsum(), np.log(at_risk)]))

    def residuals(self, observed: Array, eta: Array) -> Residuals:
        assert self.hazards is not None
        own, so_far, log_at_risk = self.hazards[:, self._bins(observed[0])]
        events, risks = observed[1], _risks(eta)
        expected = risks * (so_far - events * own / 2)
        deviance = 2 * float(events @ (log_at_risk - np.log(risks)))
        return Residuals(deviance, events - expected, expected)

    def exact(self, observed: Array) -> tuple[Array, Callable[[Array, Array], Point]]:
        """Efron's partial likelihood. The order is from the last time, and its events come last.

        So the rows at risk at an event are those before `stop`. Of the events tied with it, which
        begin at `start`, a share has `gone`.
        """
        order = np.lexsort((observed[1], -observed[0]))
        times, events = observed[:, order]
        rows = np.flatnonzero(events)
        ties = np.cumsum(is_run_start(times[rows])) - 1
        start, size = rows[is_run_start(ties)][ties], np.bincount(ties)[ties]
        stop, gone = start + size, (rows - start) / size

        def at_risk(values: Array) -> Array:
            sums = np.zeros((*values.shape[:-1], len(events) + 1))
            np.cumsum(values, axis=-1, out=sums[..., 1:])
            return (1 - gone) * sums.take(stop, axis=-1) + gone * sums.take(start, axis=-1)

        def evaluate(matrix: Array, coefficients: Array) -> Point:
            eta = coefficients @ matrix
            eta -= eta.max()
            risks = _risks(eta)
            totals = at_risk(risks)
            hazards = np.bincount(stop, (1 - gone) / totals, len(events) + 1)
            hazards += np.bincount(start, gone / totals, len(events) + 1)
            expected = risks * np.cumsum(hazards[:0:-1])[::-1]
            deviance = 2 * float(np.log(totals).sum() - eta @ events)
            point = point_of(matrix, coefficients, Residuals(deviance, events - expected, expected))
            means = at_risk(matrix * risks) / totals
            return replace(point, information=point.information - means @ means.T)

        return order, evaluate


def _risks(eta: Array) -> Array:
    return np.exp(eta.clip(-LARGEST_ETA, LARGEST_ETA))


def choose_family(name: str, roles: Roles, profiles: Mapping[str, Profile]) -> Family | None:
    """None for least squares."""
    responses = roles.response_columns(profiles)
    if roles.is_survival:
        if name != "auto":
            raise OptsplitError("A Surv() response has a Cox model. Leave family out.")
        time, event = responses
        return Cox(event, profiles[event], time, profiles[time])
    response, profile = responses[0], profiles[responses[0]]
    is_number = profile.levels is None
    has_two = profile.at_most_two_values if profile.levels is None else len(profile.levels) == 2
    if name == "gaussian" or (name == "auto" and not (has_two and len(responses) == 1)):
        return None
    if len(responses) > 1:
        raise OptsplitError(f"family={name!r} takes one response. Name one, or leave family out.")
    if name != "poisson" and has_two:
        return Binomial(response, profile)
    if name == "poisson" and is_number and profile.is_whole and profile.low >= 0:
        return Poisson(response, profile)
    needs = "counts: whole numbers from 0" if name == "poisson" else "two classes"
    raise OptsplitError(
        f"family={name!r} needs a response of {needs}, which {response!r} is not. Leave family out."
    )
