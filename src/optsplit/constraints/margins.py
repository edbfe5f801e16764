"""Share out strata and classes each in proportion, but not their combinations.

Tables are combinations x parts. Each of the two `margins` has a code for each combination.
"""

import itertools
from collections.abc import Sequence

import numpy as np
lazy from scipy.sparse import csgraph, csr_array

from optsplit.common.arrays import (
    Array,
    cross_count,
    dense_codes,
    shuffled_by,
    stable_order,
    sum_by,
)

SWEEPS = 4  # over the pairs of parts
MIXING_ROUNDS = 12  # each leaves about 0.6 of the combinations' evenness


def hold_margins(
    table: Array, margins: Sequence[Array], aims: Sequence[Array], rng: np.random.Generator
) -> Array:
    """Move rows until each margin's sums are the floor or ceiling of its `aims`, where they can be.

    No combination or part changes its total.
    """
    table = table.copy()
    floors, ceilings = (
        [np.floor(aim + 1e-9) for aim in aims],
        [np.ceil(aim - 1e-9) for aim in aims],
    )
    for _ in range(SWEEPS):
        before = table.copy()
        for pair in map(list, itertools.combinations(range(table.shape[1]), 2)):
            ranges = [
                _gain_range(sum_by(codes, table[:, pair]), low[:, pair], high[:, pair])
                for codes, low, high in zip(margins, floors, ceilings, strict=True)
            ]
            if any(((least > 0) | (most < 0)).any() for least, most in ranges):
                table[:, pair] += np.outer(_gains(table[:, pair], margins, ranges, rng), [1, -1])
        if (table == before).all():
            break
    return table


def _gain_range(sums: Array, floors: Array, ceilings: Array) -> tuple[Array, Array]:
    """The least and the most that the first of two parts should take from the second."""
    least = np.maximum(floors[:, 0] - sums[:, 0], sums[:, 1] - ceilings[:, 1])
    most = np.minimum(ceilings[:, 0] - sums[:, 0], sums[:, 1] - floors[:, 1])
    # Where the two parts cannot both be right, anything between their wishes is as good.
    ends = np.sort([least, most], axis=0).clip(-sums[:, 0], sums[:, 1]).astype(np.int64)
    return ends[0], ends[1]


def _gains(
    pair: Array,
    margins: Sequence[Array],
    ranges: Sequence[tuple[Array, Array]],
    rng: np.random.Generator,
) -> Array:
    """The rows of each combination that the first part takes from the second, by a maximum flow.

    A gain flows from a stratum to a class. A margin's values trade their slack through a hub.
    """
    counts = [len(least) for least, _ in ranges]
    source, sink, *nodes = rng.permutation(4 + sum(counts))  # or early values would always move
    hubs, values = nodes[:2], np.split(np.array(nodes[2:]), counts[:1])
    strata, classes = (each[codes] for each, codes in zip(values, margins, strict=True))
    edges = [(strata, classes, pair[:, 1]), (classes, strata, pair[:, 0])]
    for hub, own, (least, most), sign in zip(hubs, values, ranges, (1, -1), strict=True):
        needed = np.clip(0, least, most)
        inward, outward = (most - needed, needed - least)[::sign]
        supply, everyone = sign * np.append(needed, -needed.sum()), np.append(own, hub)
        edges += [(hub, own, inward), (own, hub, outward)]
        edges += [(source, everyone, supply.clip(0)), (everyone, sink, (-supply).clip(0))]
    tails, heads, capacities = np.hstack([np.broadcast_arrays(*each) for each in edges])
    network = csr_array(
        (capacities.astype(np.int32), (tails.astype(np.int32), heads.astype(np.int32))),
        shape=(4 + sum(counts),) * 2,
    )
    gains: Array = csgraph.maximum_flow(network, source, sink).flow[strata, classes]
    return gains * (gains.sum() == 0)  # sizes come before proportions


def loosen(table: Array, margins: Sequence[Array], rng: np.random.Generator) -> Array:
    """A table with the same margins, whose combinations vary as in a random split.

    Holding them too would balance a predictor jointly with the response.
    """
    combinations, parts = np.divmod(np.repeat(np.arange(table.size), table.ravel()), table.shape[1])
    fine, coarse = (codes[combinations] for codes in sorted(margins, key=lambda each: -each.max()))
    for _ in range(MIXING_ROUNDS):
        order = shuffled_by(fine, rng)
        a, b = order[:-1:2], order[1::2]
        is_useful = (fine[a] == fine[b]) & (coarse[a] != coarse[b]) & (parts[a] != parts[b])
        a, b = a[is_useful], b[is_useful]
        a, b = np.where(coarse[a] < coarse[b], [a, b], [b, a])
        # A pair that swaps parts keeps its fine margin, and a like pair's opposite swap the other.
        low, high = np.minimum(parts[a], parts[b]), np.maximum(parts[a], parts[b])
        likes = dense_codes(coarse[a], coarse[b], low, high)
        is_rising = np.empty(len(a), bool)
        is_rising[shuffled_by(likes, rng)] = (parts[a] == low)[stable_order(likes)]
        parts[a], parts[b] = np.where(is_rising, [low, high], [high, low])
    return cross_count(combinations, parts, table.shape)
