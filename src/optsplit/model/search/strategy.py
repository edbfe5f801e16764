"""Choose the search that suits the table's size, and run it. Nothing else decides."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from optsplit.common import limits
from optsplit.frames.profile import WIDE_EMBEDDING
from optsplit.frames.table import Source
from optsplit.model.candidates import Candidates
from optsplit.model.design import Design
from optsplit.model.formula import Term
from optsplit.model.search.chance import search_expansion
from optsplit.model.search.families import Family
from optsplit.model.search.least_squares import Reduced, reduce_rows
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
    p: int  # more than the selection's, if a ridge fit adds to it
    is_exact: bool = True  # or else the family's fits were linearised
    is_wide: bool = False
    selects_main_effects: bool = True  # by the user's criterion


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
        is_expanded &= len(others.main_effects) < len(others.terms)
        is_supported = self._supports(others, 4 if is_expanded else 2)
        if is_supported and not (is_expanded and self._separates(others)):
            found = self._stepwise(others, "both", is_expanded)
            return self._with_ridge(found, candidates, embeddings)
        if len(others.main_effects) == len(others.terms):
            chosen = self._forward(others, ())
            found = Found(
                chosen, chosen.p, not self.family, is_wide=True, selects_main_effects=False
            )
            return self._with_ridge(found, candidates, candidates.main_effects)
        # Too wide: the main effects alone, and then any square or product with strong evidence.
        base = self.run(candidates.only(candidates.main_effects), "auto", False)
        if base.selection.is_perfect:
            return base
        extended = self._forward(others, base.selection.terms)
        if set(extended.terms) <= set(base.selection.terms):
            return replace(base, is_wide=True)
        p = max(base.p, extended.p)
        return replace(base, selection=extended, p=p, is_exact=not self.family, is_wide=True)

    def _supports(self, candidates: Candidates, rows_for_column: int) -> bool:
        """Whether there are rows enough for a criterion to choose among all the columns."""
        rows = min(self.n_rows, self.family.telling_rows) if self.family else self.n_rows
        width = Design(candidates, candidates.terms).width
        return width - 1 <= max(1, min(rows / rows_for_column, AUTOMATIC_COLUMNS))

    def _separates(self, candidates: Candidates) -> bool:
        """Whether the full model's fit runs away. Refits would keep every term that helps it to."""
        design = Design(candidates, candidates.terms)
        if not (self.family and self._can_refit(design)):
            return False
        reduced = reduce_rows(self.source, design, self.n_rows)
        return Refits(reduced, "aic", self.source, self.family).runs_away()

    def _can_refit(self, design: Design) -> bool:
        return self.n_rows * len(design.terms) * (design.width + OVERHEAD) ** 2 <= REFIT_WORK

    def _stepwise(
        self, candidates: Candidates, direction: str | None, is_expanded: bool = False
    ) -> Found:
        design, criterion = Design(candidates, candidates.terms), self.criterion or "aic"
        way_out = "Leave direction and criterion at their defaults, or use fewer terms."
        limits.check(design.width, limits.FULL_MODEL_COLUMNS, "model columns", way_out)
        source, family, main_effects = self.source, self.family, candidates.main_effects

        def select(kind: Callable[[Reduced, str], Scorer], chosen: Candidates) -> Selection:
            reduced = reduce_rows(source, Design(chosen, chosen.terms), self.n_rows)
            if is_expanded and criterion == "aic":
                return search_expansion(partial(kind, reduced), main_effects)
            return search(kind(reduced, criterion), direction)

        if family is None:
            found = select(Scorer, candidates)
        elif self._can_refit(design):
            found = select(partial(Refits, source=source, family=family), candidates)
        else:
            found = search_linearised(
                source, candidates, family, main_effects, partial(select, Scorer)
            )
        return Found(found, found.p, is_exact=not found.fit.design.working)

    def _forward(self, candidates: Candidates, kept: Collection[Term]) -> Selection:
        extend = partial(search_wide, self.source, n_rows=self.n_rows, kept=kept)
        if self.family is None:
            return extend(candidates)
        return search_linearised(self.source, candidates, self.family, kept, extend)

    def _with_ridge(self, found: Found, candidates: Candidates, offered: Sequence[Term]) -> Found:
        kept = found.selection.terms
        shrunk = [term for term in offered if term and term not in kept]
        if not shrunk or found.selection.is_perfect:
            return found
        if self.family:  # without terms: a close fit's weights would leave only a few rows
            candidates = replace(
                candidates, working=linearise(self.source, candidates, self.family, ())
            )
        added = ridge_parameters(self.source, candidates, kept, shrunk, self.n_rows)
        # Past half the rows a fit all but interpolates, and the ratio's theory says nothing.
        return replace(found, p=max(found.p, min(found.p + added, self.n_rows // 2)))


def _is_embedding(candidates: Candidates, term: Term) -> bool:
    """A wide one would enter whole or not at all, so it is shrunk and not selected."""
    factors = (candidates.factors[label] for label in term)
    return any(
        each.profiles[0].embedding and each.width(True) >= WIDE_EMBEDDING for each in factors
    )
