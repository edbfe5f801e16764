"""Split one bucket, in memory, by the same steps as a whole frame."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from optsplit.balance.allocate import Problem, allocate
from optsplit.balance.selection import Selector
from optsplit.balance.space import Space
from optsplit.balance.units import spread_labels
from optsplit.common.arrays import Array, dense_codes, first_rows, scramble
from optsplit.constraints import audit
from optsplit.constraints.copies import find_copies
from optsplit.constraints.keys import FREE, Constraints
from optsplit.constraints.near_copies import Copies
from optsplit.distributed.partitions import ONE_THREAD, Reader
from optsplit.frames.column import Column
from optsplit.frames.ordering import count_distinct
from optsplit.frames.table import Table
from optsplit.options import Options
from optsplit.splitter import build_problem

OFFERED_UNITS = 512
LABELS = pd.DataFrame(
    {
        "partition": np.zeros(0, np.int32),
        "position": np.zeros(0, np.int32),
        "label": np.zeros(0, np.int8),
        "unit": np.zeros(0, np.int32),
    }
)


@dataclass(frozen=True)
class Summary:
    """What the client needs to know of a split bucket."""

    counts: pd.Series[int]  # by stratum, class and label
    offered: pd.DataFrame  # free units that may change parts to make the sizes exact
    n_units: int = 0
    radius: float = 0.0
    repeats: int = 0
    divided: int = 0  # groups or sets of copies that kept labels had already divided


def read_bucket(reader: Reader, records: pd.DataFrame) -> tuple[pd.DataFrame, Table]:
    """Sorted, since a shuffle delivers its rows in any order."""
    order = np.lexsort([records[name].to_numpy() for name in ("position", "partition")])
    records = records.take(order[np.argsort(records["hash"].to_numpy()[order], kind="stable")])
    columns = {
        name: Column(profile.kind, records[f"column {name}"].to_numpy(), profile.levels)
        for name, profile in reader.profiles.items()
    }
    return records, reader.table(columns, len(records), count_distinct(records["hash"].to_numpy()))


@dataclass(frozen=True)
class BucketSplitter:
    reader: Reader
    space: Space
    options: Options
    sizes: tuple[int, ...]
    seed: int
    radius: float

    def _copies(self, records: pd.DataFrame, table: Table) -> Copies:
        roles, hashes = self.reader.roles, records["hash"].to_numpy()
        return find_copies(
            table, roles.in_use, roles.response_keys, hashes, self.options.duplicates, self.radius
        )

    def linked_groups(self, records: pd.DataFrame) -> tuple[Array, float]:
        """The pairs of groups that hold copies of each other's rows, and the copies' radius."""
        pairs, copies = np.zeros((0, 2), np.uint64), Copies()
        if len(records):
            records, table = read_bucket(self.reader, records)
            copies = self._copies(records, table)
        if copies.codes is not None:
            groups = records["group"].to_numpy()
            pairs = np.column_stack([groups, groups[first_rows(copies.codes)][copies.codes]])
        return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0), copies.radius

    def __call__(
        self, records: pd.DataFrame, number: int, owed: pd.DataFrame
    ) -> tuple[pd.DataFrame, Summary | None]:
        if records["is_guest"].all():
            return LABELS, None
        records, table = read_bucket(self.reader, records)
        copies = Copies() if "group" in records else self._copies(records, table)
        codes, kept = copies.codes, records["kept"].to_numpy(np.int32)
        if records["is_guest"].any():
            at_home = ~records["is_guest"].to_numpy()
            if codes is not None:
                kept = self._fix_straddlers(records, codes, kept)
                codes = dense_codes(codes[at_home])
            kept = kept[at_home]
            records, table = read_bucket(self.reader, records[at_home])
        rng = np.random.default_rng([self.seed, number])
        problem = self._problem(records, table, kept, codes)
        first = records.take(first_rows(problem.strata()))
        ideal = owed.loc[pd.MultiIndex.from_frame(first[["stratum", "class"]])].to_numpy(float)
        selector = Selector(rng, ONE_THREAD)
        labels = allocate(problem, self.sizes, selector, ideal)
        together = problem.constraints.groups if codes is None else codes
        units = np.arange(len(labels)) if together is None else together
        labelled = records[["partition", "position"]].assign(
            label=labels.astype(np.int8), unit=units.astype(np.int32)
        )
        summary = Summary(
            labelled.groupby(
                [records["stratum"].to_numpy(), records["class"].to_numpy(), labels]
            ).size(),
            _offer(problem, records, labels, units, rng),
            int(units.max()) + 1,
            copies.radius,
            0 if codes is None else len(codes) - int(codes.max()) - 1,
            0 if together is None else audit.count_divided(together, labels),
        )
        return labelled.reset_index(drop=True), summary

    def _problem(
        self, records: pd.DataFrame, table: Table, kept: Array, copies: Array | None
    ) -> Problem:
        weights = records["weight"].to_numpy() if "weight" in records else None
        strata, classes = (dense_codes(records[name].to_numpy()) for name in ("stratum", "class"))
        constraints = Constraints(
            groups=dense_codes(records["group"].to_numpy()) if "group" in records else None,
            strata=strata if strata.any() else None,
            classes=classes if classes.any() else None,
            weights=weights if weights is not None and weights.any() else None,
            kept=kept,
        )
        problem = build_problem(
            table, self.reader.roles, self.options, self.space, constraints, copies
        )
        levels = []
        for name, column in self.reader.roles.categories(table)[1].items():
            everywhere = np.append(table.profiles[name].counts, 0)  # type: ignore[arg-type]
            here = np.bincount(column.values % len(everywhere), minlength=len(everywhere))
            levels.append(np.where((here == everywhere)[column.values], column.values, -1))
        # The quotas see to rare classes, except where groups override them.
        return replace(
            problem, classes=problem.classes if "group" in records else (), levels=levels
        )

    def _fix_straddlers(self, records: pd.DataFrame, codes: Array, kept: Array) -> Array:
        """Copies that lie in two buckets take a part from their first hash, which both can see."""
        kept = spread_labels(kept, codes, len(self.sizes))
        straddles = np.bincount(codes, records["is_guest"].to_numpy())[codes] > 0
        draws = (
            scramble(records["hash"].to_numpy()[first_rows(codes)] + np.uint64(self.seed)) / 2.0**64
        )
        drawn = np.searchsorted(np.cumsum(self.sizes[:-1]) / sum(self.sizes), draws)[codes]
        return np.where(straddles & (kept == FREE), drawn, kept).astype(np.int32)


def _offer(
    problem: Problem, records: pd.DataFrame, labels: Array, units: Array, rng: np.random.Generator
) -> pd.DataFrame:
    """Some free units, none of which is this bucket's first hold in train on a class or level."""
    assert problem.constraints.kept is not None
    is_held = problem.constraints.kept != FREE
    for codes in (*problem.classes, *problem.levels):
        train = np.flatnonzero((labels == 0) & (codes >= 0))
        is_held[train[np.unique(codes[train], return_index=True)[1]]] = True
    free = np.flatnonzero(np.bincount(units, is_held) == 0)
    chosen = rng.choice(free, min(len(free), OFFERED_UNITS), replace=False)
    rows = first_rows(units)[chosen]
    columns = {name: records[name].to_numpy()[rows] for name in ("stratum", "class")}
    return pd.DataFrame(
        {"unit": chosen, "size": np.bincount(units)[chosen], "label": labels[rows], **columns}
    )
