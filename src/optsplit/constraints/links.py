"""Keys that are linked, in any number of steps, by sharing a row or a set of copies."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from optsplit.common import limits
from optsplit.common.arrays import Array, dense_codes, first_rows, linked_sets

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

    @classmethod
    def within(cls, codes: Array, keys: Array) -> Links:
        """Link the `keys` that have the same code."""
        return cls.between(keys, keys[first_rows(codes)[codes]])

    @classmethod
    def union(cls, several: Sequence[Links]) -> Links:
        filled = [each for each in several if len(each.keys)]
        if len(filled) < 2:
            return filled[0] if filled else cls()
        keys, heads = zip(*((each.keys, each.heads) for each in filled), strict=True)
        return cls.between(np.concatenate(keys), np.concatenate(heads))

    def __add__(self, other: Links) -> Links:
        """The union of two pieces' links, which a Dask client is to hold."""
        links = Links.union([self, other])
        way_out = "Pass duplicates='independent', and at most one column as groups."
        limits.check(len(links.keys), limits.DISTRIBUTED_LINKS, "linked groups or rows", way_out)
        return links

    @staticmethod
    def add_each(first: list[Links], second: list[Links]) -> list[Links]:
        return [one + other for one, other in zip(first, second, strict=True)]

    def count_in_sets(self, keys: Array) -> Array:
        """For each of our own keys, how many of these `keys` are in its set."""
        at, sets = pd.Index(self.keys).get_indexer(pd.Index(keys)), dense_codes(self.heads)
        return np.bincount(sets[at[at >= 0]], minlength=len(sets))[sets]

    @property
    def set_sizes(self) -> Array:
        return np.unique(self.heads, return_counts=True)[1]

    def resolve(self, keys: Array) -> Array:
        """For each of `keys`, the one that stands for its set."""
        if not len(self.keys):
            return keys
        at = pd.Index(self.keys).get_indexer(pd.Index(keys))
        return np.where(at >= 0, self.heads[at], keys)
