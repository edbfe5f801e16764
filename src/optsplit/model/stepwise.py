"""The stepwise search, by the rules of R's `step`."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.model.design import term_name
from optsplit.model.formula import Term
from optsplit.model.least_squares import RSS_FLOOR, Fit, Reduced
from optsplit.model.projection import Projection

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
    exact_term: str | None  # the term to suspect, if a response is predicted without error


class Scorer:
    """A criterion on the scale of R's extractAIC. `rss` is for responses of length 1."""

    def __init__(self, reduced: Reduced, criterion: str, term_penalty: float = 0.0) -> None:
        design = reduced.design
        self.criterion, self.term_penalty = criterion, term_penalty
        self.n, self.q = reduced.n_rows, design.n_responses
        units = [unit for factor in design.responses for unit in factor.units]
        logs = np.log(reduced.lengths[design.width :]) + np.log(units)
        self.offset = float(2 * logs.sum() - self.q * np.log(self.n))
        self.error_whitening = np.eye(self.q)

    def penalty(self, rank: Array | int) -> Array:
        n, q = self.n, self.q
        if self.criterion == "aicc":
            spare = np.asarray(n - rank - q)
            return np.where(spare > 0, 2 * q * rank * n / np.maximum(spare, 1), 1e12)
        return np.asarray(q * rank * (np.log(n) if self.criterion == "bic" else 2.0))

    def score(self, model: Projection) -> float:
        if self.criterion == "cp":
            misfit = (
                np.trace(self.error_whitening.T @ model.rss @ self.error_whitening)
                - self.n * self.q
            )
        else:
            values = np.maximum(np.linalg.eigvalsh(model.rss), RSS_FLOOR)
            misfit = self.n * (np.log(values).sum() + self.offset)
        return float(misfit + self.penalty(model.rank))

    def changes(self, model: Projection, wanted: Array) -> tuple[Array, Array]:
        """For each term, the change in score and in rank if it were added or dropped."""
        scores, ranks = np.zeros(len(wanted)), np.zeros(len(wanted), int)
        whitening = self.error_whitening if self.criterion == "cp" else _whitening(model.rss)
        for terms, rank, effect in model.changes(wanted):
            sign, effect = np.where(model.has_term[terms], 1, -1), effect @ whitening
            if self.criterion == "cp" or 1 in effect.shape[1:]:
                squares = np.einsum("ijk,ijk->i", effect, effect)[:, None]
            else:
                squares = np.linalg.svd(effect, compute_uv=False) ** 2
            signed = sign[:, None] * squares
            if self.criterion != "cp":
                signed = self.n * np.log1p(np.maximum(signed, RSS_FLOOR - 1))
            scores[terms], ranks[terms] = signed.sum(axis=1), -sign * rank
        scores += self.penalty(model.rank + ranks) - self.penalty(model.rank)
        return scores + self.term_penalty * np.sign(ranks), ranks


def _whitening(rss: Array) -> Array:
    values, axes = np.linalg.eigh(rss)
    return np.asarray(axes / np.sqrt(np.maximum(values, 0) + RSS_FLOOR))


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


def _start(reduced: Reduced, is_full: bool) -> Projection:
    model = Projection(reduced)
    for at, term in enumerate(reduced.design.terms):
        if is_full or not term:
            model.add(at)
    return model


def search(
    reduced: Reduced,
    criterion: str | None,
    direction: str,
    term_penalty: float = 0.0,
    most_rank: int | None = None,
) -> Selection:
    """Add and drop whole terms while the score falls.

    Besides R's directions there is "free": from the intercept, both ways, ignoring marginality.
    """
    terms = reduced.design.terms
    scorer = Scorer(reduced, criterion or "aic", term_penalty)
    model = _start(reduced, direction in ("backward", "both"))
    if criterion == "cp":
        full = _start(reduced, True) if direction == "forward" else model
        _refuse_saturated(full, reduced.n_rows, "criterion='cp'")
        scorer.error_whitening = _whitening(full.rss) * np.sqrt(reduced.n_rows - full.rank)
    elif criterion and direction in ("backward", "both") and not term_penalty:
        _refuse_saturated(model, reduced.n_rows, f"direction={direction!r}")
    inner, outer = _margins(() if direction == "free" else terms)
    is_optional = np.array([bool(term) for term in terms], bool)
    path = [Step("start", "", model.rank, scorer.score(model))]
    while criterion and len(path) < 10 * len(terms) + 10:
        can_drop = model.has_term & is_optional & (direction != "forward")
        can_drop[inner[model.has_term[outer]]] = False
        can_add = ~model.has_term & (direction != "backward")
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
    exact_term = None
    is_exact = np.linalg.eigvalsh(model.rss)[0] < 100 * RSS_FLOOR < _least_variance(reduced)
    if is_exact and model.rank < reduced.n_rows - scorer.q and any(chosen):
        harm, _ = scorer.changes(model, model.has_term & is_optional)
        exact_term = term_name(terms[int(harm.argmax())])
    return Selection(chosen, tuple(path), Fit.of(reduced, np.flatnonzero(model.active)), exact_term)


def _least_variance(reduced: Reduced) -> float:
    return float(np.linalg.eigvalsh(_start(reduced, False).rss)[0])


def _refuse_saturated(full: Projection, n_rows: int, argument: str) -> None:
    if full.rank >= n_rows:
        raise OptsplitError(
            f"{argument} starts from the full model, which fits all {n_rows} rows exactly. "
            "Leave direction at 'auto', or use fewer terms."
        )
