import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import (
    is_never_divided,
    parts_of,
    public,
    regression,
    share_of_random,
    twice_measured,
    worst_proportion,
)

import optsplit


@pytest.mark.parametrize("validation", [None, 0.2])
def test_groups_stay_whole_sized_and_balanced(make, rng, validation):
    groups = (rng.random(3000) ** 2 * 200).astype(int)
    frame = regression(3000).assign(g=groups)
    frame[["a", "b"]] += rng.normal(0, 2, (200, 2))[groups]
    whole = pd.Series(groups).map(pd.Series(rng.random(200) < 0.2))
    parts = parts_of(make(frame), target="y", groups="g", test_size=0.2, validation=validation)
    assert is_never_divided(groups, parts) and (parts == "test").sum() == 600
    assert share_of_random(frame[["a", "b"]], parts == "test") < share_of_random(
        frame[["a", "b"]], whole
    )


def test_group_sizes_are_as_near_as_any_subset(rng):
    for seed in range(25):
        sizes = rng.integers(1, 90, 7)
        frame = regression(sizes.sum()).assign(g=np.repeat(np.arange(7), sizes))
        sums = [sum(each) for n in range(1, 7) for each in itertools.combinations(sizes, n)]
        tested = len(frame.optsplit.split(groups="g", test_size=50, random_state=seed).test)
        assert abs(tested - 50) == np.abs(np.array(sums) - 50).min()


