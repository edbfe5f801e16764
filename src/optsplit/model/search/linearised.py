"""Stand in for refits on a large table: near one good fit, a likelihood is weighted least squares.

Everything here is a sum over chunks of rows, so it also runs on Dask.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from optsplit.common.arrays import Array
from optsplit.frames.column import Columns
from optsplit.frames.table import Source
from optsplit.model.candidates import Candidates
from optsplit.model.design import Design
from optsplit.model.formula import Term
from optsplit.model.search.families import Family, point_of
from optsplit.model.search.newton import Point, minimise
from optsplit.model.search.refits import describe_fit
from optsplit.model.search.stepwise import Selection

ROUNDS = 3
# On each coefficient's square. Under separation, it keeps the weights from vanishing.
RIDGE = 1.0
LEAST_VARIANCE = 1e-8
NEAR = 0.2  # times the root of the rows: a deviance this near its least will do
BY_CHANCE = 4.0  # what a useless column gains in the deviance, given that AIC keeps it
HELD_BACK = 0.25  # under separation the penalty settles at half the deviance, and else far below it


@dataclass(frozen=True)
class Linearised:
    """A fit, and the least-squares problem whose solutions are the Newton steps from it."""

    family: Family
    design: Design
    coefficients: Array
    deviance: float = np.nan
    offset: float = np.nan  # the deviance, less the weighted squares of the working residuals
    converged: bool = True
    penalty: float = 0.0

    def __call__(self, chunk: Columns) -> tuple[Array, Array]:
        """Each row's working response and weight."""
        eta = self.coefficients @ self.design.matrix(chunk)[: self.design.width]
        found = self.family.residuals(self.family.observed(chunk), eta)
        weights = np.maximum(found.variances, LEAST_VARIANCE)
        return eta + found.values / weights, weights


def linearise(
    source: Source,
    candidates: Candidates,
    family: Family,
    terms: Collection[Term],
    guess: Selection | None = None,
) -> Linearised:
    """At the fit of these terms. A `guess` has the same terms, and is one Newton step to it."""
    design = Design(candidates, [term for term in candidates.terms if not term or term in terms])
    is_intercept = np.array([not term for term in design.terms], bool)[design.term_of_column]
    ridge, width = RIDGE * ~is_intercept, design.width
    tried: list[Linearised] = []

    def rows_of(chunk: Columns) -> tuple[Array, Array]:
        rows = design.matrix(chunk)[:width], family.observed(chunk)
        fitted = design.is_fitted(chunk)
        return rows if fitted.all() else (rows[0][:, fitted], rows[1][:, fitted])

    def evaluate(coefficients: Array) -> Point:
        def over_rows(summand: Callable[[Array, Array], Array], chunk: Columns) -> Array:
            matrix, observed = rows_of(chunk)
            return summand(observed, coefficients @ matrix)

        ready = family.given(lambda summand: source.total(partial(over_rows, summand), width))

        def sums(chunk: Columns) -> Array:
            matrix, observed = rows_of(chunk)
            found = ready.residuals(observed, coefficients @ matrix)
            point = point_of(matrix, coefficients, found)
            squares = found.values @ (found.values / np.maximum(found.variances, LEAST_VARIANCE))
            return np.concatenate(
                [[found.deviance, squares], point.slope, point.information.ravel()]
            )

        (deviance, squares), slope, information = np.split(
            source.total(sums, width), [2, 2 + width]
        )
        tried.append(Linearised(ready, design, coefficients, deviance, deviance - squares))
        information = information.reshape(width, width) + np.diag(ridge)
        return Point(
            coefficients,
            deviance + ridge @ coefficients**2,
            slope - ridge * coefficients,
            information,
        )

    start = evaluate(is_intercept * family.intercept if guess is None else guess.coefficients)
    best, converged = minimise(evaluate, start, _tolerance(source, family))
    fit = next(each for each in tried if each.coefficients is best.coefficients)
    return replace(fit, converged=converged, penalty=best.deviance - fit.deviance)


def _tolerance(source: Source, family: Family) -> float:
    return NEAR * min(source.n_rows, family.telling_rows) ** 0.5


def search_linearised(
    source: Source,
    candidates: Candidates,
    family: Family,
    start: Collection[Term],
    search: Callable[[Candidates], Selection],
) -> Selection:
    """Search near the fit of the `start` terms, and then near that of the terms found."""
    fit = linearise(source, candidates, family, start)
    for round_left in reversed(range(ROUNDS)):
        found = search(replace(candidates, working=fit))
        allowed = 2 * _tolerance(source, family) + BY_CHANCE * abs(found.p - fit.design.width)
        is_near = abs(found.misfit - fit.deviance) < allowed
        if is_near or found.terms == fit.design.terms or not round_left:
            break
        fit = linearise(source, candidates, family, found.terms, found)
    is_separated = family.share_left(fit.deviance) < 1 and fit.penalty > HELD_BACK * fit.deviance
    notes = describe_fit(found.terms, is_separated, is_separated, fit.converged)
    return replace(found, is_perfect=is_separated, notes=(*notes, *found.notes))
