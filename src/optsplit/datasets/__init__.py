"""Example data."""

import io
from importlib import resources
from typing import Literal, overload

import pandas as pd
import polars as pl

from optsplit.common.errors import OptsplitError

__all__ = ["load_concrete"]


@overload
def load_concrete(backend: Literal["pandas"] = "pandas") -> pd.DataFrame: ...
@overload
def load_concrete(backend: Literal["polars"]) -> pl.DataFrame: ...
def load_concrete(backend: str = "pandas") -> pd.DataFrame | pl.DataFrame:
    """1,030 concrete mixtures: eight predictors and the response ``compressive_strength``.

    By I-Cheng Yeh (1998), from the UCI Machine Learning Repository, licensed CC BY 4.0.
    `backend` is ``"pandas"`` or ``"polars"``.
    """
    text = io.BytesIO(resources.files(__name__).joinpath("concrete.csv").read_bytes())
    if backend == "pandas":
        return pd.read_csv(text)
    if backend == "polars":
        return pl.read_csv(text, infer_schema_length=None)
    raise OptsplitError(f"backend must be 'pandas' or 'polars', not {backend!r}.")
