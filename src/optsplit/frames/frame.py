"""What the pipeline needs from a data frame."""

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
from optsplit.frames.labelled import Labelled, LabelledFrame
from optsplit.frames.ordering import RowOrder
from optsplit.frames.pieces import Pieces
from optsplit.frames.profile import Profile
from optsplit.frames.table import Mover
from optsplit.options import CONSTRAINTS


class Header:
    """A frame's column names. Inside optsplit each goes by a unique string, its key."""

    def __init__(self, names: Sequence[Hashable], index: Sequence[Hashable] = ()) -> None:
        way_out = "Select the columns that matter first."
        limits.check(len(names), limits.COLUMNS, "columns", way_out)
        self.keys: dict[str, int] = {}
        self._by_name: dict[Hashable, list[str]] = {}
        for position, name in enumerate(names):
            key = str(name) if str(name) not in self.keys else f"{name} (column {position + 1})"
            self.keys[key] = position
            self._by_name.setdefault(name, []).append(key)
        # The named levels of a pandas index, which can constrain a split but are not columns.
        self.index_keys = {
            str(name): level
            for level, name in enumerate(index)
            if name is not None and str(name) not in self.keys
        }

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
            if argument in CONSTRAINTS and str(name) in self.index_keys:
                return str(name)
            raise OptsplitError(
                f"{argument}: there is no column {name!r}. {suggestion(name, self.keys)}"
            )
        if len(self._by_name[name]) > 1:
            raise OptsplitError(f"{argument}: several columns are named {name!r}. Rename them.")
        return self._by_name[name][0]

    def resolve(self, names: Any, argument: str) -> tuple[str, ...]:
        """The keys for an argument that takes no name, one name or several."""
        if argument == "exclude":  # leaving out every column of that name is not ambiguous
            keys = [key for name in self._listed(names) for key in self._same_name(name)]
        else:
            keys = [self.key(name, argument) for name in self._listed(names)]
        return tuple(dict.fromkeys(keys))

    def groupings(self, names: Any) -> tuple[tuple[str, ...], ...]:
        """The keys for each entry of `groups`: one column's, or several for "a:b"."""

        def pieces(name: Any) -> list[Any]:
            is_combined = isinstance(name, str) and name not in self.keys | self.index_keys
            return [each.strip() for each in name.split(":")] if is_combined else [name]

        entries = (self.resolve(pieces(name), "groups") for name in self._listed(names))
        return tuple(dict.fromkeys(entries))

    def _listed(self, names: Any) -> list[Any]:
        if names is None:
            return []
        if names in self or not isinstance(names, list | tuple | set | frozenset | pd.Index):
            return [names]
        return sorted(names, key=str) if isinstance(names, set | frozenset) else list(names)

    def _same_name(self, name: Any) -> list[str]:
        return self._by_name[name] if name in self else [self.key(name, "exclude")]


class Frame(ABC):
    """Columns to read. The user's data is never modified."""

    header: Header
    is_distributed = False

    @property
    @abstractmethod
    def n_rows(self) -> int: ...

    def pieces(self, keys: Sequence[str]) -> Pieces[Frame]:
        """The frame in pieces that fit in memory, ready to `read` the columns `keys`."""
        limits.check(self.n_rows, limits.ROWS, "rows", "Use a Dask frame.")
        return Pieces(self)

    def mover(
        self,
        n_rows: int,
        profiles: Mapping[str, Profile],
        in_use: Sequence[str],
        responses: Sequence[str],
    ) -> Mover:
        """What brings these rows together, by their keys or by their place in the columns."""
        return Mover()

    def labelled(
        self, keys: Pieces[dict[str, Array]], labels: Pieces[Array], order: RowOrder
    ) -> Labelled:
        """The frame with the `labels` of the rows that have these `keys`."""
        restored = np.empty_like(labels.only())
        restored[keys.only()["row"]] = labels.only()
        return LabelledFrame(self, restored)

    @abstractmethod
    def read(self, key: str, rows: Array | None = None) -> Column:
        """A whole column, or some rows of it for comparison with each other."""

    def peek(self, keys: Sequence[str], n_rows: int) -> dict[str, Column]:
        """The first rows of these columns, if they are at hand."""
        return {}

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
