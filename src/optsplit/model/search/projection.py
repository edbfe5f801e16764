"""A least-squares model whose columns can enter and leave in O(columns²), whatever the rows."""

import copy
from collections.abc import Collection, Iterator

import numpy as np
lazy from scipy.linalg.blas import dger

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.model.formula import Term
from optsplit.model.search.least_squares import Reduced

ALIASED = 1e-7  # R's tolerance for a column that adds no rank


class Projection:
    """Keeps one vector for each column, which is what the fit would gain or lose with it.

    For a column in the model that is its dual vector; for any other, and for the responses, its
    residual. Working on vectors and not on their products keeps the accuracy of a QR fit.
    """

    def __init__(self, reduced: Reduced) -> None:
        self.columns = reduced.vectors
        self.vectors = reduced.vectors.copy()
        self.width = reduced.design.width
        self.term_of_column = reduced.design.term_of_column
        self.active = np.zeros(len(self.vectors), bool)
        self.has_term = np.zeros(len(reduced.design.terms), bool)
        widths = np.bincount(self.term_of_column, minlength=len(self.has_term))
        starts = np.cumsum(widths) - widths
        # The terms of each width, and their columns: terms x width.
        self.batches = [
            (terms, starts[terms, None] + np.arange(width))
            for width in np.unique(widths[widths > 0])
            for terms in [np.flatnonzero(widths == width)]
        ]

    @classmethod
    def start(cls, reduced: Reduced, terms: Collection[Term]) -> Projection:
        """With these terms, and the intercept if the design has one."""
        model, wanted = cls(reduced), {(), *terms}
        for at, term in enumerate(reduced.design.terms):
            if term in wanted:
                model.add(at)
        return model

    def refuse_saturated(self, n_rows: int, argument: str) -> None:
        if self.rank >= n_rows:
            raise OptsplitError(
                f"{argument} starts from the full model, which fits all {n_rows} rows exactly. "
                "Leave direction at 'auto', or use fewer terms."
            )

    def columns_after(self, term: int, change_in_rank: int) -> Array:
        """The mask of the independent columns if the term were added, or dropped."""
        own, active = self.term_of_column == term, self.active[: self.width]
        after = active & ~own if self.has_term[term] else active | own
        if np.count_nonzero(after) == self.rank + change_in_rank:
            return after
        other = copy.copy(self)  # some columns are aliased, so try it out
        other.vectors, other.active = self.vectors.copy(), self.active.copy()
        other.has_term = self.has_term.copy()
        (other.drop if self.has_term[term] else other.add)(term)
        return other.active[: self.width]

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.active))

    @property
    def rss(self) -> Array:
        residuals = self.vectors[self.width :]
        return residuals @ residuals.T

    def add(self, term: int) -> None:
        self.has_term[term] = True
        self._enter(np.flatnonzero(self.term_of_column == term))

    def drop(self, term: int) -> None:
        self.has_term[term] = False
        for column in np.flatnonzero(self.active[: self.width] & (self.term_of_column == term)):
            self._toggle(int(column))
        self._enter(self._aliased())

    def _aliased(self) -> Array:
        return np.flatnonzero(self.has_term[self.term_of_column] & ~self.active[: self.width])

    def _enter(self, columns: Array) -> None:
        for column in columns:
            if self.vectors[column] @ self.vectors[column] > ALIASED**2:
                self._toggle(column)

    def _toggle(self, column: int) -> None:
        length = np.sqrt(self.vectors[column] @ self.vectors[column])
        direction = self.vectors[column] / length
        along = self.vectors @ direction
        if self.active[column]:
            change = np.where(self.active, along, -(self.columns @ direction))
        else:
            change = np.where(self.active, self.vectors @ self.columns[column] / length, along)
        dger(-1.0, direction, change, a=self.vectors.T, overwrite_a=True)
        self.vectors[column] = direction / length
        self.active[column] = not self.active[column]

    def changes(self, wanted: Array) -> Iterator[tuple[Array, Array, Array]]:
        """What adding or dropping each `wanted` term would do, in batches of equal width.

        Yields the terms, the rank each would change, and U (terms x width x responses) such
        that the residual sums of squares and products would change by U'U.
        """
        width, aliased = self.width, self._aliased()
        responses = np.where(
            self.active[:width, None],
            *(self.vectors[:width] @ each[width:].T for each in (self.columns, self.vectors)),
        )
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors[:width], self.vectors[:width]))
        counts = self.active[:width] | (~self.has_term[self.term_of_column] & (lengths > ALIASED))
        scales = counts / np.maximum(lengths, 1e-300)
        for all_terms, all_columns in self.batches:
            terms, columns = all_terms[wanted[all_terms]], all_columns[wanted[all_terms]]
            if not len(terms):
                continue
            # `mixing` turns each term's vectors into an orthonormal basis of what it changes.
            mixing = scales[columns][:, :, None]
            if columns.shape[1] > 1:
                unit = self.vectors[columns] * mixing
                values, axes = np.linalg.eigh(unit @ unit.mT)
                inverse = (values > 1e-11) / np.sqrt(np.maximum(values, 1e-11))
                mixing = (axes * mixing * inverse[:, None, :]).mT
            if len(aliased):
                mixing = self._without_replaceable(terms, columns, mixing, aliased)
            yield terms, np.count_nonzero(mixing.any(axis=2), axis=1), mixing @ responses[columns]

    def _without_replaceable(
        self, terms: Array, columns: Array, mixing: Array, aliased: Array
    ) -> Array:
        """A dropped direction is not lost if an aliased column of another term takes it over."""
        flat = self.vectors[columns.ravel()] @ self.columns[aliased].T
        overlap = mixing @ flat.reshape(*columns.shape, -1)
        overlap *= (self.has_term[terms, None] & (self.term_of_column[aliased] != terms[:, None]))[
            :, None
        ]
        for at in np.flatnonzero(np.abs(overlap).max(axis=(1, 2)) > ALIASED):
            kept = mixing[at].any(axis=1)
            axes, values, _ = np.linalg.svd(overlap[at, kept])
            lost = axes[:, np.count_nonzero(values > ALIASED) :].T @ mixing[at, kept]
            mixing[at] = 0
            mixing[at, : len(lost)] = lost
        return mixing
