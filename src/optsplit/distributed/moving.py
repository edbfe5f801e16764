"""Move rows between buckets.

Each carries keys["origin"]: its partition (the high 32 bits), and its place in that one's order.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array, dense_codes, first_rows, scramble
from optsplit.common.workers import Workers
from optsplit.distributed.partitions import Partitions, as_records, shuffle
from optsplit.distributed.regions import Regions
from optsplit.frames.column import Column
from optsplit.frames.pieces import Pieces
from optsplit.frames.profile import Profile
from optsplit.frames.table import Mover, Table
from optsplit.geometry.encoding import Encoding, most_width

BUCKET_CELLS, LARGEST_BUCKET = 2_500_000, 250_000  # rows x columns, and rows
# Each bucket balances its own response. That shares one accident between the parts, which shifts
# a correlation by under 0.005 at this size.
SMALLEST_BUCKET = 15_000
BUSY_BUCKETS = 8  # enough to keep a few workers busy
SAMPLED_PER_BUCKET, MOST_SAMPLED = 256, 0.2  # rows, and a share of all

#: From a table: the rows to send, and each one's address.
Route = Callable[[Table], tuple[Array | slice, Array]]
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
        return self._move(tables, lambda table: (EVERY_ROW, scramble(table.keys[key]) % count))

    def by_place(self, tables: Pieces[Table]) -> Pieces[Table]:
        encoding, regions = self._regions(tables, self.in_use)

        def route(table: Table) -> tuple[Array | slice, Array]:
            rows, places = regions.find(encoding.of_table(table), 0.0)
            addresses = np.empty(table.n_rows, np.int64)
            addresses[rows] = regions.bucket(places, rows)  # a crowd is dealt out among several
            if "copies" in table.keys:
                sets = dense_codes(table.keys["copies"])
                addresses = addresses[first_rows(sets)[sets]]
            return EVERY_ROW, addresses

        return self._move(tables, route, regions.n_buckets)

    def within_reach(
        self, tables: Pieces[Table], names: Sequence[str], reach: float
    ) -> Pieces[Table]:
        encoding, regions = self._regions(tables, names)

        def route(table: Table) -> tuple[Array, Array]:
            rows, places = regions.find(encoding.of_table(table), reach)
            return rows, regions.bucket(places, table.keys["hash"][rows])

        return self._move(tables, route, regions.n_buckets)

    def _regions(self, tables: Pieces[Table], names: Sequence[str]) -> tuple[Encoding, Regions]:
        encoding = Encoding(names, self.profiles, most_width(self.n_rows))
        share = min(
            MOST_SAMPLED, SAMPLED_PER_BUCKET * max(self.n_buckets, BUSY_BUCKETS) / self.n_rows
        )

        def sample(table: Table) -> list[Array]:
            rows = np.arange(0, table.n_rows, 1 / share).astype(int)  # their order is random
            return [encoding.of_table(table.take(rows))]

        points, is_response = (
            np.vstack(tables.map(sample).merged()),
            encoding.coordinates_of(self.responses),
        )
        return encoding, Regions.learn(points, ~is_response, self.n_buckets)

    def _move(self, tables: Pieces[Table], route: Route, count: int = 0) -> Pieces[Table]:
        profiles = self.profiles

        def send(table: Table, number: int) -> tuple[Array, Array]:
            rows, addresses = route(table)
            keys = {
                "origin": (number << 32) + np.arange(table.n_rows, dtype=np.uint64)
            } | table.keys
            arrays = {name: each[rows] for name, each in keys.items() if name != "row"}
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
