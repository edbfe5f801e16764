import json

import numpy as np
import pandas as pd
import pytest
from helpers import eager, naive_energy, regression, share_of_random, standardised
from scipy.stats import ks_2samp

import optsplit
from optsplit.evaluation.report import distance


def test_the_figures_equal_their_definitions(make_local):
    frame = regression()
    report = optsplit.assess(
        make_local(frame[:300]), make_local(frame[300:]), "y ~ a + b + c", criterion=None
    )
    points = standardised(frame)
    assert report.energy_distance == pytest.approx(
        naive_energy(points[:300], points[300:]), rel=1e-5
    )
    assert report.relative_to_random == pytest.approx(
        share_of_random(frame, frame.index >= 300), rel=0.01
    )
    x = np.column_stack([np.ones(400), points[:, :3]])
    assert report.trace_ratio == pytest.approx(
        3 * np.trace(np.linalg.solve(x[:300].T @ x[:300], x[300:].T @ x[300:])) / 4
    )
    row = json.loads(report.to_json())["columns"][1]
    assert row["distribution_distance"] == pytest.approx(
        ks_2samp(frame.a[:300], frame.a[300:]).statistic
    )
    assert row["standardised_difference"] == pytest.approx(
        points[300:, 0].mean() - points[:300, 0].mean()
    )
    assert type(report.columns) is type(eager(make_local({}))) and not report.warnings


def test_projections_estimate_a_balanced_splits_distance(monkeypatch):
    result = regression(6000).optsplit.split(test_size=0.2)
    exact = result.report()
    monkeypatch.setattr(distance, "EXACT_WORK", 0)
    estimated = result.report()
    assert estimated.energy_distance == pytest.approx(exact.energy_distance, rel=0.1)
    assert estimated.relative_to_random == pytest.approx(exact.relative_to_random, rel=0.1)
    assert exact.is_exact and not estimated.is_exact


def test_leaks_are_warned_of(make_local):
    frame = regression().assign(
        g=np.arange(400) // 7, t=np.arange(400), kind=["u", "v"] * 195 + ["new"] * 10
    )
    test = pd.concat([frame[300:], frame[:5]])
    warnings = " ".join(
        optsplit.assess(
            make_local(frame[:300]), make_local(test), target="y", groups="g", time="t"
        ).warnings
    )
    for expected in (
        "near-copy of 5 test rows",
        "2 groups of 'g'",
        "no earlier than 5 test rows",
        "'kind': 'new'",
    ):
        assert expected in warnings


def test_the_page_is_self_contained_and_users_text_stays_text(tmp_path):
    name = "<script>$\\bad{</script>$"
    frame = regression().assign(**{name: ["<img src=x>"] + ["$a^$", "b"] * 199 + ["c"]})
    report = optsplit.assess(frame[100:], frame[:100], target="y")
    html = report.to_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == html
    assert "<script" not in html and "&lt;img src=x&gt;" in html
    assert html.count("<img") == html.count('src="data:image/png') == 1
    assert len(report.plot().axes) == 7


def test_parts_with_other_columns_are_refused(make_local):
    with pytest.raises(optsplit.OptsplitError, match="differ in the columns 'a'"):
        optsplit.assess(make_local(regression()), make_local(regression().drop(columns="a")))


def test_the_plots_show_the_response_and_a_timeline(rng):
    frame = (
        pd.DataFrame(rng.normal(size=(300, 40)))
        .add_prefix("x")
        .assign(t=pd.date_range("2020", periods=300))
    )
    frame["y"] = np.arange(300) % 2  # so that it is the best balanced
    titles = [
        ax.get_title()
        for ax in frame.optsplit.split(target="y", time="t", test_size=60).report().plot().axes
    ]
    assert "y" in titles and "The parts over t" in titles


@pytest.mark.parametrize(("count", "step"), [(5, 1), (37, 1), (100, 5), (60, 0.1)])
def test_evenly_spread_values_are_drawn_without_spikes(count, step):
    frame = pd.DataFrame({"x": np.arange(count).repeat(10) * step + 3})
    [drawn, _] = optsplit.assess(frame[::2], frame[1::2]).plot().axes[-1].patches
    assert np.ptp(drawn.get_data().values[:-1]) < 1e-9
