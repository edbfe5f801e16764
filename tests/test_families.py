import numpy as np
import pandas as pd
import pytest
from helpers import labels_in, parts_of, public, regression, worst_proportion

import optsplit
from optsplit.balance.panel.survival import Survival
from optsplit.cli.main import main

CALLS = {
    "binomial": {"formula": "is_high ~ a + b + c", "degree": 2},
    "poisson": {"formula": "count ~ a + b + c", "degree": 2, "family": "poisson"},
    "cox": {"formula": "Surv(time, event) ~ a + b + c", "degree": 2},
}


def outcomes(n=600, seed=0):
    frame, rng = regression(n, seed).drop(columns="y"), np.random.default_rng(seed + 1)
    eta = frame.a + frame.b * frame.c / 2
    lives, ends = rng.exponential(np.exp(-eta)), rng.exponential(1, n)
    return frame.assign(
        is_high=rng.logistic(size=n) < 2 * eta,
        count=rng.poisson(np.exp(0.75 * eta)),
        time=np.minimum(lives, ends),
        event=lives < ends,
    )


def patients(n=600, seed=0):
    return outcomes(n, seed).drop(columns=["is_high", "count"])


@pytest.mark.parametrize("family", CALLS)
def test_a_large_table_gets_nearly_the_exact_answer_and_says_so(make, monkeypatch, family):
    frame = outcomes(3000)
    frame.loc[::50, "a"] = np.nan
    exact = frame.optsplit.optimal_ratio(**CALLS[family])
    monkeypatch.setattr("optsplit.model.search.strategy.REFIT_WORK", 0)
    ours = make(frame).optsplit.optimal_ratio(**CALLS[family])
    assert (ours.family, ours.terms) == (family, exact.terms)
    assert ours.score == pytest.approx(exact.score, rel=2e-3)
    assert exact.is_exact and not ours.is_exact and "approximate" in repr(ours)


@pytest.mark.parametrize("family", CALLS)
def test_wide_data_has_the_same_families(rng, family):
    frame = outcomes(400).join(pd.DataFrame(rng.normal(size=(400, 30))).add_prefix("x"))
    right = " + ".join(f"x{at}" for at in range(30))
    call = CALLS[family] | {"formula": f"{CALLS[family]['formula']} + {right}"}
    result = frame.optsplit.split(**call)
    assert {"a", "b:c"} <= set(result.ratio.terms) and result.ratio.p < 20
    assert result.ratio.family == family and 0.7 < result.report().trace_ratio < 1.5


def test_two_classes_of_any_type_have_one_logistic_model(make):
    frame = outcomes()[["a", "b", "is_high"]]
    codings = [frame.is_high, frame.is_high * 3 + 2, frame.is_high.map({True: "no", False: "yes"})]
    found = [
        make(frame.assign(is_high=y)).optsplit.optimal_ratio(target="is_high") for y in codings
    ]
    assert {(each.family, round(each.score, 5)) for each in found} == {
        ("binomial", round(found[0].score, 5))
    }


@pytest.mark.parametrize("criterion", ["cp", "aicc"])
def test_a_criterion_that_a_family_lacks_uses_least_squares(criterion):
    call = CALLS["binomial"] | {"criterion": criterion}
    ours, plain = (
        outcomes().optsplit.optimal_ratio(**call, family=f) for f in ("auto", "gaussian")
    )
    assert ours.score == plain.score and "least squares" in repr(ours)


@pytest.mark.parametrize("most_work", [0, 1e9])
def test_separation_gives_a_small_p_and_a_note(make, monkeypatch, most_work):
    monkeypatch.setattr("optsplit.model.search.strategy.REFIT_WORK", most_work)
    frame = regression(20_000 if most_work == 0 else 400)
    ratio = make(frame.assign(y=frame.a + frame.b > 0)).optsplit.optimal_ratio(target="y")
    assert ratio.terms == ("a", "b") and "separation" in repr(ratio)
    leaky = frame.assign(y=frame.y > 0, code=np.where(frame.y > 0, "U", "V"))
    assert "code predicts the response exactly" in repr(
        make(leaky).optsplit.optimal_ratio(target="y")
    )


def test_products_that_only_help_to_separate_are_not_counted():
    assert public("AER", "CreditCard").optsplit.optimal_ratio(target="card").p < 12


