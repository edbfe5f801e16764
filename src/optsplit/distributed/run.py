"""The steps of a distributed split."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import dask
import numpy as np
import pandas as pd

from optsplit.balance.allocate import require_groups
from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.constraints import audit
from optsplit.distributed import shares
from optsplit.distributed.buckets import LABELS, BucketSplitter, Summary
from optsplit.distributed.labelled import LabelledPartitions
from optsplit.distributed.links import link_groups
from optsplit.distributed.partitions import Partitions, each, merged, shuffled
from optsplit.distributed.routing import Router, count_buckets, learn_planes
from optsplit.distributed.settle import meet_sizes, unseen_levels, what_yielded, with_moves
from optsplit.distributed.timeline import Timeline, find_starts
from optsplit.model.estimate import Model
from optsplit.model.ratio import Ratio, part_sizes
from optsplit.options import Options
from optsplit.result import Split
from optsplit.splitter import Findings, choose_space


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
        model.responses, dict(source.roles.carried), tuple(notes), unseen_levels(source, labelled)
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
    options, rng = model.options, model.options.generator()
    portable, seed = replace(options, random_state=0, namespace=None), int(rng.integers(2**62))
    splitter = BucketSplitter(source.reader, choose_space(model), portable, sizes, seed, 0.0)
    router = _choose_router(source, model, splitter)
    cells = source.numbered(lambda *piece: shares.count_cells(router(*piece)))
    has_classes = "classes" in model.responses.values()
    owed = shares.share_out(merged(cells, shares.add_counts), sizes, has_classes, rng)
    labels, summaries = _split_buckets(source, router, splitter, owed)
    if radius := max(summary.radius for summary in summaries.values()):
        # Near-copies exist, so those that a plane divides must meet: go again, with guests.
        router, splitter = router.with_guests(radius), replace(splitter, radius=radius)
        labels, summaries = _split_buckets(source, router, splitter, owed)
    if options.groups is not None:
        require_groups(sum(summary.n_units for summary in summaries.values()), len(sizes))
    moves, table = meet_sizes(summaries, owed.sum().tolist(), rng)
    changes = [moves[moves["bucket"] == bucket] for bucket in range(len(labels))]
    labelled = _send_back(source, each(with_moves, labels, changes), table.sum().tolist())
    return labelled, what_yielded(summaries, table, options)


def _choose_router(source: Partitions, model: Model, splitter: BucketSplitter) -> Router:
    options = model.options
    by_group = Router(source.reader, model.responses, options.parts, count_buckets(source))
    if options.groups is not None and options.duplicates == "independent":
        return by_group
    root, n_buckets = learn_planes(source, by_group.n_buckets)
    by_place = replace(by_group, root=root, n_buckets=n_buckets)
    if options.groups is None:
        return by_place
    return replace(by_group, linked_groups=link_groups(source, by_place, splitter))


def _send_back(source: Partitions, labels: list[Any], sizes: list[int]) -> LabelledPartitions:
    """Store each partition's labels beside it, in the canonical order of its rows."""
    reader = source.reader

    def in_order(rows: pd.DataFrame) -> Array:
        return rows["label"].to_numpy()[rows["position"].to_numpy().argsort()]

    def align(partition: pd.DataFrame, stored: Array) -> Array:
        if len(partition) != len(stored):
            raise OptsplitError(
                "A partition held other rows when it was computed again. "
                "Persist the frame, or save it, first."
            )
        aligned = np.empty_like(stored)
        aligned[reader.ordered(partition)[2]] = stored
        return aligned

    returned = shuffled(labels, LABELS.drop(columns="unit"), "partition", len(source.pieces))
    stored = dask.persist(*each(in_order, returned))
    return LabelledPartitions(source.native, source.pieces, stored, align, sizes)


def _split_buckets(
    source: Partitions, router: Router, splitter: BucketSplitter, owed: pd.DataFrame
) -> tuple[list[Any], dict[int, Summary]]:
    """Each bucket's labels, left on the cluster, and the summaries of those that have rows."""
    numbers = range(router.n_buckets)
    by_bucket: dict[Any, pd.DataFrame] = {
        bucket: rows.droplevel("bucket") for bucket, rows in owed.groupby(level="bucket")
    }
    results = dask.persist(
        *each(splitter, router.buckets(source), numbers, [by_bucket.get(n) for n in numbers])
    )
    summaries = dask.compute(*each(operator.itemgetter(1), results))
    return each(operator.itemgetter(0), results), {n: one for n, one in enumerate(summaries) if one}
