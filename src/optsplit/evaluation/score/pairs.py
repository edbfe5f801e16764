"""Concordance: the share of comparable pairs that a score puts in order. AUC is a case of it."""

from typing import Literal

import numpy as np

from optsplit.common.arrays import Array

SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def concordance(steps: Array, events: Array, scores: Array, weights: Array) -> tuple[float, Array]:
    """The concordance, and each row's influence. An event should outscore all of a later step."""
    steps, ranks = (np.unique(each, return_inverse=True)[1] for each in (steps, scores))
    outscores = events * _outscored(steps, ranks, weights)
    is_outscored = _outscored(steps.max() - steps, ranks.max() - ranks, weights * events)
    later = weights.sum() - np.bincount(steps, weights).cumsum()
    ended = np.bincount(steps, weights * events)
    pairs = events * later[steps] + (ended.cumsum() - ended)[steps]
    if not (total := weights @ pairs / 2):
        return np.nan, np.zeros(len(steps))
    share = weights @ outscores / total
    return float(share), len(steps) * weights * (outscores + is_outscored - share * pairs) / total


def _outscored(steps: Array, ranks: Array, weights: Array) -> Array:
    """For each row, the weight of the rows with a later step and a lower rank. A tie counts half.

    Two steps first differ in one of their bits, so each bit settles its own pairs with one sort.
    """
    found, n_ranks = np.zeros(len(steps)), int(ranks.max()) + 1
    for bit in range(int(steps.max()).bit_length()):
        starts = (steps >> (bit + 1)) * n_ranks
        order = np.argsort(starts + ranks)
        is_late = (steps[order] >> bit) & 1 == 1
        late, early = order[is_late], order[~is_late]
        keys, sums = starts[late] + ranks[late], np.append(0, weights[late].cumsum())
        below, up_to = (
            sums[keys.searchsorted(starts[early] + ranks[early], side)] for side in SIDES
        )
        found[early] += (below + up_to) / 2 - sums[keys.searchsorted(starts[early])]
    return found
