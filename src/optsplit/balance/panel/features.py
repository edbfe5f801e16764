"""What the panel's regressions are fitted on. Matrices are features x rows, and start with a 1."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from optsplit.common.arrays import Array, spans
from optsplit.frames.column import take
from optsplit.frames.table import Table
from optsplit.geometry.encoding import narrowed
from optsplit.model.design import Design, multiply_rows

MOST_TERMS = 192  # columns; more are narrowed by random sums
CHUNK_CELLS = 1 << 22


@dataclass(frozen=True)
class Terms:
    """The formula's terms as written, or else the main effects, centred."""

    table: Table
    design: Design
    centres: Array | float = 0.0

    @classmethod
    def of(cls, table: Table, design: Design, sample: Array) -> tuple[Terms, Array]:
        """The terms, centred on the `sample` of rows, and their values there."""
        terms = cls(table, design)
        sampled = terms(sample)
        centres = np.append(0, sampled[1:].mean(axis=1))[:, None]
        return replace(terms, centres=centres), sampled - centres

    def __call__(self, rows: Array) -> Array:
        design = self.design
        features = np.ones((1 + min(design.width, MOST_TERMS), len(rows)))
        for span in spans(len(rows), max(64, CHUNK_CELLS // (1 + design.width))):
            matrix = design.matrix(take(self.table.columns, _as_slice(rows[span])))[: design.width]
            features[1:, span] = narrowed(matrix.T, len(features) - 1).T
        features -= self.centres
        return features


@dataclass(frozen=True)
class WithProducts:
    """The terms, and then the squares and products of the `chosen` coordinates of the points."""

    terms: Callable[[Array], Array]
    points: Array
    chosen: Array

    def __call__(self, rows: Array) -> Array:
        return self.beside(self.terms(rows), rows)

    def beside(self, terms: Array, rows: Array) -> Array:
        factors = np.ones((1 + len(self.chosen), len(rows)))
        factors[1:] = self.points[_as_slice(rows)].T[self.chosen]
        pairs = 1 + np.column_stack(np.triu_indices(len(self.chosen)))
        features = np.empty((len(terms) + len(pairs), len(rows)))
        features[: len(terms)] = terms
        multiply_rows(factors, pairs, features[len(terms) :])
        return features


def _as_slice(rows: Array) -> Array | slice:
    """Ascending rows as a slice if they have no gaps, which saves copying them."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows
