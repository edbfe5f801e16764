"""How many planted copies of texts and embeddings stay together, and what the search costs.

    python benchmarks/copies.py [text] [embeddings] [numbers] [libraries]

"libraries" times two MinHash libraries, which need `pip install rensa datasketch`.
"""

import re
import sys

import numpy as np
import pandas as pd
import polars as pl
from common import heading, normal, public, row, timed, with_response

import optsplit
from optsplit.common.workers import Workers
from optsplit.constraints.copies.texts import min_hashes

PLANTED = 0.05  # of the rows have a copy


def things_of(n_rows):
    """The original of each row. The copies come last."""
    n_copies = int(PLANTED * n_rows)
    return np.r_[np.arange(n_rows - n_copies), np.arange(n_copies)]


def real_texts():
    texts = public("modeldata", "training_data").review.str.replace(r"\s+", " ", regex=True)
    return texts[~texts.str[:60].duplicated() & (texts.str.len() > 80)].to_numpy()


def made_up_texts(n_rows, rng):
    """Forty words each, as common as in the reviews."""
    words = np.array(" ".join(real_texts()).split(), object)
    return np.array([" ".join(each) for each in rng.choice(words, (n_rows, 40))], object)


def overlap(one, other):
    packed = ["".join(text.lower().split()) for text in (one, other)]
    first, second = ({text[at : at + 8] for at in range(len(text) - 7)} for text in packed)
    return len(first & second) / len(first | second)


def edited(text, rng):
    """Upper case, wide spacing, and as many new words as leave an overlap of 0.8."""
    words = text.split()
    for at in rng.permutation(len(words)):
        changed = [*words[:at], "something", *words[at + 1 :]]
        if overlap(text, " ".join(changed)) < 0.8:
            break
        words = changed
    return "  ".join(words).upper()


def with_texts(texts, rng):
    things = things_of(len(texts))
    texts = texts[things]
    for at in np.flatnonzero(things != np.arange(len(things))):
        texts[at] = edited(texts[at], rng)
    return pd.DataFrame({"text": texts, "y": rng.choice(["u", "v"], len(texts))[things]})


def with_embeddings(n_rows, rng, width=384):
    """Unit vectors around 50 topics. A copy's cosine with its original is 0.99."""
    spectrum = (np.arange(1, width + 1) ** -0.5).astype(np.float32)
    vectors = rng.standard_normal((n_rows, width), np.float32)
    vectors += rng.standard_normal((50, width), np.float32)[rng.integers(0, 50, n_rows)]
    vectors = (vectors * spectrum) @ np.linalg.qr(rng.normal(size=(width, width)))[0].astype("f4")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors = vectors[things_of(n_rows)]
    vectors += rng.standard_normal((n_rows, width), np.float32) * np.float32(0.1 / width**0.5)
    return pl.DataFrame({"e": vectors, "y": 10 * vectors[:, 0] + rng.normal(size=n_rows)})


def with_numbers(n_rows, rng):
    frame = with_response(normal(n_rows, 10)).iloc[things_of(n_rows)]
    return frame + rng.normal(size=frame.shape) / 100


def measure(name, frame):
    """A pair that is not found is divided half the time, in a split into halves."""
    arguments = {"target": "y", "test_size": 0.5}
    seconds, result = timed(lambda: frame.optsplit.split(**arguments), 3)
    plain, _ = timed(lambda: frame.optsplit.split(duplicates="independent", **arguments), 3)
    n_copies = int(PLANTED * len(frame))
    found = 1 - 2 * np.mean(result.labels[:n_copies] != result.labels[-n_copies:])
    joined = int(re.sub(r"\D", "", "".join(result.notes)) or 0)
    others = max(joined - found * n_copies, 0) / len(frame)
    row(name, f"{len(frame):,}", f"{found:.1%}", f"{others:.2%}", seconds, seconds / plain)


def libraries(rng):
    from datasketch import MinHash
    from rensa import RMinHash

    def shingles(text):
        return [text[at : at + 8] for at in range(len(text) - 7)]

    def by_rensa(text):
        found = RMinHash(128, 0)
        found.update(shingles(text))
        return found.digest()

    texts = made_up_texts(20_000, rng)
    encoded = ([each.encode() for each in shingles(text)] for text in texts)
    heading("min-hashes of 20,000 texts, one thread", "seconds")
    row("optsplit", timed(lambda: min_hashes(texts, Workers()))[0])
    row("rensa", timed(lambda: list(map(by_rensa, texts)))[0])
    row("datasketch", timed(lambda: MinHash.bulk(encoded, num_perm=128), 1)[0])


def main(*kinds):
    rng, kinds = np.random.default_rng(0), kinds or ("text", "embeddings", "numbers")
    optsplit.split(with_numbers(10_000, rng), target="y")  # compiles
    heading("data", "rows", "found", "other rows joined", "seconds", "times independent")
    if "text" in kinds:
        measure("food reviews", with_texts(real_texts(), rng))
        for n_rows in (100_000, 1_000_000):
            measure("40 words", with_texts(made_up_texts(n_rows, rng), rng))
    for n_rows in (10_000, 100_000, 1_000_000) if "embeddings" in kinds else ():
        measure("384 coordinates", with_embeddings(n_rows, rng))
    for n_rows in (100_000, 1_000_000) if "numbers" in kinds else ():
        measure("10 numbers", with_numbers(n_rows, rng))
    if "libraries" in kinds:
        libraries(rng)


if __name__ == "__main__":
    main(*sys.argv[1:])
