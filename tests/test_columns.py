import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import (
    collected,
    labels_in,
    parts_of,
    public,
    regression,
    share_of_random,
    worst_proportion,
)

import optsplit

STEPS = [None if i % 11 == 0 else i * 37 % 50 for i in range(300)]


def mapped(function):
    return [None if step is None else function(step) for step in STEPS]


NUMBERS = {
    "integer": pa.array(STEPS, pa.int16()),
    "huge integer": pa.array(mapped(lambda v: 2**62 + v * 2**50), pa.uint64()),
    "float32": pa.array(mapped(lambda v: v / 7), pa.float32()),
    "decimal": pa.array(mapped(lambda v: Decimal(v) / 100)),
    "date": pa.array(mapped(lambda v: dt.date(2020, 1, 1) + dt.timedelta(v))),
    "zoned": pa.array(mapped(lambda v: v * 10**9 + 1), pa.timestamp("us", "Asia/Tokyo")),
    "naive": pa.array(mapped(lambda v: v * 10**12), pa.timestamp("ns")),
    "time": pa.array(mapped(lambda v: dt.time(3, v))),
    "duration": pa.array(mapped(lambda v: dt.timedelta(hours=v))),
}
CATEGORIES = {
    "boolean": pa.array(mapped(lambda v: v > 20)),
    "text": pa.array(mapped(lambda v: "éaZ"[v % 3])),
    "dictionary": pa.array(mapped(lambda v: "éaZ"[v % 3])).dictionary_encode(),
    "binary": pa.array(mapped(lambda v: bytes([v % 3]))),
}


@pytest.mark.parametrize("name", [*NUMBERS, *CATEGORIES])
def test_every_dtype_gives_one_split_however_it_is_held(name):
    y = np.array([25 if step is None else step for step in STEPS]) + np.sin(np.arange(300))
    table = pa.table({"x": (NUMBERS | CATEGORIES)[name], "y": y})
    frames = [
        pl.from_arrow(table),
        table.to_pandas(),
        table.to_pandas(types_mapper=pd.ArrowDtype),
        pd.DataFrame({"x": pd.Series(table["x"].to_pylist(), dtype=object), "y": y}),
        table.to_pandas(integer_object_nulls=True).convert_dtypes(),
    ]
    results = [optsplit.split(frame, target="y", degree=1, criterion=None) for frame in frames]
    assert {result.ratio.p for result in results} == {2 if name in (*NUMBERS, "boolean") else 3}
    assert len({result.labels.tobytes() for result in results}) == 1


def test_unused_levels_and_enums_change_nothing(rng):
    frame = regression().assign(g=rng.choice(["v", "u"], 400))
    categorical = frame.astype({"g": pd.CategoricalDtype(["z", "v", "u"])})
    enum = pl.from_pandas(frame).cast({"g": pl.Enum(["z", "v", "u"])})
    assert (
        len(
            {
                optsplit.split(each, target="y").labels.tobytes()
                for each in (frame, categorical, enum)
            }
        )
        == 1
    )


def test_nan_and_null_are_alike_in_polars():
    frame = pl.from_pandas(regression()).with_columns(a=pl.when(pl.col("a") < 1).then("a"))
    assert (
        parts_of(frame, target="y") == parts_of(frame.fill_null(float("nan")), target="y")
    ).all()


def test_repeated_numeric_and_tuple_names():
    values = regression().to_numpy()
    expected = parts_of(regression(), target="y")
    tuples = pd.MultiIndex.from_product([["u", "v"], [1, 2]])
    for names, target in ((["a", "a", "a", "y"], "y"), ([3, 2, 1, 0], 0), (tuples, ("v", 2))):
        assert (
            pd.DataFrame(values, columns=names).optsplit.split(target=target).labels
            == (expected == "test")
        ).all()
    with pytest.raises(optsplit.OptsplitError, match="several columns are named 'a'"):
        pd.DataFrame(values, columns=list("aaby")).optsplit.split(target="a")


def test_useless_columns_are_carried_and_ordinary_ones_are_not(make, rng):
    frame = regression().assign(
        same=1,
        empty=np.nan,
        line=rng.permutation(400),
        customer_id=rng.choice(10**6, 400, replace=False),
        code=[f"c{i}" for i in range(400)],
        remark=[f"it was fine on day {i % 150}" for i in range(400)],
        tags=[[i] for i in range(400)],
        income=rng.choice(10**6, 400, replace=False),
        shop_id=rng.integers(0, 9, 400),
    )
    assert make(frame).optsplit.split(target="y").carried == {
        "same": "constant",
        "empty": "constant",
        "line": "row counter",
        "customer_id": "identifier",
        "code": "identifier",
        "remark": "free text",
        "tags": "nested values",
    }


