"""Parquet and Arrow files: scanned lazily, and copied batch by batch under their own schema."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
lazy import pyarrow.dataset as ds
lazy import pyarrow.parquet as pq

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.common.workers import Workers
from optsplit.frames.lazy_frame import LazyFrame

FORMATS = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "ipc",
    ".feather": "ipc",
    ".ipc": "ipc",
}
BATCH_ROWS = 1 << 19


def _is_pattern(source: str) -> bool:
    return not Path(source).exists() and glob.escape(source) != source


def is_arrow_source(source: str) -> bool:
    return Path(source).suffix.lower() in FORMATS or Path(source).is_dir() or _is_pattern(source)


def _open_dataset(source: str, paths: list[Path], file_format: str) -> Any:
    """In a folder or a glob, a subfolder such as year=2024 is a column."""
    if Path(source).is_file():
        return ds.dataset(source, format=file_format)
    if Path(source).is_dir():
        return ds.dataset(source, format=file_format, partitioning="hive")
    base = next(str(each) for each in Path(source).parents if not _is_pattern(str(each)))
    files = [str(path) for path in paths]
    return ds.dataset(files, format=file_format, partitioning="hive", partition_base_dir=base)


def _check_one_schema(source: str, dataset: Any) -> None:
    """pyarrow would go by the first file, and silently drop the other files' extra columns."""
    types = {
        file.path: {field.name: field.type for field in file.physical_schema}
        for file in dataset.get_fragments()
    }
    if not types:
        raise FileNotFoundError(f"There are no Parquet files in {source}.")
    first, *others = types
    for other in others:
        if types[other] != types[first]:
            raise OptsplitError(
                f"{other} and {first} differ in their columns or types. Give them one schema."
            )


class ArrowFile:
    def __init__(self, source: str) -> None:
        matches = sorted(glob.glob(source, recursive=True)) if _is_pattern(source) else [source]
        self.paths = [Path(match) for match in matches]
        if not self.paths or not self.paths[0].exists():
            raise FileNotFoundError(f"There is no file {source}.")
        suffix = Path(source).suffix
        self.suffix = suffix if suffix.lower() in FORMATS else ".parquet"
        self.format = FORMATS[self.suffix.lower()]
        try:
            self.dataset = _open_dataset(source, self.paths, self.format)
            _check_one_schema(source, self.dataset)
        except pa.ArrowException as error:
            raise OptsplitError(f"{source} cannot be read as {self.suffix[1:]}: {error}") from None
        self.schema = self.dataset.schema
        self.frame = LazyFrame(pl.scan_pyarrow_dataset(self.dataset))
        index = (self.schema.pandas_metadata or {}).get("index_columns", [])
        self.index_columns = [name for name in index if name in self.schema.names]

    def check_destination(self, path: Path | None) -> None:
        if path is None or FORMATS.get(path.suffix.lower()) != self.format:
            raise OptsplitError(f"The output has the input's format. Pass --out NAME{self.suffix}.")

    def write_parts(self, labels: Array, paths: Sequence[Path]) -> None:
        with ExitStack() as stack:
            writers = [stack.enter_context(self._writer(path, self.schema)) for path in paths]
            for batch, codes in self._batches(labels):
                Workers(len(paths)).map(
                    lambda part, batch=batch, codes=codes: writers[part].write(
                        batch.filter(codes == part)
                    ),  # type: ignore[misc]
                    range(len(paths)),
                )

    def write_labelled(
        self, labels: Array, parts: Sequence[str], column: str, path: Path | None
    ) -> None:
        field = pa.field(column, pa.dictionary(pa.int8(), pa.string()))
        at = self.schema.get_field_index(column)
        schema = self.schema.append(field) if at < 0 else self.schema.set(at, field)
        with self._writer(path, schema) as writer:
            for batch, codes in self._batches(labels):
                values = pa.DictionaryArray.from_arrays(codes.astype(np.int8), pa.array(parts))
                writer.write(
                    batch.append_column(field, values)
                    if at < 0
                    else batch.set_column(at, field, values)
                )

    def _batches(self, labels: Array) -> Iterator[tuple[Any, Array]]:
        """The rows in the order in which they were scanned, each batch with its labels."""
        done = 0
        for batch in self.dataset.to_batches(
            batch_size=BATCH_ROWS, batch_readahead=2, fragment_readahead=1
        ):
            done += batch.num_rows
            if done <= len(labels):
                yield batch, labels[done - batch.num_rows : done]
        if done != len(labels):
            raise OptsplitError(
                "The input changed while it was being split. Run the command again."
            )

    def _writer(self, path: Path | None, schema: Any) -> Any:
        if self.format == "ipc":
            return pa.ipc.new_file(
                str(path), schema, options=pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
            )
        repeats = [field.name for field in schema if not pa.types.is_floating(field.type)]
        return pq.ParquetWriter(str(path), schema, use_dictionary=repeats)
