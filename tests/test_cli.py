import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from helpers import parts_of, regression

from optsplit.cli.main import main
from optsplit.cli.text_file import TextFile

FRAME = regression(120).round(2).assign(kind=["u", "v", "é"] * 40)
CLEAN = FRAME.to_csv(index=False)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(CLEAN, encoding="utf-8")


def run(capsys, command, *more):
    return main([*command.split(), *more]), *capsys.readouterr()


def test_split_agrees_with_the_library_and_assess_reads_its_files(capsys, tmp_path):
    code, out, _ = run(capsys, "split in.csv --target y --validation --out parts --json")
    expected = FRAME.optsplit.split(target="y", validation=True)
    assert code == 0 and json.loads(out)["sizes"] == expected.sizes
    assert (pd.read_csv("parts/test.csv") == expected.test.reset_index(drop=True)).all(axis=None)
    assert run(capsys, "assess parts/train.csv parts/test.csv --strict --html r.html")[0] == 0
    assert run(capsys, "assess in.csv parts/test.csv --strict")[0] == 1
    assert json.loads(run(capsys, "ratio in.csv --target y --json")[1])["p"] == expected.ratio.p
    assert run(capsys, "split in.csv --out parts --force")[0] == 0
    assert sorted(path.name for path in (tmp_path / "parts").iterdir()) == ["test.csv", "train.csv"]


