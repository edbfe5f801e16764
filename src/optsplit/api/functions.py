"""The public functions. Each takes a frame first, and is also a method of ``frame.optsplit``."""

from collections.abc import Hashable, Mapping
from typing import Any, Unpack

from optsplit import frames, pipeline
from optsplit.api.arguments import read_options, require_count, takes
from optsplit.evaluation.comparison import Comparison
from optsplit.evaluation.learners.complexity import REPEATS, Complexity, measure_complexity
from optsplit.evaluation.report.report import Report
from optsplit.model.prepare import prepare
from optsplit.model.ratio import Ratio
from optsplit.options import (
    AssessArguments,
    ColumnArguments,
    FoldArguments,
    RatioArguments,
    SplitArguments,
)
from optsplit.result import Split


@takes(SplitArguments)
def split[FrameT](
    frame: FrameT, formula: str | None = None, **arguments: Unpack[SplitArguments]
) -> Split[FrameT]:
    """Split the rows at the optimal ratio, into parts that match each other.

    Parameters
    ----------
    {arguments}

    Examples
    --------
    >>> import optsplit
    >>> df = optsplit.datasets.load_concrete()
    >>> train, test = df.optsplit.split(target="compressive_strength")
    >>> len(train), len(test)
    (891, 139)
    """
    result = pipeline.split(
        pipeline.open_frame(frame), read_options(SplitArguments, formula, arguments)
    )
    list(result)  # take the parts now, before the caller can change the frame
    return result


@takes(SplitArguments)
def label[FrameT](
    frame: FrameT,
    formula: str | None = None,
    *,
    column: Hashable = "split",
    **arguments: Unpack[SplitArguments],
) -> FrameT:
    """Return the frame plus a categorical column of "train", "validation" and "test".

    Parameters
    ----------
    column
        The new column's name. It may replace only the column named by `keep`.
    {arguments}
    """
    options = read_options(SplitArguments, formula, arguments)
    opened = pipeline.open_frame(frame)
    pipeline.check_label_column(opened, column, options)
    labelled: FrameT = pipeline.split(opened, options).labelled(column)
    return labelled


@takes(RatioArguments)
def optimal_ratio(
    frame: Any, formula: str | None = None, **arguments: Unpack[RatioArguments]
) -> Ratio:
    """Estimate the number of parameters p, and from it the share of rows to test.

    The columns named by `groups`, `time`, `weights` and `keep` are left out of the predictors.

    Parameters
    ----------
    {arguments}
    """
    options = read_options(RatioArguments, formula, arguments)
    return pipeline.optimal_ratio(pipeline.open_frame(frame), options)


@takes(FoldArguments)
def folds[FrameT](
    frame: FrameT, k: int = 5, formula: str | None = None, **arguments: Unpack[FoldArguments]
) -> list[Split[FrameT]]:
    """Return `k` splits whose test parts are balanced and partition the rows.

    Parameters
    ----------
    k
        The number of folds.
    {arguments}
    """
    require_count("k", k, 2)
    options = read_options(FoldArguments, formula, arguments)
    return pipeline.folds(pipeline.open_frame(frame), k, options)


@takes(ColumnArguments)
def complexity(
    frame: Any,
    estimator: Any,
    formula: str | None = None,
    *,
    repeats: int = REPEATS,
    **arguments: Unpack[ColumnArguments],
) -> Complexity:
    """Measure an estimator's effective degrees of freedom and optimism.

    Parameters
    ----------
    estimator
        An object with ``fit`` and ``predict``. Copies of it are fitted to the model matrix.
    repeats
        The number of refits, where there is no closed form.
    {arguments}
    """
    require_count("repeats", repeats, 2)
    options = read_options(ColumnArguments, formula, arguments)
    return measure_complexity(prepare(frames.wrap(frame), options, 2), estimator, repeats)


@takes(SplitArguments)
def compare(
    frame: Any,
    estimators: Mapping[str, Any],
    formula: str | None = None,
    *,
    repeats: int = 30,
    scoring: Any = None,
    **arguments: Unpack[SplitArguments],
) -> Comparison:
    """Fit each estimator on train and score it on test, over different balanced splits.

    Parameters
    ----------
    estimators
        Names and estimators. Copies of them are fitted to the model matrix.
    repeats
        The number of splits. p is estimated once.
    scoring
        As in scikit-learn: a name, a scorer, or a list or dict of them. The default is
        ``"neg_root_mean_squared_error"``, or ``"accuracy"`` for classes.
    {arguments}
    """
    require_count("repeats", repeats, 1)
    options = read_options(SplitArguments, formula, arguments)
    return pipeline.compare(frames.wrap(frame), options, estimators, repeats, scoring)


@takes(AssessArguments)
def assess[FrameT](
    train: FrameT,
    test: FrameT,
    formula: str | None = None,
    *,
    validation: FrameT | None = None,
    **arguments: Unpack[AssessArguments],
) -> Report:
    """Report on a split, however it was made.

    Parameters
    ----------
    train, test
        Frames with the same columns.
    validation
        A third part. It enters the warnings and the plots.
    {arguments}
    """
    options = read_options(AssessArguments, formula, arguments)
    parts = {"train": train, "validation": validation, "test": test}
    if validation is None:
        del parts["validation"]
    frame, lengths = frames.stack(parts)
    return pipeline.assess(frame, dict(zip(parts, lengths, strict=True)), options)
