"""Find the table in a text file: its separator, its header and its rows."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import polars as pl
lazy import duckdb

from optsplit.cli.cells import looks_numeric
from optsplit.common.errors import OptsplitError
from optsplit.frames.frame import Header

SNIFFED_BYTES = 1 << 16
SNIFF = """SELECT Delimiter, SkipRows FROM sniff_csv($path, all_varchar=true, quote='"', escape='"',
    comment='', strict_mode=false, header=true{given})"""
BLANK_START = re.compile(rb"\A( *[\r\n])*")
WAY_OUT = "Mend it, or pass --separator and --skip-lines."


@dataclass(frozen=True)
class TextTable:
    header: list[str | None]  # as written
    cells: pl.DataFrame  # strings, under unique names
    separator: str
    newline: str


def read_table(data: bytes, separator: str | None, skip_lines: int | None) -> TextTable:
    """`data` is UTF-8. A title above the header and blank rows are left out."""
    head = data[:SNIFFED_BYTES]
    newline = "\r\n" if b"\r\n" in head else "\r" if b"\r" in head and b"\n" not in head else "\n"
    line_end = newline[-1].encode()
    data = data.split(line_end, skip_lines or 0)[-1]
    if not data[:SNIFFED_BYTES].strip():
        raise OptsplitError("it is empty.")
    given = {"delim": separator, "skip": None if skip_lines is None else 0}
    separator, title_lines = _sniff(_sample(data, newline), given)
    titles, body = [], data
    for _ in range(title_lines):
        title, body = body.lstrip().split(line_end, 1)
        titles.append(title)
    cells = _parse(body, separator, newline)
    for title in titles:
        filled = sum(bool(cell.strip()) for cell in title.split(separator.encode()))
        if filled > max(1, cells.width / 2):
            raise OptsplitError(
                f"the line {title[:40].decode(errors='ignore')!r} has a different number of "
                f"cells from the lines below it. {WAY_OUT}"
            )
    at = 0 if skip_lines is not None else _find_header(cells)
    header, rows = list(cells.row(at)), cells.slice(at + 1)
    names = [(cell or "").strip() or f"Unnamed: {i}" for i, cell in enumerate(header)]
    rows.columns = list(Header(names).keys)
    is_header = [pl.nth(i).eq_missing(cell) for i, cell in enumerate(header)]
    if rows.width > 1 and rows.filter(is_header[-1]).filter(is_header).height:
        raise OptsplitError("it repeats its header among the rows. Remove the repeat.")
    return TextTable(header, rows, separator, newline)


def _sample(data: bytes, newline: str) -> bytes:
    """The first lines that are not blank, not ending inside a quoted cell."""
    line_end = newline[-1].encode()
    end = data.find(line_end, SNIFFED_BYTES)
    while 0 < end < 2 * SNIFFED_BYTES and data.count(b'"', 0, end) % 2:
        end = data.find(line_end, end + 1)
    lines = data[: end + 1 or None].split(line_end)
    return b"".join(line.rstrip(b"\r") + b"\n" for line in lines if line.strip())


def _sniff(sample: bytes, given: dict[str, str | int | None]) -> tuple[str, int]:
    """The separator, and how many lines stand above the table."""
    given = {name: value for name, value in given.items() if value is not None}
    query = SNIFF.format(given="".join(f", {name}=${name}" for name in given))
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        path = Path(folder, "sample.csv")
        path.write_bytes(sample)
        try:
            [(separator, above)] = connection.execute(query, given | {"path": str(path)}).fetchall()
        except duckdb.Error:
            raise OptsplitError(
                f"its lines differ in their number of cells, or a quote is not closed. {WAY_OUT}"
            ) from None
    return separator, above


def _parse(body: bytes, separator: str, newline: str) -> pl.DataFrame:
    try:
        cells = pl.read_csv(
            BLANK_START.sub(b"", body, count=1),
            has_header=False,
            infer_schema=False,
            separator=separator,
            eol_char=newline[-1],
        )
    except pl.exceptions.PolarsError as error:
        raise OptsplitError(
            f"a row has extra cells or a stray quote ({str(error).splitlines()[0]}). {WAY_OUT}"
        ) from None
    if cells.width == 1:  # an empty line is this table's missing value
        if cells.to_series().str.contains("[,;\t]").sum() > 0.9 * cells.height:
            raise OptsplitError(f"its lines differ in their number of cells. {WAY_OUT}")
        return cells
    is_blank = pl.all().str.strip_chars().fill_null("") == ""
    if cells.select(pl.first()).select(is_blank).to_series().any():
        cells = cells.filter(~pl.all_horizontal(is_blank))
    if not cells.height:
        raise OptsplitError("it is empty.")
    return cells


def _find_header(cells: pl.DataFrame) -> int:
    """A spreadsheet pads a title to the table's width, and so leaves its other cells empty."""
    top = [[(cell or "").strip() for cell in row] for row in cells.head(30).rows()]
    widest = max(sum(map(bool, row)) for row in top)
    is_title = [widest > 1 and not any(row[1:]) for row in top]
    at = is_title.index(False)
    names = [name for name in top[at] if name]
    is_numbered = names == [str(number) for number in range(len(names))]
    is_data = sum(map(looks_numeric, names)) > len(names) / 2 and not is_numbered
    if is_data or widest - len(names) > max(1, widest / 3):
        raise OptsplitError(
            f"the line starting {top[at][0]!r} does not look like a header. Add column names, or "
            "say how many lines stand above them with --skip-lines (0 for none)."
        )
    return at
