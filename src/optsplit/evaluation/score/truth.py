"""The response, and a model's guesses at it, in the forms that the metrics need."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError, listing
from optsplit.model.prepare import Prepared
from optsplit.model.search.families import is_event

type Need = Literal["values", "picked", "scores", "chances"]


@dataclass(frozen=True)
class Truth:
    """Arrays have an entry for each of `rows`, the table's rows that have a response."""

    kind: str
    rows: Array
    y: Array  # the response in its own type, or a time
    weights: Array
    codes: Array | None = None  # places among the `classes`, or for survival, 1 for an event
    classes: tuple[Any, ...] = ()  # sorted

    @classmethod
    def of(cls, prepared: Prepared) -> Truth:
        table, roles, responses = prepared.table, prepared.roles, prepared.model.responses
        if (kind := kind_of_response(prepared)) is None:
            raise OptsplitError(
                f"A score needs one response, not {len(responses)}. Pass a target or a formula."
            )
        columns = [table.columns[name] for name in responses]
        rows = np.flatnonzero(~np.logical_or.reduce([column.missing for column in columns]))
        weights = np.ones(len(rows))
        for name in roles.constraints["weights"]:
            weights = table.columns[name].values[rows]
        y = columns[0][rows].decoded()
        if roles.is_survival:
            events = is_event(columns[1], table.profiles[roles.responses[1]])[rows]
            return cls(kind, rows, y, weights, events.astype(int))
        if kind == "numbers":
            return cls(kind, rows, y, weights)
        codes, classes = pd.factorize(y, sort=True)
        return cls(kind, rows, y, weights, codes, tuple(classes.tolist()))

    def __getitem__(self, chosen: Array) -> Self:
        codes = None if self.codes is None else self.codes[chosen]
        return replace(
            self,
            rows=self.rows[chosen],
            y=self.y[chosen],
            weights=self.weights[chosen],
            codes=codes,
        )

    def codes_of(self, labels: Array) -> Array:
        """-1 for what is no class."""
        return pd.Index(self.classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))


@dataclass(frozen=True)
class Guess:
    """Each array has an entry, or a row, for each row. None where the model does not give it."""

    values: Array | None = None  # on the response's scale
    picked: Array | None = None  # the code of a class
    scores: Array | None = None  # higher for the last of two classes, or for an earlier event
    chances: Array | None = None  # rows x `columns`
    columns: Array | None = None  # codes of classes; any other has no chance

    @classmethod
    def from_chances(cls, chances: Array, columns: Array, truth: Truth) -> Guess:
        scores = chances @ (columns == 1) if truth.kind == "two classes" else None
        is_numeric = truth.y.dtype.kind in "fiub"
        values = chances @ np.array(truth.classes, float)[columns] if is_numeric else None
        return cls(values, columns[chances.argmax(axis=1)], scores, chances, columns)

    @classmethod
    def from_predictions(cls, predicted: Array, truth: Truth) -> Guess:
        """Numbers, risks, labels, the last of two classes' chances, or a column for each class."""
        predicted = predicted[:, 0] if predicted.shape[1:] == (1,) else predicted
        if predicted.ndim != 1:
            if predicted.shape[1:] != (len(truth.classes),):
                wanted = f", or {len(truth.classes)} probabilities" * bool(truth.classes)
                raise OptsplitError(
                    f"The predictions have shape {predicted.shape}. Give each row one "
                    f"value{wanted}."
                )
            return cls.from_chances(_numbers(predicted), np.arange(len(truth.classes)), truth)
        if not truth.classes:
            numbers = _numbers(predicted)
            return cls(values=numbers) if truth.kind == "numbers" else cls(scores=numbers)
        if (codes := truth.codes_of(predicted)).min() >= 0:
            return cls(_numbers(predicted) if truth.y.dtype.kind in "fiub" else None, codes)
        if truth.kind != "two classes" or predicted.dtype.kind not in "fiub":
            raise OptsplitError(
                f"The predictions hold {predicted[codes < 0].tolist()[0]!r}, which is not one of "
                f"the classes: {listing(map(repr, truth.classes))}. Pass labels or probabilities."
            )
        scores = _numbers(predicted)
        if np.isin(scores, (0, 1)).all():
            return cls(picked=scores.astype(int))
        if scores.min() < 0 or scores.max() > 1:
            return cls(values=scores, scores=scores)
        return cls.from_chances(np.column_stack([1 - scores, scores]), np.arange(2), truth)

    @classmethod
    def from_model(cls, model: Any, x: Array, truth: Truth, needs: Collection[Need]) -> Guess:
        guess = cls.from_predictions(np.asarray(model.predict(x)), truth)
        if not (truth.classes and {"scores", "chances"} & set(needs)):
            return guess
        if hasattr(model, "predict_proba"):
            columns = truth.codes_of(np.asarray(getattr(model, "classes_", truth.classes)))
            soft = cls.from_chances(_numbers(model.predict_proba(x)), columns, truth)
            return replace(soft, values=guess.values, picked=guess.picked)
        if hasattr(model, "decision_function") and truth.kind == "two classes":
            return replace(guess, scores=_numbers(model.decision_function(x)))
        return guess

    def __getitem__(self, chosen: Array) -> Guess:
        arrays = {
            each.name: getattr(self, each.name) for each in fields(self) if each.name != "columns"
        }
        return replace(
            self, **{name: each[chosen] for name, each in arrays.items() if each is not None}
        )


def _numbers(predicted: Any) -> Array:
    try:
        numbers = np.asarray(predicted, float)
    except TypeError, ValueError:
        raise OptsplitError("The predictions must be numbers, as the response is.") from None
    if count := np.count_nonzero(~np.isfinite(numbers)):
        raise OptsplitError(
            f"{count:,} of the predictions are missing or infinite. Every test row with a "
            "response needs one."
        )
    return numbers


def kind_of_response(prepared: Prepared) -> str | None:
    """None unless there is one response to score."""
    roles, profiles = prepared.roles, prepared.source.profiles
    if roles.is_survival or len(prepared.model.responses) != 1:
        return "survival" if roles.is_survival else None
    for name in roles.classes(profiles):
        return "two classes" if len(roles.levels(profiles)[name]) == 2 else "classes"
    return "numbers"
