import numpy as np
import pandas as pd
import pytest
from helpers import (
    is_never_divided,
    labels_in,
    parts_of,
    public,
    regression,
    sentences,
    twice_measured,
    worst_proportion,
)

import optsplit
from optsplit.sklearn import SupportKFold, train_test_split

THINGS = np.r_[np.arange(600), np.arange(300)]  # the last 300 rows copy the first
IS_COPY = np.arange(900) >= 600


def customers():
    rng = np.random.default_rng(0)
    columns = {
        "score": rng.normal(size=600).round(2),
        "age": rng.integers(18, 90, 600),
        "colour": rng.choice(["red", "green", "blue"], 600),
        "spent": rng.lognormal(size=600).round(2),
        "visits": rng.integers(0, 1000, 600),
        "y": rng.choice(["u", "v"], 600),
    }
    return pd.DataFrame(columns).iloc[THINGS].reset_index(drop=True)


def reviews():
    frame = pd.DataFrame({"text": sentences(600), "y": ["good", "bad"] * 300})
    return frame.iloc[THINGS].reset_index(drop=True)


def n_divided(things, parts):
    return (pd.Series(parts).groupby(np.asarray(things)).nunique() > 1).sum()


@pytest.mark.parametrize("noise", [0, 0.001, 0.02])
@pytest.mark.parametrize("n", [300, 8000])
def test_copies_and_near_copies_stay_together_by_default(make, noise, n):
    frame = twice_measured(n, noise if n < 1000 else noise / 4)
    things = frame.pop("thing")
    frame = make(frame.assign(id=np.arange(2 * n)))
    parts = parts_of(frame, target="y", test_size=0.2)
    assert is_never_divided(things, parts) and (parts == "test").sum() == 0.4 * n
    assert not is_never_divided(things, parts_of(frame, target="y", duplicates="independent"))


