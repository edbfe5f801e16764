from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn
import threadpoolctl
from helpers import collected, eager, regression
from sklearn.compose import make_column_transformer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer, max_error, r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import optsplit


@pytest.mark.parametrize(
    "estimator",
    [LinearRegression(), Ridge(300), KNeighborsRegressor(8), KernelRidge(kernel="rbf")],
    ids=str,
)
def test_closed_forms_equal_the_hat_trace_and_perturbation_agrees(make_local, estimator):
    frame = regression(200)
    x = frame[["a", "b", "c"]].to_numpy()
    trace = np.trace(estimator.fit(x, np.eye(200)).predict(x))
    exact = make_local(frame).optsplit.complexity(estimator, target="y")
    perturbed = make_local(frame).optsplit.complexity(make_pipeline(estimator), "y ~ a + b + c")
    assert (exact.degrees_of_freedom, exact.standard_error) == (pytest.approx(trace), 0)
    assert abs(perturbed.degrees_of_freedom - trace) < 3.5 * perturbed.standard_error < trace


def test_optimism_is_twice_the_degrees_of_freedom_times_the_noise():
    found = regression().optsplit.complexity(LinearRegression(), "y ~ a + b * c")
    assert found.optimism == pytest.approx(2 * 5 / 400, rel=0.2)
    assert found.in_sample_error == pytest.approx(1, rel=0.2)


def test_an_interpolator_a_lasso_and_a_classifier(rng):
    frame = (
        pd.DataFrame(rng.normal(size=(300, 30)))
        .add_prefix("x")
        .eval("y = x1 + x2 + x3 + x0")
        .drop(columns="x0")
    )
    assert frame.optsplit.complexity(
        DecisionTreeRegressor(), target="y", repeats=3
    ).degrees_of_freedom == pytest.approx(300)
    active = np.count_nonzero(Lasso(0.06).fit(frame.drop(columns="y"), frame.y).coef_)
    assert frame.optsplit.complexity(Lasso(0.06), target="y").degrees_of_freedom == pytest.approx(
        active + 1, abs=4
    )
    classes = frame.assign(y=np.where(frame.y > 0, "up", "down"))
    assert classes.optsplit.complexity(
        LogisticRegression(), "y ~ x1 + x4 + x5"
    ).degrees_of_freedom == pytest.approx(4, abs=1.3)


def test_an_estimator_sets_p(make_local):
    assert (
        make_local(regression())
        .optsplit.split(target="y", estimator=KNeighborsRegressor(25))
        .sizes["test"]
        == 80
    )


def test_compare_ranks_estimators_and_survives_a_failure(make_local):
    estimators = {
        "line": LinearRegression(),
        "broken": Ridge(-1),
        "neighbours": KNeighborsRegressor(),
    }
    with pytest.warns(RuntimeWarning, match="'broken' failed"):
        found = make_local(regression()).optsplit.compare(estimators, target="y", repeats=6)
    summary = found.summary()
    assert type(summary) is type(eager(make_local({})))
    assert collected(found.scores).groupby("estimator").score.count().tolist() == [0, 6, 6]
    assert list(summary["estimator"]) == ["neighbours", "line", "broken"] and list(
        found.failures
    ) == ["broken"]
    assert 0 < summary["split_to_split_sd"][1] < summary["standard_error"][1]
    assert [tick.get_text() for tick in found.plot().get_xticklabels()] == list(estimators)


def test_compare_gives_the_binomial_error_of_an_accuracy():
    frame = regression().assign(y=lambda d: np.where(d.y > 0, "up", "down"))
    scores = frame.optsplit.compare(
        {"logit": LogisticRegression()},
        target="y",
        test_size=100,
        repeats=2,
        scoring=["accuracy", "roc_auc"],
    ).scores
    accuracy = scores[scores.metric == "accuracy"]
    assert accuracy.standard_error.to_numpy() == pytest.approx(
        np.sqrt(accuracy.score * (1 - accuracy.score) / 99)
    )
    assert scores[scores.metric == "roc_auc"].standard_error.between(0.02, 0.08).all()


@pytest.mark.parametrize(
    ("scoring", "message"),
    [("acuracy", "Did you mean 'accuracy'"), (r2_score, "make_scorer"), (7, "=7 is")],
)
def test_what_is_not_a_scorer_is_refused(scoring, message):
    with pytest.raises(optsplit.OptsplitError, match=message):
        regression().optsplit.compare({"line": Ridge()}, target="y", scoring=scoring)


