"""Turn a public function's keywords into Options, and show them in its signature and docstring."""

import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from optsplit.common.errors import OptsplitError, UnknownArgumentError, suggestion
from optsplit.options import Options, is_count

LIBRARIES = ("optsplit", "pandas", "polars", "dask")


def takes[Function: Callable[..., Any]](accepted: type) -> Callable[[Function], Function]:
    """Spell out the ``**arguments`` of a function that takes the keys of the TypedDict."""

    def describe(function: Function) -> Function:
        shared = [field for field in fields(Options) if field.name in accepted.__annotations__]
        signature = inspect.signature(function)
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [*signature.parameters.values()][:-1]
        parameters += [
            inspect.Parameter(field.name, keyword, default=field.default, annotation=field.type)
            for field in shared
        ]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        entries = [
            f"{field.name}\n{textwrap.indent(textwrap.fill(field.metadata['meaning'], 84), '    ')}"
            for field in (fields(Options)[0], *shared)
        ]
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace(
            "{arguments}", "\n".join(entries)
        )
        return function

    return describe


def read_options(accepted: type, formula: str | None, arguments: Mapping[str, Any]) -> Options:
    for name in arguments:
        if name not in accepted.__annotations__:
            is_known = any(field.name == name and field.metadata for field in fields(Options))
            advice = "Leave it out." if is_known else suggestion(name, accepted.__annotations__)
            raise UnknownArgumentError(f"This function takes no argument {name!r}. {advice}")
    return Options(formula, **arguments, namespace=_callers_names(formula))


def require_count(name: str, value: Any, least: int) -> None:
    if not is_count(value, least):
        raise OptsplitError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def _callers_names(formula: object) -> dict[str, Any]:
    """What the words of the formula mean in the user's code, above any ``pipe``."""
    if not isinstance(formula, str):
        return {}
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in LIBRARIES:
        frame = frame.f_back
    visible = {**frame.f_globals, **frame.f_locals}
    return {word: visible[word] for word in re.findall(r"[^\W\d]\w*", formula) if word in visible}
