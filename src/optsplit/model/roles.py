"""What each column is for: response, predictor, constraint, or carried along."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array
from optsplit.frames.column import Column, Columns, number_levels
from optsplit.frames.profile import Profile
from optsplit.frames.table import Table
from optsplit.model.expression import Expression
from optsplit.model.formula import Term


@dataclass(frozen=True)
class Roles:
    """Factors go by label. A factor's label is a column's key, or the code that computes it."""

    responses: tuple[str, ...]
    terms: tuple[Term, ...]
    expressions: Mapping[str, Expression]
    constraints: Mapping[str, tuple[str, ...]]
    groupings: tuple[tuple[str, ...], ...]  # of `groups`: each is a column, or a combination
    in_use: list[str]  # the columns on which rows count as equal
    carried: Mapping[str, str]
    texts: list[str]  # free text, carried or in use
    others: list[str]  # neither in use, excluded nor constraints: they can tell equal rows apart
    is_survival: bool  # then the responses are a time and an event

    @property
    def predictors(self) -> list[str]:
        return list(dict.fromkeys(label for term in self.terms for label in term))

    @property
    def response_keys(self) -> list[str]:
        return [key for label in self.responses for key in self.expressions[label].keys]

    @property
    def constraint_keys(self) -> list[str]:
        return list(dict.fromkeys(key for keys in self.constraints.values() for key in keys))

    def derive(self, columns: Columns, by_users_code: bool = False) -> dict[str, Column]:
        """The columns that the formula computes, either with listed functions or with others."""
        derived: dict[str, Column] = {}
        for expression in self.expressions.values():
            if expression.code is not None and expression.runs_users_code == by_users_code:
                derived |= expression.evaluate(columns)
        return derived

    def balanced(self, profiles: Mapping[str, Profile]) -> list[str]:
        """The predictors' variables, each as a category if the formula makes it one."""
        found: dict[str, list[str]] = {key: [] for key in self.in_use}
        for label in self.predictors:
            keys = self.expressions[label].keys
            is_category = label in profiles and profiles[label].kind == "category"
            for key in keys:
                found[key].append(label if is_category and len(keys) == 1 else key)
        labels = dict.fromkeys(label for each in found.values() for label in each)
        names = [name for label in labels for name in columns_of(label, profiles)]
        return [name for name in names if not profiles[name].is_constant]

    def columns_in_use(self, profiles: Mapping[str, Profile]) -> list[str]:
        return [name for key in self.in_use for name in columns_of(key, profiles)]

    def response_columns(self, profiles: Mapping[str, Profile]) -> list[str]:
        return [name for label in self.responses for name in columns_of(label, profiles)]

    def classes(self, profiles: Mapping[str, Profile]) -> list[str]:
        return [
            name
            for name in self.response_columns(profiles)
            if profiles[name].kind == "category" or profiles[name].at_most_two_values
        ]

    def levels(self, profiles: Mapping[str, Profile]) -> dict[str, Array]:
        """Those of the class responses, and then of the categorical predictors."""
        found, classes = {}, self.classes(profiles)
        for name in classes + self.balanced(profiles):
            if (levels := profiles[name].levels) is not None:
                found[name] = levels
            elif name in classes:  # of at most two numbers
                ends = np.unique([profiles[name].low, profiles[name].high])
                found[name] = number_levels(ends)
        return found

    def categories(self, table: Table) -> dict[str, Column]:
        """The columns that have `levels`, coded alike in every piece."""
        found = {}
        for name, levels in self.levels(table.profiles).items():
            found[name] = column = table.columns[name]
            if column.levels is None:
                codes = np.where(column.missing, -1, column.values > table.profiles[name].low)
                found[name] = Column("category", codes.astype(np.int32), levels)
        return found


def columns_of(label: str, profiles: Mapping[str, Profile]) -> list[str]:
    """The column that a factor gives, or the several of a spline or an embedding."""
    if label in profiles:
        return [label]
    return [name for name in profiles if name.startswith(f"{label}[")]
