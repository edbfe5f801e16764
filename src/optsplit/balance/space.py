"""The space in which rows are balanced: the predictors, and a little of the response."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from optsplit.arrays import Array
from optsplit.balance.encoding import Encoding, most_width
from optsplit.frames.column import Columns
from optsplit.frames.profile import Profile
from optsplit.frames.table import Table
from optsplit.workers import single_threaded_blas

ERROR_WEIGHT = 0.5
SQUARED_ERROR_WEIGHT = 0.7
SQUARED_ERROR_CAP = 12  # or one wild row would use up the distances' resolution
RESPONSE_WEIGHT = 0.25
# Balancing puts an outlier's nearest neighbour in the other part, which flatters a model just
# where its errors are largest. Beyond this many standard deviations, outliers count as alike.
CAP = 2.5


@dataclass(frozen=True)
class Space:
    """Blocks of coordinates. The distance between two rows is the sum of one for each block.

    With `error_sizes` a last coordinate, outside the blocks, balances the mean squared error.
    """

    predictors: Encoding
    response: Encoding | None = None
    error_sizes: Callable[[Columns], Array] | None = None

    @classmethod
    def of(
        cls,
        predictors: Sequence[str],
        responses: Sequence[str],
        profiles: Mapping[str, Profile],
        n_rows: int,
        error_sizes: Callable[[Columns], Array] | None = None,
    ) -> Space:
        """With `error_sizes`, the responses have blocks of their own; without, they are joint."""
        if error_sizes is None:
            return cls(Encoding([*predictors, *responses], profiles, most_width(n_rows)))
        inputs = Encoding(predictors, profiles, most_width(n_rows), CAP)
        return cls(inputs, Encoding(responses, profiles, most_width(n_rows), CAP), error_sizes)

    @property
    def block_ends(self) -> Array:
        if self.response is None:
            return np.array([self.width])
        return np.cumsum([self.predictors.width, self.response.width, 1])

    @property
    def width(self) -> int:
        return self.predictors.width + (self.response.width + 2 if self.response else 0)

    def points(self, table: Table) -> Array:
        """One float32 row for each row of the table."""
        points = np.empty((table.n_rows, self.width), np.float32)
        if self.error_sizes is not None:
            with single_threaded_blas():
                table.fill(points, self._encode, 8 * max(self.predictors.full_width, 1))
            _scale_errors(points)
        elif self.width:
            table.fill(points, self._encode, self.predictors.full_width)
        return points

    def _encode(self, chunk: Columns) -> Array:
        if self.response is None or self.error_sizes is None:
            return self.predictors(chunk)
        blocks = [
            encoding(chunk) * np.float32(weight / max(encoding.variance, 1) ** 0.5)
            for encoding, weight in ((self.predictors, 1.0), (self.response, RESPONSE_WEIGHT))
        ]
        sizes = self.error_sizes(chunk).astype(np.float32)
        return np.column_stack([*blocks, sizes, sizes])


def _scale_errors(points: Array) -> None:
    """Turn the last two columns, both the error size, into it and its square, standardised."""
    sizes = points[:, -1].astype(float)
    points[:, -2] = ERROR_WEIGHT * _standardised(sizes)
    points[:, -1] = SQUARED_ERROR_WEIGHT * _standardised(sizes**2).clip(max=SQUARED_ERROR_CAP)


def _standardised(values: Array) -> Array:
    """A row without a response gets the mean. An exact fit leaves only rounding noise: zeros."""
    is_known = ~np.isnan(values)
    known = values[is_known]
    if not len(known) or (spread := known.std()) < 1e-9:
        return np.zeros(len(values))
    return np.where(is_known, (values - known.mean()) / spread, 0)
