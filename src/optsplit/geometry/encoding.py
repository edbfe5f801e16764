"""Turn columns into points whose distances mean something."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from optsplit.common.arrays import Array
from optsplit.frames.column import Columns
from optsplit.frames.profile import Profile
from optsplit.frames.table import Table

HELMERT_LEVELS = 20
CODE_WIDTH = 8  # a category with more levels gets random codes of this width ...
CODE_VARIANCE = 2.0  # ... which together weigh as much as two numbers


class Encoding:
    """Standardised numbers, missing-value flags and Helmert contrasts, as float32.

    An embedding keeps its shape: its coordinates share one scale, and one flag. Columns beyond
    `most_width` are added, with random signs, to earlier ones, which keeps distances on average.
    """

    def __init__(
        self, names: Sequence[str], profiles: Mapping[str, Profile], most_width: int
    ) -> None:
        self.profiles = {name: profiles[name] for name in names}
        self.tables: dict[str, Array] = {}  # indexed by code, or by the missing-value flag
        self.widths: dict[str, int] = {}
        self.scales = _scales_in_embeddings(self.profiles)
        self.variance = 0.0
        flagged = set()
        for name, profile in self.profiles.items():
            is_number = profile.counts is None
            if profile.counts is not None:
                self.tables[name] = _level_codes(np.append(profile.counts, profile.missing))
            elif profile.missing and (profile.embedding or name) not in flagged:
                flagged.add(profile.embedding or name)
                self.tables[name] = _level_codes(np.array([profile.present, profile.missing]))
            width = self.tables[name].shape[1] if name in self.tables else 0
            is_coded = (
                profile.counts is not None
                and len(profile.counts) + bool(profile.missing) > HELMERT_LEVELS
            )
            self.widths[name] = width + is_number
            self.variance += CODE_VARIANCE if is_coded else width
            self.variance += is_number * self.scales.get(name, 1.0) ** 2
        self.full_width = sum(self.widths.values())
        self.width = min(self.full_width, most_width)

    def width_of(self, names: Iterable[str]) -> int:
        return sum(self.widths.get(name, 0) for name in names)

    def coordinates_of(self, names: Collection[str]) -> Array:
        """Mask the coordinates to which any of the columns adds."""
        is_named = np.repeat([name in names for name in self.widths], list(self.widths.values()))
        return np.isin(np.arange(self.width), np.flatnonzero(is_named) % max(self.width, 1))

    def of_table(self, table: Table) -> Array:
        """One point for each row of the table."""
        points = np.empty((table.n_rows, self.width), np.float32)
        return table.fill(points, self, self.full_width) if self.width else points

    def __call__(self, chunk: Columns) -> Array:
        n_rows = len(next(iter(chunk.values())).values)
        points = np.empty((n_rows, self.full_width), np.float32)
        at = 0
        for name, profile in self.profiles.items():
            column = chunk[name]
            if profile.counts is None:
                points[:, at] = profile.standardise(column.values, self.scales.get(name, 1.0))
                at += 1
            if name in self.tables:
                codes = column.missing.view(np.int8) if profile.counts is None else column.values
                width = self.tables[name].shape[1]
                points[:, at : at + width] = self.tables[name].take(codes, axis=0)
                at += width
        return narrowed(points, self.width)


def _scales_in_embeddings(profiles: Mapping[str, Profile]) -> dict[str, float]:
    """Each coordinate's standard deviation, such that an embedding of w weighs as √w numbers.

    At w it would swamp the other predictors, and at 1 be swamped by a few.
    """
    members: dict[str, list[str]] = {}
    for name, profile in profiles.items():
        if profile.embedding is not None:
            members.setdefault(profile.embedding, []).append(name)
    scales: dict[str, float] = {}
    for names in members.values():
        spreads = np.array([profiles[name].sd for name in names])
        spreads *= len(names) ** 0.25 / (np.hypot.reduce(spreads) or 1.0)
        scales |= dict(zip(names, spreads.tolist(), strict=True))
    return scales


def narrowed(matrix: Array, width: int) -> Array:
    """Add the columns beyond `width` to earlier ones, in place and with random signs.

    That keeps distances on average.
    """
    full_width = matrix.shape[1]
    if full_width > width:
        matrix *= np.random.default_rng(0).choice(np.array([-1, 1], np.float32), full_width)
        for start in range(width, full_width, width):
            extra = matrix[:, start : start + width]
            matrix[:, : extra.shape[1]] += extra
    return matrix[:, :width]


def most_width(n_rows: int) -> int:
    """Large tables get fewer dimensions, so that many categories cannot exhaust memory."""
    return 512 if n_rows <= 20_000 else 128 if n_rows <= 2_000_000 else 64


def _level_codes(counts: Array) -> Array:
    """One row of standardised codes for each level."""
    used = np.flatnonzero(counts)
    if len(used) <= HELMERT_LEVELS:
        level, contrast = np.ogrid[: len(used), 1 : len(used)]
        codes, scale = np.where(level == contrast, contrast, -1.0 * (level < contrast)), 1.0
    else:
        codes = np.random.default_rng(len(used)).normal(size=(len(used), CODE_WIDTH))
        scale = (CODE_VARIANCE / CODE_WIDTH) ** 0.5
    shares = (counts[used] / max(counts.sum(), 1))[:, None]
    codes = codes - (shares * codes).sum(axis=0)
    table = np.zeros((len(counts), codes.shape[1]), np.float32)
    table[used] = scale * codes / np.sqrt((shares * codes**2).sum(axis=0))
    return table
