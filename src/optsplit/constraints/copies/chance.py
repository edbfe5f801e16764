"""The one test that a match must pass: chance would seldom produce as close a one.

A match's surprise is -log2 of its chance. A tally counts matches by their whole bits of surprise,
so that tallies add up over the pieces of a table.
"""

import numpy as np
lazy from scipy.special import pdtrc

from optsplit.common.arrays import Array

FEWEST_BITS, MOST_BITS = 6, 63
FALSE_SHARE = 0.1  # of the accepted matches may be chance's ...
DOUBT = 0.01  # ... but for this probability


def tally(surprises: Array, weights: Array | None = None) -> Array:
    bits = np.clip(surprises, 0, MOST_BITS).astype(np.intp)
    return np.bincount(bits.ravel(), None if weights is None else weights.ravel(), MOST_BITS + 1)


def least_surprise(found: Array, expected: Array) -> float:
    """The surprise from which matches are copies, given tallies of those found and by chance."""
    found, expected = (np.cumsum(each[::-1])[::-1] for each in (found, expected))
    is_sure = (found > 0) & (pdtrc(np.floor(FALSE_SHARE * found), expected) < DOUBT)
    is_sure[:FEWEST_BITS] = False
    return float(is_sure.argmax()) if is_sure.any() else np.inf
