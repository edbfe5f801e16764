"""What a new user reads. A figure that hangs on which rows were picked is shown as #."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import public, regression
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

import optsplit


def assert_reads(printed, expected):
    pattern = re.escape(" ".join(expected.split())).replace("\\#", r"[\d.,]+")
    assert re.fullmatch(pattern, " ".join(str(printed).split())), printed


def test_a_split_and_its_score(make_local):
    result = make_local(regression()).optsplit.split("y ~ a + b * c")
    assert_reads(
        result,
        """Split of 400 rows: train 276 (69.0%), test 124 (31.0%)
        Testing 30.9% suits a model of 5 parameters (stepwise AIC kept 4 of 4 terms).
        Response: y (numeric)
        Expect a test RMSE to be right to within #%, 19 times in 20.""",
    )
    assert_reads(
        result.evaluate(Ridge()),
        """Test RMSE: # (95% interval: # to #)
        These 124 rows are as precise as a random test part of about #.""",
    )


def test_too_few_events(make_local):
    frame = regression().assign(y=lambda d: d.y.rank() > 380)
    assert_reads(
        make_local(frame).optsplit.split(target="y", test_size=0.2),
        """Split of 400 rows: train 320 (80.0%), test 80 (20.0%)
        Response: y (classes)
        Test holds 4 rows of the rarest class (y = True).
        Expect a test AUC to be right to within #, 19 times in 20.
        That is too little data to say much. About # such rows would do.""",
    )
    survival = make_local(public("survival", "veteran")).optsplit.split("Surv(time, status) ~ .")
    assert "Test holds 39 rows with an event." in repr(survival)


def test_a_ratio_without_a_response(make):
    assert_reads(
        make(regression().assign(row=range(400))).optsplit.optimal_ratio(),
        """Optimal ratio: train 81.7% : test 18.3%
        Testing 18.3% suits a model of 20 parameters (with no response named, a guess: the square
        root of 400 distinct rows).
        In the parts, but not balanced: row (row counter)""",
    )


def test_a_comparison():
    models = {"mean": DummyRegressor(), "ridge": Ridge()}
    assert_reads(
        regression().optsplit.compare(models, target="y", repeats=3),
        """Mean test scores over 3 splits, best first:
        model metric score standard error against the best
        ridge root_mean_squared_error # # best
        mean root_mean_squared_error # # worse""",
    )


def test_a_report_opens_with_its_verdict(make_local):
    frame = regression().assign(shop=np.arange(400) // 10, day=np.arange(400) % 200)
    good = make_local(frame).optsplit.split("y ~ a + b").report()
    assert_reads(
        repr(good).split("\n\nTest against")[0],
        """Fit for use: nothing was found that would make the test score misleading.
        Split of 400 rows: train # (#%), test # (#%)
        Test differs from train #% as much as in a random split.""",
    )
    parts = make_local(frame[:305]), make_local(frame[304:])
    assert_reads(
        repr(optsplit.assess(*parts, target="y", groups="shop", time="day")).split("\n\n")[0],
        """Not fit for use as it is: 3 things can make the test score misleading.
        - Train has a copy or near-copy of 1 test row, which a model can get right from memory.
          Drop the copies, or split with the defaults, which keep them together.
        - The parts share 1 group of 'shop', which a model can recognise. Split with groups='shop'.
        - In 'day', train ends no earlier than 96 test rows, so a model sees the future. Split with
          time='day'.""",
    )


HINTS = (
    "'user_id' repeats. If the model will meet new ones, pass groups='user_id'.",
    "'day' holds dates. If the model will predict the future, pass time='day'.",
)


def visits():
    return regression().assign(user_id=np.arange(400) // 20, day=pd.date_range("2020", periods=400))


def test_a_repeating_identifier_and_dates_are_pointed_out(make):
    assert make(visits()).optsplit.split(target="y", test_size=0.2).notes == HINTS
    assert (
        not make(visits())
        .optsplit.split(target="y", test_size=0.2, groups="user_id", time="day")
        .notes
    )


@pytest.mark.parametrize(
    "arguments", [{"formula": "y ~ a"}, {"target": "y", "exclude": ["user_id", "day"]}]
)
def test_they_are_also_seen_outside_the_model_and_are_no_warnings(arguments):
    result = visits().astype({"day": str}).optsplit.split(test_size=0.2, **arguments)
    assert result.notes == HINTS == tuple(result.report().notes) and not result.report().warnings
