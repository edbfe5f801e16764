"""How much of the data should be the test set, and which rows?

Importing the package adds ``.optsplit`` to pandas, polars and Dask frames.
"""

import importlib
from types import ModuleType

from optsplit import accessors, datasets, theory
from optsplit.api import assess, compare, complexity, folds, label, optimal_ratio, split
from optsplit.balance.energy import energy_distance
from optsplit.comparison import Comparison
from optsplit.errors import OptsplitError
from optsplit.learners.complexity import Complexity
from optsplit.model.ratio import Ratio
from optsplit.report.report import Report
from optsplit.result import Split

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "Complexity",
    "OptsplitError",
    "Ratio",
    "Report",
    "Split",
    "assess",
    "compare",
    "complexity",
    "datasets",
    "energy_distance",
    "folds",
    "label",
    "optimal_ratio",
    "split",
    "theory",
]

accessors.register()


def __getattr__(name: str) -> ModuleType:
    if name == "sklearn":  # optional, and slow to import
        return importlib.import_module("optsplit.sklearn")
    raise AttributeError(f"module 'optsplit' has no attribute {name!r}")
