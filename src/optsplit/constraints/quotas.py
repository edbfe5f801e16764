"""How many rows of each stratum go to each part. Tables are strata x parts."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from optsplit.common.arrays import Array, sum_by
from optsplit.constraints.margins import hold_margins


def proportional(counts: Array, sizes: Sequence[int] | Array) -> Array:
    return np.outer(counts, sizes) / sum(sizes)


def apportion(shares: Array, total: int) -> Array:
    """Whole numbers in proportion to `shares` that add up to `total`."""
    bounds = np.rint(np.cumsum(shares) * (total / max(shares.sum(), 1e-300)))
    return np.diff(bounds, prepend=0).astype(np.int64)


def free_quotas(
    ideal: Array, fixed: Array, margins: Sequence[Array], rng: np.random.Generator
) -> Array:
    """Whole numbers of free rows that bring the `fixed` rows as near to `ideal` as they can.

    The parts' totals come first. Each of `margins` groups the strata in a way whose totals
    should also hold to within one row.
    """
    free = np.rint(ideal.sum(axis=1)) - fixed.sum(axis=1)
    totals = apportion(
        np.maximum(np.rint(ideal.sum(axis=0)) - fixed.sum(axis=0), 0), int(free.sum())
    )
    wanted = ideal - fixed
    if (wanted < 0).any():
        wanted = _fit_totals(np.maximum(wanted, 1e-12), free, totals)
    quotas = round_table(wanted, totals, rng)
    if len(margins) < 2:
        return quotas
    owed = [sum_by(codes, ideal - fixed) for codes in margins]
    # Each margin's own rounding keeps the chances equal. Where the two clash, any rounding does.
    rounded = [round_table(sum_by(codes, wanted), totals, rng) for codes in margins]
    for aims in (rounded, owed):
        quotas = hold_margins(quotas, margins, aims, rng)
    return quotas


def _fit_totals(wanted: Array, rows: Array, totals: Array) -> Array:
    """Scale to the row sums, and to the totals unless rounding alone can meet them."""
    for step in range(100):
        wanted = wanted * (rows / np.maximum(wanted.sum(axis=1), 1e-300))[:, None]
        least, most = np.floor(wanted + 1e-9).sum(axis=0), np.ceil(wanted - 1e-9).sum(axis=0)
        gap = np.abs(wanted.sum(axis=0) - totals).max()
        if step == 99 or gap < 0.01 or (gap < 3 and ((least <= totals) & (totals <= most)).all()):
            break
        wanted = np.maximum(wanted, 1e-4) * (totals / np.maximum(wanted, 1e-4).sum(axis=0))
    return wanted


def round_table(wanted: Array, totals: Array, rng: np.random.Generator) -> Array:
    """Round each cell up or down at random, without bias, keeping row sums and meeting `totals`."""
    table = np.floor(wanted + 1e-9).astype(np.int64)
    fractions = np.maximum(wanted - table, 0)
    # A systematic sample along each row, with starts that make the last column systematic too.
    starts = (rng.random() + np.cumsum(fractions[:, -1]) - fractions[:, -1]) % 1
    reached = np.floor(starts[:, None] + np.cumsum(fractions[:, ::-1], axis=1))
    reached[:, -1] = np.rint(fractions.sum(axis=1))
    table += np.diff(np.minimum(reached, reached[:, -1:]), axis=1, prepend=0)[:, ::-1].astype(
        np.int64
    )
    while (excess := table.sum(axis=0) - totals).any():
        can_give, can_take = table > wanted + 1e-9, table < wanted - 1e-9
        path = _shortest_path(can_give.T.astype(float) @ can_take > 0, excess)
        if path is None:  # sizes come before proportions
            path = [int(excess.argmax()), int(excess.argmin())]
            can_give, can_take = table > 0, np.ones_like(can_take)
        steps = [(a, b, np.flatnonzero(can_give[:, a] & can_take[:, b])) for a, b in pairwise(path)]
        count = min(excess[path[0]], -excess[path[-1]], *(len(rows) for _, _, rows in steps))
        for source, sink, rows in steps:
            moved = rng.choice(rows, count, replace=False)
            table[moved, source] -= 1
            table[moved, sink] += 1
    return table


def _shortest_path(can_move: Array, excess: Array) -> list[int] | None:
    """From a part with too many rows to one with too few."""
    paths = [[int(part)] for part in np.flatnonzero(excess > 0)]
    seen = excess > 0
    for path in paths:
        if excess[path[-1]] < 0:
            return path
        paths.extend([*path, int(part)] for part in np.flatnonzero(can_move[path[-1]] & ~seen))
        seen |= can_move[path[-1]]
    return None
