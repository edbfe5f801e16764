"""A chronological cut, found by narrowing the bins around it until each is one moment."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from optsplit.common.arrays import Array, cross_count
from optsplit.constraints.keys import FREE, read_kept, read_time
from optsplit.constraints.timeline import choose_cuts, require_cuts
from optsplit.distributed.partitions import Partitions, each, merged
from optsplit.frames.pandas_frame import PandasFrame

EDGES = 512


@dataclass(frozen=True)
class Timeline:
    time: str
    keep: Sequence[str]
    parts: tuple[str, ...]

    def read(self, partition: pd.DataFrame) -> tuple[Array, Array]:
        frame = PandasFrame(partition)
        kept = (
            read_kept(self.keep[0], frame.read(self.keep[0]), self.parts)
            if self.keep
            else np.full(len(partition), FREE)
        )
        return read_time(self.time, replace(frame.read(self.time), remainder=None)), kept

    def labels(self, partition: pd.DataFrame, starts: Array) -> Array:
        times, kept = self.read(partition)
        return np.where(kept == FREE, np.searchsorted(starts, times, side="right"), kept).astype(
            np.int8
        )


def _thinned(values: Array) -> Array:
    values = np.unique(values)
    return values[np.unique(np.linspace(0, len(values) - 1, min(EDGES, len(values))).astype(int))]


def find_starts(
    source: Partitions, timeline: Timeline, sizes: Sequence[int]
) -> tuple[Array, list[int]]:
    """The first time of each part but train, and the parts' sizes."""
    edges, windows = np.zeros(0), [(-np.inf, np.inf)]
    while True:

        def inside(partition: pd.DataFrame, windows: Any = windows) -> list[Array]:
            times = timeline.read(partition)[0]
            return [_thinned(times[(times >= low) & (times <= high)]) for low, high in windows]

        found = merged(
            each(inside, source.pieces),
            lambda a, b: [_thinned(np.append(*pair)) for pair in zip(a, b, strict=True)],
        )
        narrower = np.union1d(edges, np.concatenate(found))
        require_cuts(len(narrower), len(narrower), len(sizes))
        if len(narrower) == len(edges):
            break
        edges = narrower

        def count(partition: pd.DataFrame, edges: Array = edges) -> Array:
            times, kept = timeline.read(partition)
            return cross_count(
                np.searchsorted(edges, times, side="right") - 1,
                kept + 1,
                (len(edges), len(sizes) + 1),
            )

        counts = merged(each(count, source.pieces), operator.add)
        cuts = choose_cuts(counts[:, 0], counts[:, 1:], np.ones(len(edges), bool), sizes)
        windows = [(edges[max(cut - 1, 0)], edges[min(cut + 1, len(edges) - 1)]) for cut in cuts]
    placed = [int(free.sum()) for free in np.split(counts[:, 0], cuts)]
    return np.append(edges, np.inf)[cuts], (placed + counts[:, 1:].sum(axis=0)).tolist()
