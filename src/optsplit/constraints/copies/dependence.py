"""A town settles its county, so a match in both is little more surprising than one in the town."""

from collections.abc import Sequence

import numpy as np

from optsplit.common.arrays import Array
from optsplit.constraints.copies.cells import BLANK

MOST_PARTNERS = 24  # fields on which another may depend
STANDARD_ERRORS = 2  # by which agreement must exceed chance's


def novelty(cells: Array, shares: Array, weights: Sequence[int]) -> Array:
    """For each field, the share of its evidence that no more telling field has already given.

    `shares` has, for each of the `cells` (rows x fields), the share of other rows with that value.
    """
    is_filled, found = cells != BLANK, np.ones(cells.shape[1])
    chance = (shares * is_filled).sum(axis=0) / np.maximum(is_filled.sum(axis=0), 1)
    ranked = np.argsort(np.where(chance, chance, 1) ** np.array(weights), kind="stable")
    for rank, field in enumerate(ranked[: min(MOST_PARTNERS, len(ranked) - 1)]):
        rows, partners = _pairs_that_share(cells[:, field])
        agree = cells[rows] == cells[partners]
        is_no_copy = (~agree).sum(axis=1, keepdims=True) > 1
        counted = is_filled[rows] & is_no_copy
        agreed, by_chance = (agree & counted).sum(axis=0), (shares[rows] * counted).sum(axis=0)
        agreed = agreed - STANDARD_ERRORS * np.sqrt(agreed)
        later = ranked[rank + 1 :]
        later = later[agreed[later] > by_chance[later]]
        n_pairs = counted.sum(axis=0)[later]
        left = np.log(agreed[later] / n_pairs) / np.log(by_chance[later] / n_pairs)
        # Where this field is blank, it has given nothing.
        filled = is_filled[:, later]
        covered = filled[is_filled[:, field]].sum(axis=0) / filled.sum(axis=0)
        found[later] = np.minimum(found[later], 1 - covered * (1 - left))
    return found


def _pairs_that_share(cells: Array) -> tuple[Array, Array]:
    """Each row and the next with the same value."""
    order = np.argsort(cells, kind="stable")
    values = cells[order]
    pairs = np.flatnonzero((values[1:] == values[:-1]) & (values[1:] != BLANK))
    return order[pairs], order[pairs + 1]
