"""Decide, once for the whole table, whether equal and near rows are copies or ordinary."""

from __future__ import annotations

import numpy as np

from optsplit.common.arrays import Array, dense_codes, is_run_start
from optsplit.constraints.near_copies import near_copy_keys, near_copy_radius, probe, shuffle_column
from optsplit.frames.column import Column
from optsplit.frames.ordering import hash_rows
from optsplit.frames.pieces import Pieces
from optsplit.frames.table import Mover, Table
from optsplit.geometry.encoding import whole_rows
from optsplit.model.roles import Roles

BEYOND_CHANCE = 2  # copies repeat this many times as often as shuffled rows do
DISCRETE_SHARE = 0.01  # of shuffled rows repeat where equal rows are ordinary
SINGLE_SHARE = 0.02  # of the distinct rows; with fewer single, every row has been copied
REACH = 2  # radii: a chain of near-copies must look the same from the buckets on both sides
EXPLAINED = 1 / 3  # of the copied rows; if chance agreement gives fewer, they are real
AGREEMENT = 1 / 4  # of the way from chance to always; twins that agree more often are real


def mark_copies(
    tables: Pieces[Table], mover: Mover, roles: Roles, duplicates: str
) -> tuple[Pieces[Table], bool]:
    """Buckets of near rows, and whether they have keys["copies"]. Each set lies in one bucket."""
    buckets, in_use = mover.by_place(tables), roles.in_use
    if duplicates == "independent" or not in_use:
        return buckets, False
    has_repeats, are_copies, is_discrete = _judge_equal_rows(buckets, mover, roles)
    radius = 0.0
    if not is_discrete:  # where equal rows are ordinary, nearness means nothing
        radii = buckets.map(lambda each: near_copy_radius(each, whole_rows(in_use, each.profiles)))
        radius = radii.merged(max)

    def mark(table: Table, radius: float) -> Table:
        if not radius:
            return table.with_keys(copies=table.keys["hash"])
        encoding = whole_rows(in_use, table.profiles)
        return table.with_keys(copies=near_copy_keys(table, encoding, radius))

    def marked(radius: float) -> Pieces[Table]:
        near = mover.by_place(tables, REACH * radius) if radius else buckets
        return mover.by_copies(near.map(lambda table: mark(table, radius)))

    if radius or are_copies:
        found = marked(radius)
        if found.map(lambda table: _vote_on_coincidence(table, roles, radius)).merged() >= 0:
            return found, True
    return (marked(0.0), True) if has_repeats and duplicates == "together" else (buckets, False)


def _judge_equal_rows(
    buckets: Pieces[Table], mover: Mover, roles: Roles
) -> tuple[bool, bool, bool]:
    """Whether any rows are equal, whether they are copies, and whether the table is discrete."""

    def count(table: Table) -> Array:
        is_first = is_run_start(table.keys["hash"])
        is_single = is_first & np.append(is_first[1:], True)
        return np.array([table.n_rows, np.count_nonzero(is_first), np.count_nonzero(is_single)])

    n_rows, n_distinct, n_single = buckets.map(count).merged().tolist()
    if not (repeats := n_rows - n_distinct):
        return False, False, False
    samples = mover.at_random(buckets)

    def by_chance(shuffled: list[str]) -> int:
        hashes = samples.map(lambda table: _shuffled_hashes(table, roles.in_use, shuffled))
        return n_rows - mover.count_distinct(hashes)

    expected = by_chance(roles.in_use)
    is_discrete = expected > DISCRETE_SHARE * n_rows
    may_be_copies = repeats > BEYOND_CHANCE * expected and n_single > SINGLE_SHARE * n_distinct
    if is_discrete and roles.responses and may_be_copies:
        # Predictors that depend on each other repeat often; copies repeat their response too.
        expected = by_chance(roles.response_keys)
    return True, repeats > BEYOND_CHANCE * expected, is_discrete


def _shuffled_hashes(table: Table, in_use: list[str], shuffled: list[str]) -> Array:
    permutation = np.random.default_rng(0).permutation(table.n_rows)

    def shuffle(position: int) -> Column:
        if in_use[position] not in shuffled:
            return table.columns[in_use[position]]
        bits = table.columns[in_use[position]].identity().view(np.int64)
        return Column("category", shuffle_column(bits, position, permutation), levels=np.empty(0))

    return hash_rows(table.workers.map(shuffle, range(len(in_use))), table.n_rows, table.workers)


def _vote_on_coincidence(table: Table, roles: Roles, radius: float) -> int:
    """The number of copied rows; negative if they only have like predictors and agree by chance.

    Keeping those together would leave each test row's twins in train with the other response.
    """
    responses = roles.response_keys
    predictors = [key for key in roles.in_use if key not in responses]
    if not responses or not predictors:
        return 0
    sets = dense_codes(table.keys["copies"])
    copied = int(np.count_nonzero(np.bincount(sets)[sets] > 1))
    y, explained = (
        whole_rows(responses, table.profiles).of_table(table),
        EXPLAINED * copied / len(sets),
    )
    # The table's order is random, but equal rows are neighbours in it.
    by_chance = (np.linalg.norm(y - np.roll(y, len(y) // 2, axis=0), axis=1) <= radius).mean()
    if by_chance < explained or not copied:
        return copied
    x = whole_rows(predictors, table.profiles).of_table(table)
    order = np.random.default_rng(0).permutation(table.n_rows).astype(np.int32)
    rows, nearest, distances = probe(x[order], order, table.workers)
    is_twin = distances[:, 0] <= radius
    if not is_twin.any() or is_twin.mean() * by_chance < explained:
        return copied
    agree = np.linalg.norm(y[rows[is_twin]] - y[nearest[is_twin, 0]], axis=1) <= radius
    return -copied if agree.mean() < by_chance + AGREEMENT * (1 - by_chance) else copied
