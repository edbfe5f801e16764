"""The search when there are too many candidates to hold at once, or for the rows to support.

Each round screens every candidate against the current residuals and searches among the best.
The penalty grows with the number of candidates, so noise alone selects next to nothing.
"""

import itertools
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from optsplit.common.arrays import Array
from optsplit.frames.column import Columns
from optsplit.frames.table import Source
from optsplit.model.candidates import Candidates
from optsplit.model.design import Design, multiply_rows
from optsplit.model.formula import Term
from optsplit.model.search.least_squares import Fit, reduce_rows
from optsplit.model.search.scores import Scorer
from optsplit.model.search.stepwise import Selection, search

ROUNDS = 8
SHORTLIST = 200  # new columns in each round
MOST_RANK = 600
SCREENED_RESPONSES = 4


def search_wide(
    source: Source, candidates: Candidates, n_rows: int, kept: Collection[Term]
) -> Selection:
    """Search up from the `kept` terms, which stay."""
    everything = Design(candidates, candidates.terms, all_centred=True)
    penalty = 2 * np.log(max(len(candidates.terms) - 1, 1))
    most_rank = max(2, min(MOST_RANK, n_rows // 3)) + Design(candidates, list(kept)).width

    def best_of(terms: set[Term], direction: str) -> Selection:
        ordered = [term for term in candidates.terms if term in terms or not term]
        design = Design(candidates, ordered, all_centred=direction == "free")
        scorer = Scorer(reduce_rows(source, design, n_rows), "bic", penalty)
        return search(scorer, direction, set(kept), most_rank=min(most_rank, n_rows - 1))

    def merit(selection: Selection) -> float:
        return selection.path[-1].score + penalty * len(selection.terms)

    found = best_of(set(kept), "free")
    for _ in range(ROUNDS):
        shortlist = _shortlist(source, everything, found, n_rows)
        following = best_of({*found.terms, *shortlist}, "free")
        if merit(following) >= merit(found) - 1e-6:
            break
        found = following
    # A product was found on its own; the model that is counted also has its margins.
    final = best_of(_with_margins(found.terms, candidates), "backward")
    return replace(final, path=found.path + final.path[final.path[0].p == found.p :])


def _with_margins(terms: tuple[Term, ...], candidates: Candidates) -> set[Term]:
    parts = {
        frozenset(part)
        for term in terms
        for size in range(1, len(term) + 1)
        for part in itertools.combinations(term, size)
    }
    parts |= {frozenset([candidates.powers.get(label, label)]) for term in terms for label in term}
    return {term for term in candidates.terms if frozenset(term) in parts}


def _shortlist(source: Source, design: Design, found: Selection, n_rows: int) -> list[Term]:
    """The terms most correlated with the residuals, and as many main effects as fit."""
    evidence = _evidence(source, design, found.fit, n_rows)
    widths = np.bincount(design.term_of_column, minlength=len(design.terms))
    merit = np.bincount(design.term_of_column, evidence - 2, len(design.terms))
    chosen = set(found.terms)
    is_open = np.array([term not in chosen for term in design.terms]) & (
        widths <= min(MOST_RANK, n_rows)
    )
    is_main = np.array([len(term) == 1 for term in design.terms])
    shortlist: list[Term] = []
    for pool in (is_open & is_main, is_open & ~is_main):
        ranked = np.flatnonzero(pool)[np.argsort(-merit[pool], kind="stable")]
        fits = np.cumsum(widths[ranked]) - widths[ranked] < SHORTLIST
        shortlist += [design.terms[at] for at in ranked[fits]]
    return shortlist


def _evidence(source: Source, design: Design, fit: Fit, n_rows: int) -> Array:
    """n times each column's squared correlation with the residuals, without building it."""
    prefixes, prefix_of = np.unique(
        np.pad(design.products[:, :-1], ((0, 0), (1, 0))), axis=0, return_inverse=True
    )
    place = (prefix_of.ravel(), design.products[:, -1])
    mixing = np.eye(design.n_responses)
    if design.n_responses > SCREENED_RESPONSES:
        mixing = np.random.default_rng(0).normal(size=(SCREENED_RESPONSES, design.n_responses))

    def sums(chunk: Columns) -> Array:
        roots, basis = design.is_fitted(chunk) * 1.0, design.basis(chunk)  # of the rows' weights
        residuals = mixing @ fit.residuals(fit.design.matrix(chunk)) * roots
        if design.working:
            roots *= np.sqrt(design.working(chunk)[1])
        left = multiply_rows(basis, prefixes, np.empty((len(prefixes), len(roots)))) * roots
        rows = [np.append((left**2 @ (basis**2).T)[place], 0)]
        for vector in (roots, *residuals):
            rows.append(np.append(((left * vector) @ basis.T)[place], np.square(vector).sum()))
        return np.array(rows)

    totals = source.total(sums, design.basis_size + len(prefixes))
    weight = totals[1, -1]
    spread = totals[0, :-1] - totals[1, :-1] ** 2 / weight
    explained = (totals[2:, :-1] ** 2 / np.maximum(totals[2:, -1:], 1e-300)).mean(axis=0)
    return n_rows * explained / np.maximum(spread, 1e-9 * weight)
