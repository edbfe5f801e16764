"""From the number of parameters to the sizes of the parts."""

import math
from dataclasses import dataclass, field
from typing import Any

lazy from matplotlib.axes import Axes

from optsplit import plots
from optsplit.common.errors import OptsplitError, count, listing
from optsplit.model.search.stepwise import Step
from optsplit.options import Options, is_number


@dataclass(frozen=True, repr=False)
class Ratio:
    """The optimal split for a model of `p` parameters: √p rows to train for each one to test.

    >>> Ratio(p=16).gamma
    0.2
    >>> [round(share, 2) for share in Ratio(p=16).fractions(validation=True)]
    [0.64, 0.16, 0.2]
    """

    #: The number of parameters, intercept included.
    p: float
    #: The terms that the search kept, without the intercept.
    terms: tuple[str, ...] = ()
    #: The criterion's final value, on the scale of R's ``extractAIC``.
    score: float | None = None
    #: The steps taken, each with ``action``, ``term``, ``p`` and ``score``.
    path: tuple[Step, ...] = ()
    #: Where p came from, in words.
    reason: str = "as given"
    #: The number of rows, if there was data.
    n_rows: int | None = None
    #: ``"numeric"`` or ``"classes"`` for each response.
    responses: dict[str, str] = field(default_factory=dict, hash=False)
    #: The columns that cannot inform a model, each with the reason.
    carried: dict[str, str] = field(default_factory=dict, hash=False)
    #: Anything else worth knowing about the estimate.
    notes: tuple[str, ...] = ()
    #: The model searched, if any: ``"gaussian"``, ``"binomial"``, ``"poisson"`` or ``"cox"``.
    family: str | None = None
    #: False if the search approximated that family's fits, as it does on a large table.
    is_exact: bool = True

    def __post_init__(self) -> None:
        if not (is_number(self.p) and self.p >= 1):
            raise OptsplitError(f"p must be a number of at least 1, not {self.p!r}.")

    @property
    def gamma(self) -> float:
        """The share of the rows to test: 1 / (√p + 1)."""
        return 1 / (math.sqrt(self.p) + 1)

    def fractions(self, validation: bool = False) -> tuple[float, ...]:
        """The share of each part, train first."""
        return _fractions(self.gamma, validation)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the paper's criterion against gamma, with the optimum and 80 : 20 marked."""
        return plots.ratio_curve(self.p, self.gamma, self.n_rows, ax)

    def plot_path(self, ax: Axes | None = None) -> Axes:
        """Draw the score after each step of the search."""
        if not self.path:
            raise OptsplitError(
                "There was no search to plot: the parameters are counted otherwise "
                f"({self.reason})."
            )
        return plots.stepwise_path(self.path, ax)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values, ready for JSON."""
        return {
            **vars(self),
            "p": int(self.p) if self.p == int(self.p) else float(self.p),
            "gamma": self.gamma,
            "terms": list(self.terms),
            "path": [step._asdict() for step in self.path],
            "notes": list(self.notes),
        }

    def explain(self) -> str:
        return (
            f"Testing {self.gamma:.1%} suits a model of {count(self.p, 'parameter')} "
            f"({self.reason})."
        )

    def __repr__(self) -> str:
        head = f"Optimal ratio: train {1 - self.gamma:.1%} : test {self.gamma:.1%}"
        lines = [self.explain(), *describe_columns(self.responses, self.carried), *self.notes]
        return "\n  ".join([head, *lines])


def describe_columns(responses: dict[str, str], carried: dict[str, str]) -> list[str]:
    return [
        f"{title}: {listing(f'{name} ({what})' for name, what in columns.items())}"
        for title, columns in (("Response", responses), ("In the parts, but not balanced", carried))
        if columns
    ]


def _fractions(gamma: float, validation: bool) -> tuple[float, ...]:
    return ((1 - gamma) ** 2, gamma * (1 - gamma), gamma) if validation else (1 - gamma, gamma)


def part_sizes(n_rows: int, options: Options, ratio: Ratio | None) -> tuple[int, ...]:
    """The rows in each part, train first. Fractions round to nearest, and no part is empty."""
    require_rows(n_rows, len(options.parts))

    def rows_of(size: float) -> int:
        return int(size) if size >= 1 else max(1, math.floor(size * n_rows + 0.5 + 1e-9))

    test = ratio.gamma if ratio else options.test_size
    assert test is not None
    asked = [test]
    if options.validation:
        share = test if test < 1 else min(test / n_rows, 1.0)
        is_flag = not is_number(options.validation)
        asked.insert(0, _fractions(share, True)[1] if is_flag else options.validation)
    held_out = [rows_of(size) for size in asked]
    if sum(held_out) >= n_rows:
        given = {name: getattr(options, name) for name in ("test_size", "validation")}
        rows = sum(size if size >= 1 else size * n_rows for size in asked)
        if rows >= n_rows - 1e-9 or any(size >= 1 for size in asked):
            named = " and ".join(f"{name}={size}" for name, size in given.items() if size)
            raise OptsplitError(
                f"With {named}, none of the {n_rows:,} rows is left to train. Ask for fewer."
            )
        while sum(held_out) >= n_rows:  # only rounding has left train empty
            held_out[held_out.index(max(held_out))] -= 1
    return (n_rows - sum(held_out), *held_out)


def require_rows(n_rows: int, n_parts: int) -> None:
    if n_rows < n_parts:
        raise OptsplitError(
            f"Too few rows: {n_parts} parts need at least {n_parts}, and the frame has {n_rows}."
        )
