"""Find the p of a call, and explain it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from optsplit.common import limits
from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.common.workers import single_threaded_blas
from optsplit.frames.column import Columns
from optsplit.frames.profile import FREE_TEXT, IDENTIFIER, NESTED
from optsplit.frames.table import Source
from optsplit.model.candidates import Candidates
from optsplit.model.design import Design, term_name
from optsplit.model.ratio import Ratio
from optsplit.model.roles import Roles, columns_of
from optsplit.model.search.families import Family, choose_family
from optsplit.model.search.least_squares import Fit, reduce_rows
from optsplit.model.search.scores import Scorer
from optsplit.model.search.stepwise import Selection, search
from optsplit.model.search.strategy import Found, Strategy
from optsplit.options import Options

COMPLETE_SHARE = 0.9  # with this many complete rows, fit on those alone, as R does
UNMODELLED = {FREE_TEXT, IDENTIFIER, NESTED}  # a model may well use them: a text, an image's path
SEARCH_NAMES = {
    "aic": "stepwise AIC",
    "bic": "stepwise BIC",
    "cp": "stepwise Cp",
    "aicc": "stepwise AICc",
    None: "the full model",
}


@dataclass
class Model:
    """The model of one call. The search runs at most once, and only if something needs it."""

    source: Source
    roles: Roles
    options: Options

    @property
    def responses(self) -> dict[str, str]:
        classes = self.roles.classes(self.source.profiles)
        names = self.roles.response_columns(self.source.profiles)
        return {name: "classes" if name in classes else "numeric" for name in names}

    @property
    def can_be_fitted(self) -> bool:
        return bool(self.responses) and not self._constant_responses

    @property
    def _constant_responses(self) -> list[str]:
        names = list(self.responses)[: 1 if self.roles.is_survival else None]  # all may be events
        return [name for name in names if not self.source.profiles[name].varies]

    @property
    def selection(self) -> Selection:
        return self._searched[0]

    @property
    def least_squares(self) -> Fit:
        """The selected terms, fitted without weights."""
        found, _, candidates = self._searched
        if not found.fit.design.working:
            return found.fit
        reduced = reduce_rows(self.source, Design(candidates, found.terms), found.fit.n_rows)
        return search(Scorer(reduced, "aic"), None).fit

    def selected_design(self, known: Ratio | None) -> Design:
        """The selected terms. A `known` ratio from this search spares running it again."""
        candidates = self._candidates()[0]
        names = set((known if known and known.family else self._searched[1]).terms)
        return Design(
            candidates, [term for term in candidates.terms if not term or term_name(term) in names]
        )

    def ratio(self, degrees_of_freedom: float | None = None) -> Ratio:
        if degrees_of_freedom is not None:
            ratio = Ratio(max(1.0, degrees_of_freedom), reason="the estimator's degrees of freedom")
        elif self.options.p is not None:
            ratio = Ratio(self.options.p)
        elif not self.roles.responses:
            distinct = self.source.count_distinct() if self.roles.in_use else self.source.n_rows
            reason = (
                f"with no response named, a guess: the square root of {distinct:,} distinct rows"
            )
            ratio = Ratio(math.sqrt(distinct), reason=reason)
        elif not self.roles.predictors and UNMODELLED & set(self.roles.carried.values()):
            reason = (
                f"with no usable predictor, a guess: the square root of {self.source.n_rows:,} rows"
            )
            ratio = Ratio(math.sqrt(self.source.n_rows), reason=reason)
        else:
            ratio = self._searched[1]
        return replace(
            ratio,
            n_rows=self.source.n_rows,
            responses=self.responses,
            carried=dict(self.roles.carried),
        )

    @cached_property
    def _searched(self) -> tuple[Selection, Ratio, Candidates]:
        for name in self._constant_responses:
            raise OptsplitError(
                f"The response {name!r} has only one value, so there is no model to count. "
                "Choose another column, or pass p or test_size."
            )
        candidates, n_rows, is_expanded = self._candidates()
        family, notes = self._family()
        strategy = Strategy(self.source, n_rows, family, self.options.criterion)
        with single_threaded_blas():
            found = strategy.run(candidates, self.options.direction, is_expanded)
        selection = found.selection
        terms = tuple(term_name(term) for term in selection.terms if term)
        how = (
            "a forward search"
            if not found.selects_main_effects
            else SEARCH_NAMES[strategy.criterion]
        )
        reason = f"{how} kept {len(terms):,} of {sum(map(bool, candidates.terms)):,} terms"
        reason += f" in a {family.title} model" if family else ""
        reason += (
            f", and a ridge fit adds {found.p - selection.p:,}" if found.p > selection.p else ""
        )
        ratio = Ratio(
            max(found.p, 1),
            terms,
            selection.path[-1].score,
            selection.path,
            reason,
            notes=(*candidates.notes, *notes, *_describe(found, n_rows), *selection.notes),
            family=family.name if family else "gaussian",
            is_exact=found.is_exact,
        )
        return selection, ratio, candidates

    def _family(self) -> tuple[Family | None, list[str]]:
        family = choose_family(self.options.family, self.roles, self.source.profiles)
        criterion = self.options.criterion
        if family is None or criterion in ("aic", "bic", None):
            return family, []
        if self.roles.is_survival:
            raise OptsplitError(f"A Cox model has no criterion={criterion!r}. Use 'aic' or 'bic'.")
        return None, [f"A {family.title} model has no {criterion}, so least squares was used."]

    def _candidates(self) -> tuple[Candidates, int, bool]:
        options, profiles = self.options, self.source.profiles
        is_automatic, notes = options.formula is None, []
        degree = options.degree or (2 if is_automatic else 1)
        if (
            options.degree is None
            and math.comb(len(self.roles.predictors) + degree, degree) > limits.TERMS
        ):
            degree = 1
            notes.append("With so many predictors, no squares or products were tried.")
        responses = list(self.responses)
        predictors = [
            name for label in self.roles.predictors for name in columns_of(label, profiles)
        ]
        answered, complete = (
            self._count_complete(responses),
            self._count_complete(responses + predictors),
        )
        if answered < 2:
            raise OptsplitError(
                f"Too few rows have a response ({answered}) to fit a model. Pass p or test_size."
            )
        impute = complete < COMPLETE_SHARE * answered
        n_rows = answered if impute else complete
        if n_rows < self.source.n_rows:
            what = "with a response" if n_rows == answered else "that are complete"
            notes.append(
                f"The parameters are counted on the {n_rows:,} rows {what}; all rows are split."
            )
        candidates = Candidates.of(self.roles, profiles, degree, is_automatic, impute)
        return (
            replace(candidates, notes=(*candidates.notes, *notes)),
            n_rows,
            is_automatic or degree > 1,
        )

    def _count_complete(self, names: Sequence[str]) -> int:
        gappy = [name for name in names if self.source.profiles[name].missing]

        def count(chunk: Columns) -> Array:
            return np.array([np.logical_or.reduce([chunk[name].missing for name in gappy]).sum()])

        return self.source.n_rows - (int(self.source.total(count, 1)[0]) if gappy else 0)


def _describe(found: Found, n_rows: int) -> list[str]:
    notes = []
    if found.is_wide:
        what = "a square or product" if found.selects_main_effects else "a term"
        notes.append(
            f"Wide data: too many candidates for {n_rows:,} rows, so {what} needed strong evidence."
        )
    if not found.is_exact:
        notes.append(
            "The count is approximate: there are too many rows or terms to refit each model."
        )
    return notes
