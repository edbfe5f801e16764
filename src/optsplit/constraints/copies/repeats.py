"""Equal rows of common values, in a table whose rows do not otherwise repeat.

In a design or a panel every value is common, and yet each combination occurs once. Copies show
there in that rows which agree in the other columns agree in the response too.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
lazy from scipy.special import bdtrc

from optsplit.common.arrays import Array, dense_codes
from optsplit.constraints.copies.chance import DOUBT, FALSE_SHARE
from optsplit.constraints.links import Links
from optsplit.frames.ordering import hash_rows
from optsplit.frames.pieces import Pieces
from optsplit.frames.table import Source, Table
from optsplit.model.roles import Roles

MOST_REPEATS = 4  # rows; more are a crowd
DISTINCT_SHARE = 0.4  # of the rows differ in the other columns; with fewer, repeats are ordinary


def find_repeats(tables: Pieces[Table], source: Source, roles: Roles) -> Links:
    """Links between the tables' keys["copies"]."""
    names = roles.columns_in_use(source.profiles)
    if len(names) < 2 or source.count_distinct() == source.n_rows:
        return Links()
    witnesses = roles.response_keys or [_most_varied(tables, names)]
    others = [name for name in names if name not in witnesses]
    agree, differ = tables.map(partial(_compare_strangers, witnesses)).merged()
    chance = (agree + 1) / (agree + differ + 2)

    def keyed(table: Table) -> Table:
        rest = hash_rows((table.columns[name] for name in others), table.n_rows, table.workers)
        return Table.of_keys(hash=table.keys["hash"], copies=table.keys["copies"], rest=rest)

    gathered = source.mover.by_key(tables.map(keyed), "rest").hold()
    distinct, tied, equal = gathered.map(_count).merged()
    by_chance = (tied - equal) * chance / (1 - chance)
    if distinct < DISTINCT_SHARE * source.n_rows or by_chance >= FALSE_SHARE * equal:
        return Links()
    return gathered.map(_link).merged() if bdtrc(equal - 1, tied, chance) < DOUBT else Links()


def _most_varied(tables: Pieces[Table], names: Sequence[str]) -> str:
    """It stands in for a response."""
    agreements = tables.map(
        lambda table: np.array([_compare_strangers([name], table)[0] for name in names])
    )
    return names[int(agreements.merged().argmin())]


def _compare_strangers(names: Sequence[str], table: Table) -> Array:
    """How many pairs of unequal rows agree in these columns, and how many do not."""
    values = hash_rows((table.columns[name] for name in names), table.n_rows, table.workers)
    is_pair = np.diff(table.keys["hash"]) != 0  # the table's order is random
    return np.bincount(np.diff(values)[is_pair] != 0, minlength=2)


def _in_small_sets(table: Table) -> tuple[int, Table]:
    """The sets of rows that agree in the rest, and the rows of those that have a few."""
    codes = dense_codes(table.keys["rest"])
    sizes = np.bincount(codes)
    return len(sizes), table.take(((sizes > 1) & (sizes <= MOST_REPEATS))[codes])


def _count(table: Table) -> Array:
    """The sets; and in the small ones, the pairs of rows and the pairs of equal rows."""
    n_sets, small = _in_small_sets(table)
    sizes = (np.bincount(dense_codes(small.keys[name])) for name in ("rest", "hash"))
    return np.array([n_sets, *(each @ (each - 1) // 2 for each in sizes)])


def _link(table: Table) -> Links:
    keys = _in_small_sets(table)[1].keys
    return Links.within(dense_codes(keys["hash"]), keys["copies"]) if len(keys["hash"]) else Links()
