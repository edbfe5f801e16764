"""The arguments of the public functions: their defaults, meanings and checks."""

import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, get_args

import numpy as np

from optsplit.common.errors import OptsplitError, suggestion
from optsplit.common.workers import Workers

type Names = Hashable | Sequence[Hashable]
type Criterion = Literal["aic", "bic", "cp", "aicc"]
type Direction = Literal["auto", "backward", "forward", "both"]
type FamilyName = Literal["auto", "gaussian", "binomial", "poisson"]
type Method = Literal[
    "support", "split", "twinning", "cadex", "kennard-stone", "duplex", "spxy", "random"
]
type Response = Literal["residual", "joint", "ignore"]
type Duplicates = Literal["auto", "together", "independent"]
type RandomState = int | np.random.Generator | np.random.RandomState | None

CHOICES = {
    "criterion": (*get_args(Criterion.__value__), None),
    "direction": get_args(Direction.__value__),
    "family": get_args(FamilyName.__value__),
    "method": get_args(Method.__value__),
    "response": get_args(Response.__value__),
    "duplicates": get_args(Duplicates.__value__),
}
CONSTRAINTS = ("groups", "strata", "time", "weights", "keep")


class ColumnArguments(TypedDict, total=False):
    """Which columns are used, and how the work runs."""

    target: Names
    exclude: Names
    degree: int | None
    random_state: RandomState
    n_jobs: int | None
    progress: bool | None


class SearchArguments(ColumnArguments, total=False):
    """How the model is searched for."""

    criterion: Criterion | None
    direction: Direction
    family: FamilyName
    groups: Names


class RatioArguments(SearchArguments, total=False):
    """What `optimal_ratio` takes."""

    p: float | None
    estimator: Any
    time: Hashable
    weights: Hashable
    keep: Hashable


class FoldArguments(SearchArguments, total=False):
    """What `folds` takes."""

    method: Method
    response: Response
    strata: Names
    weights: Hashable
    duplicates: Duplicates


class SplitArguments(RatioArguments, FoldArguments, total=False):
    """What `split` and `label` take."""

    test_size: float | None
    validation: bool | float | None


class AssessArguments(SearchArguments, total=False):
    """What `assess` takes."""

    time: Hashable


