"""Read a frame: settle each column's role, and put the rows in an order of their own."""

from __future__ import annotations

from dataclasses import dataclass

from optsplit.common import limits
from optsplit.common.arrays import Array
from optsplit.frames.column import take
from optsplit.frames.frame import Frame
from optsplit.frames.ordering import canonical_order, count_distinct
from optsplit.frames.table import Table, profile_columns
from optsplit.model.estimate import Model
from optsplit.model.ratio import require_rows
from optsplit.model.roles import Request, Roles, check_responses
from optsplit.options import Options


@dataclass(frozen=True)
class Prepared:
    """Row i of `table` is row order[i] of `frame`, and hashes[i] is its hash."""

    frame: Frame
    options: Options
    roles: Roles
    table: Table
    model: Model
    order: Array
    hashes: Array


def prepare(frame: Frame, options: Options, n_parts: int) -> Prepared:
    request = Request(frame.header, options)
    frame.load(request.keys)
    limits.check(frame.n_rows, limits.ROWS, "rows", "Use a Dask frame.")
    require_rows(frame.n_rows, n_parts)
    workers = options.workers.for_rows(frame.n_rows)
    columns = dict(zip(request.keys, workers.map(frame.read, request.keys), strict=True))
    roles = request.assign(
        profile_columns({key: columns[key] for key in request.candidates}, workers)
    )
    order, hashes = canonical_order(frame, {key: columns[key] for key in roles.in_use}, workers)
    # A user's function may depend on the order of the rows, as a lag does.
    derived = take(roles.derive(columns, by_users_code=True), order)
    needed = list(dict.fromkeys([*roles.in_use, *roles.constraint_keys]))
    columns = dict(
        zip(needed, workers.map(lambda key: columns.pop(key)[order], needed), strict=True)
    )
    derived |= roles.derive(columns)
    # Profiled again, because even the last bit of a mean must not depend on the input's order.
    profiles = profile_columns({key: columns[key] for key in roles.in_use} | derived, workers)
    check_responses(roles, profiles)
    table = Table(columns | derived, profiles, frame.n_rows, workers, count_distinct(hashes))
    return Prepared(frame, options, roles, table, Model(table, roles, options), order, hashes)