def test_copies_join_groups(make):
    frame = twice_measured(200).assign(g=np.arange(400) // 2)
    parts = parts_of(make(frame), exclude="thing", groups="g")
    assert is_never_divided(frame.thing, parts) and is_never_divided(frame.g, parts)


def test_a_discrete_table_splits_evenly_unless_told_otherwise(make, rng):
    frame = pd.DataFrame(rng.integers(0, 3, (900, 3)), columns=list("abc"))
    cells = frame @ [9, 3, 1]
    assert worst_proportion(cells, parts_of(make(frame), "~ .", test_size=0.2)) <= 1.5
    assert is_never_divided(cells, parts_of(make(frame), duplicates="together"))


def test_a_crowd_of_equal_rows_stays_together_when_asked(make, monkeypatch):
    monkeypatch.setattr("optsplit.distributed.moving.BUCKET_CELLS", 1000)  # the crowd fills ten
    frame = regression(4000)
    frame.iloc[np.arange(4000) % 5 < 3] = 0.0
    result = make(frame).optsplit.split(test_size=0.2, duplicates="together")
    assert result.notes == ("2,399 copies or near-copies stay with their originals.",)
    assert is_never_divided(frame.a, labels_in(result.labelled())) and result.sizes["test"] == 800


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"groups": "chain"}, "groups stay whole"),
        ({"time": "t"}, "the parts follow each other in time"),
    ],
)
def test_copies_that_yield_are_counted_truly(make, arguments, cause):
    frame = twice_measured(300).assign(
        chain=(np.arange(600) + np.arange(600) // 300 * 5) // 10 % 30
    )
    frame["t"] = np.arange(600)
    result = make(frame).optsplit.split("y ~ a + b + c", test_size=0.2, **arguments)
    parts = pd.Series(labels_in(result.labelled()))
    divided = (parts.groupby(frame.thing).nunique() > 1).sum()
    assert result.notes == (f"Copies are divided in {divided} cases, because {cause}.",)


@pytest.mark.parametrize("duplicates", ["auto", "together"])
def test_equal_texts_stay_together_and_their_classes_are_shared_out(make, duplicates):
    frame = reviews()
    parts = parts_of(make(frame), target="y", test_size=0.2, duplicates=duplicates)
    assert is_never_divided(THINGS, parts) and worst_proportion(frame.y, parts) <= 2


def test_equal_nested_values_stay_together(make):
    frame = reviews()
    frame = frame.assign(text=[text.split()[: 5 + len(text) % 4] for text in frame.text])
    parts = parts_of(make(frame), target="y", test_size=0.2)
    assert is_never_divided(THINGS, parts) and (parts == "test").sum() == 180


CHANGES = {
    "load time": lambda frame: frame.assign(t=pd.date_range("2020", periods=900, freq="min")),
    "case": lambda frame: frame.assign(colour=frame.colour.mask(IS_COPY, frame.colour.str.upper())),
    "missing cell": lambda frame: frame.assign(score=frame.score.mask(IS_COPY)),
    "label": lambda frame: frame.assign(y=frame.y.mask(IS_COPY, frame.y.map({"u": "v", "v": "u"}))),
}


@pytest.mark.parametrize("target", ["y", None])
@pytest.mark.parametrize("change", CHANGES)
def test_copies_that_differ_in_one_column_stay_together(make, change, target):
    assert is_never_divided(THINGS, parts_of(make(CHANGES[change](customers())), target=target))


def test_texts_that_differ_in_case_spacing_or_a_word_stay_together(make):
    frame = reviews()
    edited = frame.text.str.replace(r"^\w+", "hello", regex=True).str.replace(" ", "  ").str.upper()
    result = make(frame.assign(text=frame.text.mask(IS_COPY, edited))).optsplit.split(target="y")
    assert result.notes == ("300 copies or near-copies stay with their originals.",)
    assert is_never_divided(THINGS, labels_in(result.labelled()))


def test_texts_with_a_common_opening_are_no_copies(make):
    texts = [f"Dear customer, thank you for writing. {text}" for text in sentences(2000)]
    assert not make({"text": texts, "y": ["u", "v"] * 1000}).optsplit.split(target="y").notes


def test_a_chain_of_edits_is_not_one_large_set(make):
    words = " ".join(sentences(30)).split()
    texts = [" ".join(words[start : start + 60]) for start in range(500)]
    parts = parts_of(make({"text": texts, "y": ["u", "v"] * 250}), target="y", test_size=0.2)
    assert (parts == "test").sum() == 100 and 0 < (parts[:250] == "test").sum() < 100


def test_a_formula_names_the_columns_that_are_searched(make):
    frame = customers()
    assert not make(frame[:600]).optsplit.split("y ~ colour").notes
    assert is_never_divided(THINGS, parts_of(make(frame), "y ~ colour"))
    frame = frame.assign(u=np.arange(900.0) ** 0.5, v=np.arange(900.0) ** 0.3)
    assert is_never_divided(THINGS, parts_of(make(frame), "y ~ score + age + spent + visits"))


def test_a_crowd_of_equal_rows_is_shared_out_while_copies_stay_together(make):
    frame = regression(4000)
    frame.iloc[np.arange(4000) % 5 < 3] = 0.0
    things = np.r_[np.arange(4000), np.flatnonzero(frame.a)[:400]]
    frame = frame.iloc[things].reset_index(drop=True)
    parts = parts_of(make(frame), target="y", test_size=0.2)
    assert is_never_divided(things, parts) and worst_proportion(frame.a == 0, parts) <= 3


def test_only_the_repeats_of_rare_values_are_copies(make):
    wages = public("AER", "CPSSW8")
    is_rare = wages.groupby("earnings").earnings.transform("size") == 1
    things = np.r_[wages.index, wages.index[is_rare]]
    frame = wages.iloc[things].reset_index(drop=True)
    parts = parts_of(make(frame), target="earnings", test_size=0.2, method="random")
    assert n_divided(things, parts) < 0.01 * is_rare.sum()  # by chance, 32%
    assert n_divided(frame.groupby(list(frame)).ngroup(), parts) > 1000


@pytest.mark.parametrize(
    ("package", "name", "target"),
    [
        ("DAAG", "psid1", "re78"),
        ("wooldridge", "charity", "gift"),
        ("wooldridge", "crime1", "narr86"),
    ],
)
def test_ordinary_rows_are_left_alone(package, name, target):
    parts = public(package, name).optsplit.split(target=target, test_size=0.2)
    assert optsplit.assess(*parts, target=target).relative_to_random < 0.6


@pytest.mark.parametrize("n", [200, 513, 5000])
@pytest.mark.parametrize("digits", [1, 2, 8])
def test_noise_has_at_most_a_stray_pair(n, digits):
    frames = (regression(n, seed).round(digits) for seed in range(5))
    notes = [note for frame in frames for note in frame.optsplit.split(target="y").notes]
    assert set(notes) <= {"1 copy or near-copy stays with its original."}


@pytest.mark.parametrize("target", ["y", None])
def test_copies_stay_together_in_a_design_whose_every_value_is_common(make, rng, target):
    design = pd.MultiIndex.from_product(
        [range(8), range(9), range(10)], names=list("abc")
    ).to_frame(index=False)
    design["y"] = rng.integers(0, 30, 720)
    things = np.r_[np.arange(720), np.arange(0, 720, 9)]
    assert is_never_divided(
        things, parts_of(make(design.iloc[things].reset_index(drop=True)), target=target)
    )


def test_a_column_that_is_often_zero_does_not_hide_copies(concrete):
    report = optsplit.assess(concrete[:800], concrete[700:800], target="compressive_strength")
    assert "near-copy of 100 test rows" in report.warnings[0]


def test_together_is_refused_if_it_leaves_no_split(make):
    frame = pd.DataFrame({"x": [0.0] * 99 + [1.0], "y": 1.0})
    with pytest.raises(optsplit.OptsplitError, match="duplicates"):
        make(frame).optsplit.split(test_size=0.3, duplicates="together")


def test_assess_finds_copied_texts(make_local):
    frame = reviews()[:600]
    report = optsplit.assess(make_local(frame), make_local(frame.head(200)), target="y")
    assert any("near-copy of 200 test rows" in warning for warning in report.warnings)
    assert not optsplit.assess(
        make_local(frame[:400]), make_local(frame[400:]), target="y"
    ).warnings


def test_folds_and_scikit_learn_keep_the_same_copies():
    frame = CHANGES["missing cell"](customers())
    for fold in frame.optsplit.folds(3, target="y"):
        assert not set(THINGS[fold.train.index]) & set(THINGS[fold.test.index])
    for train, test in SupportKFold(3).split(frame.drop(columns="y"), frame.y):
        assert not set(THINGS[train]) & set(THINGS[test])


def test_predictors_that_only_spell_the_class_are_no_copies():
    y = np.arange(1000) % 10
    *_, tested = train_test_split(np.eye(10)[y], y, stratify=y, test_size=0.2)
    assert np.bincount(tested).tolist() == [20] * 10
