"""The pipeline on one page, for checked options: read, find p, size the parts, place the rows."""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from optsplit import frames
from optsplit.balance import published
from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.constraints.keys import is_unanswered
from optsplit.constraints.quotas import apportion
from optsplit.evaluation.comparison import Comparison
from optsplit.evaluation.contest import run_comparison
from optsplit.evaluation.learners.complexity import measure_complexity
from optsplit.evaluation.report.measure import build_report
from optsplit.evaluation.report.report import Report
from optsplit.evaluation.score.truth import Truth
from optsplit.frames.column import Columns
from optsplit.frames.frame import Frame
from optsplit.model.prepare import Prepared, prepare
from optsplit.model.ratio import Ratio, part_sizes
from optsplit.options import Options
from optsplit.result import Split
from optsplit.splitter import Splitter


def open_frame(native: Any) -> Frame:
    """The adapter for any frame, Dask's included."""
    if not frames.is_dask(native):
        return frames.wrap(native)
    from optsplit.distributed.frame import DaskFrame

    return DaskFrame(native)


def splits(prepared: Prepared) -> Iterator[Split[Any]]:
    """Ratio, sizes, split: as many different splits as are taken, at one ratio."""
    options, n_rows = prepared.options, _count_sized_rows(prepared)
    published.check_size(n_rows, options)
    ratio = find_ratio(prepared) if options.test_size is None else None
    sizes = part_sizes(n_rows, options, ratio)
    splitter = Splitter(prepared, sizes)
    del prepared  # the splitter has its points; the columns can go
    while True:
        yield Split(*splitter.split(), options, ratio)


def split(frame: Frame, options: Options) -> Split[Any]:
    return next(splits(prepare(frame, options, len(options.parts))))


def find_ratio(prepared: Prepared) -> Ratio:
    if (estimator := prepared.options.estimator) is None:
        return prepared.model.ratio()
    return prepared.model.ratio(measure_complexity(prepared, estimator).degrees_of_freedom)


def _count_sized_rows(prepared: Prepared) -> int:
    """With time, the latest rows may all lack a response, so only those with one count."""
    source, responses = prepared.source, list(prepared.model.responses)
    if prepared.options.time is None or not responses:
        return source.n_rows

    def count(chunk: Columns) -> Array:
        return is_unanswered(chunk, responses, 0).sum(keepdims=True)

    answered = source.n_rows - int(source.total(count, 1)[0])
    if answered < len(prepared.options.parts):
        raise OptsplitError(
            f"Only {answered} row(s) have a response, too few to cut in time. Leave target out."
        )
    return answered


def optimal_ratio(frame: Frame, options: Options) -> Ratio:
    return find_ratio(prepare(frame, options, 2))


def folds(frame: Frame, k: int, options: Options) -> list[Split[Any]]:
    if options.is_published_method:
        raise OptsplitError(
            f"method={options.method!r} does not make folds. Use 'support' or 'random'."
        )
    prepared = prepare(frame, options, k)
    splitter = Splitter(prepared, apportion(np.ones(k), prepared.source.n_rows).tolist())
    del prepared
    return [Split(*each, options, None) for each in splitter.fold()]


def compare(
    frame: Frame, options: Options, estimators: Mapping[str, Any], repeats: int, scoring: Any
) -> Comparison:
    if repeats > 1 and options.is_deterministic:
        cause = "time" if options.time is not None else f"method={options.method!r}"
        raise OptsplitError(f"{cause} gives the same split every time. Pass repeats=1.")
    prepared = prepare(frame, options, len(options.parts))
    published.check_size(frame.n_rows, options)  # before the model matrix is built
    truth = Truth.of(prepared)
    taken = itertools.islice(splits(prepared), repeats)
    made = ((each.ratio, each._trial(prepared, truth)) for each in taken)
    return run_comparison(prepared, truth, made, estimators, scoring)


def assess(frame: Frame, sizes: Mapping[str, int], options: Options) -> Report:
    """`frame` holds the parts one after the other."""
    labels = np.repeat(np.arange(len(sizes), dtype=np.int8), list(sizes.values()))
    return build_report(prepare(frame, options, 2), labels, tuple(sizes))


def check_label_column(frame: Frame, column: Any, options: Options) -> None:
    if column is None or not isinstance(column, Hashable):
        raise OptsplitError(f"column must be a column name, not {column!r}.")
    header = frame.header
    is_kept = header.resolve(options.keep, "keep") == (str(column),)
    if column in header and not is_kept:
        raise OptsplitError(
            f"The frame already has a column {column!r}. To keep its labels, pass keep={column!r}; "
            "otherwise drop it, or choose another name with column=."
        )
