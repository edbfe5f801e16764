"""Keys that are linked, in any number of steps, by sharing a row or a set of copies."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from optsplit.common import limits
from optsplit.common.arrays import Array, linked_sets

NO_KEYS = np.zeros(0, np.uint64)


@dataclass(frozen=True, eq=False)
class Links:
    keys: Array = field(default_factory=NO_KEYS.copy)
    heads: Array = field(default_factory=NO_KEYS.copy)  # the least key of each one's set

    @classmethod
    def between(cls, first: Array, *others: Array) -> Links:
        """Link each entry of `first` with the same entry of the `others`."""
        left, right = np.tile(first, len(others)), np.concatenate(others)
        differ = left != right
        if not differ.any():
            return cls()
        codes, keys = pd.factorize(np.concatenate([left[differ], right[differ]]))
        sets = linked_sets(codes[: len(codes) // 2], codes[len(codes) // 2 :], len(keys))
        heads = np.full(sets.max() + 1, keys.max())
        np.minimum.at(heads, sets, keys)
        return cls(keys, heads[sets])

    def __add__(self, other: Links) -> Links:
        links = Links.between(np.append(self.keys, other.keys), np.append(self.heads, other.heads))
        way_out = "Group by one column, with duplicates='independent'."
        limits.check(len(links.keys), limits.DISTRIBUTED_CELLS, "linked groups", way_out)
        return links

    @property
    def set_sizes(self) -> Array:
        return np.unique(self.heads, return_counts=True)[1]

    def resolve(self, keys: Array) -> Array:
        """For each of `keys`, the one that stands for its set."""
        if not len(self.keys):
            return keys
        at = pd.Index(self.keys).get_indexer(pd.Index(keys))
        return np.where(at >= 0, self.heads[at], keys)
