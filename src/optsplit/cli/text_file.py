"""CSV and TSV files. Cells are held as text, so that they come out as they went in."""

import io
import sys
from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa

from optsplit.cli.arrow_file import FORMATS
from optsplit.cli.cells import CellRules, TextFrame
from optsplit.cli.text_layout import read_table
from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError

COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
UNREADABLE = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".zip", ".xz")


class TextFile:
    index_columns: Sequence[str] = ()

    def __init__(
        self,
        source: str,
        rules: CellRules,
        encoding: str,
        separator: str | None,
        skip_lines: int | None,
    ) -> None:
        path, self.encoding = Path(source), encoding
        self.name = "The input" if source == "-" else source
        self.paths = [] if source == "-" else [path]
        kept = 2 if path.suffix.lower() in COMPRESSION else 1
        self.suffix = "".join(path.suffixes[-kept:]) or ".csv"
        separator = separator and separator.replace("\\t", "\t")
        if (separator and len(separator.encode()) != 1) or (skip_lines or 0) < 0:
            raise OptsplitError("--separator takes one character, and --skip-lines a count.")
        data = self._read_text(source).encode()
        self.bom = BOM_UTF8 * data.startswith(BOM_UTF8)
        try:
            self.table = read_table(data.removeprefix(BOM_UTF8), separator, skip_lines)
        except OptsplitError as error:
            raise OptsplitError(f"{self.name} cannot be read: {error}") from None
        self.frame = TextFrame(self.table.cells, rules)

    def _read_text(self, source: str) -> str:
        suffix = Path(source).suffix.lower()
        if suffix in UNREADABLE:
            raise OptsplitError(f"{suffix} files are not read. Save {source} as CSV or Parquet.")
        data = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
        if suffix in COMPRESSION:
            data = pa.input_stream(pa.py_buffer(data), compression=COMPRESSION[suffix]).read()
        try:
            return data.decode(self.encoding)
        except (UnicodeError, LookupError) as error:
            raise OptsplitError(
                f"{self.name} is not {self.encoding} text ({error}). "
                "Name its encoding, such as --encoding cp1252 or --encoding utf-16."
            ) from None

    def check_destination(self, path: Path | None) -> None:
        if path is not None and path.suffix.lower() in (*FORMATS, *UNREADABLE):
            raise OptsplitError(f"The output has the input's format. Pass --out NAME{self.suffix}.")

    def write_parts(self, labels: Array, paths: Sequence[Path]) -> None:
        for part, path in enumerate(paths):
            self._write(self.table.header, self.frame.select(labels == part), path)

    def write_labelled(
        self, labels: Array, parts: Sequence[str], column: str, path: Path | None
    ) -> None:
        header = self.table.header if column in self.frame.header else [*self.table.header, column]
        self._write(header, self.frame.with_labels(column, labels, parts), path)

    def _write(self, header: list[str | None], cells: pl.DataFrame, path: Path | None) -> None:
        buffer = io.BytesIO()
        buffer.write(self.bom)
        for piece in (
            pl.DataFrame([header], dict.fromkeys(cells.columns, pl.String), orient="row"),
            cells,
        ):
            piece.write_csv(
                buffer,
                include_header=False,
                separator=self.table.separator,
                line_terminator=self.table.newline,
            )
        data = buffer.getvalue()
        data = data if self.encoding == "utf-8" else data.decode().encode(self.encoding)
        if path is None:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
            return
        with pa.output_stream(
            str(path), compression=COMPRESSION.get(path.suffix.lower())
        ) as stream:
            stream.write(data)
