import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import collected, is_never_divided, labels_in, parts_of, share_of_random

import optsplit
from optsplit.cli.main import main


def vectors(n, width=64):
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(n, 6)) @ rng.normal(size=(6, width))
    return (topics + rng.normal(size=(n, width)) / 2).astype(np.float32)


def embedded(matrix):
    noise = np.random.default_rng(1).normal(size=len(matrix))
    return pd.DataFrame({"e": list(matrix), "y": matrix[:, :3].sum(axis=1) + noise})


def test_an_embedding_is_balanced_and_comes_back_unchanged(make):
    matrix = vectors(1000)
    result = make(embedded(matrix)).optsplit.split("~ e", test_size=0.2)
    is_test = labels_in(result.labelled()) == "test"
    assert share_of_random(matrix, is_test) < 0.6 and not result.notes
    assert np.array_equal(np.stack(collected(result.test).e), matrix[is_test])


def test_an_embedding_counts_towards_p(make):
    assert make(embedded(vectors(1000, 8))).optsplit.split(target="y").ratio.p == 9


@pytest.mark.parametrize("n", [300, 3000])
def test_near_embeddings_stay_together(make, rng, n):
    things = np.r_[np.arange(n), np.arange(n // 5)]
    matrix = vectors(n)[things] + rng.normal(size=(len(things), 64)) / 20
    result = make(embedded(matrix)).optsplit.split(target="y")
    assert result.notes == (f"{n // 5} copies or near-copies stay with their originals.",)
    assert is_never_divided(things, labels_in(result.labelled()))


def test_lists_arrays_and_parquet_give_one_split(tmp_path):
    frame = embedded(vectors(300).astype(float))
    expected = parts_of(frame, target="y")
    as_lists = pl.from_pandas(frame)
    as_arrays = as_lists.with_columns(pl.col("e").cast(pl.Array(pl.Float64, 64)))
    as_arrays.write_parquet(path := tmp_path / "e.parquet")
    arrow = pd.read_parquet(path, dtype_backend="pyarrow")
    for each in (frame.assign(e=frame.e.map(list)), as_lists, as_arrays, arrow):
        assert (parts_of(each, target="y") == expected).all()
    main(["label", str(path), "--target", "y", "--out", str(tmp_path / "out.parquet")])
    assert (labels_in(pl.read_parquet(tmp_path / "out.parquet")) == expected).all()


def test_missing_and_zero_embeddings_are_shared_out(make):
    matrix = vectors(600)
    matrix[:200] = 0
    frame = embedded(matrix)
    frame["e"] = [None if row < 100 else each for row, each in enumerate(frame.e)]
    result = make(frame).optsplit.split(target="y", test_size=0.2)
    is_test = labels_in(result.labelled()) == "test"
    assert not result.notes and abs(is_test[:200].reshape(2, -1).sum(axis=1) - 20).max() <= 4


def test_ragged_lists_are_carried(make):
    frame = pd.DataFrame(
        {"e": [[1.0] * (2 + row % 3) for row in range(60)], "x": np.arange(60) / 7}
    )
    assert make(frame).optsplit.split().carried == {"e": "nested values"}


@pytest.mark.parametrize(
    "arguments", [{"target": "e"}, {"groups": "e"}, {"formula": "y ~ log(e)"}], ids=str
)
def test_an_embedding_can_only_be_a_predictor(make, arguments):
    with pytest.raises(optsplit.OptsplitError, match=r"'e'.*Unnest"):
        make(embedded(vectors(50))).optsplit.split(**arguments)


def test_a_wide_embedding_counts_by_what_it_predicts(make, rng):
    frame = embedded(vectors(400, 256))
    assert 6 < make(frame).optsplit.optimal_ratio(target="y").p < 200
    frame = frame.assign(x=frame.y + rng.normal(size=400) / 10, e=list(rng.normal(size=(400, 256))))
    assert make(frame).optsplit.optimal_ratio(target="y").p <= 3
