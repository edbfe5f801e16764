"""One factor of a formula, such as `x` or `log(x + 1)`: which columns it reads, and its values.

Columns reach the code as variables under made-up names, so no name or cell ever becomes code.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from optsplit.common.errors import OptsplitError, listing
from optsplit.frames.column import Column, Columns
from optsplit.frames.pandas_series import read_objects
from optsplit.model.names import TYPED, Binder, Scope


@dataclass(frozen=True)
class Expression:
    label: str
    keys: tuple[str, ...]  # the columns it reads
    code: str | None = None  # None for a bare column
    names: Mapping[str, Any] | None = None
    calls: tuple[str, ...] = ()

    @classmethod
    def parse(cls, written: str, scope: Scope) -> Expression:
        if written in scope.header.keys:
            key = scope.header.key(written, "formula")
            return cls(key, (key,))
        try:
            tree = ast.parse(written, mode="eval")
            label = ast.unparse(tree)
            binder = Binder(scope)
            body = binder.visit(tree).body
        except SyntaxError, RecursionError:
            raise OptsplitError(
                f"{written!r} is neither a column nor an expression. Is an operator missing? "
                "Quote an unusual column name as Q('my column')."
            ) from None
        keys = tuple(binder.variables)
        if not keys:
            raise OptsplitError(f"{written} uses no column. Quote a name as Q('my column').")
        if isinstance(body, ast.Name):
            return cls(keys[0], keys)
        label += " " * (label in scope.header.keys)  # a column may be named like an expression
        return cls(label, keys, ast.unparse(body), binder.names, tuple(binder.calls))

    @property
    def runs_users_code(self) -> bool:
        return any(call.endswith("()") for call in self.calls)

    def evaluate(self, columns: Columns) -> dict[str, Column]:
        """The factor's columns. A row that lacks one of its inputs is missing in each."""
        inputs = [columns[key] for key in self.keys]
        present = ~np.logical_or.reduce([column.missing for column in inputs])
        variables = self._variables([column[present] for column in inputs])
        try:
            with np.errstate(all="ignore"):
                value = eval(self.code or "_0", {**(self.names or {}), **variables})
            pieces = _as_columns(value, int(present.sum()))
        except Exception as error:
            reason = getattr(error, "message", error)
            if _is_random_effect(self.label):
                reason = (
                    "random effects are not fitted. Leave it out, and name its column as groups."
                )
            raise OptsplitError(
                f"The formula's {self.label} cannot be computed: {reason}"
            ) from error
        found = {}
        for index, piece in enumerate(pieces):
            if piece.levels is None and not np.isfinite(piece.values).all():
                raise OptsplitError(
                    f"The formula's {self.label} is infinite or undefined for some values of "
                    f"{listing(map(repr, self.keys))}. Use a transform that suits them all."
                )
            values = np.full(
                len(present), np.nan if piece.levels is None else -1, piece.values.dtype
            )
            values[present] = piece.values
            name = self.label if len(pieces) == 1 else f"{self.label}[{index}]"
            found[name] = Column(piece.kind, values, piece.levels)
        return found

    def _variables(self, inputs: list[Column]) -> dict[str, Any]:
        variables: dict[str, Any] = {}
        for at, column in enumerate(inputs):
            if column.levels is not None and column.dtype is not None:
                variables[f"_{at}"] = column.typed()
            else:  # a user's function expects a Series, as patsy would hand it
                values = column.decoded()
                variables[f"_{at}"] = pd.Series(values) if self.runs_users_code else values
            if f"_{at}{TYPED}" in (self.code or ""):
                variables[f"_{at}{TYPED}"] = column.typed()
        return variables


def _is_random_effect(label: str) -> bool:
    """As in lme4's (1 | id)."""
    node = ast.parse(label.strip(), mode="eval").body
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr)


def _as_columns(value: Any, n_rows: int) -> list[Column]:
    if isinstance(value, Column):
        return [value]
    is_categorical = getattr(getattr(value, "dtype", None), "name", "") == "category"
    array = np.asarray(value)
    if array.ndim not in (1, 2) or len(array) != n_rows:
        raise ValueError("it must give one value, or one row of values, for each row")
    pieces = list(array.T) if array.ndim == 2 else [array]
    if array.dtype.kind in "fiub":
        kind: Any = "boolean" if array.dtype.kind == "b" else "number"
        columns = [Column(kind, piece.astype(float)) for piece in pieces]
    else:
        columns = [read_objects(piece.astype(object)) for piece in pieces]
    return [column.as_category() for column in columns] if is_categorical else columns