def test_cells_come_out_of_a_pipe_as_they_went_in():
    lines = [
        "zip,x,x,note",
        *(f'{i:03},{i % 7}.10,{["NA", "", "1e3"][i % 3]},"a,""{i % 2}"""' for i in range(60)),
    ]
    done = subprocess.run(
        [sys.executable, "-m", "optsplit", "label", "-"],
        input="\n".join(lines),
        capture_output=True,
        text=True,
        check=True,
    )
    assert [line.rpartition(",")[0] for line in done.stdout.splitlines()] == lines
    assert done.stderr.startswith("Split of 60 rows")


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(index=False, sep=";", decimal=","),
        FRAME.to_csv(index=False, sep="\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n", 9) + ",,,,\n  \n\n",
        "Quarterly figures\n\n" + CLEAN,
        "Quarterly figures,,,,\n,,,,\n" + CLEAN,
        CLEAN.replace(",", ", "),
    ],
    ids=["decimal commas", "tabs", "BOM and CRLF", "blank rows", "title", "padded title", "spaces"],
)
def test_files_as_people_save_them_give_the_same_split(capsys, tmp_path, text):
    (tmp_path / "saved.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert run(capsys, "label saved.csv.gz --target y --out out.csv.gz")[0] == 0
    lines = gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).decode().splitlines()[1:]
    assert [line.endswith("test") for line in lines] == (
        parts_of(FRAME, target="y") == "test"
    ).tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "--encoding"),
        (b"", "is empty"),
        (CLEAN.partition("\n")[2].replace(",u\n", ",1\n").encode(), "does not look like a header"),
        ((CLEAN + "Total,1,2,3,u\n").encode(), "'a' holds numbers, but also 'Total'"),
        ((CLEAN + CLEAN).encode(), "repeats its header"),
        ((CLEAN + "1,2,3,4,5,6\n").encode(), "cells"),
        (FRAME.assign(d="01/02/2024").to_csv(index=False).encode(), "'01/02/2024' is not certain"),
        (FRAME.assign(d="1,234").to_csv(index=False).encode(), "--decimal"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_file_gets_a_message(capsys, tmp_path, content, message):
    (tmp_path / "in.csv").write_bytes(content)
    code, _, error = run(capsys, "split in.csv --out parts")
    assert code == 2 and message in error and not (tmp_path / "parts").exists()


@pytest.mark.parametrize("source", ["one.parquet", "one.arrow", "folder", "folder/*.parquet"])
def test_arrow_formats_keep_their_schema(capsys, tmp_path, source):
    table = pa.Table.from_pandas(
        FRAME.astype({"kind": "category"}).set_index(np.arange(120) ** 2 * 0.5)
    )
    table = table.append_column("at", pa.array(np.arange(120) % 9, pa.timestamp("ms", "UTC")))
    table = table.append_column(
        "tags", pa.array([["x"]] * 120, pa.list_(pa.field("element", pa.string())))
    )
    (tmp_path / "folder").mkdir()
    for name, rows in (("one", table), ("folder/a", table[:50]), ("folder/b", table[50:])):
        pq.write_table(rows, f"{name}.parquet")
    pa.feather.write_feather(table, "one.arrow")
    suffix, read = (
        (".arrow", pa.feather.read_table) if "arrow" in source else (".parquet", pq.read_table)
    )
    table = read(f"one{suffix}")
    assert run(capsys, f"split {source} --target y --out parts")[0] == 0
    assert run(capsys, f"label {source} --target y --out out{suffix}")[0] == 0
    expected = parts_of(table.to_pandas(), target="y")
    assert read(f"out{suffix}")["split"].to_pylist() == expected.tolist()
    test = read(f"parts/test{suffix}")
    assert (
        test.schema == table.schema
        and test.to_pylist() == table.filter(expected == "test").to_pylist()
    )


def test_nothing_is_replaced_unasked_or_half_written(capsys, tmp_path, monkeypatch):
    assert run(capsys, "label in.csv --out in.csv --force")[0] == 3
    assert run(capsys, "label absent.csv")[0] == 3
    assert run(capsys, "split in.csv --out parts")[0] == 0
    before = {path: path.read_bytes() for path in (tmp_path / "parts").iterdir()}
    assert "--force" in run(capsys, "split in.csv --out parts")[2]
    write = TextFile._write

    def fail_on_test(self, header, cells, path):
        if "test" in path.name:
            raise OSError("disk full")
        write(self, header, cells, path)

    monkeypatch.setattr(TextFile, "_write", fail_on_test)
    assert run(capsys, "split in.csv --out parts --force --random-state 1")[0] == 3
    assert {path: path.read_bytes() for path in (tmp_path / "parts").iterdir()} == before


@pytest.mark.parametrize(
    "term",
    [
        "I(a + len(open('made', 'w').name))",
        "np.save('made', a)",
        "a.tofile('made')",
        "I([v for v in a])",
        "I(a[::-1])",
        "I((lambda: a)())",
        "I(a.T)",
    ],
)
def test_a_formula_runs_no_other_code(capsys, tmp_path, term):
    code, _, error = run(capsys, "ratio in.csv --formula", f"y ~ {term}")
    assert code == 2 and "not allowed here" in error and not list(tmp_path.glob("made*"))


def test_a_formula_may_use_the_listed_functions(capsys):
    formula = "y ~ np.exp(a) + I(b**2) + bs(c, df=4) + C(kind, Sum) + poly(a, 2)"
    assert (
        json.loads(run(capsys, "ratio in.csv --json --criterion none --formula", formula)[1])["p"]
        == 11
    )


def test_long_ids_and_dates_in_digits_are_not_read_as_floats(capsys):
    steps = np.arange(200) % 20
    frame = regression(200).assign(
        user=[str(10**19 + step) for step in steps.tolist()],
        month=[f"2024.{8 + step // 4}" for step in steps],
        day=[f"{1 + step // 2:02}01{2024 - step}" for step in steps],
    )
    frame.to_csv("keys.csv", index=False)
    command = "label keys.csv --formula y~a --test-size 0.2 --force --out out.csv"
    assert run(capsys, command, "--groups", "user")[0] == 0
    assert sorted(pd.read_csv("out.csv").groupby(steps).split.agg(set).map(len)) == [1] * 20
    assert run(capsys, command, "--time", "month")[0] == 0
    assert ((pd.read_csv("out.csv").split == "test") == (steps >= 16)).all()
    code, _, message = run(capsys, command, "--time", "day")
    assert code == 2 and "whose order is not certain" in message
