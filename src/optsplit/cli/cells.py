"""What a column of text cells means: numbers, dates, truth values or categories."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.frames.column import Column
from optsplit.frames.polars_frame import PolarsFrame, read_series
from optsplit.frames.typed_text import ISO_DATE, MISSING, parse_iso_times

NUMBER = r"^[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?$"
DRESSED_NUMBER = r"^\(?[-+\u2212]?\s?[$€£¥]?\s?-?\d[\d.,'\u2019\s]*[%$€£¥)]?-?$"
GROUPED = r"^[-+]?[1-9]\d{0,2}([.,]\d{3})+([.,]\d+)?$"
OTHER_DATE = (
    r"^(\d{1,4}[./-]\d{1,2}[./-]\d{2,4}|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}"
    r"|[A-Za-z]{3,9} \d{1,2}, \d{4})\b"
)
# As numbers, 01312024 and 2024.10 would sort out of their time order.
DATE_IN_DIGITS = r"^(\d{3,4}(19|20)\d\d|(19|20)\d\d\.(0?[1-9]|1[0-2]))$"
PROBED = 2000


@dataclass(frozen=True)
class CellRules:
    decimal: str | None
    missing: Sequence[str]
    text: Sequence[str]
    lenient: Sequence[object]  # columns that are only compared, so their type cannot mislead
    time: object = None


def looks_numeric(cell: str) -> bool:
    return re.match(NUMBER, cell) is not None


class TextFrame(PolarsFrame):
    """A frame of strings that is typed only as it is read."""

    def __init__(self, native: pl.DataFrame, rules: CellRules) -> None:
        super().__init__(native)
        self.rules = rules
        self.header.resolve(list(rules.text), "--text")

    def like(self, native: pl.DataFrame) -> TextFrame:
        return TextFrame(native, self.rules)

    def read(self, key: str, rows: Array | None = None) -> Column:
        cells = self.native.get_column(key).alias("cells")
        try:
            typed = self._typed(key, cells)
        except OptsplitError:
            if rows is None and key not in self.rules.lenient:
                raise
            typed = self._cleaned(cells)
        return read_series(typed if rows is None else typed.gather(rows))

    def _cleaned(self, cells: pl.Series) -> pl.Series:
        cells = cells.str.strip_chars()
        return cells.set(cells.is_in([*MISSING, *self.rules.missing]), None)

    def _typed(self, key: str, cells: pl.Series) -> pl.Series:
        if key in self.rules.text:
            return self._cleaned(cells).cast(pl.Categorical)
        if key == self.rules.time and self._cleaned(cells).str.contains(DATE_IN_DIGITS).all():
            return self._cleaned(cells)
        is_plain = self.rules.decimal != "," and not self.rules.missing
        if is_plain and (numbers := _numbers(cells)) is not None:
            return numbers
        cells = self._cleaned(cells)
        present = cells.drop_nulls()
        probe = present.gather_every(len(present) // PROBED + 1)
        if (numbers := _numbers(self._with_points(key, cells, probe))) is not None:
            return numbers
        if probe.str.to_lowercase().is_in(["true", "false"]).all():
            words = cells.str.to_lowercase()
            return words == "true" if words.drop_nulls().is_in(["true", "false"]).all() else cells
        if probe.str.contains(ISO_DATE).all() and (times := _times(cells)) is not None:
            return times
        _refuse_ambiguous(key, present, probe)
        return cells.str.normalize("NFC")

    def _with_points(self, key: str, cells: pl.Series, probe: pl.Series) -> pl.Series:
        """The cells with a decimal point and no grouping, where their marks are certain."""
        decimal = self.rules.decimal
        if not probe.str.contains(f"{NUMBER}|{GROUPED}").all():
            return cells
        if decimal is None:
            with_comma = cells.filter(cells.str.contains(",", literal=True))
            if not len(with_comma):
                return cells
            if (
                with_comma.str.contains(GROUPED).all()
                or cells.str.contains(".", literal=True).any()
            ):
                raise OptsplitError(
                    f"Column {key!r} holds {with_comma[0]!r}, where the comma may mark decimals or "
                    "thousands. Name the decimal mark with --decimal , or --decimal ."
                )
            return cells.str.replace(",", ".", literal=True)
        group = "," if decimal == "." else "."
        grouped = cells.filter(cells.str.contains(group, literal=True))
        if not (
            fits := grouped.str.contains(rf"^[-+]?\d{{1,3}}([{group}]\d{{3}})+([{decimal}]\d*)?$")
        ).all():
            raise OptsplitError(
                f"Column {key!r} holds {grouped.filter(~fits)[0]!r}, which does not fit "
                f"--decimal {decimal}"
            )
        return cells.str.replace_all(group, "", literal=True).str.replace(",", ".", literal=True)


def _numbers(cells: pl.Series) -> pl.Series | None:
    for dtype in (pl.Int64, pl.Int128, pl.Float64):
        for piece in (cells.head(100), cells):
            numbers = piece.cast(dtype, strict=False)
            if numbers.null_count() > piece.null_count():
                break
        else:
            return numbers
    return None


def _times(cells: pl.Series) -> pl.Series | None:
    texts = read_series(cells)
    assert texts.levels is not None
    moments = parse_iso_times(texts.levels)
    if moments.isna().any():
        return None
    codes = pl.Series(texts.values)
    return pl.from_pandas(moments.dt.tz_localize(None)).gather(codes.set(codes < 0, None))


def _refuse_ambiguous(key: str, present: pl.Series, probe: pl.Series) -> None:
    """Numbers or dates that would silently be taken for categories."""
    way_out = f"take the column as categories with --text {key!r}, or leave it out with --exclude"
    if probe.str.contains(f"{OTHER_DATE}|{ISO_DATE}").mean() > 0.8:  # type: ignore[operator]
        odd = present.filter(~present.str.contains(ISO_DATE))
        raise OptsplitError(
            f"Column {key!r} holds dates, but the meaning of {(odd if len(odd) else present)[0]!r} "
            f"is not certain. Write dates as 2024-01-31, {way_out}."
        )
    if probe.str.contains(f"{NUMBER}|{DRESSED_NUMBER}").mean() > 0.5:  # type: ignore[operator]
        odd = present.filter(~present.str.contains(NUMBER))
        kinds = odd.n_unique()
        is_dressed = bool(odd.str.contains(DRESSED_NUMBER).all())
        has_words = bool(odd.str.contains(r"^\d*\+$|^[<>]|\d.*[A-Za-z]|[A-Za-z].*\d").all())
        if (
            len(odd)
            and (is_dressed or kinds <= 3 or len(odd) < 0.05 * len(present))
            and not (has_words and present.n_unique() <= 20)
        ):
            raise OptsplitError(
                f"Column {key!r} holds numbers, but also {odd[0]!r}. If that means missing, pass "
                f"--na {odd[0]!r}. Otherwise write plain numbers, {way_out}."
            )
