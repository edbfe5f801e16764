"""Choose the search that suits the table's size, and run it. Nothing else decides."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from optsplit.common import limits
from optsplit.frames.profile import WIDE_EMBEDDING
from optsplit.frames.table import Source
from optsplit.model.candidates import Candidates
from optsplit.model.design import Design
from optsplit.model.formula import Term
from optsplit.model.search.families import Family
from optsplit.model.search.least_squares import reduce_rows
from optsplit.model.search.linearised import linearise, search_linearised
from optsplit.model.search.refits import Refits
from optsplit.model.search.ridge import ridge_parameters
from optsplit.model.search.scores import Scorer
from optsplit.model.search.stepwise import Selection, search
from optsplit.model.search.wide import search_wide

AUTOMATIC_COLUMNS = 1_200
# Exact refits take time in proportion to rows x terms x (columns + OVERHEAD)², up to this.
REFIT_WORK, OVERHEAD = 1e9, 20


@dataclass(frozen=True)
class Found:
    selection: Selection
    is_exact: bool = True  # or else the family's fits were linearised
    is_wide: bool = False
    selects_main_effects: bool = True  # by the user's criterion
    shrunk: int = 0  # the parameters that a ridge fit adds


@dataclass(frozen=True)
class Strategy:
    source: Source
    n_rows: int  # that are fitted
    family: Family | None  # None for least squares
    criterion: str | None

    def run(self, candidates: Candidates, direction: str, is_expanded: bool) -> Found:
        if direction != "auto" or not self.criterion:
            return self._stepwise(candidates, direction if self.criterion else None)
        embeddings = [term for term in candidates.main_effects if _is_embedding(candidates, term)]
        others = candidates.only(set(candidates.terms) - set(embeddings))
        if self._supports(others, 4 if is_expanded else 2):
            found = self._stepwise(others, "both")
        else:
            found = self._wide(others)
        kept = found.selection.terms
        shrunk = embeddings if found.selects_main_effects else candidates.main_effects
        if not (shrunk := [term for term in shrunk if term and term not in kept]):
            return found
        if self.family:
            candidates = replace(
                candidates, working=linearise(self.source, candidates, self.family, kept)
            )
        added = ridge_parameters(self.source, candidates, kept, shrunk, self.n_rows)
        return replace(found, shrunk=added)

    def _supports(self, candidates: Candidates, rows_for_column: int) -> bool:
        """Whether there are rows enough for a criterion to choose among all the columns."""
        rows = min(self.n_rows, self.family.telling_rows) if self.family else self.n_rows
        width = Design(candidates, candidates.terms).width
        return width - 1 <= max(1, min(rows / rows_for_column, AUTOMATIC_COLUMNS))

    def _wide(self, candidates: Candidates) -> Found:
        """The main effects alone, and then any further term whose evidence is overwhelming."""
        main_effects, base = candidates.only(candidates.main_effects), None
        if self._supports(main_effects, 2):
            base = self._stepwise(main_effects, "both")
        elif len(main_effects.terms) < len(candidates.terms):
            base = self._wide(main_effects)
        if base and len(main_effects.terms) == len(candidates.terms):
            return base
        kept = base.selection.terms if base else ()
        extend = partial(search_wide, self.source, n_rows=self.n_rows, kept=kept)
        if self.family:
            found = search_linearised(self.source, candidates, self.family, kept, extend)
        else:
            found = extend(candidates)
        if base is None:
            return Found(found, not self.family, is_wide=True, selects_main_effects=False)
        if set(found.terms) <= set(kept):
            return replace(base, is_wide=True)
        return replace(base, selection=found, is_exact=not self.family, is_wide=True)

    def _stepwise(self, candidates: Candidates, direction: str | None) -> Found:
        design, criterion = Design(candidates, candidates.terms), self.criterion or "aic"
        way_out = "Leave direction and criterion at their defaults, or use fewer terms."
        limits.check(design.width, limits.FULL_MODEL_COLUMNS, "model columns", way_out)

        def by_least_squares(chosen: Candidates) -> Selection:
            reduced = reduce_rows(self.source, Design(chosen, chosen.terms), self.n_rows)
            return search(Scorer(reduced, criterion), direction)

        if self.family is None:
            return Found(by_least_squares(candidates))
        if self.n_rows * len(design.terms) * (design.width + OVERHEAD) ** 2 <= REFIT_WORK:
            reduced = reduce_rows(self.source, design, self.n_rows)
            return Found(search(Refits(reduced, criterion, self.source, self.family), direction))
        start: Collection[Term] = candidates.main_effects
        found = search_linearised(self.source, candidates, self.family, start, by_least_squares)
        return Found(found, is_exact=False)


def _is_embedding(candidates: Candidates, term: Term) -> bool:
    """A wide one would enter whole or not at all, so it is shrunk and not selected."""
    factors = (candidates.factors[label] for label in term)
    return any(
        each.profiles[0].embedding and each.width(True) >= WIDE_EMBEDDING for each in factors
    )
