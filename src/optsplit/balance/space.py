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

ERROR_WEIGHT = 1.0
RESPONSE_WEIGHT = 0.25
# Balancing puts an outlier's nearest neighbour in the other part, which flatters a model just
# where its errors are largest. Beyond this many standard deviations, outliers count as alike.
CAP = 2.5


@dataclass(frozen=True)
class Space:
    """Blocks of coordinates. The distance between two rows is the sum of one for each block."""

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
        return self.predictors.width + (self.response.width + 1 if self.response else 0)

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
        return np.column_stack([*blocks, self.error_sizes(chunk).astype(np.float32)])


def _scale_errors(points: Array) -> None:
    """Standardise the error sizes in place; a row without a response gets their mean."""
    sizes = points[:, -1].astype(float)
    known = sizes[~np.isnan(sizes)]
    if not len(known) or known.std() < 1e-6:  # an exact fit leaves only rounding noise
        points[:, -1] = 0
    else:
        points[:, -1] = np.nan_to_num(ERROR_WEIGHT * (sizes - known.mean()) / known.std())
