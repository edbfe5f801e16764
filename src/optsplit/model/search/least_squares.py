"""Reduce all rows to a small factor, and fit any of its columns from that."""

from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array
from optsplit.frames.column import Columns
from optsplit.frames.table import Source
from optsplit.model.design import Design

WEAK = 1e-7  # below this eigenvalue, a Gram matrix has too few good digits left
RSS_FLOOR = 1e-12  # of the total variance


@dataclass(frozen=True)
class Reduced:
    """`vectors` has the inner products of the design's columns and responses, each of length 1.

    `lengths` are the lengths that they had.
    """

    design: Design
    vectors: Array
    lengths: Array
    n_rows: int


def reduce_rows(source: Source, design: Design, n_rows: int) -> Reduced:
    """One pass over the rows, and a second along any nearly collinear directions."""
    size = design.width + design.n_responses

    def gram(chunk: Columns) -> Array:
        matrix = design.fitted_matrix(chunk)
        return matrix @ matrix.T

    products = source.total(gram, size)
    is_empty = products.diagonal() == 0
    lengths = np.sqrt(products.diagonal() + is_empty)
    values, axes = np.linalg.eigh(products / np.outer(lengths, lengths) + np.diag(is_empty))
    scales = np.sqrt(np.maximum(values, RSS_FLOOR))
    vectors = axes * scales
    if weak := int(np.count_nonzero(values < WEAK)):
        # In these coordinates the columns are nearly orthonormal, so squaring them is harmless.
        whitening = (axes / scales / lengths[:, None]).T

        def weak_products(chunk: Columns) -> Array:
            matrix = design.fitted_matrix(chunk)
            whitened = whitening[:weak] @ matrix
            return np.vstack([whitened @ whitened.T, matrix @ whitened.T])

        sums = source.total(weak_products, size)
        lower = np.eye(size)
        lower[:weak, :weak], lower[weak:, :weak] = sums[:weak], whitening[weak:] @ sums[weak:]
        values, axes = np.linalg.eigh(lower, UPLO="L")
        vectors = vectors @ (axes * np.sqrt(np.maximum(values, 0)))
    vectors[is_empty] = 0
    return Reduced(design, np.ascontiguousarray(vectors), lengths, n_rows)


@dataclass(frozen=True)
class Fit:
    """Least squares on the independent `columns` of a design.

    `whitening` (rank x rank) makes them orthonormal. `coefficients` is responses x
    design columns, with 0 for the others.
    """

    design: Design
    columns: Array
    whitening: Array
    coefficients: Array
    n_rows: int

    @classmethod
    def of(cls, reduced: Reduced, columns: Array) -> Fit:
        width = reduced.design.width
        basis, triangle = np.linalg.qr(reduced.vectors[columns].T)
        whitening = np.linalg.inv(triangle).T / reduced.lengths[columns]
        effects = reduced.vectors[width:] @ basis * reduced.lengths[width:, None]
        coefficients = np.zeros((len(effects), width))
        coefficients[:, columns] = effects @ whitening
        return cls(reduced.design, columns, whitening, coefficients, reduced.n_rows)

    def orthonormal(self, matrix: Array) -> Array:
        return self.whitening @ matrix[self.columns]

    def residuals(self, matrix: Array) -> Array:
        return matrix[self.design.width :] - self.coefficients @ matrix[: self.design.width]
