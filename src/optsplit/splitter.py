"""Join the model to the balance: from a prepared frame to a part for each row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from optsplit.balance import published
from optsplit.balance.allocate import Problem, allocate
from optsplit.balance.panel import panel
from optsplit.balance.panel.outcome import Outcome
from optsplit.balance.selection import Selector
from optsplit.balance.space import Balance, Space
from optsplit.balance.units import Losses
from optsplit.common.arrays import Array
from optsplit.constraints import audit
from optsplit.constraints.copies import find_copies
from optsplit.constraints.keys import Constraints
from optsplit.evaluation.learners.complexity import measure_complexity
from optsplit.evaluation.learners.held_out import predict_held_out
from optsplit.frames.table import Table
from optsplit.model.estimate import Model
from optsplit.model.prepare import Prepared
from optsplit.model.ratio import Ratio
from optsplit.model.roles import Roles
from optsplit.options import Options

FEW_VALUES = 20  # whole numbers that scikit-learn's callers may well mean as classes


@dataclass(frozen=True)
class Findings:
    """What a split has to say besides its labels."""

    responses: dict[str, str]
    carried: dict[str, str]
    notes: tuple[str, ...] = ()
    unseen_levels: dict[str, list[str]] = field(default_factory=dict)


def find_ratio(prepared: Prepared) -> Ratio | None:
    options = prepared.options
    if options.test_size is not None:
        return None
    if options.estimator is None:
        return prepared.model.ratio()
    return prepared.model.ratio(measure_complexity(prepared, options.estimator).degrees_of_freedom)


def choose_space(model: Model) -> Space:
    options, profiles = model.options, model.source.profiles
    names = model.roles.balanced(profiles)
    if options.is_published_method or options.response == "joint":
        balance = Balance.JOINT
        names += model.responses if options.response != "ignore" else []
    elif model.responses:
        balance = Balance.PREDICTORS
    else:
        balance = Balance.SEPARATE if options.formula is None else Balance.JOINT
    if options.method == "random" or options.time is not None:
        names = []
    return Space.of(balance, names, profiles, model.source.n_rows)


def build_problem(
    table: Table,
    roles: Roles,
    options: Options,
    space: Space,
    constraints: Constraints,
    copies: Array | None,
    learner: panel.Learner | None = None,
) -> Problem:
    classes, levels = ([each.values for each in kind.values()] for kind in roles.categories(table))
    points, losses, masses = space.points(table), Losses.none(table.n_rows), constraints.weights
    if space.balance is Balance.PREDICTORS and options.balances_losses:
        together = copies if constraints.groups is None else constraints.groups
        outcome = Outcome.of(table, roles, constraints.weights)
        if len(outcome.rows):  # a Dask bucket may have no response at all
            losses = panel.measure_losses(
                table, roles, options.degree, outcome, points, together, learner
            )
            masses = None if masses is None else outcome.unexplained(masses)
    return Problem(space.balance, points, losses, constraints, masses, copies, classes, levels)


def _shared_out(model: Model, table: Table) -> dict[str, str]:
    """The kind of each response, as far as its proportions go."""
    responses = model.responses
    if model.options.shares_out_values and len(responses) == 1:
        [name] = responses
        values = table.columns[name].values
        if table.profiles[name].is_whole and len(pd.unique(values)) <= FEW_VALUES:
            return {name: "classes"}
    return responses


class Splitter:
    """Holds what does not depend on the seed, so that many splits cost little more than one."""

    def __init__(self, prepared: Prepared) -> None:
        model, table, roles, options = (
            prepared.model,
            prepared.table,
            prepared.roles,
            prepared.options,
        )
        constraints = Constraints.read(
            table.columns, roles.constraints, _shared_out(model, table), options.parts
        )
        mode = "independent" if options.is_published_method else options.duplicates
        copies = find_copies(table, roles.in_use, roles.response_keys, prepared.hashes, mode).codes
        self.options, self.space = options, choose_space(model)
        learner = None if options.estimator is None else partial(predict_held_out, prepared)
        self.problem = build_problem(
            table, roles, options, self.space, constraints, copies, learner
        )
        self.findings = Findings(model.responses, dict(prepared.roles.carried))
        self._levels = prepared.roles.categories(table)[1]
        self._order = prepared.order
        self._rng = self.options.generator()

    def split(self, sizes: Sequence[int]) -> tuple[Array, Findings]:
        """The next split's labels, in the table's order."""
        if self.options.is_published_method:
            labels = published.split(
                self.problem.points, self._response_width, sizes, self.options, self._rng
            )
            return labels, self.describe(labels)
        labels = allocate(self.problem, sizes, self._selector)
        return labels, self.describe(labels, audit.what_yielded(self.problem, labels, sizes))

    def fold(self, sizes: Sequence[int]) -> tuple[Array, list[str]]:
        """Labels for folds, in which every row is tested, so none can be promised to train."""
        problem = replace(self.problem, classes=(), levels=())
        labels = allocate(problem, sizes, self._selector)
        return labels, audit.what_yielded(problem, labels, sizes)

    def describe(self, labels: Array, notes: Sequence[str] = ()) -> Findings:
        unseen = audit.unseen_levels(self._levels, labels)
        return replace(self.findings, notes=tuple(notes), unseen_levels=unseen)

    def in_frame_order(self, labels: Array) -> Array:
        restored = np.empty_like(labels)
        restored[self._order] = labels
        return restored

    @property
    def _selector(self) -> Selector:
        workers = self.options.workers.for_rows(10 * self.problem.n_rows)
        return Selector(self._rng, workers)

    @property
    def _response_width(self) -> int:
        return self.space.encoding.width_of(self.findings.responses)
