"""Check a finished split against its promises, and say which of them yielded."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from optsplit.balance.allocate import Problem
from optsplit.common.arrays import Array, cross_count, first_rows
from optsplit.constraints.quotas import proportional
from optsplit.constraints.settle import TRAIN, unseen_rows
from optsplit.frames.column import Columns


def unseen_levels(columns: Columns, labels: Array) -> dict[str, list[str]]:
    """For each category, the levels that train lacks."""
    found = {}
    for name, column in columns.items():
        rows = unseen_rows(column.values, labels == TRAIN)
        if column.levels is not None and rows.any():
            found[name] = column.levels[np.unique(column.values[rows])].tolist()
    return found


def count_divided(codes: Array, labels: Array) -> int:
    """How many codes have rows in more than one part."""
    differs = labels != labels[first_rows(codes)][codes]
    return len(np.unique(codes[differs]))


def size_note(actual: Sequence[int], wanted: Sequence[int], causes: Sequence[str]) -> list[str]:
    if list(actual) == list(wanted):
        return []
    return [
        f"Sizes yielded to {' and '.join(causes)}: the target was "
        f"{' : '.join(f'{n:,}' for n in wanted)} rows."
    ]


def copies_note(repeats: int) -> str:
    return f"{repeats:,} copies or near-copies stay with their originals."


def proportion_note(name: str, table: Array, causes: Sequence[str]) -> list[str]:
    """`table` counts the rows by value and part."""
    off = np.abs(table - proportional(table.sum(axis=1), table.sum(axis=0).tolist())).max()
    note = (
        f"{name} proportions yielded to {' and '.join(causes)}: they are off by up to {off:,.1f} "
        "rows."
    )
    return [note] if off > 1 + 1e-9 else []


def what_yielded(problem: Problem, labels: Array, sizes: Sequence[int]) -> list[str]:
    constraints = problem.constraints
    present = {
        "keep": constraints.kept,
        "groups": constraints.groups,
        "time": constraints.time,
        "copies": problem.copies if constraints.time is None else None,
    }
    causes = [name for name, values in present.items() if values is not None]
    actual = np.bincount(labels, minlength=len(sizes)).tolist()
    notes = []
    if problem.copies is not None:
        if divided := count_divided(problem.copies, labels):
            earlier = (
                " and ".join(cause for cause in causes if cause != "copies")
                or "the need for every part"
            )
            notes.append(f"Copies yielded to {earlier}: {divided:,} sets of them span two parts.")
        else:
            repeats = problem.n_rows - int(problem.copies.max()) - 1
            notes.append(copies_note(repeats))
    if constraints.groups is not None and (divided := count_divided(constraints.groups, labels)):
        notes.append(f"Groups yielded to keep: {divided:,} of them were already in two parts.")
    if constraints.time is not None:
        notes += _time_notes(constraints.time, labels, len(sizes))
    if any(unseen_rows(codes, labels == TRAIN).any() for codes in problem.classes):
        notes.append(
            f"Some classes are not in train, because of {' and '.join(causes) or 'too few rows'}."
        )
    causes = causes or ["having every class in train"]
    notes += size_note(actual, sizes, causes)
    for name, codes in (("Strata", constraints.strata), ("Class", constraints.classes)):
        if codes is not None:
            table = cross_count(codes, labels, (int(codes.max()) + 1, len(sizes)))
            notes += proportion_note(name, table, causes)
    return notes


def _time_notes(time: Array, labels: Array, n_parts: int) -> list[str]:
    notes = []
    if unknown := np.count_nonzero(time == -np.inf):
        notes.append(f"{unknown:,} rows have no time, and count as the earliest.")
    spans = [time[labels == part] for part in range(n_parts)]
    spans = [span for span in spans if len(span)]
    if any(early.max() >= late.min() for early, late in pairwise(spans)):
        notes.append("Time order yielded to keep: the kept labels overlap in time.")
    return notes
