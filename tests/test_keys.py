"""What the columns named by groups and time mean."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import collected, is_never_divided, labels_in, parts_of, regression, spread

import optsplit

STEPS = np.arange(400) * 7 % 40
LONG = {
    "decimal": pa.array([Decimal(f"0.{10**24 + step}") for step in STEPS.tolist()]),
    "whole decimal": pa.array([Decimal(10**29 + step) for step in STEPS.tolist()]),
    "unsigned": pa.array([2**64 - 40 + step for step in STEPS.tolist()], pa.uint64()),
    "nanoseconds": pa.array(1_700_000_000 * 10**9 + STEPS, pa.timestamp("ns")),
    "text of nanoseconds": pa.array([f"2024-01-01T00:00:00.{step:09}" for step in STEPS]),
}


def test_rows_that_share_a_value_in_any_column_stay_together(make, rng):
    city = np.arange(600) // 10
    user = pd.array(city * 9 + rng.integers(0, 3, 600), "Int64")
    frame = regression(600).assign(user=user, item=(city * 9 + np.arange(600) % 2).astype(str))
    frame.loc[::50, "user"] = None
    result = make(frame).optsplit.split(target="y", groups=["user", "item"], test_size=0.2)
    parts, has_user = labels_in(result.labelled()), frame.user.notna().to_numpy()
    assert is_never_divided(frame.item, parts)
    assert is_never_divided(frame.user[has_user], parts[has_user])
    linked = np.arange(600)
    for name in ["user", "item"] * 10:
        linked = np.fmin(linked, pd.Series(linked).groupby(frame[name]).transform("min"))
    assert result.notes == (f"Shared values link the rows into {len(set(linked))} groups.",)


def test_crossed_columns_are_refused_with_the_combination_as_a_way_out(make, rng):
    frame = regression().assign(user=rng.integers(0, 12, 400), item=rng.integers(0, 12, 400))
    with pytest.raises(optsplit.OptsplitError, match=r"into 1 group.*groups='user:item'"):
        make(frame).optsplit.split(groups=["user", "item"])
    parts = parts_of(make(frame), groups="user:item")
    assert is_never_divided(frame.user * 12 + frame.item, parts)
    assert not is_never_divided(frame.user, parts) and not is_never_divided(frame.item, parts)
    few = frame.assign(item=frame.user // 3)
    assert "4 groups. To keep only" in repr(make(few).optsplit.split(groups=["user", "item"]))
    named = frame.assign(**{"user:item": STEPS})
    assert is_never_divided(STEPS, parts_of(make(named), groups="user:item"))


@pytest.mark.parametrize("name", LONG)
def test_values_too_long_for_a_float_stay_distinct(make, name):
    frame = make(regression().assign(k=LONG[name].to_pandas()))
    parts = parts_of(frame, target="y", groups="k", test_size=0.2)
    assert is_never_divided(STEPS, parts) and (parts == "test").sum() == 80
    assert ((parts_of(frame, time="k", test_size=0.2) == "test") == (STEPS >= 32)).all()


@pytest.mark.parametrize("base", [10**19, 10**38 + 12345])
def test_integers_beyond_64_bits_stay_distinct(base):
    ids = [base * 3 // 2 + step for step in STEPS.tolist()]
    as_objects = regression().assign(k=pd.Series(ids, dtype=object))
    as_int128 = pl.from_pandas(regression()).with_columns(k=pl.Series(ids, dtype=pl.Int128))
    for frame in (as_objects, spread(as_objects), as_int128, as_int128.lazy()):
        result = frame.optsplit.split(groups="k", test_size=0.2)
        assert is_never_divided(STEPS, labels_in(result.labelled())) and not result.notes


@pytest.mark.parametrize("wrap", [pd.DataFrame, spread])
def test_a_level_of_the_index_can_be_named(wrap):
    indexed = regression().assign(t=STEPS, g=np.arange(400) // 8).set_index("t")
    assert ((parts_of(wrap(indexed), time="t", test_size=0.2) == "test") == (STEPS >= 32)).all()
    assert is_never_divided(STEPS, parts_of(wrap(indexed), groups="t"))
    both = indexed.set_index("g", append=True)
    assert is_never_divided(indexed.g, parts_of(both, groups="g"))
    assert "group of 'g'" in optsplit.assess(both[:300], both[300:], groups="g").warnings[0]


@pytest.mark.parametrize("as_text", [False, True])
def test_time_cuts_in_order_and_keeps_ties_together(make, rng, as_text):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 100, 400), "D")
    frame = regression().assign(t=days.astype(str) if as_text else days)
    parts = parts_of(make(frame), time="t", p=16, validation=True)
    train, validation, test = (days[parts == part] for part in ("train", "validation", "test"))
    assert train.max() < validation.min() and validation.max() < test.min()
    assert abs(len(test) - 80) == min(abs((days >= day).sum() - 80) for day in days)


def test_the_cut_is_found_among_more_times_than_are_gathered(make, rng, monkeypatch):
    monkeypatch.setattr("optsplit.constraints.timeline.MOST_MOMENTS", 16)
    order = rng.permutation(3000)
    parts = parts_of(
        make(regression(3000).assign(t=order**3)), time="t", test_size=617, validation=3
    )
    assert (parts == np.repeat(["train", "validation", "test"], [2380, 3, 617])[order]).all()


def test_time_and_groups_cut_between_groups_or_clash(make):
    frame = make(regression().assign(t=np.arange(400), g=np.arange(400) // 30, h=STEPS))
    result = frame.optsplit.split(time="t", groups="g", test_size=80)
    assert collected(result.test).t.tolist() == list(range(330, 400))
    assert result.notes == (
        "The parts could not have 320 and 80 rows, because groups stay whole and the parts "
        "follow each other in time.",
    )
    with pytest.raises(optsplit.OptsplitError, match="groups and time clash"):
        frame.optsplit.split(time="t", groups="h")


@pytest.mark.parametrize(
    "months", [[f"2023.{at}" for at in range(8, 13)], [*"dcbae"], [3, 1, 2, 9, 0]]
)
def test_time_follows_a_declared_order(months):
    frame = regression().assign(t=pd.Categorical.from_codes(STEPS // 8, months, ordered=True))
    enum = pl.from_pandas(frame.astype({"t": str})).cast({"t": pl.Enum(list(map(str, months)))})
    for each in (frame, spread(frame.sort_values("t")), enum, enum.lazy()):
        test = collected(each.optsplit.split(time="t", test_size=0.2).test)
        assert set(test.t.astype(str)) == {str(months[-1])}


def test_partitions_that_declare_different_orders_are_refused():
    def piece(levels):
        return regression().assign(t=pd.Categorical.from_codes(STEPS % 2, levels, ordered=True))

    frame = dd.from_map(piece, [["u", "v"], ["v", "u"]], enforce_metadata=False)
    with pytest.raises(optsplit.OptsplitError, match="different categories"):
        frame.optsplit.split(time="t")


def test_time_as_text_is_in_the_right_order_or_refused(make):
    months = regression().assign(t=[f"2024.{8 + step // 8}" for step in STEPS])
    assert ((parts_of(make(months), time="t", test_size=0.2) == "test") == (STEPS >= 32)).all()
    for text in ("01312024", "01/02/2024", "now"):
        with pytest.raises(optsplit.OptsplitError, match=f"'{text}', whose order"):
            make(months.assign(t=[text, "2023-12-31"] * 200)).optsplit.split(time="t")


def test_missing_times_train_and_are_counted(make):
    frame = regression().assign(t=np.where(STEPS >= 38, np.nan, STEPS))
    result = make(frame).optsplit.split(time="t", test_size=0.2)
    assert sorted(set(collected(result.test).t)) == list(range(30, 38))
    assert result.notes == ("Counted as the earliest, for lack of a time: 20 rows.",)


def test_with_time_the_sizes_count_the_rows_that_have_a_response(make):
    frame = regression().assign(t=np.arange(400), y=lambda d: d.y.where(d.index < 300))
    result = make(frame).optsplit.split(target="y", time="t", test_size=0.2)
    assert collected(result.test).t.tolist() == list(range(240, 400))
    assert result.notes == (
        "The sizes leave aside 100 rows without a response. The rest divide into 240 and 60.",
    )


def test_a_kept_test_part_grows_in_time_until_it_is_rolled_forward(make):
    frame = regression().assign(t=np.arange(400))
    frame["split"] = frame[:300].optsplit.label(time="t", test_size=60).split
    arguments = {"time": "t", "keep": "split", "test_size": 0.2}
    result = make(frame).optsplit.split(**arguments)
    assert collected(result.test).t.tolist() == list(range(240, 400))
    assert "To roll it forward, clear the labels that are not 'train'" in result.notes[-1]
    rolled = make(frame.assign(split=frame.split.where(frame.split == "train")))
    result = rolled.optsplit.split(**arguments)
    assert collected(result.test).t.tolist() == list(range(320, 400)) and not result.notes
