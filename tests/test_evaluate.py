import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import collected, regression
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import optsplit
from optsplit.evaluation.score.pairs import concordance


def classes(n=400, seed=0, labels=("no", "yes")):
    frame = regression(n, seed)
    return frame.assign(y=pd.qcut(frame.y, len(labels), labels=labels).astype(type(labels[0])))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("scoring", "oracle"),
    [
        (None, metrics.root_mean_squared_error),
        ("neg_mean_squared_error", metrics.mean_squared_error),
        ("mean_absolute_error", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
        ("neg_median_absolute_error", metrics.median_absolute_error),
    ],
)
def test_numbers_are_scored_as_scikit_learn_does(make_local, rng, scoring, oracle, weights):
    frame = regression().assign(w=rng.exponential(size=400))
    frame.loc[::20, "y"] = np.nan
    result = make_local(frame).optsplit.split("y ~ a + b + c", weights=weights)
    train, test = (collected(part) for part in result)
    model = LinearRegression().fit(train.dropna()[list("abc")], train.y.dropna())
    predicted, known = model.predict(test[list("abc")]), test.dropna()
    expected = oracle(
        known.y, predicted[test.y.notna()], sample_weight=known.w if weights else None
    )
    for given in (predicted, LinearRegression()):
        found = result.evaluate(given, scoring)
        assert found.estimate == pytest.approx(expected) and not found.metric.startswith("neg_")
        assert (
            (found.interval is None) == ("median" in found.metric) == ("No interval" in repr(found))
        )


@pytest.mark.parametrize("labels", [("no", "yes"), (10, 2), ("u", "v", "w")], ids=str)
@pytest.mark.parametrize(
    "scoring", [None, "accuracy", "neg_log_loss", "neg_brier_score", "f1_macro"]
)
def test_classes_are_scored_as_scikit_learn_does(make_local, labels, scoring):
    result = make_local(classes(labels=labels)).optsplit.split(target="y")
    train, test = (collected(part) for part in result)
    model = LogisticRegression().fit(train[list("abc")], train.y)
    name = scoring or ("roc_auc" if len(labels) == 2 else "accuracy")
    chances, codes = model.predict_proba(test[list("abc")]), model.classes_.searchsorted(test.y)
    if scoring == "neg_brier_score":  # whose scorer takes no text labels
        expected = metrics.brier_score_loss(codes, chances)
    else:
        expected = abs(metrics.get_scorer(name)(model, test[list("abc")], test.y))
    for given in (chances, chances[:, 1] if len(labels) == 2 else chances, LogisticRegression()):
        found = result.evaluate(given, scoring)
        assert (found.metric, found.estimate) == (
            name.removeprefix("neg_"),
            pytest.approx(expected, rel=1e-3),
        )


def test_concordance_and_its_influence_equal_a_count_of_pairs(rng):
    steps, scores = rng.integers(0, 37, 300), rng.integers(0, 20, 300)
    events, weights = rng.integers(0, 2, 300), rng.random(300)
    pairs = np.outer(events * weights, weights) * (steps[:, None] < steps)
    agreeing = pairs * (np.sign(scores[:, None] - scores) + 1) / 2
    surplus = (agreeing - pairs * agreeing.sum() / pairs.sum()) / pairs.sum()
    share, influence = concordance(steps, events, scores, weights)
    assert share == pytest.approx(agreeing.sum() / pairs.sum())
    assert influence == pytest.approx(300 * (surplus.sum(axis=0) + surplus.sum(axis=1)))


def test_a_survival_model_is_scored_by_its_risks(make_local, rng):
    frame = regression().assign(y=lambda d: np.exp(-d.y).round(1), event=rng.random(400) < 0.7)
    result = make_local(frame).optsplit.split("Surv(y, event) ~ .")
    y, event, risks = (collected(result.test)[name].to_numpy() for name in ("y", "event", "a"))
    pairs = event[:, None] & ((y[:, None] < y) | ((y[:, None] == y) & ~event))
    found = result.evaluate(risks)
    assert found.estimate == pytest.approx((pairs & (risks[:, None] > risks)).sum() / pairs.sum())
    assert found.interval[0] < found.estimate < found.interval[1] and 0.02 < result.margin < 0.06


def true_and_found(seed, **arguments):
    frame = regression(500, seed).eval("y = y - b * c")
    result = frame.optsplit.split(target="y", test_size=0.2, random_state=seed, **arguments)
    model = LinearRegression().fit(result.train[list("abc")], result.train.y)
    true = (1 + model.intercept_**2 + np.square(model.coef_ - [1, 0, 0]).sum()) ** 0.5
    return true, result.evaluate(model.predict(result.test[list("abc")])), result.margin


