"""Say in words what an audit found: notes on our own split, and warnings on any."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from optsplit.common.arrays import Array
from optsplit.common.errors import count, listing
from optsplit.constraints.audit import Audit
from optsplit.constraints.bucket import COMBINE_GROUPS
from optsplit.frames.profile import Profile
from optsplit.model.roles import Roles

CLASSES = "rare classes"
CAUSES = {
    "keep": "earlier labels are kept",
    "groups": "groups stay whole",
    "time": "the parts follow each other in time",
    "copies": "copies stay together",
    CLASSES: "train gets every class",
}
SHARED_OUT = {
    "strata": "A stratum",
    "classes": "A class",
    "answers": "The count of missing responses",
}
FEW_GROUPS = 20  # fewer linked groups than this are seldom what the user meant


@dataclass(frozen=True)
class Findings:
    """What a split has to say besides its labels."""

    sizes: Sequence[int]
    responses: dict[str, str]
    carried: dict[str, str]
    notes: tuple[str, ...] = ()
    unseen_levels: dict[str, list[str]] = field(default_factory=dict)
    rarest: tuple[str, int] | None = None  # the words for the rarest outcome, and its rows in test
    metric: str | None = None  # the default one, if there is a response to score
    units: Array | None = None  # in memory, codes the table's rows that stay together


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

    def because(*excluded: str) -> str:
        causes = [CAUSES[at] for at, binds in is_binding.items() if binds and at not in excluded]
        return f"because {' and '.join(causes) or 'every part needs a row'}"

    notes, misses_sizes = [], tally.answered.tolist() != list(wanted)
    if len(roles.groupings) > 1:
        combination = COMBINE_GROUPS.format(":".join(roles.constraints["groups"]))
        advice = f" {combination}" * (tally.groups < FEW_GROUPS or misses_sizes)
        notes.append(f"Shared values link the rows into {tally.groups:,} groups.{advice}")
    if copies.divided_sets:
        notes.append(
            f"Copies are divided in {count(copies.divided_sets, 'case')}, "
            f"{because('copies', CLASSES)}."
        )
    elif copies.repeats:
        many = f"{copies.repeats:,} copies or near-copies stay with their originals."
        notes.append(
            "1 copy or near-copy stays with its original." if copies.repeats == 1 else many
        )
    if tally.divided_groups:
        notes.append(f"The earlier labels already divide {count(tally.divided_groups, 'group')}.")
    if tally.untimed:
        notes.append(f"Counted as the earliest, for lack of a time: {count(tally.untimed, 'row')}.")
    if unanswered := n_rows - int(tally.answered.sum()):
        notes.append(
            f"The sizes leave aside {count(unanswered, 'row')} without a response. The rest "
            f"divide into {_listed(tally.answered)}."
        )
    if audit.too_early.any():
        notes.append("The parts overlap in time, because the earlier labels do.")
    if trains_all and not tally.levels[: len(tally.class_units), 0].all():
        notes.append(f"Some classes are not in train, {because(CLASSES)}.")
    if misses_sizes:
        notes.append(f"The parts could not have {_listed(wanted)} rows, {because()}.")
    if is_timed and tally.kept[1:].any() and tally.answered[1:].sum() > sum(wanted[1:]):
        notes.append(
            "Rows later than a kept test row cannot train, so test grows with the table. To roll "
            "it forward, clear the labels that are not 'train', or leave keep out."
        )
    for name, off in audit.proportions.items():
        if off > 1 + 1e-9 and not (unanswered and name == "classes"):
            # Without classes, what is shared out of a response is whether it is missing.
            what = SHARED_OUT[
                "answers" if name == "classes" and not len(tally.class_units) else name
            ]
            notes.append(f"{what} is up to {off:,.1f} rows off its share of a part, {because()}.")
    return notes


def _listed(sizes: Sequence[int] | Array) -> str:
    *first, last = (f"{size:,}" for size in sizes)
    return f"{', '.join(first)} and {last}"


def leaks(audit: Audit, roles: Roles, parts: Sequence[str]) -> list[str]:
    """Warnings of what can make a test score too good, each with its way out."""
    warnings = [
        f"Train has a copy or near-copy of {count(copied, f'{part} row')}, which a model can get "
        "right from memory. "
        "Drop the copies, or split with the defaults, which keep them together."
        for part, copied in zip(parts[1:], audit.copies.with_one_in_train[1:], strict=True)
        if copied
    ]
    if divided := audit.tally.divided_groups:
        names = [":".join(each) for each in roles.groupings]
        warnings.append(
            f"The parts share {count(divided, 'group')} of {listing(map(repr, names))}, which a "
            "model can recognise. "
            f"Split with groups={names[0] if len(names) == 1 else names!r}."
        )
    for early, late in np.argwhere(audit.too_early):
        time = roles.constraints["time"][0]
        warnings.append(
            f"In {time!r}, {parts[early]} ends no earlier than "
            f"{count(audit.too_early[early, late], f'{parts[late]} row')}, "
            f"so a model sees the future. Split with time={time!r}."
        )
    return warnings


def unseen_levels(levels: Mapping[str, Array], in_train: Array) -> dict[str, list[str]]:
    """For each category, the `levels` that train lacks, given its rows of each as in a tally."""
    counts = np.split(in_train, np.cumsum([len(each) for each in levels.values()], dtype=int))
    return {
        name: each[rows == 0].tolist()
        for (name, each), rows in zip(levels.items(), counts, strict=False)
        if not rows.all()
    }


def describe_unseen(unseen: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"Train lacks {count(len(levels), 'value')} of {name!r}: {listing(map(repr, levels))}."
        for name, levels in unseen.items()
    ]


def rarest_outcome(
    roles: Roles, profiles: Mapping[str, Profile], in_all: Array, in_test: Array
) -> tuple[str, int] | None:
    """The words for the events or the rarest class, and its rows in test."""
    classes, levels = roles.classes(profiles), roles.levels(profiles)
    named = [(name, level) for name in classes for level in levels[name]]
    if not named:
        return None
    if roles.is_survival:
        return "with an event", int(in_test[len(named) - 1])
    at = int(in_all[: len(named)].argmin())
    name, level = named[at]
    shown = bool(int(level)) if profiles[name].kind == "boolean" else level
    return f"of the rarest class ({name} = {shown})", int(in_test[at])


def describe_rarest(rarest: tuple[str, int]) -> str:
    return f"Test holds {count(rarest[1], 'row')} {rarest[0]}."
