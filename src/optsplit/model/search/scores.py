"""Score least-squares models on the scale of R's extractAIC."""

from collections.abc import Collection

import numpy as np

from optsplit.common.arrays import Array
from optsplit.model.design import term_name
from optsplit.model.formula import Term
from optsplit.model.search.least_squares import RSS_FLOOR, Reduced
from optsplit.model.search.projection import Projection

EXACT = 100 * RSS_FLOOR


class Scorer:
    """`rss` is for responses of length 1. `term_penalty` steers a search, but is in no score."""

    def __init__(self, reduced: Reduced, criterion: str, term_penalty: float = 0.0) -> None:
        design = reduced.design
        self.reduced, self.criterion, self.term_penalty = reduced, criterion, term_penalty
        self.n, self.q = reduced.n_rows, design.n_responses
        lengths = reduced.lengths[design.width :]
        self.error_whitening: Array | None = None  # given, where the errors' variance is known
        if design.working:
            self.error_whitening, self.offset = np.diag(lengths), design.working.offset
        elif criterion == "cp":
            full = Projection.start(reduced, design.terms)
            full.refuse_saturated(self.n, "criterion='cp'")
            self.error_whitening = _whitening(full.rss) * np.sqrt(self.n - full.rank)
            self.offset = -self.n * self.q
        else:
            units = [unit for factor in design.responses for unit in factor.units]
            logs = np.log(lengths) + np.log(units)
            self.offset = self.n * float(2 * logs.sum() - self.q * np.log(self.n))

    def penalty(self, rank: Array | int) -> Array:
        n, q = self.n, self.q
        if self.criterion == "aicc":
            spare = np.asarray(n - rank - q)
            return np.where(spare > 0, 2 * q * rank * n / np.maximum(spare, 1), 1e12)
        return np.asarray(q * rank * (np.log(n) if self.criterion == "bic" else 2.0))

    def misfit(self, model: Projection) -> float:
        if (known := self.error_whitening) is not None:
            return float(np.trace(known.T @ model.rss @ known) + self.offset)
        values = np.maximum(np.linalg.eigvalsh(model.rss), RSS_FLOOR)
        return float(self.n * np.log(values).sum() + self.offset)

    def score(self, model: Projection) -> float:
        return self.misfit(model) + float(self.penalty(model.rank))

    def changes(self, model: Projection, wanted: Array) -> tuple[Array, Array]:
        """For each term, the change in score and in rank if it were added or dropped."""
        scores, ranks = np.zeros(len(wanted)), np.zeros(len(wanted), int)
        known = self.error_whitening
        whitening = _whitening(model.rss) if known is None else known
        for terms, rank, effect in model.changes(wanted):
            sign, effect = np.where(model.has_term[terms], 1, -1), effect @ whitening
            if known is not None or 1 in effect.shape[1:]:
                squares = np.einsum("ijk,ijk->i", effect, effect)[:, None]
            else:
                squares = np.linalg.svd(effect, compute_uv=False) ** 2
            signed = sign[:, None] * squares
            if known is None:
                signed = self.n * np.log1p(np.maximum(signed, RSS_FLOOR - 1))
            scores[terms], ranks[terms] = signed.sum(axis=1), -sign * rank
        scores += self.penalty(model.rank + ranks) - self.penalty(model.rank)
        return scores + self.term_penalty * np.sign(ranks), ranks

    def gain_beyond(self, terms: Collection[Term]) -> float:
        """What all other terms add to these: chi-squared, if they are useless."""
        models = (
            Projection.start(self.reduced, each) for each in (terms, self.reduced.design.terms)
        )
        smaller, full = map(self.misfit, models)
        return smaller - full

    def is_perfect(self, model: Projection) -> bool:
        """Whether all of a response is predicted without error, and not for lack of rows."""
        design = self.reduced.design
        if design.working or model.rank >= self.n - self.q:
            return False
        ends = np.cumsum([factor.width(True) for factor in design.responses])[:-1]
        errors = np.split(model.rss.diagonal(), ends)
        variances = np.split(Projection.start(self.reduced, ()).rss.diagonal(), ends)
        return any(e.max() < EXACT < v.max() for e, v in zip(errors, variances, strict=True))

    def notes(self, model: Projection) -> list[str]:
        if not self.is_perfect(model):
            return []
        terms = self.reduced.design.terms
        harms, _ = self.changes(model, model.has_term & np.array([bool(term) for term in terms]))
        return [leak_note(terms[int(harms.argmax())])]


def leak_note(term: Term) -> str:
    return f"{term_name(term)} predicts the response exactly: a possible leak of the target."


def _whitening(rss: Array) -> Array:
    values, axes = np.linalg.eigh(rss)
    return np.asarray(axes / np.sqrt(np.maximum(values, 0) + RSS_FLOOR))