def _option(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True)
class Options:
    """One call's arguments, checked. The meanings feed the docstrings and ``--help``."""

    formula: str | None = _option(
        None, "A patsy formula: its terms are the candidates, its variables the columns balanced."
    )
    target: Names = _option(
        None, "The response column(s), instead of a formula; all other columns are predictors."
    )
    exclude: Names = _option(None, "Column(s) to carry along but neither model nor balance.")
    degree: int | None = _option(
        None,
        "Expand the predictors to all products up to this degree. The search's default is 2 "
        "with a target; a formula stands as written.",
    )
    criterion: Criterion | None = _option(
        "aic", "What the stepwise search minimises: aic, bic, cp or aicc. None keeps every term."
    )
    direction: Direction = _option(
        "auto",
        "Where the search goes: backward or both from the full model, forward from the "
        "intercept. auto is both unless the data is too wide.",
    )
    family: FamilyName = _option(
        "auto",
        "The model that gives p: gaussian (least squares), binomial (logistic) or poisson. auto is "
        "binomial for two classes, a Cox model for Surv(time, event), and otherwise gaussian.",
    )
    p: float | None = _option(None, "Use this number of parameters instead of an estimate.")
    estimator: Any = _option(
        None,
        "A scikit-learn-style estimator. Its effective degrees of freedom are p, unless test_size "
        "is given, and a split also balances its held-out losses.",
    )
    test_size: float | None = _option(
        None, "A fraction or a count of rows, instead of the optimal ratio."
    )
    validation: bool | float | None = _option(
        None, "Add a validation part: True for the optimal share, or a fraction or count of rows."
    )
    method: Method = _option(
        "support",
        "How rows are picked: support, random, or a published splitter (split, twinning, cadex "
        "or kennard-stone, duplex, spxy).",
    )
    response: Response = _option(
        "residual",
        "How the response enters the balance: residual (equally hard rows, but no matching "
        "errors), joint (with the predictors; also if no response is named) or ignore.",
    )
    groups: Names = _option(
        None,
        "Column(s): rows that share a value in any of them stay in one part. a:b is the "
        "combination of two.",
    )
    strata: Names = _option(None, "Column(s): each value is shared out in proportion.")
    time: Hashable = _option(None, "Column: train comes before validation, and that before test.")
    weights: Hashable = _option(None, "Column of row weights: balance the weighted distribution.")
    duplicates: Duplicates = _option(
        "auto",
        "auto keeps a row with its copies and near-copies; together, also with every equal row, "
        "however common its values; independent looks for none.",
    )
    keep: Hashable = _option(
        None, "Column of earlier labels: labelled rows stay, rows with a null are placed."
    )
    random_state: RandomState = _option(
        0, "An integer seed, a NumPy Generator, or None for a fresh split each time."
    )
    n_jobs: int | None = _option(None, "Threads; all cores by default. Never changes the result.")
    progress: bool | None = _option(
        None, "Show a progress bar. By default, only on long work at a terminal or in a notebook."
    )
    # The caller's names for use in the formula. None allows only the listed safe functions.
    namespace: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)

    # Whether a numeric response of a few whole values is shared out as classes are.
    shares_out_values: bool = False

    def __post_init__(self) -> None:
        self._check_values()
        self._check_combinations()

    @property
    def workers(self) -> Workers:
        return Workers(int(self.n_jobs or -1), self.progress)

    @property
    def parts(self) -> tuple[str, ...]:
        return ("train", "validation", "test") if self.validation else ("train", "test")

    @property
    def is_published_method(self) -> bool:
        return self.method not in ("support", "random")

    @property
    def is_deterministic(self) -> bool:
        return self.time is not None or self.method in ("cadex", "kennard-stone", "duplex", "spxy")

    @property
    def balances_losses(self) -> bool:
        return self.method == "support" and self.response == "residual" and self.time is None

    def generator(self) -> np.random.Generator:
        state = self.random_state
        if isinstance(state, np.random.RandomState):
            state = int(state.randint(2**31))
        return np.random.default_rng(state)

    def _check_values(self) -> None:
        for name, choices in CHOICES.items():
            value = getattr(self, name)
            if not isinstance(value, str | None) or value not in choices:
                raise OptsplitError(f"{name}={value!r} is not known. {suggestion(value, choices)}")
        self._require("formula", isinstance(self.formula, str), 'a string such as "y ~ a + b"')
        self._require("degree", is_count(self.degree, 1), "a whole number of at least 1")
        self._require("p", is_number(self.p) and (self.p or 0) >= 1, "a number of at least 1")
        size = "a fraction between 0 and 1, or a whole number of rows"
        self._require("test_size", _is_size(self.test_size), size)
        flag = isinstance(self.validation, bool | np.bool_)
        self._require("validation", flag or _is_size(self.validation), f"True, {size}")
        seeded = isinstance(self.random_state, np.random.Generator | np.random.RandomState)
        seed = "a non-negative integer, a NumPy Generator or None"
        self._require("random_state", seeded or is_count(self.random_state, 0), seed)
        jobs = is_count(self.n_jobs, -(2**31)) and self.n_jobs != 0
        self._require("n_jobs", jobs, "a number of threads, or -1 for all cores")
        self._require("progress", isinstance(self.progress, bool), "True, False or None")

    def _require(self, name: str, is_valid: bool, expected: str) -> None:
        value = getattr(self, name)
        if value is not None and not is_valid:
            raise OptsplitError(f"{name} must be {expected}, not {repr(value)[:60]}.")

    def _check_combinations(self) -> None:
        for first, second, reason in (
            ("formula", "target", "both name the response"),
            ("p", "test_size", "both set the size of the test part"),
            ("p", "estimator", "both set the number of parameters"),
        ):
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise OptsplitError(f"{first} and {second} {reason}. Pass only one of them.")
        if self.estimator is not None and self.test_size is not None and not self.balances_losses:
            raise OptsplitError(
                "estimator has nothing to do: test_size sets the size, and this split does not "
                "balance losses. Leave it out."
            )
        if self.criterion is None and self.direction != "auto":
            raise OptsplitError("criterion=None keeps every term, so leave out direction.")
        if self.is_published_method:
            asked = [name for name in CONSTRAINTS if getattr(self, name) is not None]
            asked += ["duplicates='together'"] * (self.duplicates == "together")
            if asked:
                raise OptsplitError(
                    f"method={self.method!r} follows its paper, which cannot honour "
                    f"{' or '.join(asked)}. Use method='support', or leave that out."
                )


def is_number(value: Any) -> bool:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return real and abs(value) < float("inf")


def is_count(value: Any, least: int) -> bool:
    return is_number(value) and isinstance(value, numbers.Integral) and int(value) >= least


def _is_size(value: Any) -> bool:
    # 1.0 could mean one row or every row, so it is neither.
    return is_count(value, 1) or (
        is_number(value) and (0 < value < 1 or (value > 1 and value == int(value)))
    )
