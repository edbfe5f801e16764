"""Join the model to the balance: from a prepared frame to a part for each row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from optsplit.arrays import Array
from optsplit.balance import audit, published
from optsplit.balance.allocate import Problem, allocate
from optsplit.balance.constraints import Constraints
from optsplit.balance.copies import find_copies
from optsplit.balance.space import Space
from optsplit.balance.support import Selector
from optsplit.frames.table import Table
from optsplit.learners.complexity import measure_complexity
from optsplit.model.estimate import Model
from optsplit.model.ratio import Ratio
from optsplit.model.roles import Roles
from optsplit.prepare import Prepared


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
    options, roles, source = model.options, model.roles, model.source
    predictors = roles.balanced(source.profiles)
    responses = [] if options.response == "ignore" else list(model.responses)
    if options.method == "random" or options.time is not None:
        return Space.of([], [], source.profiles, source.n_rows)
    uses_errors = (
        options.response == "residual" and options.method == "support" and model.can_be_fitted
    )
    error_sizes = model.selection.fit.error_sizes if uses_errors else None
    return Space.of(predictors, responses, source.profiles, source.n_rows, error_sizes)


def build_problem(
    table: Table, roles: Roles, space: Space, constraints: Constraints, copies: Array | None
) -> Problem:
    classes, levels = ([each.values for each in kind.values()] for kind in roles.categories(table))
    return Problem(space.points(table), space.block_ends, constraints, copies, classes, levels)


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
            table.columns, roles.constraints, model.responses, options.parts
        )
        mode = "independent" if options.is_published_method else options.duplicates
        copies = find_copies(table, roles.in_use, roles.response_keys, prepared.hashes, mode).codes
        self.options, self.space = options, choose_space(model)
        self.problem = build_problem(table, roles, self.space, constraints, copies)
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
        return Selector(self._rng, workers, self.options.method == "random")

    @property
    def _response_width(self) -> int:
        return self.space.predictors.width_of(self.findings.responses)
