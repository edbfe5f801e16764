"""The model matrix of some terms, for any chunk of rows."""

import itertools
import math
from collections.abc import Sequence, Set

import numpy as np

from optsplit.common import limits
from optsplit.common.arrays import Array
from optsplit.frames.column import Columns
from optsplit.model.candidates import Candidates, Factor
from optsplit.model.formula import FEWER_TERMS, Term


class Design:
    """The model matrix of some terms. Each column is a product of a few rows of a small basis.

    With `all_centred`, a term stands for what it adds to its margins, present or not.
    """

    def __init__(
        self, candidates: Candidates, terms: Sequence[Term], all_centred: bool = False
    ) -> None:
        self.terms = tuple(terms)
        self.working, self.required = candidates.working, candidates.required
        self.responses = () if self.working else candidates.responses
        self.has_intercept = () in self.terms
        present = {frozenset(term) for term in terms}
        self._blocks: dict[tuple[str, bool], tuple[Factor, range]] = {}
        self.basis_size = 1  # row 0 is the constant

        def block(label: str, centred: bool) -> range:
            if (label, centred) not in self._blocks:
                factor = candidates.factors[label]
                rows = range(self.basis_size, self.basis_size + factor.width(centred))
                self._blocks[label, centred], self.basis_size = (factor, rows), rows.stop
            return self._blocks[label, centred][1]

        def blocks(term: Term) -> list[range]:
            if all_centred:
                powers = candidates.powers
                labels = [
                    each
                    for label in term
                    for each in (
                        [powers[label]] * candidates.factors[label].power
                        if label in powers
                        else [label]
                    )
                ]
                return [block(label, True) for label in labels]
            centred = _centred(term, present)
            return [block(label, label in centred) for label in term]

        parts = [blocks(term) for term in self.terms]
        widths = [math.prod(map(len, each)) for each in parts]
        self.width = sum(widths)
        limits.check(self.width, limits.CANDIDATE_COLUMNS, "candidate columns", FEWER_TERMS)
        depth = max([1, *map(len, parts)])
        products = [
            product
            for each in parts
            for product in itertools.product(*[(0,)] * (depth - len(each)), *each)
        ]
        self.products = np.array(products, dtype=np.intp).reshape(-1, depth)
        self.term_of_column = np.repeat(np.arange(len(widths)), widths)
        self.n_responses = (
            1 if self.working else sum(factor.width(True) for factor in self.responses)
        )

    def basis(self, chunk: Columns) -> Array:
        basis = np.empty((self.basis_size, len(next(iter(chunk.values())).values)))
        basis[0] = 1
        for (_, centred), (factor, rows) in self._blocks.items():
            factor.write(chunk, centred, basis[rows.start : rows.stop])
        return basis

    def matrix(self, chunk: Columns) -> Array:
        """One row for each model column, then for each response column; missing values imputed.

        With a working response, each of the table's rows is times the root of its weight.
        """
        basis = self.basis(chunk)
        matrix = np.empty((self.width + self.n_responses, basis.shape[1]))
        multiply_rows(basis, self.products, matrix[: self.width])
        start = self.width
        for factor in self.responses:
            stop = start + factor.width(True)
            factor.write(chunk, self.has_intercept or factor.is_coded, matrix[start:stop])
            start = stop
        if self.working:
            matrix[start], weights = self.working(chunk)
            matrix *= np.sqrt(weights)
        return matrix

    def is_fitted(self, chunk: Columns) -> Array:
        return ~np.logical_or.reduce([chunk[name].missing for name in self.required])

    def fitted_matrix(self, chunk: Columns) -> Array:
        matrix, fitted = self.matrix(chunk), self.is_fitted(chunk)
        return matrix if fitted.all() else np.compress(fitted, matrix, axis=1)


def _centred(term: Term, present: Set[frozenset[str]]) -> set[str]:
    """Factors that can be centred without changing the model: all that this adds is `present`."""
    centred, margins = set(), [frozenset(term)]
    for label in term:
        further = [margin - {label} for margin in margins]
        if all(margin in present for margin in further):
            centred.add(label)
            margins += further
    return centred


def multiply_rows(basis: Array, products: Array, out: Array) -> Array:
    """Row i of `out` becomes the product of the basis rows listed in products[i]."""
    np.take(basis, products[:, -1], axis=0, out=out, mode="clip")
    for rows in products[:, :-1].T:
        # Neighbouring columns mostly share a factor, which then needs no gathering.
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
            if rows[start]:
                out[start:stop] *= basis[rows[start]]
    return out


def term_name(term: Term) -> str:
    return ":".join(term) or "Intercept"