def test_compare_has_the_limits_of_split(monkeypatch):
    monkeypatch.setattr("optsplit.common.limits.QUADRATIC_ROWS", 399)
    with pytest.raises(optsplit.OptsplitError, match="400 rows for method='duplex'"):
        regression().optsplit.compare({"line": Ridge()}, target="y", method="duplex", repeats=1)


def test_an_irrelevant_date_changes_neither_a_score_nor_the_degrees_of_freedom(make_local):
    frame = regression().eval("y = 5 * a + b + y / 100").drop(columns="c")
    frame = make_local(frame.assign(t=pd.date_range("2020", periods=400, freq="3D")))
    found = frame.optsplit.compare({"line": LinearRegression()}, target="y", repeats=2)
    assert -0.02 < found.summary()["mean"][0] < 0
    assert frame.optsplit.complexity(LinearRegression(), target="y").degrees_of_freedom == 4


class Mean:
    def fit(self, x, y):
        self.mean = y.mean()

    def predict(self, x):
        return np.full(len(x), self.mean)


def test_any_scorer_scores_any_object_that_fits_and_predicts():
    scoring = [make_scorer(max_error), make_scorer(r2_score), make_scorer(r2_score), "r2"]
    scores = (
        regression()
        .optsplit.compare({"mean": Mean()}, target="y", repeats=1, scoring=scoring)
        .scores
    )
    assert scores.metric.tolist() == ["max_error", "r2_score", "r2_score 3", "r2"]
    assert scores.score[0] > 2 and scores.score[1:].tolist() == pytest.approx([scores.score[3]] * 3)


def test_a_categorical_response_keeps_its_values():
    frame = regression().assign(y=lambda d: pd.Categorical((d.y > 0) * 1))
    found = frame.optsplit.compare(
        {"logit": LogisticRegression()}, target="y", repeats=1, scoring="f1"
    )
    assert 0.6 < found.scores.score[0] < 0.9


def test_scikit_learns_settings_reach_the_threads():
    by_name = make_pipeline(
        StandardScaler(), make_column_transformer(("passthrough", ["x0"])), Ridge()
    )
    with sklearn.config_context(transform_output="pandas"):
        assert (
            not regression()
            .optsplit.compare({"m": by_name}, target="y", repeats=2, n_jobs=2)
            .failures
        )
        assert (
            regression().optsplit.complexity(by_name, target="y", n_jobs=2).degrees_of_freedom < 3
        )


def test_overlapping_calls_leave_the_threads_of_blas_as_they_were():
    def threads():
        return {
            each["num_threads"]
            for each in threadpoolctl.threadpool_info()
            if each["user_api"] == "blas"
        }

    def compare(repeats):
        regression().optsplit.compare({"line": Ridge()}, target="y", repeats=repeats)

    with threadpoolctl.threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        list(pool.map(compare, [3, 12]))
        assert threads() == {2}


def seeing(*columns):
    return make_pipeline(make_column_transformer(("passthrough", list(columns))), Ridge())


def test_differences_are_paired_and_never_negative(make_local):
    frame = regression(1500).eval("y = y + 3 * a + 0.6 * b")
    models = {"a": seeing(0), "ab": seeing(0, 1), "abc": seeing(0, 1, 2)}
    found = make_local(frame).optsplit.compare(models, "y ~ a + b + c", repeats=10)
    gaps, summary = (
        collected(each).set_index("estimator") for each in (found.differences(), found.summary())
    )
    assert gaps.difference.to_dict() == pytest.approx(
        (summary["mean"].max() - summary["mean"]).to_dict()
    )
    assert gaps.is_worse.to_dict() == {"a": True, "ab": False, "abc": False}
    assert gaps.standard_error["a"] < summary.standard_error["a"] / 2


def test_equally_good_models_are_seldom_called_different():
    def differ(seed):
        frame = regression(200, seed).eval("y = y + b")
        found = frame.optsplit.compare({"a": seeing(0), "b": seeing(1)}, "y ~ a + b", repeats=4)
        return found.differences().is_worse.any()

    assert sum(map(differ, range(40))) <= 4
