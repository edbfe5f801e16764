"""The stepwise search, by the rules of R's `step`."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from optsplit.common.arrays import Array
from optsplit.model.design import term_name
from optsplit.model.formula import Term
from optsplit.model.search.least_squares import Fit
from optsplit.model.search.projection import Projection
from optsplit.model.search.scores import Scorer

TOLERANCE = 1e-7


class Step(NamedTuple):
    """One step of the search: "start", "add" or "drop", and the model that it leaves."""

    action: str
    term: str
    p: int
    score: float


@dataclass(frozen=True)
class Selection:
    terms: tuple[Term, ...]
    path: tuple[Step, ...]
    fit: Fit
    misfit: float  # the score less its penalty
    is_perfect: bool  # whether a response is predicted without error
    notes: tuple[str, ...]

    @property
    def coefficients(self) -> Array:
        """For the first response, and every column of the terms."""
        design, chosen = self.fit.design, set(self.terms)
        is_chosen = np.array([term in chosen for term in design.terms], bool)
        return self.fit.coefficients[0, is_chosen[design.term_of_column]]

    @property
    def p(self) -> int:
        return self.path[-1].p


def search(
    scorer: Scorer,
    direction: str | None,
    kept: Collection[Term] = (),
    among: Collection[Term] | None = None,
    most_rank: int | None = None,
) -> Selection:
    """Add and drop whole terms while the score falls. The `kept` ones stay, and others are `among`.

    Besides R's directions there is "free": both ways from the kept terms, ignoring marginality.
    With none, the model has every term.
    """
    reduced = scorer.reduced
    terms = reduced.design.terms
    offered = {*kept, *(terms if among is None else among)}
    is_offered = np.array([term in offered for term in terms], bool)
    model = Projection.start(reduced, kept if direction in ("forward", "free") else offered)
    if direction in ("backward", "both") and not scorer.term_penalty:
        model.refuse_saturated(reduced.n_rows, f"direction={direction!r}")
    inner, outer = _margins(() if direction == "free" else terms)
    is_optional = np.array([bool(term) and term not in kept for term in terms], bool)
    path = [Step("start", "", model.rank, scorer.score(model))]
    while direction and len(path) < 10 * len(terms) + 10:
        can_drop = model.has_term & is_optional & (direction != "forward")
        can_drop[inner[model.has_term[outer]]] = False
        can_add = ~model.has_term & is_offered & (direction != "backward")
        can_add[outer[~model.has_term[inner]]] = False
        changes, ranks = scorer.changes(model, can_add | can_drop)
        can_add &= (ranks > 0) & (model.rank + ranks <= (most_rank or reduced.n_rows - 1))
        changes[~(can_add | can_drop)] = np.inf
        if (idle := np.flatnonzero(can_drop & (ranks == 0))).size:
            best = idle[-1]
        elif changes.min(initial=0) < -TOLERANCE:
            best = np.flatnonzero(changes <= changes.min() + TOLERANCE / 10)[0]
        else:
            break
        action = "drop" if model.has_term[best] else "add"
        (model.drop if action == "drop" else model.add)(best)
        path.append(Step(action, term_name(terms[best]), model.rank, scorer.score(model)))
    chosen = tuple(itertools.compress(terms, model.has_term))
    fit = Fit.of(reduced, np.flatnonzero(model.active))
    return Selection(
        chosen,
        tuple(path),
        fit,
        scorer.misfit(model),
        scorer.is_perfect(model),
        tuple(scorer.notes(model)),
    )


def _margins(terms: tuple[Term, ...]) -> tuple[Array, Array]:
    """Every pair of terms in which the first is part of the second."""
    index = {frozenset(term): at for at, term in enumerate(terms)}
    pairs = [
        (index[frozenset(part)], at)
        for at, term in enumerate(terms)
        for size in range(1, len(term))
        for part in itertools.combinations(term, size)
        if frozenset(part) in index
    ]
    inner, outer = np.array(pairs, int).reshape(-1, 2).T
    return inner, outer
