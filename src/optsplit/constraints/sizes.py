"""Bring a selection of unequal units as near to its number of rows as they allow."""

from dataclasses import dataclass

import numpy as np

from optsplit.common.arrays import Array, dense_codes, first_rows

CANDIDATES = 256  # from each side, for a move or a swap
SUBSET_UNITS = 400  # searched for several moves at once, where no single one helps


@dataclass(frozen=True)
class Pool:
    """Every array has one entry, or one row, for each unit."""

    sizes: Array  # in rows
    strata: Array
    points: Array
    masses: Array | None = None  # of the points; their sizes if None


def meet_size(
    units: Pool, selected: Array, movable: Array, target: int, rng: np.random.Generator
) -> None:
    """Change `selected` among the `movable` units, with the least harm to the balance."""
    gap = int(target - units.sizes[selected].sum())
    if gap == 0 or not movable.any():
        return
    step = int(np.gcd.reduce(units.sizes[movable]))
    shuffled = rng.permutation(np.flatnonzero(movable))
    while 2 * abs(gap) > step:
        tried = _varied(units, selected, shuffled)
        changes = np.where(selected[tried], -1, 1) * units.sizes[tried]
        flips = _best_exchange(units, selected, tried, changes, gap)
        if flips is None:
            flips = _best_subset(changes[:SUBSET_UNITS].tolist(), gap)
        if not flips:
            return
        selected[tried[flips]] ^= True
        gap -= int(changes[flips].sum())


def _varied(units: Pool, selected: Array, shuffled: Array) -> Array:
    """A few units from each side, with as many different sizes as there are."""
    sides = []
    for side in (shuffled[selected[shuffled]], shuffled[~selected[shuffled]]):
        if len(side) > CANDIDATES:
            by_size = side[first_rows(dense_codes(units.sizes[side]))][:CANDIDATES]
            side = np.union1d(by_size, side[:CANDIDATES])
        sides.append(side)
    tried = np.concatenate(sides)
    return tried[np.argsort(units.sizes[tried], kind="stable")]


def _best_exchange(
    units: Pool, selected: Array, tried: Array, changes: Array, gap: int
) -> list[int] | None:
    """The one move or swap that closes most of the gap, and of those, best balances the means."""
    changes = np.append(changes, 0)  # pairing with the last is a plain move
    left = np.abs(gap - changes[:, None] - changes).astype(float)
    np.fill_diagonal(left, np.inf)
    if left.min() >= abs(gap):
        return None
    first, second = np.nonzero(left == left.min())
    masses = units.sizes if units.masses is None else units.masses
    centre = np.einsum("i,ij->j", masses / max(masses.sum(), 1e-300), units.points)
    error = np.einsum("i,ij->j", masses[selected], units.points[selected] - centre)
    shifts = (np.sign(changes[:-1]) * masses[tried])[:, None] * (units.points[tried] - centre)
    shifts = np.vstack([shifts, np.zeros_like(centre)])
    strata = np.append(units.strata[tried], -1)
    first, second = first[:4096], second[:4096]
    harm = np.square(error + shifts[first] + shifts[second]).sum(axis=1)
    crosses = (strata[first] != strata[second]) & (np.maximum(first, second) < len(tried))
    best = np.lexsort((harm, crosses))[0]
    return [int(at) for at in (first[best], second[best]) if at < len(tried)]


def _best_subset(changes: list[int], gap: int) -> list[int]:
    """The changes whose sum is nearest to `gap`, preferring early ones. Sums are bits of an int."""
    zero = sum(-change for change in changes if change < 0)
    reachable = [1 << zero]
    for change in changes:
        sums = reachable[-1]
        reachable.append(sums | (sums << change if change > 0 else sums >> -change))
        if zero + gap >= 0 and reachable[-1] >> (zero + gap) & 1:
            break
    as_bytes = reachable[-1].to_bytes(reachable[-1].bit_length() // 8 + 1, "little")
    totals = np.flatnonzero(np.unpackbits(np.frombuffer(as_bytes, np.uint8), bitorder="little"))
    total = int(totals[np.abs(totals - zero - gap).argmin()])
    if abs(total - zero - gap) >= abs(gap):
        return []
    flips = []
    for at in range(len(reachable) - 2, -1, -1):
        if not reachable[at] >> total & 1:
            flips.append(at)
            total -= changes[at]
    return flips
