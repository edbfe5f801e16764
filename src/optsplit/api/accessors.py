"""Register ``.optsplit`` on pandas, polars and Dask frames."""

import functools
import importlib.abc
import importlib.machinery
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import pandas as pd
import polars as pl

from optsplit.api import functions

NAME = "optsplit"
DASK = "dask.dataframe"


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def method(self: Accessor, /, *args: Any, **kwargs: Any) -> Any:
        return function(self._frame, *args, **kwargs)

    method.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    return method


class Accessor:
    """The functions of :mod:`optsplit`, with this frame as their first argument."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    split = _method(functions.split)
    label = _method(functions.label)
    optimal_ratio = _method(functions.optimal_ratio)
    folds = _method(functions.folds)
    complexity = _method(functions.complexity)
    compare = _method(functions.compare)


def _register_with_dask() -> None:
    from dask.dataframe import DataFrame, extensions

    if not hasattr(DataFrame, NAME):
        extensions.register_dataframe_accessor(NAME)(Accessor)


class _AfterDaskImport(importlib.abc.MetaPathFinder):
    """Importing Dask is slow, so wait until the user does."""

    def find_spec(
        self, name: str, path: Any, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == DASK else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _register_with_dask()

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def register() -> None:
    """Safe to call again, where the libraries would warn."""
    if hasattr(pd.DataFrame, NAME):
        return
    pd.api.extensions.register_dataframe_accessor(NAME)(Accessor)
    pl.api.register_dataframe_namespace(NAME)(Accessor)
    pl.api.register_lazyframe_namespace(NAME)(Accessor)
    if DASK in sys.modules:
        _register_with_dask()
    else:
        sys.meta_path.insert(0, _AfterDaskImport())
