"""From a prepared frame to a part for each row: gather, plan, allocate, settle and audit.

In memory there is one bucket. On Dask, each `map` runs on many, and only summaries are `merged`.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from optsplit.balance import published
from optsplit.balance.allocate import Problem, allocate
from optsplit.balance.panel import panel
from optsplit.balance.selection import Selector
from optsplit.balance.space import Balance, Space
from optsplit.balance.units import Losses
from optsplit.common.arrays import Array
from optsplit.common.workers import Workers
from optsplit.constraints.audit import Tally, audit, check_usable_together, tally_of
from optsplit.constraints.bucket import Bucket, gather
from optsplit.constraints.keys import read_keys
from optsplit.constraints.notes import Findings, rarest_outcome, unseen_levels, what_yielded
from optsplit.constraints.plan import Share, make_plan
from optsplit.constraints.settle import settle
from optsplit.constraints.timeline import cut_in_time
from optsplit.evaluation.learners.held_out import predict_held_out
from optsplit.evaluation.score.metrics import DEFAULTS
from optsplit.evaluation.score.truth import kind_of_response
from optsplit.frames.labelled import Labelled
from optsplit.frames.pieces import Pieces
from optsplit.frames.table import Table
from optsplit.model.estimate import Model
from optsplit.model.prepare import Prepared
from optsplit.model.roles import Roles

FEW_VALUES = 20  # whole numbers that scikit-learn's callers may well mean as classes


class Splitter:
    """Holds what does not depend on the seed, so that many splits cost little more than one."""

    def __init__(self, prepared: Prepared, sizes: Sequence[int]) -> None:
        """With time, the `sizes` count the rows that have a response."""
        options, roles, source = prepared.options, prepared.roles, prepared.source
        duplicates = "independent" if options.is_published_method else options.duplicates
        tables = read_keys(source.tables, roles, _shared_out(prepared), options.parts)
        tables = gather(tables, source, roles, duplicates, sizes)
        self.buckets = tables.map(partial(Bucket.of, roles=roles), tables.numbers).hold()
        self.space = _choose_space(prepared.model)
        self.points = tables.map(self.space.points)
        learner = None if options.estimator is None else partial(predict_held_out, prepared)
        has_panel = self.space.balance is Balance.PREDICTORS and options.balances_losses
        pose = partial(_pose, self.space.balance, roles, options.degree, has_panel, learner)
        self.problems = tables.map(pose, self.points, self.buckets)
        self.options, self.roles, self.mover = options, roles, source.mover
        self.frame, self.order, self.workers = prepared.frame, prepared.order, prepared.workers
        self.responses, self.levels = prepared.model.responses, roles.levels(source.profiles)
        self.profiles, self.hints = source.profiles, prepared.hints
        self.metric = DEFAULTS.get(kind_of_response(prepared) or "")
        self.sizes, self.rng = sizes, options.generator()

    def split(self) -> tuple[Labelled, Findings]:
        """The next split."""
        labelled, tally, notes = self._place(trains_all=True)
        return labelled, self._findings(tally.sizes, tally.levels, notes)

    def fold(self) -> list[tuple[Labelled, Findings]]:
        """One split for each fold. Every row is tested once, so none can be promised to train."""
        labelled, tally, notes = self._place(trains_all=False)
        levels = np.stack([tally.levels.sum(axis=1, keepdims=True) - tally.levels, tally.levels], 2)
        return [
            (
                labelled.testing(fold),
                self._findings([sum(self.sizes) - size, size], levels[:, fold], notes),
            )
            for fold, size in enumerate(tally.sizes)
        ]

    def _place(self, trains_all: bool) -> tuple[Labelled, Tally, list[str]]:
        buckets, options, sizes, moved_classes = self.buckets, self.options, self.sizes, False
        if options.is_published_method:
            width = self.space.encoding.width_of(self.responses)
            labels = Pieces(published.split(self.points.only(), width, sizes, options, self.rng))
            tally = tally_of(buckets, labels, len(sizes))
        elif options.time is not None:
            labels = cut_in_time(buckets, sizes, bool(self.roles.groupings))
            tally = tally_of(buckets, labels, len(sizes))
        else:
            labels, tally, moved_classes = self._balance(trains_all)
            if options.duplicates == "together":
                check_usable_together(tally, sizes)
        notes = []
        if not options.is_published_method:  # which promise nothing but the sizes
            found = audit(buckets, labels, tally, self.mover)
            notes = what_yielded(found, self.roles, sizes, trains_all, moved_classes)
        narrow = labels.map(lambda each: each.astype(np.min_scalar_type(-len(sizes))))
        keys = buckets.map(lambda bucket: bucket.keys)
        return self.frame.labelled(keys, narrow, self.order), tally, notes

    def _balance(self, trains_all: bool) -> tuple[Pieces[Array], Tally, bool]:
        buckets, sizes, rng = self.buckets, self.sizes, self.rng
        plan = make_plan(
            buckets,
            sizes,
            rng,
            has_groups=bool(self.roles.groupings),
            trains_classes=trains_all,
            holds_combinations=self.space.balance is Balance.JOINT,
        )
        step = partial(_allocate, self.workers, int(rng.integers(2**62)))
        labels = self.problems.map(step, buckets, plan.fixed, plan.shares).hold()
        tally = tally_of(buckets, labels, len(sizes))
        moves, for_class = settle(buckets, self.points, labels, tally, plan.totals, trains_all, rng)
        if moves:
            labels = buckets.map(moves.apply, labels)
            tally = tally_of(buckets, labels, len(sizes))
        return labels, tally, plan.pins_classes or for_class

    def _findings(self, sizes: Sequence[int] | Array, levels: Array, notes: list[str]) -> Findings:
        """`levels` has the rows of each level in each part."""
        unseen = unseen_levels(self.levels, levels[:, 0])
        unseen = {name: lacked for name, lacked in unseen.items() if name not in self.responses}
        carried = dict(self.roles.carried)
        rarest = rarest_outcome(self.roles, self.profiles, levels.sum(axis=1), levels[:, -1])
        units = None if self.frame.is_distributed else self.buckets.only().units
        return Findings(
            list(map(int, sizes)),
            self.responses,
            carried,
            (*notes, *self.hints),
            unseen,
            rarest,
            self.metric,
            units,
        )


def _shared_out(prepared: Prepared) -> Mapping[str, str]:
    """The kind of each response, as far as its proportions go."""
    responses = prepared.model.responses
    if prepared.options.shares_out_values and len(responses) == 1:
        [name], table = responses, prepared.table
        values = table.columns[name].values
        if table.profiles[name].is_whole and len(pd.unique(values)) <= FEW_VALUES:
            return {name: "classes"}
    return responses


def _choose_space(model: Model) -> Space:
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


def _pose(
    balance: Balance,
    roles: Roles,
    degree: int | None,
    has_panel: bool,
    learner: panel.Learner | None,
    table: Table,
    points: Array,
    bucket: Bucket,
) -> Problem:
    weights = table.keys.get("weights")
    weights = weights if weights is not None and weights.any() else None
    outcome = panel.outcome_of(table, roles, weights) if has_panel else None
    if outcome is None or not len(outcome.rows):  # a bucket may have no response at all
        return Problem(balance, points, Losses.none(table.n_rows), weights)
    losses = panel.measure_losses(table, roles, degree, outcome, points, bucket.units, learner)
    return Problem(
        balance, points, losses, None if weights is None else outcome.unexplained(weights)
    )


def _allocate(
    workers: Workers, seed: int, problem: Problem, bucket: Bucket, fixed: Array, share: Share
) -> Array:
    rng = np.random.default_rng([seed, bucket.number])
    selector = Selector(rng, workers.for_rows(10 * bucket.n_rows))  # the search is dearer by row
    return allocate(problem, bucket, fixed, share, selector)
