"""How surprising it is for two rows to share their values, given how common those are.

The chance of a match is the number of other rows, times the share of them that has each value.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array
from optsplit.constraints.copies.cells import BLANK
from optsplit.constraints.copies.chance import MOST_BITS
from optsplit.constraints.copies.dependence import novelty
from optsplit.frames.pieces import Pieces

BINS_PER_ROW, MOST_BINS = 16, 1 << 21  # in which values are counted: of one field, and of all
# Columns that depend on each other say less than they seem to. So a row is never more surprising
# than this many values that are each as common as the whole row: a crowd is ordinary.
MOST_VALUES = 4
SAMPLED_CELLS = 1 << 18  # from which dependence and the matches by chance are estimated


@dataclass(frozen=True)
class Rarity:
    bits: Array  # (fields + the whole row) x bins: what a value in that bin adds to the surprise
    n_rows: int
    sample: Array  # the cells of one distinct row in `step`
    step: int

    @classmethod
    def of(cls, cells: Pieces[Array], weights: Sequence[int], n_rows: int) -> Rarity:
        n_bins = 1 << min(BINS_PER_ROW * n_rows, MOST_BINS // len(weights)).bit_length()
        step = 1 + n_rows * len(weights) // SAMPLED_CELLS

        def survey(cells: Array) -> tuple[Array, Array]:
            hashes = cells.sum(axis=1)
            bins = (_bins(each, n_bins) for each in (*cells.T, hashes))
            counts = np.array([np.bincount(each, minlength=n_bins) for each in bins], np.float32)
            return counts, _distinct(cells[(hashes >> np.uint64(32)) % np.uint64(step) == 0])

        def merge(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
            return one[0] + other[0], _distinct(np.vstack([one[1], other[1]]))

        counts, sample = cells.map(survey).merged(merge)
        bits = np.log2((n_rows - 1) / np.maximum(counts - 1, np.float32(2.0**-MOST_BITS)))
        sampled = np.take_along_axis(bits[:-1].T, _bins(sample, n_bins), axis=0)
        factors = [*(novelty(sample, 0.5**sampled, weights) * weights), MOST_VALUES]
        return cls(np.array(factors, np.float32)[:, None] * bits, n_rows, sample, step)

    def of_cells(self, field: int, cells: Array) -> Array:
        return self.bits[field].take(_bins(cells, self.bits.shape[1])) * (cells != BLANK)

    def of_rows(self, cells: Array) -> Array:
        """The surprise of a match in every cell."""
        by_cells = np.zeros(len(cells))
        for field, each in enumerate(cells.T):
            by_cells += self.of_cells(field, each)
        return by_cells - np.log2(self.n_rows - 1)

    def ceiling(self, cells: Array) -> Array:
        """The most that the surprise can be, given how often the whole row occurs."""
        return self.of_cells(-1, cells.sum(axis=1)) - np.log2(self.n_rows - 1)


def _bins(cells: Array, n_bins: int) -> Array:
    return (cells & np.uint64(n_bins - 1)).view(np.int64)


def _distinct(cells: Array) -> Array:
    """Sorted by their hash, so that the pieces of the table leave no trace."""
    return cells[np.unique(cells.sum(axis=1), return_index=True)[1]]
