"""Pieces on a Dask scheduler, and the shuffle that makes new ones of their rows."""

import functools
import operator
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from optsplit.common.arrays import Array, spans, stable_order
from optsplit.common.errors import OptsplitError
from optsplit.frames.pieces import Pieces

FAN_IN = 8  # summaries merged in one task
NOT_DISTRIBUTED = (
    "positions, report(), evaluate() and margin cannot be distributed. Use label() for each "
    "row's part, and "
    "optsplit.assess on parts that fit in memory."
)
AS_THEY_ARE = {"dataframe.convert-string": False}  # Dask's setting for the dtypes


class Partitions[Value](Pieces[Value]):
    """Piece i is `build` of entry i of each of the `inputs`, which are delayed or plain."""

    def __init__(
        self,
        inputs: Sequence[Sequence[Any]],
        build: Callable[..., Value] = lambda value: value,
        folders: Sequence[_Folder] = (),
    ) -> None:
        self.inputs, self.build = inputs, build
        self.folders = folders  # of the held values among the inputs

    @property
    def numbers(self) -> range:
        return range(len(self.inputs[0]))

    def map[Result](
        self, step: Callable[..., Result], *others: Pieces[Any] | Sequence[Any]
    ) -> Partitions[Result]:
        parts = [self, *(each if isinstance(each, Partitions) else _plain(each) for each in others)]
        builds = [(each.build, len(each.inputs)) for each in parts]

        def build(*entries: Any) -> Result:
            rest = iter(entries)
            return step(*[own(*[next(rest) for _ in range(count)]) for own, count in builds])

        inputs = [entries for each in parts for entries in each.inputs]
        return Partitions(inputs, build, [folder for each in parts for folder in each.folders])

    def delayed(self) -> list[Any]:
        """One task for each piece. `build` is put in the graph once, and not once for each."""
        shared = dask.delayed(_Opaque(self.build), traverse=False)
        call = dask.delayed(_call, pure=False)
        return [call(shared, *entries) for entries in zip(*self.inputs, strict=True)]

    def hold(self) -> Partitions[Value]:
        """A cluster spills what it holds. Dask's local schedulers would not, and use a folder."""
        scheduler = dask.base.get_scheduler()
        if not getattr(scheduler, "__module__", "dask.").startswith("dask."):
            return Partitions([dask.persist(*self.delayed())])
        folder = _Folder()
        paths = [folder.path / str(number) for number in self.numbers]
        self.map(lambda value, path: path.write_bytes(pickle.dumps(value)), paths).collect()
        return Partitions([paths], lambda path: pickle.loads(path.read_bytes()), [folder])

    def collect(self) -> list[Value]:
        return self.map(lambda value: [value]).merged()

    def merged(self, merge: Callable[[Value, Value], Value] = operator.add) -> Value:
        """In a tree, so that no process holds them all."""
        results = self.delayed()
        while len(results) > 1:
            batches = [results[batch] for batch in spans(len(results), FAN_IN)]
            results = Partitions([batches], functools.partial(functools.reduce, merge)).delayed()
        return results[0].compute(optimize_graph=False)

    def only(self) -> NoReturn:
        raise OptsplitError(NOT_DISTRIBUTED)

    def taking(self, numbers: Sequence[int]) -> Partitions[Value]:
        inputs = [[entries[number] for number in numbers] for entries in self.inputs]
        return Partitions(inputs, self.build, self.folders)


class _Folder:
    """A private folder, removed when nothing refers to it any more."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp("-optsplit", dir=dask.config.get("temporary-directory")))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class _Opaque:
    """Dask would look inside a list or a dataclass for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(build: _Opaque, *entries: Any) -> Any:
    return build.value(*entries)


def _plain(values: Any) -> Partitions[Any]:
    return Partitions([[_Opaque(value) for value in values]], lambda entry: entry.value)


def shuffle(addressed: Partitions[tuple[Array, Array]], count: int) -> Partitions[Array | None]:
    """From each piece's records and their addresses: those sent to each of range(count), if any.

    They arrive in any order. Records are NumPy's, and travel as one parcel for each address.
    """

    def pack(piece: tuple[Array, Array]) -> pd.DataFrame:
        records, addresses = piece
        used, lengths = np.unique(addresses, return_counts=True)
        parcels = np.split(records.take(stable_order(addresses)), np.cumsum(lengths))[:-1]
        return _parcels(used, [pickle.dumps(parcel) for parcel in parcels])

    def unpack(parcels: pd.DataFrame) -> Array | None:
        return np.concatenate(list(map(pickle.loads, parcels["parcel"]))) if len(parcels) else None

    with dask.config.set(AS_THEY_ARE):
        packed = dd.from_delayed(addressed.map(pack).delayed(), _parcels([], []), verify_meta=False)
        delivered = packed.set_index("address", divisions=list(range(count + 1)))
        return Partitions([delivered.to_delayed()], unpack, addressed.folders)


def _parcels(addresses: Any, parcels: list[bytes]) -> pd.DataFrame:
    return pd.DataFrame(
        {"address": np.array(addresses, np.int64), "parcel": pd.Series(parcels, dtype=object)}
    )


def as_records(arrays: dict[str, Array]) -> Array:
    dtype = [(name, each.dtype, each.shape[1:]) for name, each in arrays.items()]
    records = np.empty(len(next(iter(arrays.values()))), dtype)
    for name, each in arrays.items():
        records[name] = each
    return records
