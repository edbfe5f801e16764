"""The errors a user can cause."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class OptsplitError(ValueError):
    """The data or the arguments cannot be split; the message names the cause and the way out."""


class UnknownArgumentError(OptsplitError, TypeError):
    """A keyword that the function does not take."""


class MissingExtraError(OptsplitError, ImportError):
    """An optional dependency is not installed."""


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists some."""
    names = [str(each) for each in known]
    lowered = {each.lower(): each for each in names}
    nearest = difflib.get_close_matches(str(name).lower(), lowered, n=1)
    if nearest:
        return f"Did you mean {lowered[nearest[0]]!r}?"
    return f"Choose from {listing(map(repr, names), 12)}."


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, joined by commas."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}. Install optsplit with its [{extra}] extra."
        ) from error


def count(number: float, noun: str, plural: str = "") -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{number:,.0f} {noun if round(number) == 1 else plural or noun + 's'}"
