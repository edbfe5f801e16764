"""A model's score on the test rows."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from optsplit.evaluation.score.precision import two_digits


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A test score, and how far it may be from the same fitted model's score on fresh rows."""

    #: scikit-learn's name for it, without ``neg_``. Errors are positive.
    metric: str
    #: The score on the test rows.
    estimate: float
    #: Where the score on fresh rows lies, at this `level`. None if no interval would be valid.
    interval: tuple[float, float] | None = None
    #: None if there is no interval.
    standard_error: float | None = None
    #: How many rows a random test part would need, to be as precise. None if there is no interval.
    equivalent_rows: int | None = None
    #: The share of such intervals that hold the true score.
    level: float = 0.95
    #: The test rows that have a response.
    n_rows: int = 0
    #: Why there is no interval.
    note: str | None = None
    _title: str = field(default="", compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values, ready for JSON."""
        return {name: value for name, value in asdict(self).items() if not name.startswith("_")}

    def _shown(self, number: float) -> str:
        """To about two digits of the standard error, and at least three of its own."""
        sizes = [
            size for size in (abs(self.estimate) / 10, self.standard_error) if size and size > 0
        ]
        return f"{number:,.{max(0, 1 - math.floor(math.log10(min(sizes, default=1))))}f}"

    def __repr__(self) -> str:
        head = f"Test {self._title or self.metric}: {self._shown(self.estimate)}"
        if self.interval is None or self.equivalent_rows is None:
            return f"{head}\n  No interval: {self.note}"
        low, high = map(self._shown, self.interval)
        lines = [f"{head} ({100 * self.level:g}% interval: {low} to {high})"]
        if self.equivalent_rows > 1.1 * self.n_rows:
            lines.append(
                f"These {self.n_rows:,} rows are as precise as a random test part of about "
                f"{two_digits(self.equivalent_rows):,.0f}."
            )
        return "\n  ".join(lines)
