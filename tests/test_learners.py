import numpy as np
import pandas as pd
import pytest
from helpers import collected, eager, regression
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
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
    assert scores[scores.metric == "roc_auc"].standard_error.isna().all()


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
