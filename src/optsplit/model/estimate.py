"""Choose the search that suits the data, run it, and explain the p that it gives."""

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
from optsplit.frames.table import Source
from optsplit.model.candidates import Candidates
from optsplit.model.design import Design, term_name
from optsplit.model.least_squares import reduce_rows
from optsplit.model.ratio import Ratio
from optsplit.model.roles import Roles, columns_of
from optsplit.model.stepwise import Selection, search
from optsplit.model.wide import search_wide
from optsplit.options import Options

COMPLETE_SHARE = 0.9  # with this many complete rows, fit on those alone, as R does
AUTOMATIC_COLUMNS = 1_200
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
        return bool(self.responses) and all(
            self.source.profiles[name].varies for name in self.responses
        )

    @property
    def selection(self) -> Selection:
        return self._searched[0]

    def ratio(self, degrees_of_freedom: float | None = None) -> Ratio:
        if degrees_of_freedom is not None:
            ratio = Ratio(max(1.0, degrees_of_freedom), reason="the estimator's degrees of freedom")
        elif self.options.p is not None:
            ratio = Ratio(self.options.p)
        elif not self.roles.responses:
            distinct = self.source.count_distinct() if self.roles.in_use else self.source.n_rows
            reason = f"no response, so the square root of the {distinct:,} distinct rows"
            ratio = Ratio(math.sqrt(distinct), reason=reason)
        else:
            ratio = self._searched[1]
        return replace(
            ratio,
            n_rows=self.source.n_rows,
            responses=self.responses,
            carried=dict(self.roles.carried),
        )

    @cached_property
    def _searched(self) -> tuple[Selection, Ratio]:
        for name in self.responses:
            if not self.source.profiles[name].varies:
                raise OptsplitError(
                    f"The response {name!r} has only one value, so there is no model to count. "
                    "Choose another column, or pass p or test_size."
                )
        candidates, n_rows, is_expanded = self._candidates()
        with single_threaded_blas():
            found, how, notes = self._search(candidates, n_rows, is_expanded)
        if found.exact_term:
            notes.append(
                f"{found.exact_term} predicts the response exactly: a possible leak of the target."
            )
        terms = tuple(term_name(term) for term in found.terms if term)
        reason = f"{how} kept {len(terms):,} of {sum(map(bool, candidates.terms)):,} terms"
        p, score = max(found.path[-1].p, 1), found.path[-1].score
        return found, Ratio(p, terms, score, found.path, reason, notes=(*candidates.notes, *notes))

    def _search(
        self, candidates: Candidates, n_rows: int, is_expanded: bool
    ) -> tuple[Selection, str, list[str]]:
        """The selection, the name of the search that made it, and notes on that."""
        criterion, direction = self.options.criterion, self.options.direction
        design = Design(candidates, candidates.terms)
        supported = min(n_rows / (4 if is_expanded else 2), AUTOMATIC_COLUMNS)
        if criterion and direction == "auto" and design.width - 1 > max(supported, 1):
            note = (
                f"Wide data ({design.width:,} candidate columns, {n_rows:,} rows): searched up "
                "from the intercept, with a BIC penalty that grows with the candidates."
            )
            return search_wide(self.source, candidates, n_rows), "a forward search", [note]
        way_out = "Leave direction and criterion at their defaults, or use fewer terms."
        limits.check(design.width, limits.FULL_MODEL_COLUMNS, "model columns", way_out)
        reduced = reduce_rows(self.source, design, n_rows)
        found = search(reduced, criterion, "both" if direction == "auto" else direction)
        return found, SEARCH_NAMES[criterion], []

    def _candidates(self) -> tuple[Candidates, int, bool]:
        options, profiles = self.options, self.source.profiles
        is_automatic, notes = options.formula is None, []
        degree = options.degree or (2 if is_automatic else 1)
        if (
            options.degree is None
            and math.comb(len(self.roles.predictors) + degree, degree) > limits.TERMS
        ):
            degree = 1
            notes.append("Too many predictors to expand: p counts main effects only.")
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
            notes.append(f"p is estimated from the {n_rows:,} rows {what}; all rows are split.")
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
