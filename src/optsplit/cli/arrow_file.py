"""Parquet and Arrow files: scanned lazily, and copied batch by batch under their own schema."""

from __future__ import annotations

import glob
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from optsplit.arrays import Array
from optsplit.errors import OptsplitError
from optsplit.frames.lazy_frame import LazyFrame
from optsplit.workers import Workers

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


class ArrowFile:
    def __init__(self, source: str) -> None:
        import pyarrow.dataset as ds

        path = Path(source)
        matches = sorted(glob.glob(source, recursive=True)) if _is_pattern(source) else [source]
        if not matches or not Path(matches[0]).exists():
            raise FileNotFoundError(f"There is no file {source}.")
        self.suffix = (
            path.suffix if path.suffix.lower() in FORMATS and not path.is_dir() else ".parquet"
        )
        self.format = FORMATS[self.suffix.lower()]
        try:
            if path.is_file():
                self.dataset = ds.dataset(source, format=self.format)
            else:  # folders such as year=2024 are columns
                base = (
                    source
                    if path.is_dir()
                    else str(
                        Path(
                            source[: min(at for at, c in enumerate(source) if c in "*?[")] + "x"
                        ).parent
                    )
                )
                self.dataset = ds.dataset(
                    source if path.is_dir() else matches,
                    format=self.format,
                    partitioning="hive",
                    partition_base_dir=base,
                )
            schemas = [(each.path, each.physical_schema) for each in self.dataset.get_fragments()]
        except pa.ArrowException as error:
            raise OptsplitError(f"{source} cannot be read as {self.suffix[1:]}: {error}") from None
        if not schemas:
            raise FileNotFoundError(f"There are no Parquet files in {source}.")
        for name, schema in schemas:
            if {field.name: field.type for field in schema} != {
                field.name: field.type for field in schemas[0][1]
            }:
                raise OptsplitError(
                    f"{name} and {schemas[0][0]} differ in their columns or types. Give all the files one schema."
                )
        self.paths = [path] if path.is_dir() else [Path(match) for match in matches]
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
        import pyarrow.parquet as pq

        repeats = [field.name for field in schema if not pa.types.is_floating(field.type)]
        return pq.ParquetWriter(str(path), schema, use_dictionary=repeats)
