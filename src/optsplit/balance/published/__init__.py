"""The splitters of the literature, each as its paper describes it."""

from collections.abc import Sequence

import numpy as np

from optsplit.balance.published import farthest, nearest
from optsplit.common import limits
from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.options import Options


def check_size(n_rows: int, options: Options) -> None:
    if options.is_published_method and options.method != "twinning":
        what = f"rows for method={options.method!r}"
        limits.check(n_rows, limits.QUADRATIC_ROWS, what, "Use method='support'.")


def split(
    points: Array,
    response_width: int,
    sizes: Sequence[int],
    options: Options,
    rng: np.random.Generator,
) -> Array:
    """The index of each row's part. The last `response_width` coordinates are the response."""
    method, workers = options.method, options.workers
    x_width = points.shape[1] - response_width
    if not points.shape[1]:
        raise OptsplitError(f"method={method!r} needs a column that varies. Use method='random'.")
    if method == "spxy":
        if not (response_width and x_width > 0):
            raise OptsplitError(
                "method='spxy' needs predictors and a response that is not ignored."
            )
        return farthest.spxy(points, x_width, sizes, workers)
    if method in ("cadex", "kennard-stone", "duplex"):
        points = points[:, :x_width] if x_width > 0 and options.response != "joint" else points
        choose = farthest.duplex if method == "duplex" else farthest.cadex
        return choose(points, np.array([points.shape[1]]), sizes, workers)
    pick = nearest.twinning if method == "twinning" else nearest.support_points
    labels = np.zeros(len(points), np.int32)
    for part in range(len(sizes) - 1, 0, -1):
        rest = np.flatnonzero(labels == 0)
        count = min(sizes[part], len(rest) - sizes[part])  # both pick the smaller side
        picked = np.zeros(len(rest), bool)
        picked[pick(points[rest], count, rng, workers)] = True
        labels[rest[picked == (count == sizes[part])]] = part
    return labels
