import numpy as np
import pandas as pd
from helpers import KINDS, collected, worst_proportion
from hypothesis import given, settings
from hypothesis import strategies as st

import optsplit

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "extreme": lambda rng, n: rng.standard_cauchy(n) * 10.0 ** rng.integers(-150, 150),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.6, np.nan, rng.normal(size=n)),
    "discrete": lambda rng, n: rng.integers(0, 3, n),
    "flag": lambda rng, n: rng.random(n) < 0.2,
    "text": lambda rng, n: pd.Series(rng.choice(["u", "v", "w", None], n), dtype="string"),
    "constant": lambda rng, n: np.ones(n),
}


@st.composite
def cases(draw):
    n, rng = draw(st.integers(3, 150)), np.random.default_rng(draw(st.integers(0, 10**6)))
    kinds = draw(st.lists(st.sampled_from(sorted(COLUMNS)), max_size=4))
    frame = pd.DataFrame(
        {f"x{at}": COLUMNS[kind](rng, n) for at, kind in enumerate(kinds)}, index=range(n)
    )
    frame["y"] = (
        rng.permutation(np.arange(n) % 3).astype(str) if draw(st.booleans()) else rng.normal(size=n)
    )
    arguments = {"target": "y"} if draw(st.booleans()) else {}
    arguments["test_size"] = draw(st.integers(1, n - 2))
    if draw(st.booleans()):
        arguments["validation"] = draw(st.integers(1, n - 1 - arguments["test_size"]))
    constraints = {
        "groups": rng.permutation(np.arange(n) % draw(st.integers(3, 40))),
        "strata": rng.geometric(0.3, n),
        "weights": rng.lognormal(size=n),
        "keep": pd.Series(rng.choice(["train", "test", None, None], n), dtype="string"),
        "time": rng.permutation(np.arange(n) % draw(st.integers(3, 40))),
    }
    chosen = draw(st.sets(st.sampled_from(sorted(constraints)), max_size=3))
    if {"groups", "time"} <= chosen:  # or they would clash
        constraints["time"] = 3 * constraints["groups"] + rng.integers(0, 3, n)
    if "keep" not in chosen and draw(st.booleans()):
        chosen.add("keep")
    if draw(st.booleans()):  # few labels, so that most groups are not divided already
        constraints["keep"] = constraints["keep"].where(rng.random(n) < 0.1)
    for name in sorted(chosen):
        frame[name], arguments[name] = constraints[name], name
    arguments["duplicates"] = draw(st.sampled_from(["auto", "independent", "together"]))
    return frame, arguments | {"method": draw(st.sampled_from(["support", "random"]))}


def check_promises(frame, arguments, result):
    parts = collected(result.labelled("part")).part.astype(str)
    labels, notes = parts.map(list(result.sizes).index).to_numpy(), " ".join(result.notes)
    assert np.bincount(labels, minlength=len(result)).tolist() == list(result.sizes.values())
    is_kept = frame.keep.notna() if "keep" in arguments else pd.Series(False, frame.index)
    assert not is_kept.any() or (parts[is_kept] == frame.keep[is_kept]).all()
    assert is_kept.any() or min(result.sizes.values()) > 0
    asked = {"test": arguments["test_size"], "validation": arguments.get("validation")}
    is_sized = all(result.sizes.get(part) == size for part, size in asked.items())
    assert is_sized != ("could not have" in notes)
    if "groups" in arguments:
        divided = parts.groupby(frame.groups).nunique() > 1
        already = parts.where(is_kept).groupby(frame.groups).nunique() > 1
        assert (divided == already).all() or "copies" in notes.lower()
        assert (
            divided.any() == ("labels already divide" in notes)
            and is_kept[frame.groups.map(divided)].any() == divided.any()
        )
    if "time" in arguments:
        spans = frame.time.groupby(labels).agg(["min", "max"]).to_numpy()
        is_ordered = (spans[:-1, 1] < spans[1:, 0]).all()
        assert is_ordered != ("overlap in time" in notes) and (is_ordered or is_kept.any())
        is_free = ~is_kept.groupby(frame.groups).transform("any") if "groups" in frame else ~is_kept
        assert (np.diff(labels[is_free][frame.time[is_free].argsort()]) >= 0).all()
    if "strata" in arguments:
        is_even = worst_proportion(frame.strata, labels) <= 1 + 1e-9
        assert is_even != ("A stratum is up to" in notes)
    has_classes = result.responses == {"y": "classes"}
    is_trained = not has_classes or set(frame.y[labels == 0]) == set(frame.y)
    assert is_trained != ("not in train" in notes)
    if {"groups", "time"} & set(arguments) or "copies" in notes.lower():
        return
    wanted = {"train": len(frame) - sum(filter(None, asked.values()))} | asked
    room = {part: wanted[part] - (parts[is_kept] == part).sum() for part in result.sizes}
    if min(room.values()) >= 0 and room["train"] >= 3 * has_classes:
        assert is_sized and (is_trained or is_kept.any())
        if "strata" in arguments and not has_classes and not is_kept.any():
            assert is_even


@given(cases())
def test_promises_hold_or_are_said_to_yield(case):
    frame, arguments = case
    before = frame.copy()
    result = optsplit.split(frame, **arguments)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(pd.concat(result).sort_index(), before)
    check_promises(frame, arguments, result)
    for kind in ("polars", "lazy"):
        other = optsplit.split(KINDS[kind](frame), **arguments)
        assert (other.labels == result.labels).all() and other.notes == result.notes


@given(cases())
@settings(max_examples=50)
def test_the_same_promises_hold_in_several_buckets(monkeypatch, case):
    monkeypatch.setattr("optsplit.distributed.moving.SMALLEST_BUCKET", 10)
    frame, arguments = case
    check_promises(frame, arguments, optsplit.split(KINDS["dask"](frame), **arguments))
