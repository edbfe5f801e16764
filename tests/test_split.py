import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import collected, labels_in, parts_of, regression, share_of_random, twice_measured

import optsplit


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_the_papers_example(backend):
    frame = optsplit.datasets.load_concrete(backend)
    result = frame.optsplit.split(target="compressive_strength")
    train, test = result
    assert (len(train), len(test), result.ratio.p) == (891, 139, 41)
    assert type(train) is type(frame) and list(train.dtypes) == list(frame.dtypes)
    assert repr(result).splitlines()[:3] == [
        "Split of 1,030 rows: train 891 (86.5%), test 139 (13.5%)",
        "  Testing 13.5% suits a model of 41 parameters (stepwise AIC kept 40 of 44 terms).",
        "  Response: compressive_strength (numeric)",
    ]


def test_parts_keep_any_index_and_the_row_order(rng):
    frame = regression().set_index(rng.integers(0, 20, 400))
    result = optsplit.split(frame, target="y", validation=True)
    for part, rows in zip(result, result.positions.values(), strict=True):
        pd.testing.assert_frame_equal(part, frame.iloc[np.sort(rows)])


@pytest.mark.parametrize(
    ("arguments", "sizes"),
    [
        ({"p": 16}, [320, 80]),
        ({"p": 16, "validation": True}, [256, 64, 80]),
        ({"test_size": 0.37}, [252, 148]),
        ({"test_size": 0.0001}, [399, 1]),
        ({"test_size": 0.9999}, [1, 399]),
        ({"test_size": 397}, [3, 397]),
        ({"test_size": 0.25, "validation": 7}, [293, 7, 100]),
        ({"test_size": 0.25, "validation": True}, [225, 75, 100]),
        ({"test_size": 0.3, "method": "random"}, [280, 120]),
        ({}, [327, 73]),
    ],
)
def test_sizes_are_exact(make, arguments, sizes):
    frame = make(regression())
    result = frame.optsplit.split(**arguments)
    parts = list(map(collected, result))
    assert list(map(len, parts)) == list(result.sizes.values()) == sizes and not result.notes
    assert sorted(pd.concat(parts).a) == sorted(regression().a)
    assert {type(part) for part in result} == {type(frame)}


@pytest.mark.parametrize("share", [0.02, 0.135, 0.2, 0.37, 0.5, 0.8])
@pytest.mark.parametrize("n", [500, 7000])
def test_balance_is_far_better_than_chance(share, n):
    frame = regression(n)
    tested = parts_of(frame, "~ .", test_size=share) == "test"
    assert share_of_random(frame, tested) < (0.45 if share < 0.1 else 0.27)


@pytest.mark.parametrize("n", [500, 7000])
def test_with_no_response_each_column_is_balanced_on_its_own(make, n):
    frame = regression(n)
    tested = parts_of(make(frame), test_size=0.2) == "test"
    assert max(share_of_random(frame[[name]], tested) for name in frame) < 0.2


@pytest.mark.parametrize("n", [500, 7000])
@pytest.mark.parametrize("has_classes", [False, True])
def test_with_a_response_the_predictors_are_still_balanced_together(make, n, has_classes):
    frame = regression(n).assign(y=lambda d: d.y > 0 if has_classes else d.y)
    tested = parts_of(make(frame), target="y", test_size=0.2) == "test"
    assert share_of_random(frame[["a", "b", "c"]], tested) < 0.4


@pytest.mark.parametrize("response", ["residual", "joint", "ignore"])
def test_the_response_is_balanced_unless_ignored(response, rng):
    frame = regression().assign(y=rng.normal(size=400))
    tested = [
        parts_of(frame, target="y", response=response, test_size=0.2, random_state=seed) == "test"
        for seed in range(20)
    ]
    imbalance = np.mean([share_of_random(frame[["y"]], each) for each in tested])
    assert (imbalance > 0.5) == (response == "ignore")


def chance_scores(frame, runs, arguments):
    """How often each row was tested, in standard errors from an equal chance."""
    labels = [frame.optsplit.split(**arguments, random_state=seed).labels for seed in range(runs)]
    share = np.mean(labels)
    return (np.mean(labels, axis=0) - share) / np.sqrt(share * (1 - share) / runs)


@pytest.mark.parametrize(
    "arguments",
    [
        {"test_size": 0.2},
        {"test_size": 0.37, "formula": "~ ."},
        {"test_size": 0.3, "strata": "s"},
        {"test_size": 0.2, "target": "y"},
        {"test_size": 0.3, "formula": "is_high ~ a + b", "strata": "s"},
    ],
)
def test_every_row_has_an_equal_chance_outliers_included(arguments):
    frame = regression(60).assign(s=np.arange(60) % 7, is_high=lambda d: d.c > 0.3)
    frame.loc[:2, "a"] = [9, -12, 30]
    scores = chance_scores(frame, 500, arguments)
    assert np.abs(scores).max() < 4.2 and np.square(scores).mean() < 1.6


@pytest.mark.parametrize("share", [0.03, 0.23])
def test_the_chances_are_equal_across_leaves_and_at_a_small_share(share):
    frame = regression(2700).assign(y=lambda d: d.y**3)
    scores = chance_scores(frame, 150, {"target": "y", "test_size": share})
    assert np.square(scores).mean() < 1.1
    for oddness in (frame.y.abs(), np.square(frame[["a", "b", "c"]]).sum(axis=1)):
        assert abs(scores[np.argsort(oddness)[-100:]].mean()) < 0.35  # 3.5 standard errors


