"""Plain-language warnings of what can make a test score too good, or impossible."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from optsplit.common.arrays import Array
from optsplit.common.errors import listing
from optsplit.constraints import audit
from optsplit.constraints.copies import find_copies
from optsplit.constraints.keys import Constraints
from optsplit.constraints.settle import TRAIN, unseen_rows
from optsplit.model.prepare import Prepared


def find_leaks(prepared: Prepared, labels: Array, parts: Sequence[str]) -> list[str]:
    table, roles = prepared.table, prepared.roles
    keys = dict.fromkeys(roles.constraints, ()) | {
        name: roles.constraints[name] for name in ("groups", "time")
    }
    constraints = Constraints.read(table.columns, keys, {}, parts)
    warnings = []
    copies = find_copies(table, roles.in_use, roles.response_keys, prepared.hashes, "auto").codes
    if copies is not None:
        in_train = ~unseen_rows(copies, labels == TRAIN)
        for code, part in enumerate(parts[1:], 1):
            if count := np.count_nonzero(in_train & (labels == code)):
                warnings.append(
                    f"{count:,} {part} row(s) have a copy or near-copy in train, so a model can "
                    "score well on them by memory."
                )
    if constraints.groups is not None and (
        divided := audit.count_divided(constraints.groups, labels)
    ):
        warnings.append(
            f"{divided:,} group(s) of {listing(map(repr, keys['groups']))} have rows in more than "
            "one part."
        )
    if constraints.time is not None:
        [name] = roles.constraints["time"]
        times = {part: constraints.time[labels == code] for code, part in enumerate(parts)}
        for early, late in itertools.combinations(parts, 2):
            if count := np.count_nonzero(times[late] <= times[early].max()):
                warnings.append(
                    f"Times overlap: {count:,} {late} row(s) are no later in {name!r} "
                    f"than the end of {early}."
                )
    classes, levels = roles.categories(table)
    return warnings + describe_unseen(audit.unseen_levels(classes | levels, labels))


def describe_unseen(unseen: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"Train lacks {len(levels):,} level(s) of {name!r}: {listing(map(repr, levels))}."
        for name, levels in unseen.items()
    ]
