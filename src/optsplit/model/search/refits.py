"""Score logistic, Poisson and Cox models by their likelihood, with all rows in memory.

R refits every candidate at every step. Here a Wald or score test ranks them, and only those that
could be the best are refitted.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np

from optsplit.common.arrays import Array
from optsplit.frames.table import Source, Table
from optsplit.model.formula import Term
from optsplit.model.search.families import Family
from optsplit.model.search.least_squares import Reduced
from optsplit.model.search.newton import Point, minimise, solve
from optsplit.model.search.projection import Projection
from optsplit.model.search.scores import Scorer, leak_note

CONVERGED = 1e-7  # in the deviance
SLACK = 2.5  # the factor within which a test is taken to predict the change in deviance
TIED = 1e-5  # a refit that could gain no more than this is not worth making
FAR_OFF = 30.0  # in the deviance
PERFECT = 1e-3  # of the deviance of a model without terms
DIVERGING = 0.5  # in some row's linear predictor: the next step, once the deviance has converged
RUNAWAY = 100.0  # the range of the linear predictor
SEPARATED = (
    "The terms predict some rows' outcome with certainty (separation), so some coefficients have "
    "no finite value. They count like the others."
)
UNCONVERGED = "A fit did not converge, so the count of parameters may be a little off."


class Refits(Scorer):
    """The projection that a search passes in only says which columns are independent."""

    def __init__(self, reduced: Reduced, criterion: str, source: Source, family: Family) -> None:
        super().__init__(reduced, criterion)
        design, self.q, self.family = reduced.design, 1, family

        def rows_of(table: Table) -> list[Array]:
            rows = np.vstack(
                [design.matrix(table.columns)[: design.width], family.observed(table.columns)]
            )
            return [rows.compress(design.is_fitted(table.columns), axis=1)]

        rows = np.hstack(source.tables.map(rows_of).merged())
        order, self._evaluate = family.exact(rows[design.width :])
        self._matrix = rows[: design.width].take(order, axis=1)
        is_intercept = np.array([not term for term in design.terms], bool)[design.term_of_column]
        self._has_coefficient = ~(is_intercept & family.has_baseline)
        self._null = self._evaluate(self._matrix, is_intercept * family.intercept)
        self._here, self._columns = self._null, np.zeros(0, bool)  # with every column's slope
        self._refitted: dict[bytes, Point] = {}  # by their columns, since the last move
        self._floors = np.zeros(len(design.terms))  # under the deviance with each term toggled
        self._has_term, self._converged = np.zeros(len(design.terms), bool), True

    def penalty(self, rank: Array | int) -> Array:
        return super().penalty(rank - self.family.has_baseline)

    def misfit(self, model: Projection) -> float:
        self._move_to(model)
        return self._here.deviance

    def changes(self, model: Projection, wanted: Array) -> tuple[Array, Array]:
        """As for least squares, but infinite for a term that cannot be the best."""
        self._move_to(model)
        ranks, scores = np.zeros(len(wanted), int), np.full(len(wanted), np.inf)
        for terms, rank, _ in model.changes(wanted):
            ranks[terms] = np.where(model.has_term[terms], -rank, rank)
        if (wanted & model.has_term & (ranks == 0)).any():  # which leaves first, at no cost
            return scores, ranks
        penalties = self.penalty(model.rank + ranks) - self.penalty(model.rank)
        bounds = np.where(ranks, self._least_changes(model, ranks) + penalties, np.inf)
        best = 0.0
        for term in np.argsort(bounds, kind="stable"):
            if bounds[term] > best - TIED:
                break
            self._floors[term] = self._refit(model.columns_after(term, ranks[term])).deviance
            scores[term] = self._floors[term] - self._here.deviance + penalties[term]
            best = min(best, scores[term])
        return scores, ranks

    def gain_beyond(self, terms: Collection[Term]) -> float:
        """Sparse columns can inflate the likelihood ratio or the score test, so take the less."""
        ratio = super().gain_beyond(terms)
        self._move_to(Projection.start(self.reduced, terms))
        full = Projection.start(self.reduced, self.reduced.design.terms)
        free = full.active[: full.width] & self._has_coefficient
        slope = self._here.slope[free]
        return min(ratio, float(slope @ solve(self._here.information[np.ix_(free, free)], slope)))

    def runs_away(self) -> bool:
        """Whether the full model's predictions pass all bounds. One empty cell does less."""
        self._move_to(Projection.start(self.reduced, self.reduced.design.terms))
        return not self._converged or np.ptp(self._here.coefficients @ self._matrix) > RUNAWAY

    def is_perfect(self, model: Projection) -> bool:
        return self.family.share_left(self.misfit(model)) < PERFECT

    def notes(self, model: Projection) -> list[str]:
        terms = [self.reduced.design.terms[at] for at in np.flatnonzero(model.has_term)]
        free = self._columns & self._has_coefficient
        step = solve(self._here.information[np.ix_(free, free)], self._here.slope[free])
        is_diverging = np.ptp(step @ self._matrix[free]) > DIVERGING
        return describe_fit(terms, self.is_perfect(model), is_diverging, self._converged)

    def _move_to(self, model: Projection) -> None:
        if (model.has_term & ~self._has_term).any():  # a smaller model never fits better
            self._floors[:] = 0
        self._floors[model.has_term != self._has_term] = 0
        self._has_term, columns = model.has_term.copy(), model.active[: model.width]
        if not np.array_equal(columns, self._columns):
            coefficients = np.zeros(model.width)
            coefficients[columns & self._has_coefficient] = self._refit(columns).coefficients
            self._here, self._columns = self._evaluate(self._matrix, coefficients), columns.copy()
            self._refitted = {}

    def _refit(self, columns: Array) -> Point:
        if (key := columns.tobytes()) not in self._refitted:
            free = np.flatnonzero(columns & self._has_coefficient)
            evaluate = partial(self._evaluate, self._matrix[free])
            start, converged = self._warm_start(free, evaluate), False
            if start.deviance <= self._null.deviance:
                found, converged = minimise(evaluate, start, CONVERGED)
            if not converged:
                afresh = evaluate(self._null.coefficients[free])
                found, converged = minimise(evaluate, afresh, CONVERGED)
            self._refitted[key], self._converged = found, self._converged and converged
        return self._refitted[key]

    def _warm_start(self, free: Array, evaluate: Callable[[Array], Point]) -> Point:
        """The least of the current fit's parabola. Under separation, that can be far off."""
        here, information = self._here, self._here.information[free]
        start = evaluate(
            solve(information[:, free], information @ here.coefficients + here.slope[free])
        )
        if start.deviance < here.deviance + FAR_OFF:
            return start
        return min(evaluate(here.coefficients[free]), start, key=lambda point: point.deviance)

    def _least_changes(self, model: Projection, ranks: Array) -> Array:
        """For each term, a value under the change in deviance if it were added or dropped."""
        tests = self._tests(model)
        own = np.bincount(model.term_of_column, self._columns, len(ranks))
        tests[model.has_term & (own != -ranks)] = 0  # aliased columns would take over
        by_tests = np.where(model.has_term, tests / SLACK, -tests * SLACK)
        return np.maximum(by_tests, self._floors - self._here.deviance)

    def _tests(self, model: Projection) -> Array:
        """Wald's statistic for each term in the model, and the score statistic for the others."""
        here, free = self._here, self._columns & self._has_coefficient
        inverse = solve(here.information[np.ix_(free, free)], np.eye(np.count_nonzero(free)))
        variances = here.information - here.information[:, free] @ inverse @ here.information[free]
        variances[np.ix_(free, free)] = inverse
        counts = free | ~model.has_term[model.term_of_column]
        values, variances = (
            np.where(free, here.coefficients, here.slope) * counts,
            variances * np.outer(counts, counts),
        )
        tests = np.zeros(len(model.has_term))
        for terms, columns in model.batches:
            spreads, axes = np.linalg.eigh(variances[columns[:, :, None], columns[:, None, :]])
            along = np.einsum("ijk,ij->ik", axes, values[columns])
            tests[terms] = (along**2 / np.maximum(spreads, 1e-12)).sum(axis=1)
        return tests


def describe_fit(
    terms: Sequence[Term], is_perfect: bool, is_diverging: bool, converged: bool
) -> list[str]:
    named = [term for term in terms if term]
    if is_perfect and len(named) == 1:
        return [leak_note(named[0])]
    return [SEPARATED] if is_diverging else [] if converged else [UNCONVERGED]
