"""The steps of a distributed split."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import dask
import numpy as np
import pandas as pd

from optsplit import limits
from optsplit.arrays import Array, cross_count, dense_codes, first_rows, linked_sets
from optsplit.balance import audit
from optsplit.balance.allocate import fill_empty_parts, require_groups
from optsplit.balance.constraints import FREE
from optsplit.balance.sizes import meet_size
from optsplit.balance.units import Units, is_runaway
from optsplit.distributed import shares
from optsplit.distributed.buckets import LABELS, BucketSplitter, Summary
from optsplit.distributed.labelled import LabelledPartitions
from optsplit.distributed.partitions import Partitions, each, merged, shuffled
from optsplit.distributed.routing import Router, count_buckets, learn_planes
from optsplit.distributed.timeline import Timeline, find_starts
from optsplit.errors import OptsplitError
from optsplit.frames.pandas_frame import PandasFrame
from optsplit.model.estimate import Model
from optsplit.model.ratio import Ratio, part_sizes
from optsplit.options import Options
from optsplit.result import Split
from optsplit.splitter import Findings, choose_space

VISITING_RANGE = 2  # radii: a chain of near-copies must look the same from both sides of a plane


def optimal_ratio(native: Any, options: Options) -> Ratio:
    _refuse_undistributable(options)
    source = Partitions(native, options)
    return Model(source, source.roles, options).ratio()


def split(native: Any, options: Options) -> Split[Any]:
    _refuse_undistributable(options)
    source = Partitions(native, options)
    model = Model(source, source.roles, options)
    ratio = model.ratio() if options.test_size is None else None
    sizes = part_sizes(source.n_rows, options, ratio)
    labelled, notes = (_balance if options.time is None else _cut_in_time)(source, model, sizes)
    causes = [name for name in ("keep", "groups", "time") if getattr(options, name) is not None]
    notes += audit.size_note(labelled.sizes, sizes, causes or ["copies"])
    findings = Findings(
        model.responses, dict(source.roles.carried), tuple(notes), _unseen_levels(source, labelled)
    )
    return Split(labelled, options, ratio, findings)


def _refuse_undistributable(options: Options) -> None:
    for is_asked, what in (
        (options.is_published_method, f"method={options.method!r}"),
        (options.estimator is not None, "estimator"),
        (options.time is not None and options.groups is not None, "time together with groups"),
    ):
        if is_asked:
            raise OptsplitError(
                f"{what} cannot be distributed. Leave it out, or call .compute() on the frame "
                "first."
            )


def _cut_in_time(
    source: Partitions, model: Model, sizes: Sequence[int]
) -> tuple[LabelledPartitions, list[str]]:
    keys = source.roles.constraints
    timeline = Timeline(keys["time"][0], keys["keep"], model.options.parts)
    starts, actual = find_starts(source, timeline, sizes)
    stored = [starts] * len(source.pieces)
    notes = ["Proportions yielded to time."] * bool(
        keys["strata"] or "classes" in model.responses.values()
    )
    return LabelledPartitions(source.native, source.pieces, stored, timeline.labels, actual), notes


def _balance(
    source: Partitions, model: Model, sizes: tuple[int, ...]
) -> tuple[LabelledPartitions, list[str]]:
    options, reader, rng = model.options, source.reader, model.options.generator()
    plain = replace(options, random_state=0, namespace=None)
    splitter = BucketSplitter(
        reader, choose_space(model), plain, sizes, int(rng.integers(2**62)), 0.0
    )
    router = by_group = Router(reader, model.responses, options.parts, count_buckets(source))
    if options.groups is None or options.duplicates != "independent":
        root, n_buckets = learn_planes(source, router.n_buckets)
        router = replace(router, root=root, n_buckets=n_buckets)
    if options.groups is not None and options.duplicates != "independent":
        router = replace(by_group, linked_groups=_link_groups(source, router, splitter))
    counts = merged(
        each(
            lambda *piece: shares.count_cells(router(*piece)),
            source.pieces,
            range(len(source.pieces)),
        ),
        shares.add_counts,
    )
    owed = shares.share_out(counts, sizes, "classes" in model.responses.values(), rng)
    labels, summaries = _split_buckets(source, router, splitter, owed)
    if radius := max(summary.radius for summary in summaries.values()):
        # Near-copies exist, so those that a plane divides must meet: go again, with visitors.
        visiting = replace(router, radius=VISITING_RANGE * radius)
        labels, summaries = _split_buckets(source, visiting, replace(splitter, radius=radius), owed)
    if options.groups is not None:
        require_groups(sum(summary.n_units for summary in summaries.values()), len(sizes))
    moves, table = _meet_sizes(summaries, owed.sum().tolist(), rng)
    changes = [moves[moves["bucket"] == bucket] for bucket in range(len(labels))]
    returned = shuffled(
        each(_with_moves, labels, changes),
        LABELS.drop(columns="unit"),
        "partition",
        len(source.pieces),
    )
    stored = dask.persist(
        *each(
            lambda rows: rows["label"].to_numpy()[rows["position"].to_numpy().argsort()], returned
        )
    )

    def align(partition: pd.DataFrame, labels: Array) -> Array:
        if len(partition) != len(labels):
            raise OptsplitError(
                "A partition held other rows when it was computed again. Persist the frame, or "
                "save it, first."
            )
        aligned = np.empty_like(labels)
        aligned[reader.ordered(partition)[2]] = labels
        return aligned

    actual = table.sum().astype(int).tolist()
    return LabelledPartitions(source.native, source.pieces, stored, align, actual), _notes(
        summaries, table, options
    )


def _route(source: Partitions, router: Router) -> list[Any]:
    records = each(router, source.pieces, range(len(source.pieces)))
    empty = router(source.native._meta, 0)
    return shuffled(records, empty, "bucket", router.n_buckets)


def _split_buckets(
    source: Partitions, router: Router, splitter: BucketSplitter, owed: pd.DataFrame
) -> tuple[list[Any], dict[int, Summary]]:
    """Each bucket's labels, left on the cluster, and the summaries of those that have rows."""
    numbers = range(router.n_buckets)
    by_bucket: dict[Any, pd.DataFrame] = {
        bucket: rows.droplevel("bucket") for bucket, rows in owed.groupby(level="bucket")
    }
    results = dask.persist(
        *each(splitter, _route(source, router), numbers, [by_bucket.get(n) for n in numbers])
    )
    summaries = dask.compute(*each(operator.itemgetter(1), results))
    return each(operator.itemgetter(0), results), {n: one for n, one in enumerate(summaries) if one}


