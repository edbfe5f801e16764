"""Min-hashes of the shingles of texts: every run of eight characters, not counting spaces."""

import numpy as np

from optsplit.common.arrays import Array
from optsplit.kernels.jit import kernel

SHINGLE = 8  # each character shifts a 64-bit window by 64 / SHINGLE
SPACE = 32  # this and every control character is skipped
MIXER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def min_hash(characters: Array, ends: Array, factors: Array, out: Array, lengths: Array) -> None:
    """Write a byte of each min-hash to `out` (texts x hashes), and each text's length.

    Text t ends at characters[ends[t]]. Hash k is factors[0, k] * x + factors[1, k], in 32 bits.
    """
    slopes, offsets = factors[0], factors[1]
    least, start = np.empty(len(slopes), np.uint32), 0
    for text in range(len(ends)):
        for k in range(len(least)):
            least[k] = 0xFFFFFFFF
        window, length = np.uint64(0), 0
        for at in range(start, ends[text]):
            if characters[at] > SPACE:
                window = (window << np.uint64(64 // SHINGLE)) + np.uint64(characters[at]) * MIXER
                length += 1
                if length >= SHINGLE:
                    x = np.uint32((window ^ (window >> np.uint64(32))) * MIXER >> np.uint64(32))
                    for k in range(len(least)):
                        least[k] = min(least[k], np.uint32(slopes[k] * x + offsets[k]))
        for k in range(len(least)):
            out[text, k] = np.uint8(np.uint64(least[k]) * MIXER >> np.uint64(56))
        lengths[text], start = length, ends[text]
