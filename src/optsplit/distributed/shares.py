"""How many rows of each stratum each bucket owes to each part."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from optsplit.common import limits
from optsplit.common.arrays import dense_codes, first_rows, stable_order
from optsplit.constraints import quotas

CELL = ["bucket", "stratum", "class"]


def count_cells(records: pd.DataFrame) -> pd.Series[int]:
    return records[~records["is_guest"]].groupby([*CELL, "kept"]).size()


def add_counts(first: pd.Series[int], second: pd.Series[int]) -> pd.Series[int]:
    counts: pd.Series[int] = pd.concat([first, second]).groupby(level=[*CELL, "kept"]).sum()
    limits.check(len(counts), limits.DISTRIBUTED_CELLS, "strata x buckets", "Use coarser strata.")
    return counts


def share_out(
    counts: pd.Series[int], sizes: Sequence[int], has_classes: bool, rng: np.random.Generator
) -> pd.DataFrame:
    """Rows for each part (columns) in each cell (index). Strata are rounded first, as in memory."""
    table = (
        counts.unstack("kept", fill_value=0)
        .reindex(columns=range(-1, len(sizes)), fill_value=0)
        .sort_index()
    )
    free, kept = table.to_numpy()[:, 0], table.to_numpy()[:, 1:]
    strata, classes = (table.index.get_level_values(name).to_numpy() for name in CELL[1:])
    codes = dense_codes(strata, classes)
    margins = [dense_codes(keys[first_rows(codes)]) for keys in (strata, classes)]
    rows = np.bincount(codes, free + kept.sum(axis=1))
    fixed = np.column_stack([np.bincount(codes, part) for part in kept.T]).astype(np.int64)
    pinned = np.zeros_like(fixed)
    if has_classes:  # one free row of each rare class is set aside for train
        in_class, in_train = (np.bincount(margins[1], each) for each in (rows, fixed[:, 0]))
        is_rare = (in_class * sizes[0] / sum(sizes) < 1) & (in_train == 0)
        open_strata = np.flatnonzero(is_rare[margins[1]] & (rows > fixed.sum(axis=1)))
        pinned[open_strata[np.unique(margins[1][open_strata], return_index=True)[1]], 0] = 1
    varying = [margin for margin in margins if margin.any()]
    owed = (
        quotas.free_quotas(quotas.proportional(rows, sizes), fixed + pinned, varying, rng) + pinned
    )
    totals = kept.copy()
    for code, cells in enumerate(np.split(stable_order(codes), np.cumsum(np.bincount(codes))[:-1])):
        if owed[code].any():
            totals[cells] += quotas.round_table(
                quotas.proportional(free[cells], owed[code].tolist()), owed[code], rng
            )
    return pd.DataFrame(totals, index=table.index)
