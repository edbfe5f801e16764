"""After the buckets are split: make the sizes exact, and check the promises."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from optsplit.balance.allocate import fill_empty_parts
from optsplit.balance.space import Balance
from optsplit.balance.units import Units
from optsplit.common.arrays import Array, cross_count, dense_codes
from optsplit.constraints import audit
from optsplit.constraints.keys import FREE
from optsplit.constraints.sizes import meet_size
from optsplit.distributed.buckets import Summary
from optsplit.distributed.labelled import LabelledPartitions
from optsplit.distributed.partitions import Partitions, each, merged
from optsplit.frames.pandas_frame import PandasFrame
from optsplit.options import Options


def meet_sizes(
    summaries: dict[int, Summary], sizes: list[int], rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The offered units that change parts, and the final rows by stratum and class, and part."""
    counts = pd.concat([summary.counts for summary in summaries.values()])
    table = (
        counts.groupby(level=[0, 1, 2])
        .sum()
        .unstack(fill_value=0)
        .reindex(columns=range(len(sizes)), fill_value=0)
    )
    offered = pd.concat(
        [one.offered.assign(bucket=n) for n, one in summaries.items()], ignore_index=True
    )
    before, rows = offered["label"].to_numpy(), offered["size"].to_numpy()
    labels = before.copy()
    strata = dense_codes(offered["stratum"].to_numpy(), offered["class"].to_numpy())
    nothing = np.zeros((len(rows), 0), np.float32)
    units = Units(Balance.JOINT, nothing, nothing, rows, strata, np.full(len(rows), FREE))
    elsewhere = table.sum().to_numpy() - np.bincount(before, rows, len(sizes))
    for part in range(len(sizes) - 1, 0, -1):
        selected, movable = labels == part, labels <= part
        meet_size(units, selected, movable, int(sizes[part] - elsewhere[part]), rng)
        labels = np.where(selected, part, np.where(labels == part, 0, labels))
    fill_empty_parts(rows, units.fixed == FREE, labels, np.flatnonzero(elsewhere == 0))
    moves = offered.assign(to=labels)[labels != before]
    cells = table.index.get_indexer(pd.MultiIndex.from_frame(moves[["stratum", "class"]]))
    gained, lost = (
        cross_count(cells, moves[side].to_numpy(), table.shape, moves["size"].to_numpy())
        for side in ("to", "label")
    )
    return moves, table + gained - lost


def with_moves(labelled: pd.DataFrame, moves: pd.DataFrame) -> pd.DataFrame:
    at = pd.Index(moves["unit"]).get_indexer(pd.Index(labelled["unit"]))
    labels = np.where(at >= 0, np.append(moves["to"], 0)[at], labelled["label"]).astype(np.int8)
    return labelled.drop(columns="unit").assign(label=labels)


def what_yielded(summaries: dict[int, Summary], table: pd.DataFrame, options: Options) -> list[str]:
    causes = [name for name in ("keep", "groups") if getattr(options, name) is not None] or [
        "copies"
    ]
    notes = []
    if repeats := sum(summary.repeats for summary in summaries.values()):
        notes.append(audit.copies_note(repeats))
    if divided := sum(summary.divided for summary in summaries.values()):
        notes.append(
            f"{divided:,} groups or sets of copies were already in two parts, and yielded to keep."
        )
    for level, name in enumerate(("Strata", "Class")):
        notes += audit.proportion_note(name, table.groupby(level=level).sum().to_numpy(), causes)
    return notes


def unseen_levels(source: Partitions, labelled: LabelledPartitions) -> dict[str, list[str]]:
    reader, align = source.reader, labelled.align
    profiles = {name: source.profiles[name] for name in source.roles.balanced(source.profiles)}
    levels = {
        name: profile.levels for name, profile in profiles.items() if profile.levels is not None
    }
    if not levels:
        return {}

    def count(partition: pd.DataFrame, stored: Any) -> list[Array]:
        columns, in_train = reader.columns(PandasFrame(partition)), align(partition, stored) == 0
        return [
            np.bincount(columns[name].values[in_train] + 1, minlength=len(each) + 1)[1:]
            for name, each in levels.items()
        ]

    counts = merged(
        each(count, source.pieces, labelled.stored), lambda *both: list(map(np.add, *both))
    )
    return {
        name: levels[name][seen == 0].tolist()
        for name, seen in zip(levels, counts, strict=True)
        if not seen.all()
    }
