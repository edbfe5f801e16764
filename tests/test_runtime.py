import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import regression

import optsplit
from optsplit.common.workers import Workers


def python(code):
    return subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", code],
        check=True,
        capture_output=True,
        text=True,
    ).stdout


def labels(seed):
    return optsplit.split(regression(21_000), target="y", random_state=seed).labels.tobytes()


def test_importing_loads_nothing_heavy_and_can_be_repeated():
    code = "import importlib, sys, optsplit; importlib.reload(optsplit); print(*sys.modules)"
    assert not {"numba", "scipy", "patsy", "sklearn", "matplotlib", "dask", "duckdb"} & set(
        python(code).split()
    )


@pytest.mark.parametrize(
    "imports", ["optsplit, dask.dataframe as dd", "dask.dataframe as dd, optsplit"]
)
def test_dask_gets_the_accessor_in_either_import_order(imports):
    assert python(f"import {imports}; print(dd.DataFrame.optsplit.__name__)") == "Accessor\n"


def test_kernels_compile_where_no_cache_can_be_written():
    code = (
        "from numba.core import caching; caching.CacheImpl._locator_classes = []\n"
        "import optsplit; print(optsplit.energy_distance([0, 2], [1]))"
    )
    assert python(code) == "1.0\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks_give_the_same_split():
    expected = [labels(seed) for seed in range(3)]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(labels, range(3))) == expected
    with multiprocessing.get_context("fork").Pool(2) as forks:
        assert forks.map_async(labels, range(3)).get(120) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_an_interrupt_cancels_the_waiting_tasks():
    started = []

    def task(number):
        started.append(number)
        if number == 20:
            os.kill(os.getpid(), signal.SIGINT)
        threading.Event().wait(0.01)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Workers(2).map(task, range(1000))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(started) < 500


def test_the_progress_bar_shows_only_when_asked_or_watched(capsys):
    regression().optsplit.split()
    assert capsys.readouterr().err == ""
    regression().optsplit.split(progress=True)
    assert "Balancing" in capsys.readouterr().err
