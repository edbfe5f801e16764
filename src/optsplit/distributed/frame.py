"""The adapter for a Dask frame, and its labels, which stay on the cluster at one byte a row."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.distributed.moving import Shuffler, count_buckets
from optsplit.distributed.partitions import (
    AS_THEY_ARE,
    NOT_DISTRIBUTED,
    Partitions,
    as_records,
    shuffle,
)
from optsplit.frames.frame import Frame
from optsplit.frames.labelled import Labelled
from optsplit.frames.ordering import RowOrder
from optsplit.frames.pandas_frame import PandasFrame
from optsplit.frames.pieces import Pieces
from optsplit.frames.profile import Profile
from optsplit.frames.table import Mover

# The steps of a query that only read, filter and transform rows. Any other may depend on the
# order of the tasks, as a sum's last bits do, and so its result is held.
REPEATABLE = {
    "IO",
    "Blockwise",
    "Concat",
    "Repartition",
    "Partitions",
    "DelayedsExpr",
    "_DelayedExpr",
}


class DaskFrame(Frame):
    is_distributed = True

    def __init__(self, native: Any) -> None:
        self.native, self.meta = native, native._meta
        self.header = PandasFrame(self.meta).header
        self.partitions: Sequence[Any] = ()
        steps = ({kind.__name__ for kind in type(step).__mro__} for step in native.expr.walk())
        self.is_held = not all(kinds & REPEATABLE for kinds in steps)

    @property
    def n_rows(self) -> NoReturn:
        raise OptsplitError(NOT_DISTRIBUTED)

    def read(self, key: str, rows: Array | None = None) -> NoReturn:
        raise OptsplitError(NOT_DISTRIBUTED)

    def pieces(self, keys: Sequence[str]) -> Pieces[Frame]:
        self.partitions = self.native.to_delayed()
        if self.is_held:
            self.partitions = dask.persist(*self.partitions)
        return Partitions([self.partitions], PandasFrame)

    def mover(
        self,
        n_rows: int,
        profiles: Mapping[str, Profile],
        in_use: Sequence[str],
        responses: Sequence[str],
    ) -> Mover:
        n_buckets = count_buckets(n_rows, len(profiles), len(self.partitions))
        return Shuffler(n_rows, n_buckets, profiles, in_use, responses)

    def labelled(
        self, keys: Pieces[dict[str, Array]], labels: Pieces[Array], order: RowOrder
    ) -> Labelled:
        def send_back(keys: dict[str, Array], labels: Array) -> tuple[Array, Array]:
            places = keys["origin"].astype(np.uint32)
            return as_records({"place": places, "label": labels}), (keys["origin"] >> 32).astype(
                int
            )

        def in_order(records: Array | None) -> Array:
            if records is None:
                return np.zeros(0, np.int8)
            stored = np.empty(len(records), records["label"].dtype)
            stored[records["place"]] = records["label"]
            return stored

        assert isinstance(keys, Partitions)
        returned = shuffle(keys.map(send_back, labels), len(self.partitions)).map(in_order)
        stored, divisions = dask.persist(*returned.delayed()), self.native.divisions
        is_known = len(divisions) == len(stored) + 1 and None not in divisions
        return LabelledPartitions(
            self.partitions, stored, order, self.meta, divisions if is_known else None, self.is_held
        )


@dataclass(frozen=True)
class LabelledPartitions:
    partitions: Sequence[Any]
    stored: Sequence[Any]  # each partition's labels, in the `order` of its rows
    order: RowOrder
    meta: pd.DataFrame
    divisions: tuple[Any, ...] | None
    is_held: bool
    fold: int | None = None

    @property
    def frame(self) -> NoReturn:
        raise OptsplitError(NOT_DISTRIBUTED)

    labels = frame

    def select(self, part: int) -> Any:
        return self._map(lambda frame, labels: frame.select(labels == part))

    def with_labels(self, name: Any, parts: Sequence[str]) -> Any:
        return self._map(lambda frame, labels: frame.with_labels(name, labels, parts))

    def testing(self, fold: int) -> Labelled:
        return replace(self, fold=fold)

    def _map(self, build: Callable[[PandasFrame, Array], pd.DataFrame]) -> Any:
        order, fold = self.order, self.fold

        def rebuild(partition: pd.DataFrame, stored: Array, number: int) -> pd.DataFrame:
            frame = PandasFrame(partition)
            labels = np.empty_like(stored)
            labels[order.sort_again(frame, number)] = stored
            return build(frame, labels if fold is None else (labels == fold).view(np.int8))

        built = Partitions([self.partitions, self.stored, range(len(self.stored))], rebuild)
        meta = build(PandasFrame(self.meta), np.zeros(0, np.int8))
        with dask.config.set(AS_THEY_ARE):
            return dd.from_delayed(built.delayed(), meta, self.divisions, verify_meta=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """What the cluster holds is fetched, as it would not outlive this. A query has lambdas."""
        partitions = dask.compute(*self.partitions) if self.is_held else self.partitions
        state = vars(self) | {"partitions": partitions, "stored": dask.compute(*self.stored)}
        return _restore, (cloudpickle.dumps(state),)


def _restore(state: bytes) -> LabelledPartitions:
    return LabelledPartitions(**pickle.loads(state))
