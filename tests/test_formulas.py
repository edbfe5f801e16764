import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest
from helpers import collected, regression
from hypothesis import given, settings
from hypothesis import strategies as st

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


def shifted():
    """Means far from 0, and every kind of category."""
    rng = np.random.default_rng(3)
    frame = (regression(300) + 5).assign(
        f=rng.random(300) < 0.4,
        g=rng.choice(list("uvw"), 300),
        k=pd.Categorical(rng.choice([4, 6, 10], 300)),
        o=pd.Categorical(rng.choice(["lo", "mid", "hi"], 300), ["lo", "mid", "hi"], ordered=True),
        t=pd.date_range("2020-06-01", periods=300, freq="31h", tz="Asia/Tokyo"),
    )
    return frame.assign(y=frame.y + frame.a * frame.b * frame.f)


def assert_is_patsys_model(ours, formula):
    y, x = map(np.asarray, patsy.dmatrices(formula, shifted()))
    x = x / np.maximum(np.linalg.norm(x, axis=0), 1e-300)
    fit, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-10)
    score = len(y) * np.log(np.square(y - x @ fit).mean()) + 2 * rank
    ratio = ours.optsplit.optimal_ratio(formula, criterion=None)
    assert (ratio.p, ratio.score) == (rank, pytest.approx(score, abs=1e-5)), formula


FACTORS = [*"abcfgko", "I(a > 5)", "I(k == 4)", "I(o > 'lo')", "np.log(b)", "C(k)"]
TERMS = st.lists(st.sampled_from(FACTORS), min_size=1, max_size=3, unique=True)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(":*/"), TERMS), min_size=1, max_size=4), st.booleans())
def test_any_formula_has_patsys_rank_and_score(terms, has_intercept):
    right = " + ".join(operator.join(factors) for operator, factors in terms)
    assert_is_patsys_model(shifted(), f"y ~ {right}" + ("" if has_intercept else " - 1"))


@pytest.mark.parametrize(
    "right",
    [
        "a * b - 1",
        "a:b + a:c + a:b:c",
        "f:a",
        "I(o > 'lo')",
        "I(t > '2021-01-01')",
        "I(t > pd.Timestamp('2021-01-01', tz='UTC'))",
        "t.dt.month + C(t.dt.hour)",
    ],
)
def test_a_formula_means_what_it_does_in_patsy(make, right):
    frame = make(shifted().drop(columns="k"))
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        frame = frame.with_columns(pl.col("o").cast(pl.Enum(["lo", "mid", "hi"])))
    if isinstance(frame, dd.DataFrame) and "pd." in right:
        frame = frame.compute()  # Dask refuses the caller's functions
    assert_is_patsys_model(frame, f"y ~ {right}")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + (1 | k)", "groups"),
        ("y ~ (1 + a | g)", "groups"),
        ("y ~ bs(a, df=20000)", r"bs\(a, df=20000\).*200"),
        ("y ~ bs(a, degree=20000)", "degree.*200"),
        ("y ~ cr(a, 20000)", "df.*200"),
        ("y ~ ns(a, 10**9)", "df.*200"),
        ("y ~ huge", "'huge'.*Rescale"),
        ("y ~ I(a * 1e307)", "Rescale"),
    ],
)
def test_what_cannot_be_modelled_is_refused_by_name(make_local, frame, formula, message):
    with pytest.raises(optsplit.OptsplitError, match=message):
        make_local(frame.assign(huge=[1.7e308, -1.7e308] * 200)).optsplit.split(formula)


def test_too_many_levels_are_refused_by_name(make):
    with pytest.raises(optsplit.OptsplitError, match=r"C\(a\).*too many levels"):
        make(regression(200_001)).optsplit.split("y ~ C(a)")
