import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import (
    collected,
    is_never_divided,
    labels_in,
    parts_of,
    public,
    regression,
    share_of_random,
    worst_proportion,
)


@pytest.mark.parametrize("validation", [None, 0.2])
def test_groups_stay_whole_sized_and_balanced(make, rng, validation):
    groups = (rng.random(3000) ** 2 * 200).astype(int)
    frame = regression(3000).assign(g=groups)
    frame[["a", "b"]] += rng.normal(0, 2, (200, 2))[groups]
    at_random = [(rng.permutation(200) < 40)[groups] for _ in range(12)]
    arguments = {"target": "y", "groups": "g", "test_size": 0.2, "validation": validation}
    splits = [parts_of(make(frame), **arguments, random_state=seed) for seed in range(4)]
    for parts in splits:
        assert is_never_divided(groups, parts) and (parts == "test").sum() == 600
    ours, theirs = (
        np.mean([share_of_random(frame[["a", "b"]], tested) for tested in each])
        for each in ([parts == "test" for parts in splits], at_random)
    )
    assert ours < 0.7 * theirs


@pytest.mark.parametrize(
    ("groups", "asked", "sizes"),
    [
        ([5520] + [1] * 2480, (0.1, 0.2), [5600, 800, 1600]),
        ([400, 310, 150, 90, 50], (90, 200), [710, 90, 200]),
    ],
)
def test_large_groups_leave_the_sizes_exact_where_they_can_be(make, groups, asked, sizes):
    frame = regression(sum(groups)).assign(g=np.repeat(np.arange(len(groups)), groups))
    result = make(frame).optsplit.split(groups="g", validation=asked[0], test_size=asked[1])
    assert [len(collected(part)) for part in result] == sizes and not result.notes


def test_group_sizes_are_as_near_as_any_subset(make, rng):
    for seed in range(12):
        sizes = rng.integers(1, 90, 7)
        frame = regression(sizes.sum()).assign(g=np.repeat(np.arange(7), sizes))
        sums = [sum(each) for n in range(1, 7) for each in itertools.combinations(sizes, n)]
        tested = (
            parts_of(make(frame), groups="g", test_size=50, random_state=seed) == "test"
        ).sum()
        assert abs(tested - 50) == np.abs(np.array(sums) - 50).min()


def test_large_integer_and_missing_groups(make):
    groups = pd.array([2**60 + i // 4 if i < 200 else None for i in range(400)], "Int64")
    parts = parts_of(make(regression().assign(g=groups)), groups="g", test_size=0.2)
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


def test_weights_balance_the_weighted_distribution(make, rng):
    frame = regression(800).assign(w=rng.lognormal(size=800))

    def gap(**arguments):
        shares = [
            frame.w
            * (
                parts_of(make(frame), "~ a + b", test_size=0.2, random_state=seed, **arguments)
                == "test"
            )
            for seed in range(6)
        ]
        return np.mean(
            [
                np.square((w / w.sum() - frame.w / frame.w.sum()) @ frame[["a", "b"]]).sum()
                for w in shares
            ]
        )

    assert gap(weights="w") < gap() / 5


@pytest.mark.parametrize("n", [2000, 7000])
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
    parts = labels_in(result.labelled())
    assert (parts[:300] == old.split).all()
    assert is_never_divided(frame.g, parts) and is_never_divided(frame.a, parts)
    assert "rows, because earlier labels are kept" in repr(result)


def test_a_class_that_lives_in_one_group_reaches_train(make):
    frame = regression().assign(g=np.arange(400) // 20, y=["rare"] * 20 + ["u", "v"] * 190)
    for seed in range(10):
        parts = parts_of(make(frame), target="y", groups="g", test_size=0.4, random_state=seed)
        assert parts[0] == "train" and (parts == "test").sum() == 160


def test_every_fold_gets_a_class_that_has_groups_enough(make):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(40), rng.integers(2, 30, 40))
        frame = regression(len(groups), seed).assign(g=groups, y=groups < 6)
        folds = make(frame).optsplit.folds(5, target="y", groups="g")
        tested = [collected(fold.test) for fold in folds]
        assert (
            all(rows.y.any() for rows in tested) and sum(rows.g.nunique() for rows in tested) == 40
        )


def test_a_constraint_that_binds_no_row_is_not_blamed(make):
    frame = regression().assign(g=np.arange(400) // 30, split=pd.array([None] * 400, "string"))
    notes = make(frame).optsplit.split(groups="g", keep="split", test_size=85).notes
    assert notes == ("The parts could not have 315 and 85 rows, because groups stay whole.",)


@pytest.mark.parametrize("arguments", [{"target": "y"}, {}])
def test_ordinary_equal_ratings_do_not_chain_the_groups_together(arguments):
    ratings = public("lme4", "InstEval")
    result = ratings.optsplit.split(groups="s", test_size=14_000, **arguments)
    assert len(result.test) == 14_000 and is_never_divided(ratings.s, result.labels)
