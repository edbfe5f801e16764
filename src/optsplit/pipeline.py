"""The pipeline on one page, for checked options: read, find p, size the parts, place the rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from optsplit import frames
from optsplit.balance import published
from optsplit.common.errors import OptsplitError
from optsplit.constraints.quotas import apportion
from optsplit.evaluation.report.measure import build_report
from optsplit.evaluation.report.report import Report
from optsplit.frames.frame import Frame
from optsplit.model.prepare import prepare
from optsplit.model.ratio import Ratio, part_sizes
from optsplit.options import Options
from optsplit.result import LabelledFrame, Split
from optsplit.splitter import Splitter, find_ratio


def split(native: Any, options: Options) -> Split[Any]:
    if frames.is_dask(native):
        from optsplit.distributed import run

        return run.split(native, options)
    frame = frames.wrap(native)
    prepared = prepare(frame, options, len(options.parts))
    published.check_size(frame.n_rows, options)
    if options.test_size is not None:  # refuse impossible sizes before any work
        part_sizes(frame.n_rows, options, None)
    ratio = find_ratio(prepared)
    sizes = part_sizes(frame.n_rows, options, ratio)
    splitter = Splitter(prepared)
    del prepared  # the splitter has its points; the columns can go
    labels, findings = splitter.split(sizes)
    return Split(
        LabelledFrame(frame, splitter.in_frame_order(labels.astype(np.int8))),
        options,
        ratio,
        findings,
    )


def optimal_ratio(native: Any, options: Options) -> Ratio:
    if frames.is_dask(native):
        from optsplit.distributed import run

        return run.optimal_ratio(native, options)
    ratio = find_ratio(prepare(frames.wrap(native), options, 2))
    assert ratio is not None
    return ratio


def folds(frame: Frame, k: int, options: Options) -> list[Split[Any]]:
    if options.is_published_method:
        raise OptsplitError(
            f"method={options.method!r} does not make folds. Use 'support' or 'random'."
        )
    splitter = Splitter(prepare(frame, options, k))
    fold_of_row, notes = splitter.fold(apportion(np.ones(k), frame.n_rows).tolist())
    splits = []
    for fold in range(k):
        labels = (fold_of_row == fold).view(np.int8)
        labelled = LabelledFrame(frame, splitter.in_frame_order(labels))
        splits.append(Split[Any](labelled, options, None, splitter.describe(labels, notes)))
    return splits


def assess(frame: Frame, sizes: Mapping[str, int], options: Options) -> Report:
    """`frame` holds the parts one after the other."""
    prepared = prepare(frame, options, 2)
    labels = np.repeat(np.arange(len(sizes), dtype=np.int8), list(sizes.values()))
    return build_report(prepared, labels[prepared.order], tuple(sizes))


def check_label_column(native: Any, column: Any, options: Options) -> None:
    if column is None or not isinstance(column, Hashable):
        raise OptsplitError(f"column must be a column name, not {column!r}.")
    header = frames.wrap(native._meta if frames.is_dask(native) else native).header
    if column in header and header.resolve(column, "column") != header.resolve(
        options.keep, "keep"
    ):
        raise OptsplitError(
            f"The frame already has a column {column!r}. To keep its labels, pass keep={column!r}; "
            "otherwise drop it, or choose another name with column=."
        )
