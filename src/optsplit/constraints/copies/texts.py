"""Texts that share most of their shingles, found through min-hashes.

Two texts agree in a min-hash with a chance equal to the overlap (Jaccard) of their shingles. Those
that agree in a band of a few are compared in all of them.
"""

import unicodedata

import numpy as np

from optsplit import kernels
from optsplit.common.arrays import Array, spans
from optsplit.common.workers import Workers
from optsplit.constraints.links import Links
from optsplit.frames.column import Column
from optsplit.frames.pieces import Pieces
from optsplit.frames.table import Mover, Table

MIN_HASHES = 128  # of one byte each
FEWEST_CHARACTERS = 16  # shorter texts are alike by chance
# The bands of a round share their first min-hash, so that a round moves the rows only once.
ROUNDS, BANDS, BAND = 5, 8, 3
SURE, LIKELY = 0.7, 0.55  # overlaps; one word in ten changed leaves about 0.6
BATCH_CHARACTERS, BATCH_PAIRS = 1 << 20, 1 << 14


def sign(table: Table, texts: Column) -> Table:
    """The keys["copies"] of the rows with a long enough text, and the min-hashes of that."""
    levels = np.zeros(0, object) if texts.levels is None else texts.levels
    signatures, is_long = min_hashes(levels, table.workers)
    codes = texts.as_category().values if len(levels) else np.full(table.n_rows, -1)
    rows = np.flatnonzero(np.append(is_long, False)[codes])
    copies, signatures = table.keys["copies"][rows], signatures.take(codes[rows], axis=0)
    keys = {"hash": copies, "copies": copies, "signature": signatures}
    return Table({}, {}, len(rows), table.workers, keys)


def min_hashes(texts: Array, workers: Workers) -> tuple[Array, Array]:
    """Texts x MIN_HASHES, and a mask of the texts that are long enough. Case does not count."""
    signatures, lengths = np.empty((len(texts), MIN_HASHES), np.uint8), np.empty(len(texts), int)
    factors = np.random.default_rng(0).integers(0, 2**32, (2, MIN_HASHES), np.uint32) | 1

    def fill(batch: slice) -> None:
        folded = [unicodedata.normalize("NFKC", text).casefold() for text in texts[batch]]
        characters = np.frombuffer("".join(folded).encode("utf-32-le", "surrogatepass"), np.uint32)
        ends = np.cumsum(np.fromiter(map(len, folded), np.int64, len(folded)))
        kernels.shingles.min_hash(characters, ends, factors, signatures[batch], lengths[batch])

    step = 1 + BATCH_CHARACTERS * len(texts) // (1 + sum(map(len, texts)))
    workers.map(fill, spans(len(texts), step), "Reading texts")
    return signatures, lengths >= FEWEST_CHARACTERS


def find_near_texts(signed: Pieces[Table], mover: Mover) -> list[Links]:
    """The SURE links between the `signed` tables' keys["copies"], and the LIKELY ones."""
    found = [Links(), Links()]
    if not signed.map(lambda table: table.n_rows).merged():
        return found
    for start in range(0, ROUNDS * (1 + BANDS * BAND), 1 + BANDS * BAND):
        found = list(map(Links.union, zip(found, _search(signed, mover, start), strict=True)))
    return found


def _search(signed: Pieces[Table], mover: Mover, start: int) -> list[Links]:
    """One round: the bands that follow the min-hash at `start`."""

    def keyed(table: Table) -> Table:
        return table.with_keys(first=table.keys["signature"][:, start].astype(np.uint64))

    def compare(table: Table) -> list[Links]:
        signatures = table.keys["signature"]
        bands = [signatures[:, at : at + BAND] for at in start + 1 + BAND * np.arange(BANDS)]
        candidates = table.workers.map(lambda band: _alike(table.keys["first"], band), bands)
        packed = np.unique(np.concatenate(candidates))
        pairs, overlaps = np.array([packed >> 32, packed & 0xFFFFFFFF]), np.empty(len(packed))
        for batch in spans(len(packed), BATCH_PAIRS):
            one, other = signatures.take(pairs[:, batch], axis=0)
            overlaps[batch] = (one == other).sum(axis=1, dtype=np.uint8) / MIN_HASHES
        copies = table.keys["copies"][pairs]
        return [Links.between(*copies[:, overlaps >= least]) for least in (SURE, LIKELY)]

    return mover.by_key(signed.map(keyed), "first").map(compare).merged(Links.add_each)


def _alike(first: Array, band: Array) -> Array:
    """Each row and the one before it that agrees in these min-hashes, packed in one number."""
    packed = first.copy()
    for column in band.T:
        packed = (packed << np.uint64(8)) | column
    packed = np.sort((packed << np.uint64(32)) | np.arange(len(packed), dtype=np.uint64))
    later = np.flatnonzero((packed[1:] ^ packed[:-1]) < np.uint64(1 << 32)) + 1
    rows = packed.view(np.int64) & 0xFFFFFFFF
    return (rows[later - 1] << 32) | rows[later]
