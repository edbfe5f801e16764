"""Decide whether equal rows are copies or ordinary, and add the near-copies."""

from __future__ import annotations

import numpy as np

from optsplit.common.arrays import Array
from optsplit.constraints.near_copies import (
    Copies,
    copy_encoding,
    find_near_copies,
    probe,
    shuffle_column,
)
from optsplit.frames.column import Column
from optsplit.frames.ordering import count_distinct, hash_rows
from optsplit.frames.table import Table

EXPLAINED = 1 / 3  # of the copied rows; if chance agreement gives fewer, they are real
AGREEMENT = 1 / 4  # of the way from chance to always; twins that agree more often are real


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
    found = _find(table, in_use, responses, hashes, mode, radius)
    if found.codes is None or radius or not _is_coincidence(table, in_use, responses, found):
        return found
    return Copies(_equal_rows(hashes) if mode == "together" else None)


def _equal_rows(hashes: Array) -> Array:
    return np.cumsum(np.append(True, hashes[1:] != hashes[:-1])) - 1


def _find(
    table: Table, in_use: list[str], responses: list[str], hashes: Array, mode: str, radius: float
) -> Copies:
    repeats = table.n_rows - count_distinct(hashes)
    if not repeats:
        return find_near_copies(table, in_use, None, radius)
    by_chance = _shuffled_repeats(table, in_use, in_use)
    is_first = np.append(True, hashes[1:] != hashes[:-1])
    exact = _equal_rows(hashes)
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


def _is_coincidence(table: Table, in_use: list[str], responses: list[str], found: Copies) -> bool:
    """Whether the "copies" are only rows with like predictors whose responses happen to agree.

    Keeping those together would leave each test row's twins in train with the other response.
    """
    assert found.codes is not None
    predictors = [key for key in in_use if key not in responses]
    if not responses or not predictors:
        return False
    y = copy_encoding(responses, table.profiles).of_table(table)
    # The table's order is random, but equal rows are neighbours in it.
    by_chance = (np.linalg.norm(y - np.roll(y, len(y) // 2, axis=0), axis=1) <= found.radius).mean()
    copied = (np.bincount(found.codes)[found.codes] > 1).mean()
    if by_chance < EXPLAINED * copied:
        return False
    x = copy_encoding(predictors, table.profiles).of_table(table)
    order = np.random.default_rng(0).permutation(table.n_rows).astype(np.int32)
    rows, nearest, distances = probe(x[order], order, table.workers)
    is_twin = distances[:, 0] <= found.radius
    if not is_twin.any() or is_twin.mean() * by_chance < EXPLAINED * copied:
        return False
    agree = np.linalg.norm(y[rows[is_twin]] - y[nearest[is_twin, 0]], axis=1) <= found.radius
    return bool(agree.mean() < by_chance + AGREEMENT * (1 - by_chance))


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
