"""The largest inputs accepted. Each is checked before the memory is spent."""

from optsplit.common.errors import OptsplitError

ROWS = 200_000_000  # in one process; a Dask frame has no limit
COLUMNS = 20_000
TERMS = 100_000
CANDIDATE_COLUMNS = 1_000_000
FULL_MODEL_COLUMNS = 3_000  # for a search that holds every candidate at once
LEVELS = 200_000  # a text column with more is taken for an identifier
MAGNITUDE = 1e300  # of a number, so that sums and differences stay finite
QUADRATIC_ROWS = 200_000  # for methods whose time grows with the square of the rows
DISTRIBUTED_CELLS = 2_000_000  # counts that a Dask client gathers
DISTRIBUTED_LINKS = 20_000_000  # the same, of linked groups or near-copies
MATRIX_CELLS = 1_000_000_000  # in the model matrix handed to an estimator


def check(count: int, limit: int, what: str, way_out: str) -> None:
    """Refuse `count` of `what` beyond `limit`."""
    if count > limit:
        raise OptsplitError(f"{count:,} {what} are more than the limit of {limit:,}. {way_out}")
