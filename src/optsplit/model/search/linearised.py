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
SEPARATED = 0.03  # of the deviance is left


@dataclass(frozen=True)
class Linearised:
    """A fit, and the least-squares problem whose solutions are the Newton steps from it."""

    family: Family
    design: Design
    coefficients: Array
    deviance: float = np.nan
    offset: float = np.nan  # the deviance, less the weighted squares of the working residuals
    null_deviance: float = np.nan
    converged: bool = True

    def __call__(self, chunk: Columns) -> tuple[Array, Array]:
        """Each row's working response and weight."""
        eta = self.coefficients @ self.design.matrix(chunk)[: self.design.width]
        found = self.family.residuals(self.family.observed(chunk), eta)
        weights = np.maximum(found.variances, LEAST_VARIANCE)
        return eta + found.values / weights, weights


def linearise(
    source: Source, candidates: Candidates, family: Family, terms: Collection[Term]
) -> Linearised:
    """At the fit of these terms."""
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

    start = evaluate(is_intercept * family.intercept)
    best, converged = minimise(evaluate, start, _tolerance(source, family))
    fit = next(each for each in tried if each.coefficients is best.coefficients)
    return replace(fit, null_deviance=start.deviance, converged=converged)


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
    terms = {(), *start}
    for _ in range(ROUNDS):
        fit = linearise(source, candidates, family, terms)
        found = search(replace(candidates, working=fit))
        is_near = abs(found.misfit - fit.deviance) < 2 * _tolerance(source, family)
        if is_near or {(), *found.terms} == terms:
            break
        terms = {(), *found.terms}
    share = fit.deviance / fit.null_deviance if family.name == "binomial" else 1.0
    notes = describe_fit(found.terms, share, share < SEPARATED, fit.converged)
    return replace(found, notes=tuple(notes))
