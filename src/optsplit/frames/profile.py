"""A small summary of a column. Summaries of pieces merge into the summary of the whole."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from optsplit.common import limits
from optsplit.common.arrays import Array, is_run_start, scramble
from optsplit.common.workers import Workers
from optsplit.frames.column import Column, Columns, Kind
from optsplit.frames.typed_text import contents_of, kind_of

FREE_TEXT, IDENTIFIER, ROW_COUNTER = "free text", "identifier", "row counter"
CONSTANT, NESTED = "constant", "nested values"
PROSE_WORDS = 5  # on average
VARIED_SHARE = 0.2  # with fewer distinct values than this share of the rows, prose is a category
# Thai, Japanese and Chinese have no spaces, so two characters count as a word.
WORD_BREAK = re.compile(r"\s+|[\u0e00-\u0e7f\u3040-\u9fff]{2}")
WIDE_EMBEDDING = 16  # coordinates; those of a narrower one are treated as ordinary columns
SKETCH = 2048
IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|key|pk|idx)$|^id[\W_]|^(index|row[\W_]?(names?|n[a-z]*|id)?"
    r"|unnamed: 0|level_0|)$)|[a-z](Id|ID)$"
)


@dataclass(frozen=True)
class Profile:
    kind: Kind
    present: int
    missing: int
    low: float = np.inf
    high: float = -np.inf
    mean: float = 0.0
    sd: float = 0.0
    is_whole: bool = True
    at_most_two_values: bool = True
    levels: Array | None = None  # None for a category with more than limits.LEVELS
    counts: Array | None = None
    sketch: Array | None = None  # the smallest hashes, kept where the name suggests an identifier
    is_prose: bool = False  # of a category
    has_dates: bool = False  # of a time: and not durations
    contents: frozenset[str] = frozenset()  # of a category: what its levels spell
    width: int = 0  # of an embedding: its coordinates
    embedding: str | None = None  # the one of which this column is a coordinate

    @classmethod
    def of(cls, name: str, column: Column) -> Profile:
        values, n_rows = column.values, len(column.values)
        if column.kind == "nested":
            missing = int(np.count_nonzero(column.missing))
            return cls("nested", n_rows - missing, missing)
        if column.levels is not None:
            counts = np.bincount(values + 1, minlength=len(column.levels) + 1)
            found = cls(
                "category", n_rows - int(counts[0]), int(counts[0]), contents=contents_of(column)
            )
            return found._with_levels(column.levels, counts[1:])
        if column.kind == "embedding":
            missing = int(np.count_nonzero(column.missing))
            low, high = (float(each.reduce(values, axis=None)) for each in (np.fmin, np.fmax))
            found = cls("embedding", n_rows - missing, missing, low, high, width=values.shape[1])
            return replace(found, is_whole=False, at_most_two_values=False)
        if n_rows and np.isnan(values.min()):
            values = values[~np.isnan(values)]
        has_dates = column.kind == "time" and getattr(column.dtype, "kind", "") == "M"
        found = cls(column.kind, len(values), n_rows - len(values), has_dates=has_dates)
        if not len(values):
            return found
        low, high = float(values.min()), float(values.max())
        found = replace(found, low=low, high=high)
        if max(high, -low) > limits.MAGNITUDE:  # which is refused if the column is used
            return replace(found, is_whole=False)
        mean, sd = _moments(values, low, high)
        trials = (values[:64], values)  # most columns fail on their first few values
        is_whole = all((part == np.rint(part)).all() for part in trials)
        two = all(((part == low) | (part == high)).all() for part in trials)
        named = is_whole and IDENTIFIER_NAME.search(name)
        sketch = _smallest(scramble(column.identity())) if named else None
        return replace(
            found, mean=mean, sd=sd, is_whole=is_whole, at_most_two_values=two, sketch=sketch
        )

    def _with_levels(self, levels: Array, counts: Array) -> Profile:
        found = replace(self, is_prose=_is_prose(levels))
        if len(levels) > limits.LEVELS:
            return replace(found, levels=None, counts=None)
        return replace(found, levels=levels, counts=counts)

    def merge(self, other: Profile) -> Profile:
        present, missing = self.present + other.present, self.missing + other.missing
        if not (self.present and other.present):
            return replace(self if self.present else other, missing=missing)
        merged = replace(
            self, present=present, missing=missing, contents=self.contents | other.contents
        )
        if self.width != other.width or "nested" in (self.kind, other.kind):
            return Profile("nested", present, missing)
        if "category" in (self.kind, other.kind):
            if self.levels is None or other.levels is None:
                return replace(merged, kind="category", levels=None, counts=None)
            assert self.counts is not None and other.counts is not None
            if np.array_equal(self.levels, other.levels):
                return replace(merged, counts=self.counts + other.counts)
            codes, levels = pd.factorize(np.concatenate([self.levels, other.levels]), sort=True)
            counts = np.bincount(codes, np.concatenate([self.counts, other.counts]))
            return merged._with_levels(levels, counts.astype(np.int64))
        share, gap = other.present / present, other.mean - self.mean
        spread = np.hypot(self.sd * (1 - share) ** 0.5, other.sd * share**0.5)
        few = len({self.low, self.high, other.low, other.high}) <= 2
        sketches = [each for each in (self.sketch, other.sketch) if each is not None]
        return replace(
            merged,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            mean=self.mean + gap * share,
            sd=float(np.hypot(spread, gap * (share * (1 - share)) ** 0.5)),
            is_whole=self.is_whole and other.is_whole,
            at_most_two_values=self.at_most_two_values and other.at_most_two_values and few,
            sketch=_smallest(np.concatenate(sketches)) if sketches else None,
        )

    @property
    def varies(self) -> bool:
        """Whether the values that are present differ."""
        if self.kind == "category":
            return self.levels is None or len(self.levels) > 1
        return self.high > self.low

    @property
    def is_constant(self) -> bool:
        return not self.present or not (self.varies or self.missing)

    @property
    def is_date(self) -> bool:
        return self.has_dates or kind_of(self.contents) == "time"

    @property
    def distinct(self) -> float | None:
        """Of a category; or roughly, of whole numbers that are named like an identifier."""
        if self.sketch is None:
            return None if self.levels is None else len(self.levels)
        return (
            SKETCH * 2.0**64 / float(self.sketch[-1])
            if len(self.sketch) == SKETCH
            else len(self.sketch)
        )

    @property
    def fingerprint(self) -> tuple[float, ...]:
        """Tells most columns apart, whatever the order of their rows."""
        is_exact = self.is_whole and self.present * max(self.high, -self.low) < 2**40
        total = round(self.mean * self.present) if is_exact else 0
        counts = () if self.counts is None else self.counts[:100].tolist()
        return (self.low, self.high, self.missing, total, *counts)

    def standardise(self, values: Array, sd: float = 1.0) -> Array:
        """Mean 0 and that standard deviation, with missing values at the mean."""
        scaled = (values - self.mean) / (self.sd / sd if self.varies and sd else 1.0)
        return np.where(np.isnan(scaled), 0, scaled) if self.missing else scaled

    def truer_kind(self) -> Kind | None:
        """Text may hold numbers or dates, and a number that identifies a thing is no quantity."""
        if self.sketch is not None and not self.at_most_two_values and not self.why_useless():
            return "category"
        return kind_of(self.contents)

    def why_useless(self) -> str | None:
        """Why the column cannot inform a model, if it cannot."""
        if self.kind == "nested":
            return NESTED
        if self.is_constant:
            return CONSTANT
        if self.kind == "category":
            return self._why_text_is_useless()
        if self.kind != "number" or not self.is_whole or self.at_most_two_values:
            return None
        size = self.present
        is_run = (
            self.high - self.low + 1 == size and abs(12 * self.sd**2 / (size**2 - 1) - 1) < 1e-9
        )
        if is_run and (size >= 1000 or (size >= 15 and self.low in (0, 1))):
            return ROW_COUNTER
        return IDENTIFIER if (self.distinct or 0) > 0.8 * size else None

    def _why_text_is_useless(self) -> str | None:
        if self.levels is None:
            return FREE_TEXT if self.is_prose else IDENTIFIER
        distinct = len(self.levels)
        is_unique = distinct > 0.8 * self.present and distinct > min(
            20, (self.present + self.missing) / 2
        )
        if self.is_prose and (is_unique or distinct > max(50, VARIED_SHARE * self.present)):
            return FREE_TEXT
        return IDENTIFIER if is_unique else None


def _is_prose(levels: Array) -> bool:
    probe = levels[:: len(levels) // 100 + 1]
    breaks = sum(len(WORD_BREAK.findall(level[:1000].strip())) for level in probe)
    return breaks >= (PROSE_WORDS - 1) * max(len(probe), 1)


def profile_each(columns: Columns, workers: Workers | None = None) -> dict[str, Profile]:
    profiles = (workers or Workers()).map(lambda item: Profile.of(*item), list(columns.items()))
    return dict(zip(columns, profiles, strict=True))


def merge_each(first: dict[str, Profile], second: dict[str, Profile]) -> dict[str, Profile]:
    return {name: each.merge(second[name]) for name, each in first.items()}


def levels_of(profiles: Mapping[str, Profile], names: Iterable[str]) -> dict[str, Array | None]:
    return {name: profiles[name].levels for name in names}


def aligned(columns: Columns, levels: Mapping[str, Array | None]) -> dict[str, Column]:
    """The columns of one piece, with each category coded by the whole table's `levels`."""
    return {
        name: column if (whole := levels.get(name)) is None else column.with_levels(whole)
        for name, column in columns.items()
    }


def _moments(values: Array, low: float, high: float) -> tuple[float, float]:
    """The mean and standard deviation, in pieces that stay in cache and cannot overflow."""
    unit = high / 2 - low / 2 or 1.0
    origin = float(np.sort(values[:9])[min(len(values), 9) // 2])
    total = squares = 0.0
    for start in range(0, len(values), 1 << 16):
        piece = (values[start : start + (1 << 16)] - origin) / unit
        total, squares = total + piece.sum(), squares + np.einsum("i,i->", piece, piece)
    mean = total / len(values)
    return float(origin + mean * unit), float(max(squares / len(values) - mean**2, 0) ** 0.5 * unit)


def _smallest(hashes: Array) -> Array:
    hashes = np.sort(hashes)
    return hashes[is_run_start(hashes)][:SKETCH]
