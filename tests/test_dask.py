"""What is particular to Dask. Its splits' behaviour is tested with every other kind of frame's."""

import gc
import itertools
import pickle

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import parts_of, regression, share_of_random, spread, twice_measured

import optsplit


@pytest.fixture(scope="module")
def cluster():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(processes=True, host="127.0.0.1", **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(cluster):
    with dask.config.set({"scheduler": cluster, "dataframe.shuffle.method": "p2p"}):
        yield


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


@pytest.mark.parametrize("arguments", [{}, {"groups": "g"}, {"time": "g"}])
def test_every_scheduler_gives_the_same_labels(cluster, arguments):
    frame = spread(twice_measured(1000, 0.01).assign(g=np.arange(2000) // 4))
    expected = parts_of(frame, "y ~ a + b + c", **arguments)
    for scheduler, shuffle in (("threads", "disk"), (cluster, "p2p")):
        with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": shuffle}):
            assert (parts_of(frame, "y ~ a + b + c", **arguments) == expected).all()


def test_a_pickle_outlives_what_the_cluster_held(on_cluster):
    result = spread(regression().assign(k=np.arange(400))).groupby("k").mean().optsplit.split()
    saved, expected = pickle.dumps(result), result.test.compute()
    del result
    with dask.config.set(scheduler="synchronous"):
        pd.testing.assert_frame_equal(pickle.loads(saved).test.compute(), expected)


def test_what_a_local_scheduler_holds_on_disk_is_removed(tmp_path):
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        result = spread(regression()).optsplit.split(test_size=80)
    gc.collect()
    assert not list(tmp_path.iterdir()) and len(result.test) == 80


RUNS = itertools.count()


def next_run():
    return next(RUNS)


def drifting(frame, column):
    """A frame whose column differs in its last bits each time that it is computed."""
    return spread(frame).map_partitions(
        lambda rows: rows.assign(**{column: rows[column] * (1 + 1e-15 * next_run())}),
        meta=frame[:0],
    )


def test_a_grouped_mean_whose_last_bits_vary_gives_whole_disjoint_parts():
    frame = regression(2000).assign(k=np.arange(2000) % 500)
    joined = drifting(frame, "a").merge(pd.DataFrame({"k": np.arange(500)}), on="k")
    train, test = joined.groupby("k").mean(split_out=3).optsplit.split(target="y", test_size=125)
    assert sorted([*train.compute().index, *test.compute().index]) == list(range(500))


@pytest.mark.parametrize("changed", ["a", "tie_breaker"])
def test_a_source_that_changed_is_an_error_and_not_other_labels(changed):
    frame = regression().round(0).assign(tie_breaker=regression().a, g=np.arange(400) // 5)
    arguments = {"groups": "g", "test_size": 0.2}
    result = drifting(frame, changed).optsplit.split("y ~ a", duplicates="independent", **arguments)
    with pytest.raises(optsplit.OptsplitError, match="other rows"):
        result.test.compute()
    with pytest.raises(optsplit.OptsplitError, match="other rows"):  # tied rows are read twice
        drifting(frame, changed).optsplit.split("y ~ a", **arguments)


def test_rows_may_come_back_in_another_order():
    frame = regression().round(0).assign(row=np.arange(400))
    shuffled = spread(frame).map_partitions(lambda rows: rows.sample(frac=1), meta=frame[:0])
    train, test = shuffled.optsplit.split("y ~ a", test_size=0.2)
    assert sorted([*train.compute().row, *test.compute().row]) == list(range(400))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"method": "cadex"}, "cadex"),
        ({"formula": "y ~ bs(a, df=4)"}, "bs"),
        ({"target": "y", "estimator": object()}, "estimator"),
    ],
)
def test_what_cannot_be_distributed_is_refused_by_name(arguments, named):
    with pytest.raises(optsplit.OptsplitError, match=f"{named}.* cannot be distributed"):
        spread(regression()).optsplit.split(**arguments)
