"""The space in which rows are balanced."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from optsplit.common.arrays import Array
from optsplit.frames.profile import Profile
from optsplit.frames.table import Table
from optsplit.geometry.encoding import Encoding, most_width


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
        return cls(balance, Encoding(names, profiles, most_width(n_rows)))

    def points(self, table: Table) -> Array:
        """One float32 row for each row of the table."""
        return self.encoding.of_table(table)