def test_a_fit_that_does_not_converge_is_noted(monkeypatch):
    monkeypatch.setattr("optsplit.model.search.newton.MOST_TRIALS", 2)
    assert "did not converge" in repr(
        outcomes().optsplit.optimal_ratio("count ~ a", family="poisson")
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"target": "count", "family": "binomial"}, "two classes.*'count'"),
        ({"target": "a", "family": "poisson"}, "counts.*'a'"),
        ({"target": ["count", "event"], "family": "poisson"}, "one response"),
        ({"family": "poisson"}, "needs a response"),
        ({"target": "a", "family": "gamma"}, "not known"),
        ({**CALLS["cox"], "family": "gaussian"}, "Leave family out"),
        ({**CALLS["cox"], "criterion": "cp"}, "'aic' or 'bic'"),
        ({"formula": "Surv(time, count) ~ a"}, "event 'count'"),
        ({"formula": "Surv(time, a > 99) ~ b"}, "sometimes happen"),
        ({"formula": "Surv(event, time) ~ a"}, "time 'event'"),
        ({"formula": "Surv(b, time, event) ~ a"}, r"Write Surv\(time, event\)"),
        ({"formula": "Surv(time, event) + b ~ a"}, "all that stands left"),
    ],
)
def test_a_response_that_does_not_suit_its_family_is_refused(make, call, message):
    with pytest.raises(optsplit.OptsplitError, match=message):
        make(outcomes(100)).optsplit.split(**call)


def test_every_way_to_write_an_event_gives_one_model(make):
    frame = (
        patients().eval("status = event + 1").assign(fate=lambda d: np.where(d.event, "dead", "ok"))
    )
    lefts = ["time, event", "time, status", "time, fate == 'dead'", "event=event, time=time"]
    scores = [
        make(frame).optsplit.optimal_ratio(f"Surv({left}) ~ a + b - 1").score for left in lefts
    ]
    assert scores == pytest.approx(
        [frame.optsplit.optimal_ratio("Surv(time, event) ~ a + b").score] * 4
    )


def test_times_without_censoring_or_with_gaps_are_split(make):
    frame = patients().assign(event=1)
    frame.loc[:19, "time"] = frame.loc[15:29, "event"] = np.nan
    result = make(frame).optsplit.split("Surv(time, event) ~ .")
    parts = labels_in(result.labelled())
    assert "a" in result.ratio.terms and worst_proportion(frame.event, parts) <= 2


def kaplan_meier(frame, times):
    frame = frame.sort_values("time")
    curve = np.cumprod(1 - frame.event / np.arange(len(frame), 0, -1))
    return np.interp(times, frame.time, curve)


def test_events_are_in_proportion_and_the_curves_match(make_local):
    def gap(method, seed):
        frame = patients(seed=seed)
        parts = parts_of(make_local(frame), "Surv(time, event) ~ .", test_size=0.25, method=method)
        assert worst_proportion(frame.event, parts) < 1
        times = frame.time.quantile(np.linspace(0.1, 0.8, 8))
        train, test = (kaplan_meier(frame[parts == part], times) for part in ("train", "test"))
        return np.abs(train - test).mean()

    assert sum(gap("support", seed) for seed in range(8)) < 0.6 * sum(
        gap("random", seed) for seed in range(8)
    )


def test_the_influence_on_concordance_equals_a_count_of_pairs():
    frame = patients(200)
    steps, events, risks = (
        frame.time.rank().to_numpy(int),
        frame.event.to_numpy(),
        frame.a.to_numpy(),
    )
    comparable = events[:, None] & (steps[:, None] < steps)
    agreeing = comparable & (risks[:, None] > risks)
    surplus = agreeing - comparable * agreeing.sum() / comparable.sum()
    expected = surplus.sum(axis=0) + surplus.sum(axis=1)
    outcome = Survival(np.arange(200), risks[:, None], None, None, steps, events)
    [ours] = outcome.contributions(risks[:, None])
    assert ours == pytest.approx(expected / expected.std(), abs=1e-5)


@pytest.mark.parametrize("family", CALLS)
def test_the_command_line_takes_a_family(tmp_path, capsys, family):
    outcomes().to_csv(path := tmp_path / "data.csv", index=False)
    flags = [text for name, value in CALLS[family].items() for text in (f"--{name}", str(value))]
    assert main(["ratio", str(path), *flags]) == 0
    assert repr(outcomes().optsplit.optimal_ratio(**CALLS[family])) in capsys.readouterr().out