@pytest.mark.parametrize(
    "arguments", [{}, {"target": "y", "strata": "s"}, {"target": "y", "groups": "g"}]
)
def test_rows_get_the_same_parts_in_any_order_library_and_thread_count(arguments, rng):
    frame = twice_measured(11_000).round(0).drop(columns="thing")
    frame = frame.assign(
        row_id=np.arange(len(frame)),
        s=rng.choice(["u", "v", None], len(frame)),
        g=rng.integers(0, 900, len(frame)),
    )
    expected = parts_of(frame, **arguments, n_jobs=1)
    order = rng.permutation(len(frame))
    for shuffled in (frame.iloc[order], pl.from_pandas(frame.iloc[order])):
        assert (parts_of(shuffled, **arguments, n_jobs=3) == expected[order]).all()


def test_random_state(make):
    frame = make(regression())
    states = (0, 0, 1, None, np.random.default_rng(1))
    first, again, other, fresh, generated = (
        parts_of(frame, random_state=state) for state in states
    )
    assert (first == again).all() and (other == generated).all()
    assert (first != other).any() and (first != fresh).any()


def test_label_adds_one_categorical_column(make):
    frame = make(regression())
    labelled = collected(frame.optsplit.label(target="y", column="part"))
    pd.testing.assert_frame_equal(labelled.drop(columns="part"), regression())
    assert labelled.part.dtype == "category"
    tested = collected(frame.optsplit.split(target="y").test)
    assert labelled.a[labelled.part == "test"].tolist() == tested.a.tolist()


def test_a_result_pickles(make):
    result = make(regression()).optsplit.split("y ~ log(abs(a)) + b")
    restored = pickle.loads(pickle.dumps(result))
    assert collected(restored.test).equals(collected(result.test)) and repr(restored) == repr(
        result
    )


def test_a_result_pickles_even_with_a_local_function_in_its_formula(make_local):
    def double(values):
        return 2 * values

    result = make_local(regression()).optsplit.split("y ~ double(a) + b")
    restored = pickle.loads(pickle.dumps(result))
    assert (
        collected(restored.test).equals(collected(result.test)) and restored.ratio == result.ratio
    )


def test_folds_partition_the_rows_and_are_balanced(make):
    frame = regression(503)
    folds = make(frame).optsplit.folds(7, "~ .")
    tested = np.array([labels_in(fold.labelled()) == "test" for fold in folds])
    assert (tested.sum(axis=0) == 1).all() and set(tested.sum(axis=1)) == {71, 72}
    assert [fold.sizes["test"] for fold in folds] == tested.sum(axis=1).tolist()
    assert max(share_of_random(frame, each) for each in tested) < 0.35


def test_the_accessor_shows_the_functions_signature():
    assert list(inspect.signature(regression().optsplit.split).parameters)[:2] == [
        "formula",
        "target",
    ]
    assert "rows that share a value" in regression().optsplit.label.__doc__


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "yy"}, "no column 'yy'. Did you mean 'y'"),
        ({"target": "y", "formula": "y ~ a"}, "formula and target"),
        ({"target": "y", "exclude": "y"}, "'y' is the response"),
        ({"test_size": 1.0}, "test_size must be"),
        ({"test_size": 400}, "none of the 400 rows"),
        ({"test_size": 0.6, "validation": 0.4}, "none of the 400 rows"),
        ({"test_size": 0.2, "p": 3}, "p and test_size"),
        ({"p": 0}, "p must be"),
        ({"method": "suport"}, "Did you mean 'support'"),
        ({"random_state": -1}, "random_state must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"degree": 2}, "degree needs a response"),
        ({"test_sise": 0.2}, "Did you mean 'test_size'"),
        ({"groups": np.arange(400)}, "takes a column name"),
        ({"method": "cadex", "groups": "a"}, "cannot honour groups"),
        ({"groups": "a:bb"}, "groups: there is no column 'bb'"),
        ({"weights": "zero"}, "'zero' is all zero"),
        ({"groups": "zero"}, "groups has 1 distinct value"),
        ({"time": "zero"}, "time has 1 distinct value"),
        ({"weights": "a"}, "'a' has missing, negative"),
        ({"keep": "a"}, "keep: column 'a' holds"),
        ({"target": "y", "degree": 200}, "candidate terms are more than the limit"),
    ],
)
def test_bad_arguments_name_their_cause(make, arguments, message):
    with pytest.raises(optsplit.OptsplitError, match=message):
        make(regression().assign(zero=0)).optsplit.split(**arguments)


def test_bad_frames_name_their_cause(make):
    for call, message in [
        (lambda: make(regression(1)).optsplit.split(), "Too few rows"),
        (lambda: make(regression(0)).optsplit.split(target="y"), "Too few rows"),
        (
            lambda: make(regression().assign(a=np.inf)).optsplit.split("y ~ a"),
            "'a' holds an infinite",
        ),
        (lambda: make(regression().assign(y=1)).optsplit.split(target="y"), "only one value"),
        (lambda: make(regression().assign(split=1)).optsplit.label(), "already has a column"),
        (lambda: optsplit.split(np.zeros((9, 2))), "not ndarray"),
        (lambda: pd.DataFrame(np.zeros((3, 20_001))).optsplit.split(), "20,001 columns"),
    ]:
        with pytest.raises(optsplit.OptsplitError, match=message):
            call()


@pytest.mark.parametrize(
    "alike",
    [
        pytest.param(lambda d: d, id="as they are"),
        pytest.param(lambda d: (d - d.min()) / (d.max() - d.min()), id="min-max scaled"),
        pytest.param(lambda d: d.rank() / 7, id="the same values in each"),
    ],
)
def test_the_order_of_the_columns_moves_no_row(make, rng, alike):
    frame = alike(regression()).assign(g=rng.choice(["u", "v"], 400), flag=rng.random(400) < 0.5)
    forward, backward = make(frame), make(frame[frame.columns[::-1]])
    assert (parts_of(backward, target="y") == parts_of(forward, target="y")).all()
