import numpy as np
import pandas as pd
import polars as pl
from helpers import is_never_divided, worst_proportion
from hypothesis import given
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
    for name in sorted(chosen - ({"time"} if "groups" in chosen else set())):
        frame[name], arguments[name] = constraints[name], name
    arguments["duplicates"] = draw(st.sampled_from(["auto", "independent", "together"]))
    return frame, arguments | {"method": draw(st.sampled_from(["support", "random"]))}


@given(cases())
def test_invariants(case):
    frame, arguments = case
    before = frame.copy()
    result = optsplit.split(frame, **arguments)
    labels, notes = result.labels, " ".join(result.notes)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(pd.concat(result).sort_index(), before)
    assert (optsplit.split(pl.from_pandas(frame), **arguments).labels == labels).all()
    if "keep" in arguments:
        kept = frame.keep.notna()
        assert (np.array(list(result.sizes))[labels[kept]] == frame.keep[kept]).all()
        return
    assert min(result.sizes.values()) > 0
    if "groups" in arguments:
        assert is_never_divided(frame.groups, labels)
    elif "time" in arguments:
        assert (
            is_never_divided(frame.time, labels)
            and (np.diff(labels[frame.time.argsort()]) >= 0).all()
        )
    elif (
        "copies" not in notes
        and len(frame) - arguments["test_size"] - arguments.get("validation", 0) >= 3
    ):
        has_classes = result.responses == {"y": "classes"}
        assert result.sizes["test"] == arguments["test_size"]
        assert result.sizes.get("validation") == arguments.get("validation")
        assert not has_classes or set(result.train.y) == set(frame.y)
        if "strata" in arguments and not has_classes:
            assert worst_proportion(frame.strata, labels) <= 1 + 1e-9
