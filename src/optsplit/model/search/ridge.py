"""Count what selection cannot: many small effects, as in spectra and embeddings.

A ridge fit's effective degrees of freedom count them. Its penalty maximises the marginal
likelihood, which also says whether there is anything to count.
"""

from collections.abc import Sequence

import numpy as np

from optsplit.common.arrays import Array
from optsplit.frames.column import Columns
from optsplit.frames.table import Source
from optsplit.geometry.encoding import narrowed
from optsplit.model.candidates import Candidates
from optsplit.model.design import Design
from optsplit.model.formula import Term

MOST_COLUMNS = 1_200  # more are narrowed by random sums
CLEAR = 10.0  # the gain in twice the log likelihood, which noise reaches about once in 1,000
PENALTIES = np.geomspace(1e-11, 1e3, 113)  # relative to the largest eigenvalue
NEGLIGIBLE = 1e-12


def ridge_parameters(
    source: Source,
    candidates: Candidates,
    kept: Sequence[Term],
    shrunk: Sequence[Term],
    n_rows: int,
) -> int:
    """What a ridge fit of the `shrunk` terms adds to the `kept` ones; 0 unless it clearly helps."""
    design = Design(candidates, [*kept, *shrunk])
    n_kept = int(np.count_nonzero(design.term_of_column < len(kept)))
    n_shrunk = min(design.width - n_kept, MOST_COLUMNS)

    def gram(chunk: Columns) -> Array:
        matrix = design.fitted_matrix(chunk)
        if n_kept + n_shrunk < design.width:
            narrow = narrowed(matrix[n_kept : design.width].T, n_shrunk).T
            matrix = np.vstack([matrix[:n_kept], narrow, matrix[design.width :]])
        return matrix @ matrix.T

    products, rank = _beyond(source.total(gram, design.width), n_kept)
    values, axes = np.linalg.eigh(products[:n_shrunk, :n_shrunk])
    totals = products.diagonal()[n_shrunk:]
    if not (n_shrunk and values[-1] > 0 and (totals > NEGLIGIBLE * n_rows).all()):
        return 0
    is_real = values > NEGLIGIBLE * values[-1]
    values, axes = values[is_real], axes[:, is_real]
    explained = (axes.T @ products[:n_shrunk, n_shrunk:]) ** 2 / values[:, None] / totals
    fitted = values / (values + values[-1] * PENALTIES[:, None])  # penalties x directions
    left = np.maximum(1 - fitted @ explained, NEGLIGIBLE)  # penalties x responses
    gains = (np.log1p(-fitted).sum(axis=1, keepdims=True) - (n_rows - rank) * np.log(left)).sum(
        axis=1
    )
    best = gains.argmax()
    return round(fitted[best].sum()) if gains[best] > CLEAR else 0


def _beyond(products: Array, count: int) -> tuple[Array, int]:
    """The products of the later columns' residuals on the first `count`, and the rank of those."""
    values, axes = np.linalg.eigh(products[:count, :count])
    is_real = values > NEGLIGIBLE * values.max(initial=0)
    along = products[count:, :count] @ (axes[:, is_real] / np.sqrt(values[is_real]))
    return products[count:, count:] - along @ along.T, int(np.count_nonzero(is_real))
