import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import is_never_divided, regression, share_of_random, twice_measured, worst_proportion

import optsplit


@pytest.fixture(scope="module", autouse=True)
def client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(processes=True, **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def small_buckets(monkeypatch):
    """So that a table of a few thousand rows is split in several."""
    monkeypatch.setattr("optsplit.distributed.routing.SMALLEST_BUCKET", 500)


def spread(frame):
    """Uneven partitions, one of them empty."""
    n = len(frame)
    return dd.from_map(
        lambda rows: frame.iloc[slice(*rows)],
        [(0, 7), (7, 7), (7, n // 2), (n // 2, n)],
        meta=frame[:0],
    )


def labels_of(frame, *formula, **arguments):
    labelled = spread(frame).optsplit.label(*formula, **arguments).compute()
    assert (labelled.index == frame.index).all()
    return labelled.split.to_numpy(str)


def test_p_sizes_and_balance_match_the_split_in_memory(rng):
    frame = (
        regression(6000)
        .assign(kind=rng.choice(["u", "v", None], 6000), row_id=np.arange(6000))
        .sort_values("a")
    )
    frame["b"] = frame.b.mask(frame.c > 1)
    result, expected = (
        spread(frame).optsplit.split(target="y", validation=True),
        frame.optsplit.split(target="y", validation=True),
    )
    assert (result.ratio.p, result.ratio.score) == (
        expected.ratio.p,
        pytest.approx(expected.ratio.score),
    )
    parts = [part.compute() for part in result]
    assert (
        list(map(len, parts)) == list(expected.sizes.values())
        and result.carried == expected.carried
    )
    assert sorted(pd.concat(parts).row_id) == list(range(6000))
    numbers = frame[["a", "c", "y"]]
    ours, theirs = (
        share_of_random(numbers, each.labelled().split == "test")
        for each in (numbers.pipe(spread).optsplit.split("~ ."), numbers.optsplit.split("~ ."))
    )
    assert ours < 1.25 * theirs


def test_formulas_and_the_rule_of_thumb():
    frame = regression(500).round(0)
    for formula in ("y ~ C(a) + I(b * c) + log(abs(b) + 1)", "~ a + b"):
        assert (
            spread(frame).optsplit.optimal_ratio(formula).p
            == frame.optsplit.optimal_ratio(formula).p
        )


def test_strata_classes_and_keep_hold_across_partitions(rng):
    frame = regression(3000).assign(
        s=rng.geometric(0.2, 3000), y=["rare", *rng.choice(["u", "v"], 2999)], w=rng.random(3000)
    )
    parts = labels_of(frame, target="y", strata="s", weights="w", test_size=0.23)
    assert (
        worst_proportion(frame.s, parts) <= 1
        and worst_proportion(frame.y, parts) <= 1
        and parts[0] == "train"
    )
    again = labels_of(
        frame.assign(split=pd.Series(parts, dtype="string")[:2000]), keep="split", test_size=0.25
    )
    assert (again[:2000] == parts[:2000]).all() and (again == "test").sum() == 750


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("groups", [None, "g"])
def test_copies_and_groups_hold_across_partitions(noise, groups):
    frame = twice_measured(2000, noise).assign(g=(np.arange(4000) // 4).astype(str))
    parts = labels_of(frame, "y ~ a + b + c", groups=groups, test_size=800)
    assert is_never_divided(frame.thing, parts) and (parts == "test").sum() == 800
    assert groups is None or is_never_divided(frame.g, parts)


def test_a_few_groups_are_sized_as_in_memory():
    frame = regression(1000).assign(g=np.repeat(np.arange(5), [400, 310, 150, 90, 50]))
    parts = labels_of(frame, groups="g", test_size=200, validation=90)
    assert [(parts == part).sum() for part in ("validation", "test")] == [90, 200]


def test_time_cuts_where_it_does_in_memory(rng):
    frame = regression(5000).assign(t=pd.to_datetime(rng.integers(0, 4000, 5000), unit="h"))
    arguments = {"time": "t", "test_size": 0.2, "validation": 0.1}
    assert (labels_of(frame, **arguments) == frame.optsplit.label(**arguments).split).all()


def test_the_default_scheduler_gives_the_same_labels():
    import dask

    frame = regression(1000).round(0)
    expected = labels_of(frame, target="y")
    with dask.config.set(scheduler="threads", **{"dataframe.shuffle.method": "tasks"}):
        assert (labels_of(frame, target="y") == expected).all()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"method": "cadex"}, "cadex"),
        ({"formula": "y ~ bs(a, df=4)"}, "bs"),
        ({"time": "a", "groups": "b"}, "time together with groups"),
    ],
)
def test_what_cannot_be_distributed_is_refused_by_name(arguments, named):
    with pytest.raises(optsplit.OptsplitError, match=f"{named}.* cannot be distributed"):
        spread(regression()).optsplit.split(**arguments)
