import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import public, regression, sentences

import optsplit

CASES = [
    case
    for name in ("stepwise.json", "stepwise_glm.json")
    for case in json.loads(Path(__file__).with_name("data").joinpath(name).read_text())["cases"]
]


@pytest.mark.parametrize("case", CASES, ids=[case["data"] for case in CASES])
def test_p_and_score_equal_rs(make, case):
    frame = make(public(case["package"], case["data"])[case["columns"]])
    assert len(case["results"]) == 6
    family = case.get("family", "gaussian").replace("cox", "auto")
    for criterion, direction, p, score in case["results"]:
        ratio = frame.optsplit.optimal_ratio(
            case["formula"], criterion=criterion, direction=direction, family=family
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
    main_effects = frame.optsplit.optimal_ratio(target="y", degree=1).terms
    assert set(ratio.terms) == {
        "x1",
        "x5",
        "x77",
        "x5:x77",
        "x9",
        "I(x9**2)",
        "x100",
        *main_effects,
    }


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
        "best: test 20.0%",
        "the usual 20%",
    ]


def test_a_column_that_settles_only_some_classes_is_no_leak(make):
    frame = regression().assign(y=["u", "v", "w", "w"] * 100, is_u=[1, 0, 0, 0] * 100)
    assert "leak" not in repr(make(frame).optsplit.optimal_ratio(target="y"))


@pytest.mark.parametrize(
    ("package", "name", "target"),
    [
        ("medicaldata", "indo_rct", "outcome"),
        ("modeldata", "attrition", "Attrition"),
        ("vcd", "Baseball", "atbat86"),
    ],
)
def test_a_wide_search_counts_at_least_the_main_effects(package, name, target):
    frame = public(package, name)
    wide, main = (frame.optsplit.optimal_ratio(target=target, degree=d) for d in (None, 1))
    assert "Wide data" in repr(wide) and wide.p >= main.p >= 10


@pytest.mark.parametrize("n_rows", [120, 215])
def test_collinear_spectra_count_as_many_parameters(make, n_rows):
    meats = public("modeldata", "meats").drop(columns=["water", "fat"])[:n_rows]
    assert make(meats).optsplit.optimal_ratio(target="protein").p >= 10


@pytest.mark.parametrize("n_columns", [150, 1500])
@pytest.mark.parametrize("as_classes", [False, True])
def test_many_small_effects_are_counted(rng, n_columns, as_classes):
    topics = rng.normal(size=(200, 30))
    x = topics @ rng.normal(size=(30, n_columns)) + 2 * rng.normal(size=(200, n_columns))
    y = topics.sum(axis=1) + rng.normal(size=200)
    frame = pd.DataFrame(x).assign(y=y > 0 if as_classes else y)
    assert 15 < frame.optsplit.optimal_ratio(target="y").p <= 100


def test_products_that_chance_chose_do_not_shrink_the_test_part(make, rng, concrete):
    frame = pd.DataFrame(rng.normal(size=(2000, 16))).add_prefix("x")
    frame = make(frame.assign(y=frame.x0 + frame.x1 * frame.x2 + rng.normal(size=2000)))
    ratio = frame.optsplit.optimal_ratio(target="y")
    assert "x1:x2" in ratio.terms and ratio.p <= 12 and "chance" in repr(ratio)
    assert frame.optsplit.optimal_ratio(target="y", direction="both").p > 25
    assert concrete.optsplit.optimal_ratio(target="compressive_strength").p == 41


def test_text_and_a_label_get_the_rule_of_thumb(make):
    frame = make({"text": sentences(400), "y": ["u", "v"] * 200})
    assert frame.optsplit.optimal_ratio(target="y").p == 20
