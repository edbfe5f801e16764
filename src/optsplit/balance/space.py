"""The space in which rows are balanced."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.arrays import Array
from optsplit.balance.encoding import Encoding, most_width
from optsplit.frames.profile import Profile
from optsplit.frames.table import Table

CAP = None


class Balance(enum.Enum):
    """What may be balanced together. Matching a response jointly with its predictors leaks it."""

    #: All the columns and the strata at once, as the user asked.
    JOINT = enum.auto()
    #: The predictors with each other, but not with the response or the strata.
    PREDICTORS = enum.auto()
    #: Each column on its own, since any may be the response.
    SEPARATE = enum.auto()


@dataclass(frozen=True)
class Space:
    balance: Balance
    encoding: Encoding

    @classmethod
    def of(
        cls, balance: Balance, names: Sequence[str], profiles: Mapping[str, Profile], n_rows: int
    ) -> Space:
        cap = CAP if balance is Balance.PREDICTORS else None
        return cls(balance, Encoding(names, profiles, most_width(n_rows), cap))

    def points(self, table: Table) -> Array:
        """One float32 row for each row of the table."""
        points = np.empty((table.n_rows, self.encoding.width), np.float32)
        if self.encoding.width:
            table.fill(points, self.encoding, self.encoding.full_width)
        return points