def test_large_integer_and_missing_groups():
    groups = pd.array([2**60 + i // 4 if i < 200 else None for i in range(400)], "Int64")
    parts = parts_of(regression().assign(g=groups), groups="g", test_size=0.2)
    assert is_never_divided(np.arange(200) // 4, parts[:200]) and (parts == "test").sum() == 80
    assert len(set(parts[200:])) == len(set(parts[:200])) == 2


@pytest.mark.parametrize("validation", [None, 0.17])
@pytest.mark.parametrize("n", [700, 9000])
def test_thin_strata_and_classes_are_both_within_one_row(make, rng, validation, n):
    frame = regression(n).assign(
        s=rng.choice(["u", "v", None], n), t=rng.geometric(0.05, n), y=rng.choice(list("pqr"), n)
    )
    parts = parts_of(
        make(frame), "y ~ a + b + c", strata=["s", "t"], test_size=0.23, validation=validation
    )
    assert worst_proportion(frame.s.map(str) + frame.t.map(str), parts) <= 1
    assert worst_proportion(frame.y, parts) <= 1
    assert share_of_random(frame[["a", "b", "c"]], parts == "test") < 0.7


@pytest.mark.parametrize("as_text", [False, True])
def test_time_cuts_in_order_and_keeps_ties_together(make, rng, as_text):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 100, 400), "D")
    parts = parts_of(
        make(regression().assign(t=days.astype(str) if as_text else days)),
        time="t",
        p=16,
        validation=True,
    )
    train, validation, test = (days[parts == part] for part in ("train", "validation", "test"))
    assert train.max() < validation.min() and validation.max() < test.min()
    assert abs(len(test) - 80) == min(abs((days >= day).sum() - 80) for day in days)


def test_time_and_groups_cut_between_groups_or_clash():
    frame = regression().assign(t=np.arange(400), g=np.arange(400) // 30, h=np.arange(400) % 30)
    result = frame.optsplit.split(time="t", groups="g", test_size=80)
    assert result.test.t.min() == 330 and "Sizes yielded to groups and time" in repr(result)
    with pytest.raises(optsplit.OptsplitError, match="groups and time clash"):
        frame.optsplit.split(time="t", groups="h")
    with pytest.raises(optsplit.OptsplitError, match="'01/02/2024', whose order"):
        frame.assign(t="01/02/2024").optsplit.split(time="t")


def test_weights_balance_the_weighted_distribution(make, rng):
    frame = regression(800).assign(w=rng.lognormal(size=800))

    def gap(**arguments):
        shares = [
            frame.w
            * (
                parts_of(make(frame), "~ a + b", test_size=0.2, random_state=seed, **arguments)
                == "test"
            )
            for seed in range(8)
        ]
        return np.mean(
            [
                np.square((w / w.sum() - frame.w / frame.w.sum()) @ frame[["a", "b"]]).sum()
                for w in shares
            ]
        )

    assert gap(weights="w") < gap() / 5


@pytest.mark.parametrize("noise", [0, 0.001, 0.02])
@pytest.mark.parametrize("n", [300, 8000])
def test_copies_and_near_copies_stay_together_by_default(make, noise, n):
    frame = twice_measured(n, noise if n < 1000 else noise / 4)
    things = frame.pop("thing")
    frame = make(frame.assign(id=np.arange(2 * n)))
    parts = parts_of(frame, target="y", test_size=0.2)
    assert is_never_divided(things, parts) and (parts == "test").sum() == 0.4 * n
    assert not is_never_divided(things, parts_of(frame, target="y", duplicates="independent"))


def test_copies_join_groups():
    frame = twice_measured(200).assign(g=np.arange(400) // 2)
    parts = parts_of(frame, exclude="thing", groups="g")
    assert is_never_divided(frame.thing, parts) and is_never_divided(frame.g, parts)


def test_a_discrete_table_splits_evenly_unless_told_otherwise(make, rng):
    frame = pd.DataFrame(rng.integers(0, 3, (900, 3)), columns=list("abc"))
    cells = frame @ [9, 3, 1]
    assert worst_proportion(cells, parts_of(make(frame), "~ .", test_size=0.2)) <= 1.5
    assert is_never_divided(cells, parts_of(make(frame), duplicates="together"))
    assert not public("AER", "CPSSW8").optsplit.split(test_size=0.2).notes


@pytest.mark.parametrize("n", [600, 7000])
def test_new_rows_restore_size_and_balance_around_kept_ones(make, n):
    frame = regression(n)
    is_old, tilted = frame.index < n // 2, frame.a.rank(pct=True) * (frame.index % 2 == 0) > 0.8
    frame["split"] = pd.Series(np.where(tilted, "test", "train")).where(is_old)
    parts = parts_of(make(frame), keep="split", test_size=0.3)
    assert (parts[is_old] == frame.split[is_old]).all() and (parts == "test").sum() == 0.3 * n
    alone = np.append(
        tilted[is_old], parts_of(frame[~is_old].drop(columns="split"), test_size=0.5) == "test"
    )
    assert share_of_random(frame[["a"]], parts == "test") < share_of_random(frame[["a"]], alone) / 3


def test_keep_outranks_sizes_and_draws_copies_and_groups_after_it(make):
    old = regression(300).assign(g=np.arange(300) // 3).optsplit.label(groups="g", test_size=0.5)
    new = pd.concat(
        [old[:60].assign(g=np.arange(60) + 1000), regression(60, 1).assign(g=np.arange(60))]
    )
    frame = pd.concat([old, new.assign(split=None)]).astype({"split": object})
    result = make(frame).optsplit.split(keep="split", groups="g", p=100)
    assert ((result.labels[:300] == 1) == (old.split == "test")).all()
    assert is_never_divided(frame.g, result.labels) and is_never_divided(frame.a, result.labels)
    assert "Sizes yielded to keep" in repr(result)


def test_rows_later_than_a_kept_test_row_are_tested():
    frame = regression().assign(t=np.arange(400))
    frame["split"] = frame[:300].optsplit.label(time="t", test_size=60).split
    assert (parts_of(frame, time="t", keep="split", test_size=0.2)[240:] == "test").all()


def test_a_class_that_lives_in_one_group_reaches_train():
    frame = regression().assign(g=np.arange(400) // 20, y=["rare"] * 20 + ["u", "v"] * 190)
    for seed in range(20):
        result = frame.optsplit.split(target="y", groups="g", test_size=0.4, random_state=seed)
        assert "rare" in set(result.train.y) and len(result.test) == 160


@pytest.mark.parametrize("arguments", [{"target": "y"}, {}])
def test_ordinary_equal_ratings_do_not_chain_the_groups_together(arguments):
    ratings = public("lme4", "InstEval")
    result = ratings.optsplit.split(groups="s", test_size=14_000, **arguments)
    assert len(result.test) == 14_000 and is_never_divided(ratings.s, result.labels)
