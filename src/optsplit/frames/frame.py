"""What the pipeline needs from a data frame."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from optsplit.common import limits
from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError, suggestion
from optsplit.frames.column import Column


class Header:
    """A frame's column names. Inside optsplit each goes by a unique string, its key."""

    def __init__(self, names: Sequence[Hashable]) -> None:
        way_out = "Select the columns that matter first."
        limits.check(len(names), limits.COLUMNS, "columns", way_out)
        self.keys: dict[str, int] = {}
        self._by_name: dict[Hashable, list[str]] = {}
        for position, name in enumerate(names):
            key = str(name) if str(name) not in self.keys else f"{name} (column {position + 1})"
            self.keys[key] = position
            self._by_name.setdefault(name, []).append(key)

    def __contains__(self, name: object) -> bool:
        try:
            return name in self._by_name
        except TypeError:
            return False

    def key(self, name: Any, argument: str) -> str:
        if isinstance(name, pd.Series | pl.Series | np.ndarray | list | pl.Expr):
            raise OptsplitError(
                f"{argument} takes a column name, not a {type(name).__name__}. "
                "Add the values to the frame as one column, and pass its name."
            )
        if name not in self:
            if isinstance(name, str) and name in self.keys:
                return name
            raise OptsplitError(
                f"{argument}: there is no column {name!r}. {suggestion(name, self.keys)}"
            )
        if len(self._by_name[name]) > 1:
            raise OptsplitError(f"{argument}: several columns are named {name!r}. Rename them.")
        return self._by_name[name][0]

    def resolve(self, names: Any, argument: str) -> tuple[str, ...]:
        """The keys for an argument that takes no name, one name or several."""
        if names is None:
            return ()
        if names in self or not isinstance(names, list | tuple | set | frozenset | pd.Index):
            names = [names]
        elif isinstance(names, set | frozenset):
            names = sorted(names, key=str)
        if argument == "exclude":  # leaving out every column of that name is not ambiguous
            names = [key for name in names for key in self._same_name(name)]
            return tuple(dict.fromkeys(names))
        return tuple(dict.fromkeys(self.key(name, argument) for name in names))

    def _same_name(self, name: Any) -> list[str]:
        return self._by_name[name] if name in self else [self.key(name, "exclude")]


class Frame(ABC):
    """Columns to read. The user's data is never modified."""

    header: Header

    @property
    @abstractmethod
    def n_rows(self) -> int: ...

    def load(self, keys: Sequence[str]) -> None:  # noqa: B027  (eager frames have nothing to do)
        """Announce the columns that `read` will be asked for."""

    @abstractmethod
    def read(self, key: str, rows: Array | None = None) -> Column:
        """A whole column, or some rows of it for comparison with each other."""

    def tie_breakers(self, keys: Sequence[str], rows: Array) -> list[Column]:
        """The columns that tell apart `rows`, which are equal in the columns in use."""
        return [self.read(key, rows) for key in keys]

    def select(self, mask: Array) -> Any:
        """The masked rows, as a frame of the input's type."""
        raise NotImplementedError

    def with_labels(self, name: Any, codes: Array, parts: Sequence[str]) -> Any:
        """The input plus one categorical column."""
        raise NotImplementedError

    @staticmethod
    def new(data: Mapping[str, Any]) -> Any:
        """An eager frame of the same library."""
        return pl.DataFrame(dict(data), strict=False)
