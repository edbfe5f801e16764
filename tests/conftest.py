import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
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


@pytest.fixture(params=["pandas", "polars"])
def make(request):
    """Builds the library's frame from a pandas frame or a dict."""

    def build(data):
        frame = pd.DataFrame(data)
        return frame if request.param == "pandas" else pl.from_pandas(frame)

    return build


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def concrete():
    return optsplit.datasets.load_concrete()
