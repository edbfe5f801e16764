"""Data frames in, plain columns out, rows back by position."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import polars as pl

from optsplit.common.errors import OptsplitError, listing
from optsplit.frames.frame import Frame
from optsplit.frames.lazy_frame import LazyFrame
from optsplit.frames.pandas_frame import PandasFrame
from optsplit.frames.polars_frame import PolarsFrame


def wrap(native: Any) -> Frame:
    """The adapter for a user's frame."""
    if isinstance(native, Frame):
        return native
    if isinstance(native, pd.DataFrame):
        return PandasFrame(native)
    if isinstance(native, pl.DataFrame):
        return PolarsFrame(native)
    if isinstance(native, pl.LazyFrame):
        return LazyFrame(native)
    if is_dask(native):
        raise OptsplitError(
            "Only split, label, folds and optimal_ratio are distributed. For anything else, "
            "call .compute() on the Dask frame, or on a sample of it."
        )
    raise OptsplitError(
        f"Expected a pandas or polars data frame, not {type(native).__name__}. "
        "Wrap arrays in a frame, or use optsplit.sklearn.train_test_split."
    )


def stack(parts: Mapping[str, Any]) -> tuple[Frame, list[int]]:
    """The parts as one frame, and the number of rows in each."""
    for part in parts.values():
        wrap(part)
    frames = [part.collect() if isinstance(part, pl.LazyFrame) else part for part in parts.values()]
    first, names = frames[0], list(frames[0].columns)
    for name, frame in zip(parts, frames, strict=True):
        if isinstance(frame, pd.DataFrame) != isinstance(first, pd.DataFrame):
            raise OptsplitError(f"train and {name} come from different libraries. Convert one.")
        if unshared := sorted(map(repr, set(names) ^ set(frame.columns))):
            raise OptsplitError(
                f"train and {name} differ in the columns {listing(unshared)}. Select the same in "
                "both."
            )
        if not len(frame):
            raise OptsplitError(f"{name} has no rows, so there is nothing to assess.")
    if isinstance(first, pd.DataFrame):
        whole: Any = pd.concat(frames)
    else:
        try:
            whole = pl.concat(frames, how="diagonal_relaxed")
        except pl.exceptions.PolarsError as error:
            raise OptsplitError(f"The parts' column types do not match: {error}") from None
    return wrap(whole), [len(frame) for frame in frames]


def is_dask(native: Any) -> bool:
    return type(native).__module__.startswith("dask") and hasattr(native, "columns")
