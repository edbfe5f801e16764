"""Compiled loops over arrays and scalars.

Reach them as ``kernels.swaps.search``: a module, and numba with it, loads on first use.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from optsplit.kernels import (
        distances,
        farthest,
        kdtree,
        matrix,
        neighbours,
        rows,
        shingles,
        swaps,
        tree,
    )

__all__ = [
    "distances",
    "farthest",
    "kdtree",
    "matrix",
    "neighbours",
    "rows",
    "shingles",
    "swaps",
    "tree",
]


def __getattr__(name: str) -> ModuleType:
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(name)
