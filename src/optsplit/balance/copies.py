"""Decide whether equal rows are copies or ordinary, and add the near-copies."""

from __future__ import annotations

import numpy as np

from optsplit.arrays import Array
from optsplit.balance.near_copies import (
    Copies,
    find_near_copies,
    shuffle_column,
)
from optsplit.frames.column import Column
from optsplit.frames.ordering import count_distinct, hash_rows
from optsplit.frames.table import Table


def find_copies(
    table: Table,
    in_use: list[str],
    responses: list[str],
    hashes: Array,
    mode: str,
    radius: float = 0.0,
) -> Copies:
    """`hashes` are the table's, sorted. A `radius` says that near-copies are known to exist."""
    if mode == "independent" or not in_use:
        return Copies()
    repeats = table.n_rows - count_distinct(hashes)
    if not repeats:
        return find_near_copies(table, in_use, None, radius)
    by_chance = _shuffled_repeats(table, in_use, in_use)
    is_first = np.append(True, hashes[1:] != hashes[:-1])
    exact = np.cumsum(is_first) - 1
    # Where equal rows are ordinary the table is discrete, and nearness means nothing.
    is_discrete = by_chance > 0.01 * table.n_rows
    near = (
        Copies()
        if is_discrete and not radius
        else find_near_copies(table, in_use, is_first, radius)
    )
    if near.codes is not None:
        return Copies(near.codes[exact], near.radius)
    has_single_rows = np.count_nonzero(np.bincount(exact) == 1) > 0.02 * table.n_distinct
    if is_discrete and responses and has_single_rows and repeats > 2 * by_chance:
        # Predictors that depend on each other repeat often; copies repeat their response too.
        by_chance = _shuffled_repeats(table, in_use, responses)
    return Copies(exact if mode == "together" or repeats > 2 * by_chance else None)


def _shuffled_repeats(table: Table, in_use: list[str], shuffled: list[str]) -> int:
    permutation = np.random.default_rng(0).permutation(table.n_rows)

    def shuffle(position: int) -> Column:
        if in_use[position] not in shuffled:
            return table.columns[in_use[position]]
        bits = table.columns[in_use[position]].identity().view(np.int64)
        return Column("category", shuffle_column(bits, position, permutation), levels=np.empty(0))

    hashes = hash_rows(table.workers.map(shuffle, range(len(in_use))), table.n_rows, table.workers)
    hashes.sort()
    return table.n_rows - count_distinct(hashes)
