"""Give every row a part, under all the constraints.

Where promises collide the earlier wins: keep; groups and time; copies; every class in train;
sizes; proportions; equal chance; balance.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.balance.selection import Selector
from optsplit.balance.space import Balance
from optsplit.balance.units import (
    Losses,
    Units,
    is_runaway,
    join,
    merge_copies,
    merge_groups,
    sort_margins,
    spread_labels,
)
from optsplit.common.arrays import Array, cross_count, dense_codes, first_rows
from optsplit.common.errors import OptsplitError
from optsplit.constraints import quotas
from optsplit.constraints import settle as coverage
from optsplit.constraints.keys import FREE, Constraints
from optsplit.constraints.margins import loosen, sum_by
from optsplit.constraints.sizes import meet_size
from optsplit.constraints.timeline import cut_in_time


@dataclass(frozen=True)
class Problem:
    """Everything about the rows that the split depends on."""

    balance: Balance
    points: Array  # rows x coordinates, float32
    losses: Losses
    constraints: Constraints
    masses: Array | None = None  # of the points; None if all are equal
    copies: Array | None = None
    classes: Sequence[Array] = ()  # codes of the responses, each of which must reach train
    levels: Sequence[Array] = ()  # codes of the predictors, each of which should

    @property
    def n_rows(self) -> int:
        return len(self.points)

    def strata(self) -> Array:
        return _combined(self.constraints.margins, self.n_rows)

    def rows(self, strata: Array, fixed: Array) -> Units:
        """Each row as a unit."""
        return Units(
            self.balance,
            self.points,
            self.losses.means,
            np.ones(self.n_rows, np.int32),
            strata,
            fixed,
            self.losses.is_pivotal,
            self.losses.rescore,
            self.masses,
        )


def _combined(margins: Sequence[Array], n_rows: int) -> Array:
    if len(margins) == 2:  # sorted by the first, so that what a stratum carries over stays near
        return np.unique(margins[0] * n_rows + margins[1], return_inverse=True)[1]
    return margins[0] if margins else np.zeros(n_rows, np.int8)


def _pool_singletons(strata: Array) -> Array:
    """A stratum of one row is in proportion wherever it goes, so such rows may all swap."""
    is_single = np.bincount(strata) == 1
    return dense_codes(np.where(is_single[strata], -1, strata)) if is_single.any() else strata


def allocate(
    problem: Problem, sizes: Sequence[int], selector: Selector, ideal: Array | None = None
) -> Array:
    """The index of each row's part. `ideal` (strata x parts) replaces proportional shares.

    It is given for a piece of a larger table, whose parts may be empty.
    """
    constraints, rng, n_parts = problem.constraints, selector.rng, len(sizes)
    is_whole, is_timed = ideal is None, constraints.time is not None
    together = constraints.groups if is_timed else _together(problem, n_parts if is_whole else 1)
    kept = np.full(problem.n_rows, FREE, np.int32) if constraints.kept is None else constraints.kept
    kept = spread_labels(kept, together, n_parts)
    if is_timed:
        return cut_in_time(constraints, kept, sizes)
    fixed = kept
    if problem.classes and constraints.groups is None:
        pinned = coverage.pin_rare_classes(problem.classes, kept, sizes[0] / sum(sizes), rng)
        fixed = spread_labels(pinned, together, n_parts)
    counted, averaged = constraints.margins, list[Array]()
    if constraints.groups is not None and together is not None:
        counted, averaged = sort_margins(constraints.margins, together)
    strata = _combined(counted, problem.n_rows)
    if is_whole and len(counted) == 1:
        strata = _pool_singletons(strata)
    units = problem.rows(strata, fixed)
    if constraints.groups is not None and together is not None:
        units = merge_groups(units, together, averaged)
    elif together is not None:
        units = merge_copies(units, together)
    counts = cross_count(strata, fixed + 1, (int(strata.max()) + 1, n_parts + 1))
    if ideal is None:
        ideal = quotas.proportional(counts.sum(axis=1), sizes)
    elif averaged:
        ideal = sum_by(strata[first_rows(problem.strata())], ideal)
    margins = [codes[first_rows(strata)] for codes in counted] if len(counted) == 2 else []
    table = quotas.free_quotas(ideal, counts[:, 1:], margins, rng)
    if margins and problem.balance is not Balance.JOINT:
        table = loosen(table, margins, rng)
    labels = _divide(units, table, selector)
    is_free = (kept if together is None else kept[first_rows(together)]) == FREE
    filled = np.arange(n_parts if is_whole else 0)
    fill_empty_parts(units.sizes, is_free, labels, filled)
    coverage.Coverage(units, together, labels, problem.classes, problem.levels, rng).restore()
    fill_empty_parts(units.sizes, is_free, labels, filled)
    return labels if together is None else np.where(kept == FREE, labels[together], kept)


def require_groups(n_groups: int, n_parts: int) -> None:
    if n_groups < n_parts:
        raise OptsplitError(
            f"groups has {n_groups} distinct value(s), too few for {n_parts} parts. "
            "Group by a finer column, or leave groups out."
        )


def _together(problem: Problem, n_parts: int) -> Array | None:
    """A code for each row, shared by those that must be in one part."""
    groups = problem.constraints.groups
    if groups is not None:
        require_groups(int(groups.max()) + 1, n_parts)
    joined = join(groups, problem.copies)
    if joined is None or joined is groups:
        return joined
    # Copies that chain many groups into one would leave no split worth having.
    is_chained = groups is not None and is_runaway(
        joined[first_rows(groups)], int(groups.max()) + 1
    )
    return groups if is_chained or joined.max() + 1 < n_parts else joined


def _divide(units: Units, table: Array, selector: Selector) -> Array:
    """Halve the list of parts, select the units for its later half, and go on within each."""
    n_parts = table.shape[1]
    if n_parts == 1 or not len(units):
        return np.zeros(len(units), np.int32)
    middle = (n_parts + 1) // 2
    is_free = units.fixed == FREE
    is_later = selector.select(units, is_free, units.fixed >= middle, table[:, middle:].sum(axis=1))
    if units.size_classes is not None:
        share = table[:, middle:].sum() / max(table.sum(), 1)
        target = (
            round(share * units.sizes[is_free].sum()) + units.sizes[units.fixed >= middle].sum()
        )
        meet_size(units, is_later, is_free, int(target), selector.rng)
    labels = is_later * np.int32(middle)
    for first, last in ((0, middle), (middle, n_parts)):
        if last - first > 1:
            chosen = np.flatnonzero(is_later == bool(first))
            side = units[chosen]
            side.fixed[side.fixed != FREE] -= first
            labels[chosen] += _divide(side, table[:, first:last], selector)
    return labels


def fill_empty_parts(sizes: Array, is_free: Array, labels: Array, parts: Array) -> None:
    """Give each of `parts` that has no unit the smallest that another part can spare."""
    for part in np.setdiff1d(parts, np.flatnonzero(np.bincount(labels))):
        spare = np.flatnonzero((np.bincount(labels)[labels] > 1) & is_free)
        if len(spare):
            labels[spare[sizes[spare].argmin()]] = part
