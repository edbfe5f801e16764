import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import pytest
from helpers import collected, regression

import optsplit


@pytest.fixture
def frame(rng):
    return regression().assign(
        g=rng.choice(list("uvw"), 400), k=rng.integers(1, 5, 400), h=rng.choice(list("st"), 400)
    )


@pytest.mark.parametrize(
    ("ours", "patsys"),
    [
        *(
            (text, text)
            for text in [
                "a * g",
                "a:g",
                "g:h",
                "g / a",
                "g + a:g:h",
                "a + b - 1",
                "0 + g + a:b",
                "(a + b + g)**2 - a:b",
                "C(k, Sum) * a",
                "bs(a, df=5) + g",
                "cr(a, df=4) * h",
                "center(a):standardize(b)",
                "np.log(k) + I(a > 0)",
                "I(g == 'u') + Q('b')",
                "te(cr(a, df=3), cr(b, df=3))",
            ]
        ),
        ("I(a^2) + log(k)", "I(a**2) + np.log(k)"),
        ("(a + b + c)^2", "(a + b + c)**2"),
        ("poly(a, 3) + factor(k)", "a + I(a**2) + I(a**3) + C(k)"),
        (". - g - h - k", "a + b + c"),
        ("(. - g - h)**2", "(a + b + c + k)**2"),
        ("(.):a - g:a - h:a - k:a", "a + b:a + c:a"),
        ("g.isin(['u']) + a.shift(1).fillna(0)", "g.isin(['u']) + a.shift(1).fillna(0)"),
        ("`a` + ns(b, 1)", "a + b"),
    ],
)
def test_a_formula_spans_what_patsy_builds(make, frame, ours, patsys):
    matrix = np.asarray(patsy.dmatrix(patsys, frame))
    rank = np.linalg.matrix_rank(matrix)
    rss = np.square(frame.y - matrix @ np.linalg.lstsq(matrix, frame.y)[0]).sum()
    built = make(frame)
    if isinstance(built, dd.DataFrame) and re.search(r"\b(bs|cr|ns|poly|center|shift)\(", ours):
        with pytest.raises(optsplit.OptsplitError, match="cannot be distributed"):
            built.optsplit.optimal_ratio(f"y ~ {ours}")
        return
    ratio = built.optsplit.optimal_ratio(f"y ~ {ours}", criterion=None)
    assert (ratio.p, ratio.score) == (rank, pytest.approx(400 * np.log(rss / 400) + 2 * rank))


def test_the_callers_functions_and_settings_work_but_not_their_data(frame):
    def cube(values):
        return values**3

    knots, weight = 5, frame.a  # noqa: F841
    assert (
        frame.pipe(optsplit.optimal_ratio, "y ~ cube(a) + bs(b, df=knots)", criterion=None).p == 7
    )
    with pytest.raises(optsplit.OptsplitError, match="no column 'weight'"):
        frame.optsplit.split("y ~ a + np.abs(weight)")


def test_awkward_names_never_become_code(make):
    names = [
        "C",
        "I",
        "Q",
        "np",
        "Intercept",
        "class",
        "2 b",
        'it\'s "x"',
        "Sepal.Length",
        "1/0",
        "*",
        "^a.*$",
    ]
    frame = pd.DataFrame(np.random.default_rng(0).random((300, 12)), columns=names)
    frame = make(frame.assign(y=frame.sum(axis=1) + np.arange(300) % 3 / 9))
    assert frame.optsplit.optimal_ratio("y ~ .").terms == tuple(names)
    assert (
        frame.optsplit.optimal_ratio(
            "y ~ C + I(I**2) + np.log(np) + log(Sepal.Length) + `2 b`", criterion=None
        ).p
        == 6
    )


def test_a_thousand_terms_do_not_overflow_the_stack(rng):
    frame = pd.DataFrame(rng.normal(size=(50, 1001))).add_prefix("x")
    assert frame.optsplit.optimal_ratio("x0 ~ " + " + ".join(frame.columns[1:])).p < 4


def test_a_missing_value_under_a_spline_and_large_squares_lose_no_rows(make_local, frame):
    frame = frame.assign(
        a=frame.a.mask(frame.index == 3), big=frame.k * 4_000_000_000, y=frame.y + frame.k**2
    )
    result = make_local(frame).optsplit.split("y ~ bs(a, df=4) + I(big**2)")
    assert sorted(pd.concat(map(collected, result)).y) == sorted(frame.y)
    assert "I(big ** 2)" in result.ratio.terms


def test_without_a_response_p_is_the_root_of_the_distinct_rows(frame):
    assert frame.optsplit.optimal_ratio("~ g + k").p == pytest.approx(12**0.5)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + bb", r"Did you mean 'b'\?\n    y ~ a \+ bb\n {12}\^\^"),
        ("y ~ . - typo", "no column 'typo'"),
        ("y ~ a^2", r"written I\(a\*\*2\)"),
        ("y ~ a +", r"\n    y ~ a \+\n {10}\^$"),
        ("y ~ (a + b", "Unmatched"),
        ("y ~ a b", "operator missing"),
        ("y ~ 2 * a", "inside I"),
        ("y ~ lg(a)", "no function 'lg'. Did you mean 'log'"),
        ("y ~ log(a)", "undefined for some values of 'a'"),
        ("y ~ log(g)", "cannot be computed"),
        ("y ~ y + a", "both sides"),
        ("cbind(y, a) ~ b", r"y1 \+ y2"),
        ("y", "target='y'"),
    ],
)
def test_a_broken_formula_is_explained(frame, formula, message):
    with pytest.raises(optsplit.OptsplitError, match=message):
        frame.optsplit.split(formula)
