"""CSV and TSV files. Cells are held as text, so that they come out as they went in."""

from __future__ import annotations

import io
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa

from optsplit.arrays import Array
from optsplit.cli.arrow_file import FORMATS
from optsplit.cli.cells import CellRules, TextFrame, looks_numeric
from optsplit.errors import OptsplitError
from optsplit.frames.frame import Header

COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
UNREADABLE = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".zip", ".xz")
SNIFFED_BYTES = 1 << 16
BOM = "\ufeff"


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
        text = self._read_text(source)
        self.bom = BOM * text.startswith(BOM)
        data = text.removeprefix(BOM).encode()
        del text
        head = data[:SNIFFED_BYTES]
        self.newline = (
            "\r\n" if b"\r\n" in head else "\r" if b"\r" in head and b"\n" not in head else "\n"
        )
        if not head.strip():
            raise OptsplitError(f"{self.name} is empty.")
        given = separator and separator.replace("\\t", "\t")
        if (given and len(given.encode()) != 1) or (skip_lines or 0) < 0:
            raise OptsplitError("--separator takes one character, and --skip-lines a count.")
        *lines, rest = data.split(self.newline[-1].encode(), skip_lines or 0)
        self.separator, preamble = self._sniff(rest, given, 0 if skip_lines is not None else None)
        cells = self._parse(rest, preamble, len(lines))
        self.header, cells = self._take_header(cells, is_certain=skip_lines is not None)
        self.frame = TextFrame(cells, rules)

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

    def _sniff(self, data: bytes, separator: str | None, skipped: int | None) -> tuple[str, int]:
        """The separator, and how many lines stand above the table."""
        import duckdb

        end = data.find(self.newline[-1].encode(), SNIFFED_BYTES)
        while end > 0 and data.count(b'"', 0, end) % 2 and end < 16 * SNIFFED_BYTES:
            end = data.find(self.newline[-1].encode(), end + 1)  # do not stop inside a quoted cell
        settings = {
            name: value
            for name, value in (("delim", separator), ("skip", skipped))
            if value is not None
        }
        query = "SELECT Delimiter, SkipRows FROM sniff_csv($path, all_varchar=true, quote='\"', escape='\"', comment='', strict_mode=false, header=true"
        query += "".join(f", {name}=${name}" for name in settings) + ")"
        with tempfile.TemporaryDirectory() as folder:
            sample = Path(folder, "sample.csv")
            lines = data[: end if end > 0 else None].replace(self.newline.encode(), b"\n")
            sample.write_bytes(lines)
            try:
                with duckdb.connect(config={"threads": 1}) as connection:
                    [(found, above)] = connection.execute(
                        query, {"path": str(sample), **settings}
                    ).fetchall()
            except duckdb.Error:
                raise OptsplitError(
                    f"{self.name} does not read as a table: its lines differ in their number of "
                    "cells, or a quote is not closed. Mend it, or pass --separator and --skip-lines."
                ) from None
        return found, above

    def _parse(self, data: bytes, preamble: int, skipped: int) -> pl.DataFrame:
        eol = self.newline[-1]
        *above, body = data.split(eol.encode(), preamble)
        try:
            cells = pl.read_csv(
                body.lstrip(b"\r\n"),
                has_header=False,
                infer_schema=False,
                separator=self.separator,
                eol_char=eol,
            )
        except pl.exceptions.PolarsError as error:
            raise OptsplitError(
                f"{self.name} does not read as a table separated by {self.separator!r}: "
                f"{str(error).splitlines()[0]}. Look for a row with extra cells or a stray quote, "
                "or pass --separator and --skip-lines."
            ) from None
        for number, line in enumerate(above, skipped + 1):
            if len([cell for cell in line.split(self.separator.encode()) if cell.strip()]) > max(
                1, cells.width / 2
            ):
                raise OptsplitError(
                    f"{self.name}: line {number} has a different number of cells from the lines "
                    "below it. Mend it or, if it is a title, pass --skip-lines."
                )
        if cells.width == 1:  # an empty line is this table's missing value
            return cells
        return (
            cells.filter(pl.any_horizontal(pl.all().str.strip_chars().str.len_bytes() > 0))
            if (cells.to_series().str.strip_chars().fill_null("").eq("").any())
            else cells
        )

    def _take_header(
        self, cells: pl.DataFrame, is_certain: bool
    ) -> tuple[list[str | None], pl.DataFrame]:
        """A spreadsheet pads its title to the table's width, so the title has mostly empty cells."""
        filled = [sum(bool(cell and cell.strip()) for cell in row) for row in cells.head(30).rows()]
        if not filled:
            raise OptsplitError(f"{self.name} is empty.")
        at = (
            0
            if is_certain
            else next(
                i
                for i, n in enumerate(filled)
                if n > min(1, max(filled) - 1) or max(filled) == 2 and not cells[i, 0]
            )
        )
        header = list(cells.row(at))
        names = [(cell or "").strip() or f"Unnamed: {i}" for i, cell in enumerate(header)]
        if not is_certain:
            unnamed = sum(not (cell and cell.strip()) for cell in header) - (
                cells.width - max(filled)
            )
            if (
                all(map(looks_numeric, names))
                and names != [str(i) for i in range(len(names))]
                or unnamed > max(1, len(names) / 3)
            ):
                raise OptsplitError(
                    f"{self.name}: the line starting {header[0]!r} does not look like a header. Add "
                    "column names, or say how many lines stand above them with --skip-lines (0 for none)."
                )
        rows = cells.slice(at + 1)
        rows.columns = list(Header(names).keys)
        if (
            rows.width > 1
            and rows.filter(
                *(pl.nth(i).eq_missing(cell) for i, cell in enumerate(header[:3]))
            ).height
        ):
            raise OptsplitError(
                f"{self.name} repeats its header among the rows. Remove the repeat."
            )
        return header, rows

    def check_destination(self, path: Path | None) -> None:
        if path is not None and path.suffix.lower() in (*FORMATS, *UNREADABLE):
            raise OptsplitError(f"The output has the input's format. Pass --out NAME{self.suffix}.")

    def write_parts(self, labels: Array, paths: Sequence[Path]) -> None:
        for part, path in enumerate(paths):
            self._write(self.header, self.frame.select(labels == part), path)

    def write_labelled(
        self, labels: Array, parts: Sequence[str], column: str, path: Path | None
    ) -> None:
        header = self.header if column in self.frame.header else [*self.header, column]
        self._write(header, self.frame.with_labels(column, labels, parts), path)

    def _write(self, header: list[str | None], cells: pl.DataFrame, path: Path | None) -> None:
        buffer = io.BytesIO()
        buffer.write(self.bom.encode())
        for piece in (
            pl.DataFrame([header], dict.fromkeys(cells.columns, pl.String), orient="row"),
            cells,
        ):
            piece.write_csv(
                buffer, include_header=False, separator=self.separator, line_terminator=self.newline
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
