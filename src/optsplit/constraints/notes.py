"""Say in words what an audit found: notes on our own split, and warnings on any."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from optsplit.common.arrays import Array
from optsplit.common.errors import listing
from optsplit.constraints.audit import Audit
from optsplit.constraints.bucket import COMBINE_GROUPS
from optsplit.model.roles import Roles

CLASSES = "rare classes"
FEW_GROUPS = 20  # fewer linked groups than this are seldom what the user meant


@dataclass(frozen=True)
class Findings:
    """What a split has to say besides its labels."""

    sizes: Sequence[int]
    responses: dict[str, str]
    carried: dict[str, str]
    notes: tuple[str, ...] = ()
    unseen_levels: dict[str, list[str]] = field(default_factory=dict)


def what_yielded(
    audit: Audit, roles: Roles, wanted: Sequence[int], trains_all: bool, moved_classes: bool
) -> list[str]:
    """A cause is named only if it bound some rows."""
    tally, copies, is_timed = audit.tally, audit.copies, bool(roles.constraints["time"])
    n_rows, has_groups = int(tally.sizes.sum()), bool(roles.groupings)
    is_binding = {
        "keep": tally.kept.any(),
        "groups": 0 < tally.groups < n_rows,
        "time": is_timed,
        "copies": tally.units < (tally.groups if has_groups else n_rows),
        CLASSES: moved_classes,
    }

    def yielded_to(*excluded: str) -> str:
        causes = [cause for cause, binds in is_binding.items() if binds and cause not in excluded]
        return " and ".join(causes) or "the need for rows in every part"

    notes, misses_sizes = [], tally.answered.tolist() != list(wanted)
    if len(roles.groupings) > 1:
        combination = COMBINE_GROUPS.format(":".join(roles.constraints["groups"]))
        advice = f" {combination}" * (tally.groups < FEW_GROUPS or misses_sizes)
        notes.append(f"Shared values link the rows into {tally.groups:,} groups.{advice}")
    if copies.divided_sets:
        earlier = yielded_to("copies", CLASSES)
        notes.append(
            f"Copies yielded to {earlier}: {copies.divided_sets:,} sets of them span two parts."
        )
    elif copies.repeats:
        many = f"{copies.repeats:,} copies or near-copies stay with their originals."
        notes.append(
            "1 copy or near-copy stays with its original." if copies.repeats == 1 else many
        )
    if tally.divided_groups:
        notes.append(
            f"Groups yielded to keep: {tally.divided_groups:,} of them were already in two parts."
        )
    if tally.untimed:
        notes.append(f"{tally.untimed:,} rows have no time, and count as the earliest.")
    if unanswered := n_rows - int(tally.answered.sum()):
        answered = " : ".join(f"{count:,}" for count in tally.answered)
        notes.append(f"{unanswered:,} rows have no response. The sizes count the rest: {answered}.")
    if audit.too_early.any():
        notes.append("Time order yielded to keep: the kept labels overlap in time.")
    if trains_all and not tally.levels[: len(tally.class_units), 0].all():
        cause = yielded_to(CLASSES)
        notes.append(f"Some classes are not in train, because of {cause}.")
    if misses_sizes:
        target = " : ".join(f"{count:,}" for count in wanted)
        notes.append(f"Sizes yielded to {yielded_to()}: the target was {target} rows.")
    if is_timed and tally.kept[1:].any() and tally.answered[1:].sum() > sum(wanted[1:]):
        notes.append(
            "Rows later than a kept test row cannot train, so test grows with the table. To roll "
            "it forward, clear the labels that are not 'train', or leave keep out."
        )
    # Without classes, what is shared out of a response is whether it is missing.
    titles = {
        "strata": "Strata",
        "classes": "Class" if len(tally.class_units) else "Missing-response",
    }
    for name, off in audit.proportions.items():
        if off > 1 + 1e-9 and not (unanswered and name == "classes"):
            notes.append(
                f"{titles[name]} proportions yielded to {yielded_to()}: they are off by up to "
                f"{off:,.1f} rows."
            )
    return notes


def leaks(audit: Audit, roles: Roles, parts: Sequence[str]) -> list[str]:
    """Warnings of what can make a test score too good."""
    warnings = [
        f"{count:,} {part} row(s) have a copy or near-copy in train, so a model can score well on "
        "them by memory."
        for part, count in zip(parts[1:], audit.copies.with_one_in_train[1:], strict=True)
        if count
    ]
    if divided := audit.tally.divided_groups:
        names = listing(map(repr, roles.constraints["groups"]))
        warnings.append(f"{divided:,} group(s) of {names} have rows in more than one part.")
    for early, late in np.argwhere(audit.too_early):
        warnings.append(
            f"Times overlap: {audit.too_early[early, late]:,} {parts[late]} row(s) are no later in "
            f"{roles.constraints['time'][0]!r} than the end of {parts[early]}."
        )
    return warnings


def unseen_levels(levels: Mapping[str, Array], in_train: Array) -> dict[str, list[str]]:
    """For each category, the `levels` that train lacks, given its rows of each as in a tally."""
    counts = np.split(in_train, np.cumsum([len(each) for each in levels.values()], dtype=int))
    return {
        name: each[count == 0].tolist()
        for (name, each), count in zip(levels.items(), counts, strict=False)
        if not count.all()
    }


def describe_unseen(unseen: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"Train lacks {len(levels):,} level(s) of {name!r}: {listing(map(repr, levels))}."
        for name, levels in unseen.items()
    ]
