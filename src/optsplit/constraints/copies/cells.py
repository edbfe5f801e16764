"""A row as it is compared for equality: 64 bits for each field."""

from collections.abc import Sequence

import numpy as np

from optsplit.common.arrays import Array, scramble
from optsplit.frames.table import Table

BLANK = 0


def cells_of(table: Table, names: Sequence[str]) -> Array:
    """Rows x names. The sum of any cells of a row is a hash of them.

    Missing values, zeros and minimums come together in ordinary rows, so they are all BLANK.
    """
    cells = np.empty((table.n_rows, len(names)), np.uint64, order="F")

    def fill(at: int) -> None:
        column, low = table.columns[names[at]], table.profiles[names[at]].low
        if column.levels is None:
            is_filled = (column.values > low) & (column.values != 0)
        else:
            is_filled = ~column.missing
        salt = scramble(np.array([at + 1], np.uint64))
        np.multiply(scramble(column.hashed() + salt), is_filled, out=cells[:, at])

    table.workers.map(fill, range(len(names)))
    return cells
