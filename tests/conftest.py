import dask
import matplotlib
import numpy as np
import pandas as pd
import pytest
from helpers import KINDS
from hypothesis import HealthCheck, settings

import optsplit

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=120,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def small_buckets(monkeypatch):
    """So that a Dask frame of a few hundred rows is split in several, and quickly."""
    monkeypatch.setattr("optsplit.distributed.moving.SMALLEST_BUCKET", 100)
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}):
        yield


@pytest.fixture(params=KINDS)
def make(request):
    """Builds one kind of frame from a pandas frame or a dict."""
    return lambda data: KINDS[request.param](pd.DataFrame(data))


@pytest.fixture(params=["pandas", "polars", "lazy"])
def make_local(request):
    """The same, for the calls that Dask refuses."""
    return lambda data: KINDS[request.param](pd.DataFrame(data))


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def concrete():
    return optsplit.datasets.load_concrete()
