import numpy as np
import polars as pl
import pytest
from helpers import regression, twice_measured

import optsplit


@pytest.fixture
def frame():
    rounded = pl.from_pandas(twice_measured(500).round(0))
    return rounded.with_columns(
        kind=pl.Series(np.arange(1000) % 2).cast(pl.String).cast(pl.Categorical),
        tags=pl.concat_list(pl.col("thing") % 3),
    )


def unstable(frame):
    shuffle = lambda rows: rows.sample(fraction=1, shuffle=True)  # noqa: E731
    return frame.lazy().map_batches(shuffle, projection_pushdown=False, predicate_pushdown=False)


def sorted_rows(frame):
    return sorted(map(str, frame.lazy().collect().rows()))


@pytest.mark.parametrize(
    "arguments",
    [
        {"formula": "y ~ a + b"},
        {"target": "y", "validation": True},
        {"groups": "thing"},
        {"formula": "~ 1"},
    ],
)
def test_lazy_parts_equal_eager_ones_in_any_row_order(frame, arguments):
    eager, lazy = frame.optsplit.split(**arguments), unstable(frame).optsplit.split(**arguments)
    for expected, part in zip(eager, lazy, strict=True):
        assert isinstance(part, pl.LazyFrame) and part.collect_schema() == frame.schema
        assert sorted_rows(part) == sorted_rows(part) == sorted_rows(expected)
    assert lazy.report().energy_distance == pytest.approx(eager.report().energy_distance)


def test_labels_can_be_sunk_in_the_input_order(frame, tmp_path):
    frame.write_parquet(tmp_path / "in.parquet")
    pl.scan_parquet(tmp_path / "in.parquet").optsplit.label("y ~ a").sink_parquet(
        tmp_path / "out.parquet"
    )
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame.optsplit.label("y ~ a"))


def test_unused_columns_are_not_read_without_ties():
    def explode(values):
        raise AssertionError("read")

    lazy = (
        pl.from_pandas(twice_measured(100, noise=1))
        .lazy()
        .with_columns(other=pl.col("a").map_batches(explode, pl.Float64, is_elementwise=True))
    )
    assert lazy.optsplit.split("y ~ a", test_size=20).sizes["test"] == 20


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda rows: rows.with_columns(pl.col("a") + 0.5), id="values"),
        pytest.param(lambda rows: rows[1:], id="a row fewer"),
        pytest.param(lambda rows: pl.concat([rows, rows[:1]]), id="a row twice"),
    ],
)
def test_a_source_that_changed_is_an_error_and_not_lost_rows(frame, change):
    steps = [lambda rows: rows]
    query = frame.lazy().map_batches(lambda rows: steps[-1](rows), projection_pushdown=False)
    train, _ = query.optsplit.split("y ~ a")
    steps.append(change)
    with pytest.raises((optsplit.OptsplitError, pl.exceptions.PolarsError), match="other rows"):
        train.collect()


@pytest.mark.parametrize(
    "query",
    [
        pytest.param(lambda rows: rows.group_by("k").agg(pl.all().mean()), id="grouped mean"),
        pytest.param(lambda rows: rows.with_columns(pl.col("a").mean().over("k")), id="window"),
        pytest.param(lambda rows: rows.with_columns(pl.col("a") / pl.col("a").std()), id="scaled"),
        pytest.param(lambda rows: rows.unique("k"), id="any row of each"),
    ],
)
def test_a_query_whose_values_vary_between_runs_gives_whole_disjoint_parts(query):
    rows = pl.from_pandas(regression(5000).assign(k=np.arange(5000) % 500))
    result = query(unstable(rows)).optsplit.split("y ~ a + b", test_size=0.2)
    train, test = (part.collect() for part in result)
    assert len(train) == 4 * len(test) and set(train["k"]) | set(test["k"]) == set(range(500))
    assert not set(train["y"]) & set(test["y"])
