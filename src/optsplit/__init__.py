"""How much of the data should be the test set, and which rows?

Importing the package adds ``.optsplit`` to pandas, polars and Dask frames.
"""

import importlib
from types import ModuleType

from optsplit import datasets, theory
from optsplit.api import accessors
from optsplit.api.functions import assess, compare, complexity, folds, label, optimal_ratio, split
from optsplit.common.errors import OptsplitError
from optsplit.evaluation.comparison import Comparison
from optsplit.evaluation.learners.complexity import Complexity
from optsplit.evaluation.report.report import Report
from optsplit.evaluation.score.evaluation import Evaluation
from optsplit.geometry.energy import energy_distance
from optsplit.model.ratio import Ratio
from optsplit.result import Split

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "Complexity",
    "Evaluation",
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
