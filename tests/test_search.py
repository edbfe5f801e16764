import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import public, regression

import optsplit

CASES = json.loads(Path(__file__).with_name("data").joinpath("stepwise.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES, ids=[case["data"] for case in CASES])
def test_p_and_score_equal_rs(make, case):
    frame = make(public(case["package"], case["data"])[case["columns"]])
    assert len(case["results"]) == 6
    for criterion, direction, p, score in case["results"]:
        ratio = frame.optsplit.optimal_ratio(
            case["formula"], criterion=criterion, direction=direction
        )
        assert (ratio.p, ratio.score) == (p, pytest.approx(score, abs=2e-6))


def naive_score(criterion, x, y, columns):
    def rss(chosen):
        matrix = np.column_stack([np.ones(len(x)), x[:, chosen]])
        residuals = y - matrix @ np.linalg.lstsq(matrix, y)[0]
        return residuals.T @ residuals

    (n, q), p = y.shape, len(columns) + 1
    if criterion == "cp":
        variance = rss(list(range(x.shape[1]))) / (n - x.shape[1] - 1)
        return np.trace(np.linalg.solve(variance, rss(columns))) - n * q + 2 * q * p
    penalty = {"aic": 2, "bic": np.log(n), "aicc": 2 * n / (n - p - q)}[criterion]
    return n * np.linalg.slogdet(rss(columns) / n)[1] + penalty * q * p


@pytest.mark.parametrize("criterion", ["aic", "bic", "cp", "aicc"])
@pytest.mark.parametrize("responses", [1, 3])
@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_every_criterion_follows_a_naive_search(criterion, responses, direction, rng):
    x = rng.normal(size=(60, 8))
    y = 5 * (
        x @ (rng.normal(size=(8, responses)) * np.geomspace(1, 0.03, 8)[:, None])
        + rng.normal(size=(60, responses))
    )
    chosen = set(range(8)) if direction == "backward" else set()
    while True:
        options = [
            chosen,
            *(chosen ^ {j} for j in range(8) if (j in chosen) == (direction == "backward")),
        ]
        scores = [naive_score(criterion, x, y, sorted(each)) for each in options]
        if np.argmin(scores) == 0:
            break
        chosen = options[np.argmin(scores)]
    frame = pd.DataFrame(np.hstack([x, y]))
    ratio = frame.optsplit.optimal_ratio(
        target=list(range(8, 8 + responses)), degree=1, criterion=criterion, direction=direction
    )
    assert (set(map(int, ratio.terms)), ratio.score) == (chosen, pytest.approx(scores[0]))


def test_a_year_its_square_and_its_cube_stay_accurate(rng):
    year = rng.integers(1990, 2021, 3000).astype(float)
    y = (year - 2005) ** 3 / 100 + rng.normal(size=3000)
    frame = pd.DataFrame({"year": year, "y": y})
    expected = naive_score("aic", np.vander(year - 2005, 4)[:, :3], y[:, None], [0, 1, 2])
    for arguments in (
        {"formula": "y ~ year + I(year**2) + I(year**3)"},
        {"target": "y", "degree": 3},
    ):
        ratio = frame.optsplit.optimal_ratio(**arguments)
        assert (ratio.p, ratio.score) == (4, pytest.approx(expected, abs=1e-4))


def test_aliased_terms_add_nothing_to_p():
    frame = regression().eval("d = a + b").eval("y = y + 3 * b")
    assert frame.optsplit.optimal_ratio("y ~ a + b + d", criterion=None).p == 3
    assert frame.optsplit.optimal_ratio("y ~ a + b + d").path[1][:3] == ("drop", "d", 3)


def test_wide_noise_selects_next_to_nothing(make, rng):
    frame = pd.DataFrame(rng.normal(size=(200, 151))).add_prefix("x")
    ratio = make(frame).optsplit.optimal_ratio(target="x0")
    assert ratio.p < 4 and "Wide data" in repr(ratio)
    with pytest.raises(optsplit.OptsplitError, match="fits all 100 rows exactly"):
        make(frame[:100]).optsplit.optimal_ratio(target="x0", degree=1, direction="backward")


def test_strong_terms_are_found_among_ten_thousand(rng):
    frame = pd.DataFrame(rng.normal(3, size=(400, 140))).add_prefix("x")
    z = frame - 3
    frame["y"] = 2 * z.x1 + 2 * z.x5 * z.x77 + 2 * z.x9**2 - 2 * z.x100 + rng.normal(size=400)
    ratio = frame.optsplit.optimal_ratio(target="y")
    assert set(ratio.terms) == {"x1", "x5", "x77", "x5:x77", "x9", "I(x9**2)", "x100"}


def test_an_exact_predictor_is_named_as_a_leak(make):
    frame = regression().assign(kind=lambda d: pd.cut(d.y, 3, labels=list("uvw")).astype(str))
    frame = frame.drop(columns="y").assign(code=frame.kind.str.upper())
    assert "code predicts the response exactly" in repr(make(frame).optsplit.split(target="kind"))


def test_p_is_estimated_when_no_row_is_complete(make):
    frame = regression(900)
    for at, name in enumerate("abc"):
        frame.loc[at::3, name] = np.nan
    assert {"a", "b:c"} <= set(make(frame).optsplit.optimal_ratio(target="y").terms)


def test_a_ratio_needs_no_data():
    ratio = optsplit.Ratio(p=16)
    assert ratio.fractions(validation=True) == pytest.approx((0.64, 0.16, 0.2))
    assert [line.get_label() for line in ratio.plot().lines[1::2]] == [
        "optimum, gamma = 0.200",
        "80 : 20",
    ]
