"""A value for each piece of a table. In memory there is one piece; `distributed` has many."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np


class Pieces[Value]:
    """A step sees one piece at a time, and the caller sees only their merged summaries."""

    def __init__(self, value: Value) -> None:
        self._value = value

    @property
    def numbers(self) -> range:
        return range(1)

    def map[Result](
        self, step: Callable[..., Result], *others: Pieces[Any] | Sequence[Any]
    ) -> Pieces[Result]:
        """`step` of each piece, and of its entry in each of the `others`.

        With many pieces the step runs again whenever its result is needed, unless that is held.
        """
        entries = [each.only() if isinstance(each, Pieces) else each[0] for each in others]
        return Pieces(step(self._value, *entries))

    def hold(self) -> Pieces[Value]:
        """The same values, computed once."""
        return self

    def merged(self, merge: Callable[[Value, Value], Value] = operator.add) -> Value:
        return self._value

    def only(self) -> Value:
        """The value itself, for work that needs the whole table in memory."""
        return self._value


def stacked[Value](first: Value, second: Value) -> Value:
    """Merge two dataclasses of arrays, by putting the second's entries after the first's."""
    return by_field(lambda *both: np.concatenate(both), first, second)


def by_field(merge: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    names = [field.name for field in fields(first)]
    return replace(
        first, **{name: merge(getattr(first, name), getattr(second, name)) for name in names}
    )