def test_earlier_labels_are_carried_with_a_pointer_to_keep(make):
    frame = regression().assign(old=["train", "train", "test", None] * 100)
    result = make(frame).optsplit.split(target="y")
    assert "keep" in result.carried["old"] and "old" not in " ".join(result.ratio.terms)
    assert (parts_of(make(frame), target="y") == parts_of(make(regression()), target="y")).all()


def test_ten_thousand_levels_do_not_drown_the_other_columns(rng):
    frame = regression(40_000).assign(shop=rng.integers(0, 10_000, 40_000).astype(str))
    result = frame.optsplit.split(target="y")
    gaps = (result.test[["a", "b", "c"]].mean() - result.train[["a", "b", "c"]].mean()).abs()
    assert gaps.max() < 0.5 / np.sqrt(len(result.test)) and not result.carried


def test_missingness_is_balanced_and_missing_responses_are_shared(make, rng):
    frame = regression(1000).mask(rng.random((1000, 4)) < 0.2)
    parts = parts_of(make(frame), target="y", test_size=0.2)
    assert share_of_random(frame[["a", "b", "c"]].isna(), parts == "test") < 0.15
    assert worst_proportion(frame.y.isna(), parts) <= 1


@pytest.mark.parametrize("validation", [None, True])
def test_classes_are_in_proportion_and_all_reach_train(make, validation):
    y = np.repeat(list("abcdefg"), [200, 120, 67, 9, 2, 1, 1])
    frame = make(regression().assign(y=y))
    for seed in range(8):
        parts = parts_of(frame, target="y", p=4, validation=validation, random_state=seed)
        assert worst_proportion(y, parts) <= 1 and set(y[parts == "train"]) == set(y)


def test_the_result_says_which_responses_are_classes(make):
    frame = make(regression().assign(two=np.arange(400) % 2 * 5, three=np.arange(400) % 3))
    found = frame.optsplit.split("two + three + C(three) ~ a").responses
    assert found == {"two": "classes", "three": "numeric", "C(three)": "classes"}


def test_a_few_rows_of_unseen_levels_move_but_many_are_listed(make, rng):
    few = make(regression(2000).assign(g=[*"wxy", *rng.choice(["u", "v"], 1997)]))
    for seed in range(8):
        result = few.optsplit.split(target="y", test_size=0.25, random_state=seed)
        train = collected(result.train)
        assert set(train.g) == set("uvwxy") and len(train) == 1500 and not result.unseen_levels
    result = make(
        regression(2000).assign(g=rng.integers(0, 1000, 2000).astype(str))
    ).optsplit.split(target="y")
    train, test = map(collected, result)
    assert set(result.unseen_levels["g"]) == set(test.g) - set(train.g) != set()


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("ames", "Sale_Price"),
        ("credit_data", "Status"),
        ("penguins", "species"),
        ("cells", "class"),
        ("meats", ["water", "fat", "protein"]),
    ],
)
def test_public_data_splits_well_by_default(name, target):
    result = public("modeldata", name).optsplit.split(target=target)
    report = result.report()
    assert result.ratio.p > 2 and report.relative_to_random < 0.9
    assert not [warning for warning in report.warnings if "copy" in warning]


def test_numbers_and_dates_left_as_text_are_read_as_what_they_are(make):
    typed = regression().assign(day=pd.date_range("2020", periods=400)).round({"a": 3})
    typed.loc[250::30, "a"] = np.nan
    text = typed.assign(a=typed.a.astype(str).fillna(" "), day=typed.day.astype(str))
    ours, expected = (make(each).optsplit.split(target="y") for each in (text, typed))
    assert not ours.carried and ours.ratio.terms == expected.ratio.terms
    assert (labels_in(ours.labelled()) == labels_in(expected.labelled())).all()
    assert set(collected(ours.train).a) <= set(text.a)


def test_digits_made_text_on_purpose_stay_text(make):
    frame = regression().assign(
        code=[str(n * 7) for n in range(400)], kind=["1", "2", "3", "4"] * 100
    )
    assert make(frame).optsplit.split(target="y").carried == {"code": "identifier"}
    assert make(frame).optsplit.optimal_ratio("y ~ kind", criterion=None).p == 4


def test_a_repeating_id_is_a_category_unless_a_formula_names_it(make):
    frame = make(regression()[["a", "y"]].assign(id=np.arange(400) // 40))
    assert frame.optsplit.optimal_ratio(target="y", degree=1, criterion=None).p == 11
    assert frame.optsplit.optimal_ratio("y ~ a + id", criterion=None).p == 3
