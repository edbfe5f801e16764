"""Measure a split."""

from collections.abc import Mapping, Sequence

import numpy as np

from optsplit.balance.space import Balance, Space
from optsplit.common.arrays import Array, spans
from optsplit.common.workers import single_threaded_blas
from optsplit.constraints import notes
from optsplit.constraints.audit import audit, tally_of
from optsplit.constraints.bucket import Bucket
from optsplit.constraints.copies.finder import find_copies, with_copies
from optsplit.constraints.keys import read_keys
from optsplit.evaluation.report.columns import compare_column, timeline_of
from optsplit.evaluation.report.distance import measure_distance
from optsplit.evaluation.report.report import Report
from optsplit.frames.column import take
from optsplit.frames.pieces import Pieces
from optsplit.model.prepare import Prepared
from optsplit.plots import Distribution

PLOTTED_ROWS = 4000
UNBALANCED = 3  # times a random split's distance


def build_report(prepared: Prepared, labels: Array, parts: Sequence[str]) -> Report:
    """`labels` are in the frame's order."""
    table, model = prepared.table, prepared.model
    labels = labels[table.keys["row"]]
    masks = {part: labels == code for code, part in enumerate(parts)}
    predictors = prepared.roles.balanced(table.profiles)
    position = prepared.frame.header.keys
    names = [
        *model.responses,
        *sorted(predictors, key=lambda name: position.get(name, len(position))),
    ]
    names = list(dict.fromkeys(names))
    compared = table.workers.map(
        lambda name: compare_column(name, table.columns[name], table.profiles[name], masks), names
    )
    warnings, remarks, timeline = _audit(prepared, labels, parts)
    with single_threaded_blas():
        measured = [*predictors, *model.responses]
        points = Space.of(Balance.JOINT, measured, table.profiles, table.n_rows).points(table)
        train, test = (np.compress(masks[part], points, axis=0) for part in ("train", "test"))
        distance = measure_distance(train, test, prepared.options.workers)
        match = (
            _match_of_model(prepared, masks)
            if model.can_be_fitted
            else _match(_moments(train), _moments(test))
        )
        components = _leading_components(points, masks)
    relative = distance.value / distance.expected_at_random if distance.expected_at_random else 0.0
    constraints = prepared.roles.constraints
    if relative > UNBALANCED and (constraints["time"] or constraints["groups"]):
        remarks.append("A large difference is usual in a split by time or by groups.")
    elif relative > UNBALANCED:
        warnings.append(
            "Test is so unlike train that its score may not carry over. Split with the defaults; "
            "or if "
            "that is the point, name the column as time or groups."
        )
    return Report(
        sizes={part: int(np.count_nonzero(mask)) for part, mask in masks.items()},
        energy_distance=distance.value,
        relative_to_random=relative,
        is_exact=distance.is_exact,
        trace_ratio=match,
        warnings=warnings,
        carried=dict(prepared.roles.carried),
        notes=[*remarks, *prepared.hints],
        _responses=list(model.responses),
        _timeline=timeline,
        _balance=[balance for balance, _ in compared],
        _distributions=[picture for _, picture in compared],
        _components=components,
        _path=model.selection.path if model.can_be_fitted else (),
        _new_frame=prepared.frame.new,
    )


def _audit(
    prepared: Prepared, labels: Array, parts: Sequence[str]
) -> tuple[list[str], list[str], Distribution | None]:
    """Warnings, notes, and with a time column, the parts over time."""
    roles, source = prepared.roles, prepared.source
    tables, sizes = read_keys(source.tables, roles, {}, parts), np.bincount(labels).tolist()
    if (copies := find_copies(source, roles, tables, sizes, every_tie=False)) is not None:
        tables = with_copies(tables, copies)
    buckets = Pieces(Bucket.of(tables.only(), 0, roles))
    tally = tally_of(buckets, Pieces(labels), len(parts))
    found = audit(buckets, Pieces(labels), tally, source.mover)
    unseen = notes.unseen_levels(roles.levels(source.profiles), tally.levels[:, 0])
    warnings = notes.leaks(found, roles, parts)
    warnings += [
        f"{each} A model cannot learn those: pool the rare ones."
        for each in notes.describe_unseen(unseen)
    ]
    rarest = notes.rarest_outcome(
        roles, source.profiles, tally.levels.sum(axis=1), tally.levels[:, -1]
    )
    timeline = None
    for name in roles.constraints["time"]:
        times = tables.only().keys["time"]
        timeline = timeline_of(name, prepared.table.columns[name], times, labels, parts)
    return warnings, [notes.describe_rarest(rarest)] if rarest else [], timeline


def _match(train: Array, test: Array) -> float:
    """tr A / p from the parts' mean outer products; infinite if train lacks a direction of test."""
    values, axes = np.linalg.eigh(train)
    along = np.einsum("ij,ij->j", axes, test @ axes)
    is_seen = values > 1e-9 * values.max()
    if not is_seen.any() or (along[~is_seen] > 1e-6 * values.max()).any():
        return float("inf")
    return float((along[is_seen] / values[is_seen]).mean())


def _moments(points: Array) -> Array:
    """The mean outer product for a linear model in the points."""
    total = np.zeros((points.shape[1] + 1,) * 2)
    for rows in spans(len(points), 1 << 14):
        matrix = np.column_stack([np.ones(rows.stop - rows.start), points[rows]])
        total += matrix.T @ matrix
    return total / len(points)


def _match_of_model(prepared: Prepared, masks: Mapping[str, Array]) -> float:
    fit, table = prepared.model.least_squares, prepared.table
    if not len(fit.columns):
        return float("nan")

    def products(rows: slice) -> Array:
        chunk = take(table.columns, rows)
        scores = fit.orthonormal(fit.design.matrix(chunk))
        sides = [np.compress(masks[part][rows], scores, axis=1) for part in ("train", "test")]
        return np.array([side @ side.T for side in sides])

    train, test = sum(table.workers.each(products, table.chunks(fit.design.width)), np.zeros(()))
    return _match(train / masks["train"].sum(), test / masks["test"].sum())


def _leading_components(points: Array, masks: Mapping[str, Array]) -> dict[str, Array]:
    shown = slice(None, None, len(points) // PLOTTED_ROWS + 1)  # the table's order is random
    # Clipped, or a rare level's large code would make a component of its own.
    sample = np.pad(points[shown].clip(-4, 4), ((0, 0), (0, 2))).astype(float)
    scores = sample @ np.linalg.eigh(sample.T @ sample)[1][:, :-3:-1]
    return {part: scores[mask[shown]] for part, mask in masks.items()}
