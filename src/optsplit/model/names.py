"""What each name in a formula means, and what a formula from the command line may not do."""

import ast
import builtins
import types
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from optsplit.common.errors import OptsplitError, suggestion
from optsplit.frames.frame import Header

SAFE_SYNTAX = (
    *(ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant, ast.List, ast.Tuple),
    *(ast.keyword, ast.operator, ast.unaryop, ast.cmpop, ast.expr_context),
)
MAX_SETTING_LENGTH = 100  # enough for a list of knots
DATE_FIELDS = frozenset(
    (
        "year",
        "quarter",
        "month",
        "day",
        "dayofweek",
        "weekday",
        "dayofyear",
        "hour",
        "minute",
        "days",
    )
)
TYPED = "_typed"  # ends the name of a variable that has its column's own type: dates, not seconds
R_WORDS = {"TRUE": True, "FALSE": False}
R_ADVICE = {
    "cbind": "Write several responses as y1 + y2.",
    "Surv": "Surv(time, event) must be all that stands left of '~'.",
    "strata": "Pass the column as strata, or write it as a term.",
    "c": "Write a list as [1, 2].",
    "as.factor": "Write C(x).",
    "offset": "Subtract the offset from the response: I(y - x).",
}


@dataclass(frozen=True)
class Scope:
    """What a name can mean. With no `caller`, only the `safe` functions may run."""

    header: Header
    functions: Mapping[str, Any]
    safe: Collection[str]
    caller: Mapping[str, Any] | None


def _is_for_scalars(function: Any) -> bool:
    """`from math import log` should not break log(x)."""
    return getattr(function, "__module__", None) == "math"


def _dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute) and (base := _dotted(node.value)):
        return f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _typed(node: ast.expr) -> ast.expr:
    is_column = isinstance(node, ast.Name) and node.id.removeprefix("_").isdigit()
    return ast.Name(f"{ast.unparse(node)}{TYPED}", ast.Load()) if is_column else node


class Binder(ast.NodeTransformer):
    """Gives each name its one meaning. A caller's variable can be a setting, but never data."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.variables: dict[str, str] = {}
        self.names: dict[str, Any] = {}
        self.calls: list[str] = []
        self.in_setting = False

    def _column(self, name: Any) -> ast.Name:
        key = self.scope.header.key(name, "formula")
        return ast.Name(self.variables.setdefault(key, f"_{len(self.variables)}"), ast.Load())

    def _bound(self, value: Any) -> ast.Name:
        name = f"_bound{len(self.names)}"
        self.names[name] = value
        return ast.Name(name, ast.Load())

    def _function(self, name: str) -> Any:
        scope, (first, *attributes) = self.scope, name.split(".")
        plain = name.removeprefix("np.")
        listed = scope.functions[plain] if plain in scope.safe else None
        if scope.caller is None:
            if listed is None:
                allowed = ", ".join(sorted(scope.safe, key=str.lower))
                raise OptsplitError(f"{name} is not allowed here. Use Q, {allowed}.")
            found = listed
        else:
            found = scope.caller.get(first)
            is_users = (callable(found) or attributes) and found is not None
            if not is_users or first in ("I", "C", "np") or _is_for_scalars(found):
                found = scope.functions.get(first, getattr(builtins, first, found))
            for attribute in attributes:
                found = getattr(found, attribute, None)
        if not callable(found):
            advice = R_ADVICE.get(name) or suggestion(name, sorted(scope.safe))
            raise OptsplitError(f"There is no function {name!r}. {advice}")
        self.calls.append(plain if found is listed else f"{name}()")
        return found

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = _dotted(node.func)
        if name == "Q":
            if len(node.args) != 1 or not isinstance(node.args[0], ast.Constant):
                raise OptsplitError("Q() takes one quoted column name.")
            return self._column(node.args[0].value)
        if name is None or self._is_method_of_column(name):
            self._require_trust(node)
            self.calls.append(f"{ast.unparse(node.func)}()")
            node.func = self.visit(node.func)
        else:
            node.func = self._bound(self._function(name))
        outer = self.in_setting
        node.args[:1] = map(self.visit, node.args[:1])
        self.in_setting = True
        node.args[1:] = map(self.visit, node.args[1:])
        node.keywords[:] = map(self.visit, node.keywords)
        self.in_setting = outer
        return node

    def _is_method_of_column(self, name: str) -> bool:
        first, _, rest = name.partition(".")
        is_module = first == "np" or isinstance(
            (self.scope.caller or {}).get(first), types.ModuleType
        )
        return bool(rest) and first in self.scope.header.keys and not is_module

    def visit_Name(self, node: ast.Name) -> ast.AST:
        name, scope = node.id, self.scope
        if name in scope.header.keys:
            return self._column(name)
        if name in R_WORDS:
            return ast.Constant(R_WORDS[name])
        if self.in_setting and scope.caller is not None and name in scope.caller:
            value = scope.caller[name]
            if not hasattr(value, "__len__") or len(value) <= MAX_SETTING_LENGTH:
                return self._bound(value)
        if self.in_setting and name in scope.safe:
            return self._bound(scope.functions[name])
        if name in ("int", "float", "str", "bool") and self.variables:
            return self._bound(getattr(builtins, name))
        return self._column(name)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        name = _dotted(node)
        if name in ("np.pi", "np.e"):
            return ast.Constant(getattr(np, node.attr))
        if node.attr == "dt" and name not in self.scope.header.keys:
            return ast.Attribute(_typed(self.visit(node.value)), "dt", ast.Load())
        if name and (name in self.scope.header.keys or not self._is_method_of_column(name)):
            return self._column(name)  # R's dotted names, such as Sepal.Length
        if node.attr in DATE_FIELDS and getattr(node.value, "attr", None) == "dt":
            return super().generic_visit(node)  # which needs no trust
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        """A date is compared as a date with text or a call that reads no column."""
        self.generic_visit(node)
        if any(map(self._may_be_moment, [node.left, *node.comparators])):
            node.left, *node.comparators = map(_typed, [node.left, *node.comparators])
        return node

    def _may_be_moment(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Constant):
            return isinstance(node.value, str)
        names = (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
        return isinstance(node, ast.Call) and all(name in self.names for name in names)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, SAFE_SYNTAX):
            self._require_trust(node)
        if self.scope.caller is None and isinstance(node, ast.BinOp):
            return self._bounded_arithmetic(node)
        return super().generic_visit(node)

    def _bounded_arithmetic(self, node: ast.BinOp) -> ast.AST:
        """Compute in floats: Python's integers, strings and lists can grow without end."""
        sides = [self.visit(node.left), self.visit(node.right)]
        if isinstance(node.op, ast.Pow | ast.Mult | ast.LShift | ast.Mod):
            as_floats = self._bound(np.float64)
            sides = [ast.Call(as_floats, [side], []) for side in sides]
        return ast.BinOp(sides[0], node.op, sides[1])

    def _require_trust(self, node: ast.AST) -> None:
        if self.scope.caller is None:
            raise OptsplitError(
                f"{ast.unparse(node)} is not allowed here. Use columns, numbers, arithmetic "
                "and the listed functions."
            )
