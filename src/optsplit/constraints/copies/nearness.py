"""How surprising it is for the rows of a set to be so near, one column at a time."""

from collections.abc import Sequence

import numpy as np

from optsplit.common.arrays import Array, is_run_start, stable_order
from optsplit.frames.table import Table

SAMPLED_ROWS = 1 << 16  # in which near values are counted


def surprise_of_sets(table: Table, names: Sequence[str], rows: Array, sets: Array) -> Array:
    """A set's chance in a column is the share of rows that lie as near to it as its own do.

    `sets` has a dense code for each of the `rows`.
    """
    order = stable_order(sets)
    rows, starts = rows[order], np.flatnonzero(is_run_start(sets[order]))

    def of_column(name: str) -> Array:
        column = table.columns[name]
        sample = np.sort(column.values[:: 1 + table.n_rows // SAMPLED_ROWS])
        low, high = (end.reduceat(column.values[rows], starts) for end in (np.minimum, np.maximum))
        if column.levels is None:
            is_filled = (high > table.profiles[name].low) & ((low != 0) | (high != 0))
        else:
            is_filled = (low == high) & (low >= 0)
        margin = (high - low) / 2  # a neighbour might have lain on either side
        within = sample.searchsorted(high + margin, "right") - sample.searchsorted(low - margin)
        return np.log2(len(sample) / np.maximum(within - 1, 1)) * is_filled

    return np.asarray(sum(table.workers.each(of_column, names)) - np.log2(table.n_rows))