def _link_groups(source: Partitions, router: Router, splitter: BucketSplitter) -> dict[int, int]:
    """For each group that shares copies with others, the one that stands for them all."""
    found = dask.compute(*each(splitter.linked_groups, _route(source, router)))
    if radius := max(radius for _, radius in found):
        visiting = _route(source, replace(router, radius=VISITING_RANGE * radius))
        found = dask.compute(*each(replace(splitter, radius=radius).linked_groups, visiting))
    pairs = np.vstack([pairs for pairs, _ in found])
    way_out = "Drop the copies, or pass duplicates='independent'."
    limits.check(len(pairs), limits.DISTRIBUTED_CELLS, "pairs of groups that share copies", way_out)
    if not len(pairs):
        return {}
    groups, ends = np.unique(pairs.ravel(), return_inverse=True)
    sets = linked_sets(ends[::2], ends[1::2], len(groups))
    if is_runaway(sets, 0) and is_runaway(sets, _count_groups(source, router)):
        return {}
    return dict(zip(groups.tolist(), groups[first_rows(sets)][sets].tolist(), strict=True))


def _count_groups(source: Partitions, router: Router) -> int:
    """The number of groups, counted no further than it can matter."""
    most = 2 * limits.DISTRIBUTED_CELLS
    keys = each(
        lambda *piece: np.unique(router(*piece)["group"])[:most],
        source.pieces,
        range(len(source.pieces)),
    )
    return len(merged(keys, lambda first, second: np.union1d(first, second)[:most]))


def _meet_sizes(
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
    units = Units(
        np.zeros((len(rows), 1), np.float32), np.array([1]), rows, strata, np.full(len(rows), FREE)
    )
    elsewhere = table.sum().to_numpy() - np.bincount(before, rows, len(sizes))
    for part in range(len(sizes) - 1, 0, -1):
        selected, movable = labels == part, labels <= part
        meet_size(units, selected, movable, int(sizes[part] - elsewhere[part]), rng)
        labels = np.where(selected, part, np.where(labels == part, 0, labels))
    if len(rows) and not elsewhere.all():
        fill_empty_parts(units, labels, np.flatnonzero(elsewhere == 0))
    moves = offered.assign(to=labels)[labels != before]
    cells = table.index.get_indexer(pd.MultiIndex.from_frame(moves[["stratum", "class"]]))
    gained, lost = (
        cross_count(cells, moves[side].to_numpy(), table.shape, moves["size"].to_numpy())
        for side in ("to", "label")
    )
    return moves, table + gained - lost


def _with_moves(labelled: pd.DataFrame, moves: pd.DataFrame) -> pd.DataFrame:
    at = pd.Index(moves["unit"]).get_indexer(pd.Index(labelled["unit"]))
    labels = np.where(at >= 0, np.append(moves["to"], 0)[at], labelled["label"]).astype(np.int8)
    return labelled.drop(columns="unit").assign(label=labels)


def _notes(summaries: dict[int, Summary], table: pd.DataFrame, options: Options) -> list[str]:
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


def _unseen_levels(source: Partitions, labelled: LabelledPartitions) -> dict[str, list[str]]:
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
