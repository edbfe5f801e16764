"""Move rows between buckets. They carry three keys of their own for that.

origin       their partition (the high 32 bits), and their place in its order
home         the bucket of their region, the same for equal rows
is_visitor   whether they are here only to be seen from across a boundary
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array, dense_codes, first_rows, scramble
from optsplit.common.workers import Workers
from optsplit.distributed.partitions import Partitions, as_records, shuffle
from optsplit.distributed.regions import Regions
from optsplit.frames.column import Column, take
from optsplit.frames.pieces import Pieces
from optsplit.frames.profile import Profile
from optsplit.frames.table import Mover, Table
from optsplit.geometry.encoding import whole_rows

BUCKET_CELLS, LARGEST_BUCKET = 2_500_000, 250_000  # rows x columns, and rows
# Each bucket balances its own response. That shares one accident between the parts, which shifts
# a correlation by under 0.005 at this size.
SMALLEST_BUCKET = 15_000
BUSY_BUCKETS = 8  # enough to keep a few workers busy
SAMPLED_PER_BUCKET, MOST_SAMPLED = 256, 0.2  # rows, and a share of all

#: From a table: the rows to send, each one's address, and keys to add to them.
Route = Callable[[Table], tuple[Array | slice, Array, dict[str, Array]]]
EVERY_ROW = slice(None)


def count_buckets(n_rows: int, n_columns: int, n_partitions: int) -> int:
    rows = np.clip(BUCKET_CELLS / max(n_columns, 1), SMALLEST_BUCKET, LARGEST_BUCKET)
    return max(math.ceil(n_rows / rows), min(n_partitions, n_rows // SMALLEST_BUCKET, BUSY_BUCKETS))


@dataclass(frozen=True)
class Shuffler(Mover):
    n_rows: int
    n_buckets: int
    profiles: Mapping[str, Profile]
    in_use: Sequence[str]
    responses: Sequence[str]

    def by_key(self, tables: Pieces[Table], key: str) -> Pieces[Table]:
        count = np.uint64(self.n_buckets)
        return self._move(tables, lambda table: (EVERY_ROW, scramble(table.keys[key]) % count, {}))

    def at_random(self, tables: Pieces[Table]) -> Pieces[Table]:
        return self.by_key(tables, "origin")

    def by_place(self, tables: Pieces[Table], reach: float = 0.0) -> Pieces[Table]:
        encoding = whole_rows(self.in_use, self.profiles)
        share = min(
            MOST_SAMPLED, SAMPLED_PER_BUCKET * max(self.n_buckets, BUSY_BUCKETS) / self.n_rows
        )

        def sample(table: Table) -> list[Array]:
            rows = np.arange(0, table.n_rows, 1 / share).astype(int)  # their order is random
            return [encoding.of_table(_taken(table, rows))]

        points = np.vstack(tables.map(sample).merged())
        regions = Regions.learn(points, ~encoding.coordinates_of(self.responses), self.n_buckets)

        def route(table: Table) -> tuple[Array, Array, dict[str, Array]]:
            rows, places, is_visitor = regions.find(encoding.of_table(table), reach)
            homes = regions.bucket(places, table.keys["hash"][rows])
            own = np.empty(table.n_rows, np.int32)
            own[rows[~is_visitor]] = homes[~is_visitor]
            # Unless copies are sought, a crowd of equal rows is dealt out among its buckets.
            addresses = homes if reach else regions.bucket(places, rows)
            return rows, addresses, {"home": own[rows], "is_visitor": is_visitor}

        return self._move(tables, route, regions.n_buckets)

    def by_copies(self, tables: Pieces[Table]) -> Pieces[Table]:
        def route(table: Table) -> tuple[Array, Array, dict[str, Array]]:
            sets, rows = (
                dense_codes(table.keys["copies"]),
                np.flatnonzero(~table.keys["is_visitor"]),
            )
            return rows, table.keys["home"][first_rows(sets)][sets[rows]], {}

        tables = tables.hold()
        count = 1 + tables.map(lambda table: int(table.keys["home"].max())).merged(max)
        return self._move(tables, route, count)

    def _move(self, tables: Pieces[Table], route: Route, count: int = 0) -> Pieces[Table]:
        profiles = self.profiles

        def send(table: Table, number: int) -> tuple[Array, Array]:
            rows, addresses, added = route(table)
            keys = {
                "origin": (number << 32) + np.arange(table.n_rows, dtype=np.uint64)
            } | table.keys
            arrays = {name: each[rows] for name, each in keys.items() if name != "row"} | added
            for at, name in enumerate(profiles if table.columns else ()):
                arrays[str(at)] = table.columns[name].values[rows]
            return as_records(arrays), addresses.astype(np.int64)

        def receive(records: Array | None) -> dict[str, Array]:
            if records is None:
                return {}
            if "hash" in (names := records.dtype.names or ()):
                order = np.argsort(records["origin"])
                records = records.take(order[np.argsort(records["hash"][order], kind="stable")])
            return {name: np.ascontiguousarray(records[name]) for name in names}

        def as_table(arrays: dict[str, Array]) -> Table:
            columns = {
                name: Column(profile.kind, arrays[str(at)], profile.levels)
                for at, (name, profile) in enumerate(profiles.items())
                if str(at) in arrays
            }
            keys = {name: each for name, each in arrays.items() if not name.isdigit()}
            return Table(columns, profiles, len(keys["origin"]), Workers(), keys)

        assert isinstance(tables, Partitions)
        moved = shuffle(tables.map(send, tables.numbers), count or self.n_buckets)
        held = moved.map(receive).hold()
        return held.taking(np.flatnonzero(held.map(len).collect()).tolist()).map(as_table)


def _taken(table: Table, rows: Array) -> Table:
    return Table(take(table.columns, rows), table.profiles, len(rows), table.workers)
