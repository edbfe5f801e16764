"""Balanced splitters for scikit-learn. They take arrays, sparse matrices and frames."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from optsplit import frames, pipeline
from optsplit.api.arguments import require_count
from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError, require_extra
from optsplit.frames.column import Column
from optsplit.frames.frame import Frame, Header
from optsplit.frames.profile import Profile
from optsplit.model.prepare import prepare
from optsplit.options import Duplicates, Options, RandomState, Response

require_extra("sklearn", "sklearn")

from scipy import sparse  # noqa: E402
from sklearn import model_selection  # noqa: E402
from sklearn.utils import _safe_indexing, indexable  # noqa: E402

__all__ = ["SupportKFold", "SupportShuffleSplit", "train_test_split"]

MOST_COLUMNS = 256  # a sparse or wider array is projected down to ...
PROJECTED_COLUMNS = 32


class _SideBySide(Frame):
    """X, y, groups and strata as one frame, aligned by position."""

    def __init__(self, **pieces: Any) -> None:
        self._pieces = {
            name: frames.wrap(_as_frame(piece))
            for name, piece in pieces.items()
            if piece is not None
        }
        lengths = {name: piece.n_rows for name, piece in self._pieces.items()}
        if len(set(lengths.values())) > 1:
            raise OptsplitError(f"The inputs differ in length: {lengths}.")
        self._sources = {
            f"{name} {key}": (name, key)
            for name, piece in self._pieces.items()
            for key in piece.header.keys
        }
        self.header = Header(list(self._sources))

    def keys_of(self, piece: str) -> list[str] | None:
        return [key for key, (name, _) in self._sources.items() if name == piece] or None

    def options(self, **settings: Any) -> Options:
        named = {"target": "y", "groups": "groups", "strata": "stratify", "exclude": "stratify"}
        settings |= {argument: self.keys_of(piece) for argument, piece in named.items()}
        return Options(**settings, shares_out_values=True)

    @property
    def n_rows(self) -> int:
        return self._pieces["X"].n_rows

    def read(self, key: str, rows: Array | None = None) -> Column:
        name, own_key = self._sources[key]
        return self._pieces[name].read(own_key, rows)


def _as_frame(values: Any) -> Any:
    if isinstance(values, pd.Series | pl.Series):
        return values.to_frame()
    if isinstance(values, pd.DataFrame | pl.DataFrame):
        return values
    if not sparse.issparse(values):
        if isinstance(values, list | tuple) or np.asarray(values).dtype.kind not in "fiub":
            is_flat = isinstance(values, list | tuple) or np.ndim(values) <= 2
            if is_flat and (not len(values) or np.ndim(values[0]) < 2):
                return pd.DataFrame(values).infer_objects()
        values = np.asarray(values)
        values = values.reshape(len(values), math.prod(values.shape[1:]))
    if values.shape[1] > MOST_COLUMNS:
        directions = np.random.default_rng(0).normal(size=(values.shape[1], PROJECTED_COLUMNS))
        values = (
            sparse.csr_array(values if sparse.issparse(values) else np.nan_to_num(values))
            @ directions
        )
    return pd.DataFrame(values.toarray() if sparse.issparse(values) else values, copy=False)


class SupportKFold(model_selection.BaseCrossValidator):  # type: ignore[misc]
    """K folds that each match the whole data. Classes are stratified, and groups kept whole.

    The other parameters are those of :func:`optsplit.split`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> [len(test) for train, test in SupportKFold(4).split(X)]
    [25, 25, 25, 25]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        n_splits: int = 5,
        *,
        response: Response = "residual",
        duplicates: Duplicates = "auto",
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        require_count("n_splits", n_splits, 2)
        self.n_splits, self.random_state, self.n_jobs = n_splits, random_state, n_jobs
        self.response, self.duplicates = response, duplicates

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the train and test positions of each fold."""
        frame = _SideBySide(X=X, y=y, groups=groups)
        for fold in pipeline.folds(frame, self.n_splits, frame.options(**_settings(self))):
            yield fold.positions["train"], fold.positions["test"]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits


class SupportShuffleSplit(model_selection.BaseCrossValidator):  # type: ignore[misc]
    """Repeated balanced splits, at the optimal ratio unless a size is given.

    The sizes are read as scikit-learn's ``ShuffleSplit`` reads them. The other parameters are
    those of :func:`optsplit.split`.
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        n_splits: int = 10,
        *,
        test_size: float | None = None,
        train_size: float | None = None,
        response: Response = "residual",
        duplicates: Duplicates = "auto",
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        require_count("n_splits", n_splits, 1)
        self.n_splits, self.test_size, self.train_size = n_splits, test_size, train_size
        self.response, self.duplicates = response, duplicates
        self.random_state, self.n_jobs = random_state, n_jobs

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the train and test positions of each split."""
        frame = _SideBySide(X=X, y=y, groups=groups)
        splits = _splits(frame, frame.options(**_settings(self)), self.train_size, self.test_size)
        return itertools.islice(splits, self.n_splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits


def _settings(splitter: Any) -> dict[str, Any]:
    return {
        name: getattr(splitter, name)
        for name in ("response", "duplicates", "random_state", "n_jobs")
    }


def _splits(
    frame: Frame, options: Options, train_size: Any, test_size: Any
) -> Iterator[tuple[Array, Array]]:
    if train_size is not None or test_size is not None:
        unused, test = _sizes(frame.n_rows, train_size, test_size)
        options = replace(options, test_size=test, validation=unused or None)
    for split in pipeline.splits(prepare(frame, options, len(options.parts))):
        positions = split.positions
        yield positions["train"], positions["test"]


def _sizes(n_rows: int, train_size: Any, test_size: Any) -> tuple[int, int]:
    """scikit-learn's own sizes: the rows that neither part takes, and test."""
    try:
        train, test = model_selection.train_test_split(
            np.arange(n_rows), train_size=train_size, test_size=test_size, shuffle=False
        )
    except ValueError as error:
        raise OptsplitError(str(error)) from None
    return n_rows - len(train) - len(test), len(test)


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: RandomState = 0,
    shuffle: bool = True,
    stratify: Any = None,
) -> list[Any]:
    """scikit-learn's function, with balanced parts.

    The first array is balanced, and a second of one column is its response. Without a size, the
    ratio is the optimal one. As in scikit-learn, the rows come back shuffled, and
    ``shuffle=False`` cuts them in order.
    """
    if not arrays:
        raise OptsplitError("Pass at least one array to split.")
    if not shuffle:
        return list(
            model_selection.train_test_split(
                *arrays,
                test_size=test_size,
                train_size=train_size,
                shuffle=False,
                stratify=stratify,
            )
        )
    try:
        arrays = indexable(*arrays)
    except ValueError as error:
        raise OptsplitError(str(error)) from None
    frame = _SideBySide(X=arrays[0], y=_response(arrays[1:]), stratify=stratify)
    options = frame.options(random_state=random_state)
    rng = options.generator()
    parts = [rng.permutation(rows) for rows in next(_splits(frame, options, train_size, test_size))]
    return [_safe_indexing(array, rows) for array in arrays for rows in parts]


def _response(others: tuple[Any, ...]) -> Any:
    """The second array, unless it is names, positions or something else that no model predicts."""
    if not others:
        return None
    frame = frames.wrap(_as_frame(others[0]))
    if len(frame.header.keys) != 1:
        return None
    [key] = frame.header.keys
    return None if Profile.of("y", frame.read(key)).why_useless() else others[0]