def test_intervals_cover_the_true_score_and_use_the_balance():
    widths = {}
    for method in ("support", "random"):
        true, found, margins = zip(
            *(true_and_found(seed, method=method) for seed in range(80)), strict=True
        )
        low, high = np.array([each.interval for each in found]).T
        assert ((low <= true) & (true <= high)).sum() >= 72
        assert np.median(margins) == pytest.approx(np.median(high - low) / 2, rel=0.15)
        widths[method] = np.median(high - low), np.median([each.equivalent_rows for each in found])
    assert widths["support"][0] < 0.6 * widths["random"][0]
    assert widths["support"][1] > 300 and widths["random"][1] == 100


@pytest.mark.parametrize("groups", [None, "g"])
def test_groups_and_copies_count_once(make_local, groups):
    once = regression().assign(g=np.arange(400))
    many = pd.concat([once] * 4)
    arguments = {
        "groups": groups,
        "duplicates": "independent" if groups else "auto",
        "test_size": 0.25,
    }
    errors = [
        make_local(each)
        .optsplit.split("y ~ a + b * c", **arguments)
        .evaluate(LinearRegression())
        .standard_error
        for each in (once, many)
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.2)


@pytest.mark.parametrize(
    "arguments", [{"time": "c"}, {"method": "duplex"}, {"response": "joint"}], ids=str
)
def test_a_split_with_no_valid_interval_gets_none(arguments):
    result = regression().optsplit.split(target="y", **arguments)
    found = result.evaluate(LinearRegression())
    assert found.estimate > 1 and found.note in repr(found)
    assert found.interval is found.standard_error is found.equivalent_rows is result.margin is None


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_a_perfect_score_on_few_rows_is_not_certain(scoring):
    result = classes(100).optsplit.split(target="y", test_size=20)
    low, high = result.evaluate(np.where(result.test.y == "yes", 0.9, 0.1), scoring).interval
    assert 0.6 < low < 0.85 and high == 1


def test_a_higher_level_widens_the_interval_of_a_pickled_fold():
    fold = pickle.loads(pickle.dumps(regression().optsplit.folds(4, target="y")[1]))
    narrow, wide = (
        fold.evaluate(LinearRegression(), level=level).interval for level in (0.5, 0.99)
    )
    assert wide[0] < narrow[0] < narrow[1] < wide[1]


@pytest.mark.parametrize(
    ("predict", "arguments", "message"),
    [
        (lambda test: test.y, {}, "not hard labels"),
        (lambda test: test.a > 0, {"scoring": "neg_log_loss"}, "not hard labels"),
        (lambda test: test.a, {"scoring": "neg_brier_score"}, "needs probabilities"),
        (lambda test: test.y.str.upper(), {"scoring": "accuracy"}, "not one of the classes"),
        (lambda test: test.a[1:], {}, "each of the 100 test rows"),
        (lambda test: test.a.where(test.b > 0), {}, "missing or infinite"),
        (lambda test: test[list("abc")], {}, "shape"),
        (lambda test: LogisticRegression, {}, "such as Ridge"),
        (lambda test: None, {}, "is NoneType"),
        (lambda test: test.a, {"scoring": "r2"}, "does not suit"),
        (lambda test: test.a, {"scoring": "rocauc"}, "Did you mean 'roc_auc'"),
        (lambda test: test.a, {"level": 95}, "between 0 and 1"),
    ],
)
def test_what_cannot_be_scored_is_refused(predict, arguments, message):
    result = classes().optsplit.split(target="y", test_size=100)
    with pytest.raises(optsplit.OptsplitError, match=message):
        result.evaluate(predict(result.test), **arguments)


def test_there_is_no_score_without_one_response_or_on_dask():
    result = regression().optsplit.split()
    assert result.margin is None
    with pytest.raises(optsplit.OptsplitError, match="one response"):
        result.evaluate(LinearRegression())
    spread = dd.from_pandas(regression(), 2).optsplit.split(target="y")
    assert "Expect" not in repr(spread)
    with pytest.raises(optsplit.OptsplitError, match="margin cannot be distributed"):
        spread.evaluate(LinearRegression())


@pytest.mark.parametrize("n", [2, 3, 5, 13, 40])
@pytest.mark.parametrize(
    "values", [[0.5, 1.5, 4.0], [True, False], ["u", "v", "w"], [1.0]], ids=str
)
def test_a_tiny_table_still_prints(n, values):
    result = regression(n).assign(y=np.resize(values, n)).optsplit.split(target="y", test_size=0.3)
    assert "nan" not in repr(result) and (result.margin is None or result.margin >= 0)


def test_one_wild_row_widens_the_interval_within_reason():
    frame = regression(40)
    frame.loc[0, "y"] = 60
    margins = [frame.optsplit.split("y ~ a", random_state=seed).margin for seed in range(12)]
    assert 0.3 < np.median(margins) <= max(margins) < 1000
