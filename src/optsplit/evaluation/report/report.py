"""The report on a split."""

import json
import math
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure

from optsplit import plots
from optsplit.common.arrays import Array
from optsplit.common.errors import count
from optsplit.common.files import written_whole
from optsplit.evaluation.report import page
from optsplit.evaluation.report.columns import ColumnBalance
from optsplit.model.ratio import describe_columns
from optsplit.model.search.stepwise import Step

HEADINGS = ("column", "gap in means", "gap in shape", "missing in train", "missing in test")
PRINTED_COLUMNS = 12
PLOTTED_COLUMNS = 24
UNMATCHED = 1.5  # tr A / p
LEGEND = (
    "Test against train, least balanced first. Means are in standard deviations. Shapes run from "
    "0, "
    "a match, to 1, no overlap."
)


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """How well test matches train, and what could make its score misleading."""

    #: The rows in each part.
    sizes: dict[str, int]
    #: Between train and test, on the standardised columns.
    energy_distance: float
    #: The energy distance as a share of an average random split's. Lower is better.
    relative_to_random: float
    #: False if the distances were estimated from random projections of all rows.
    is_exact: bool
    #: tr A / p for the selected model, or a linear one without a response. 1 is a matched split.
    trace_ratio: float
    #: Copies across parts, shared groups, overlapping times, levels that train lacks.
    warnings: list[str]
    #: The columns left out, each with the reason.
    carried: dict[str, str]
    #: Worth a look, but no fault: a repeating identifier, a date column, a rare class.
    notes: list[str]
    _responses: Sequence[str]
    _timeline: plots.Distribution | None
    _balance: Sequence[ColumnBalance]
    _distributions: Sequence[plots.Distribution]
    _components: Mapping[str, Array]
    _path: Sequence[Step]
    _new_frame: Callable[[Mapping[str, Any]], Any]

    @property
    def columns(self) -> Any:
        """Each column's balance, as a frame of the input's library."""
        names = [field.name for field in fields(ColumnBalance)]
        return self._new_frame(
            {name: [getattr(row, name) for row in self._balance] for name in names}
        )

    @property
    def verdict(self) -> str:
        """Whether the split is fit for use, in a line. It is if there are no `warnings`."""
        if not self.warnings:
            return "Fit for use: nothing was found that would make the test score misleading."
        return (
            f"Not fit for use as it is: {count(len(self.warnings), 'thing')} can make the test "
            "score misleading."
        )

    def plot(self, figure: Figure | None = None) -> Figure:
        """Draw the parts: overall, over time, on the response and on the least balanced columns."""
        names = dict.fromkeys([*self._responses, *(row.column for row in self._worst_first())])
        shown = list(names)[:PLOTTED_COLUMNS]
        columns = [each for each in self._distributions if each.name in shown]
        return plots.overlays(columns, self._components, self._path, self._timeline, figure)

    def to_dict(self) -> dict[str, Any]:
        """The report as plain values. A number that is not finite becomes None."""
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        plain = json.dumps(
            public | {"verdict": self.verdict, "columns": [asdict(row) for row in self._balance]}
        )
        return dict(json.loads(plain, parse_constant=lambda _: None))

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One self-contained page, also saved if `path` is given. Its plots need matplotlib."""
        html = page.document(self._repr_html_())
        if path is not None:
            with written_whole([Path(path)]) as [draft]:
                draft.write_text(html, encoding="utf-8")
        return html

    def _worst_first(self) -> list[ColumnBalance]:
        return sorted(
            self._balance,
            key=lambda row: -2 if math.isnan(gap := row.distribution_distance) else -gap,
        )

    def _facts(self) -> list[str]:
        facts = [describe_sizes(self.sizes), describe_distance(self.relative_to_random)]
        if self.trace_ratio > UNMATCHED:
            facts.append(
                "Some test rows lie where train has few, so a model must extrapolate to them."
            )
        return [*facts, *describe_columns({}, self.carried)]

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (
                row.column,
                f"{row.standardised_difference:+.3f}",
                f"{row.distribution_distance:.3f}",
                f"{row.missing_train:.1%}",
                f"{row.missing_test:.1%}",
            )
            for row in self._worst_first()
        ]

    def _repr_html_(self) -> str:
        table, image = [HEADINGS, *self._rows()], page.picture(self.plot)
        return page.section(
            self.verdict, self.warnings, [*self._facts(), *self.notes], LEGEND, table, image
        )

    def __repr__(self) -> str:
        rows = [HEADINGS, *self._rows()[:PRINTED_COLUMNS]]
        width = min(max(len(row[0]) for row in rows), 26)
        table = [
            "  ".join(
                [
                    f"{name:{width}.{width}}",
                    *(
                        cell.rjust(len(heading))
                        for cell, heading in zip(cells, HEADINGS[1:], strict=True)
                    ),
                ]
            )
            for name, *cells in rows
        ]
        if (hidden := len(self._balance) - PRINTED_COLUMNS) > 0:
            table.append(f"... and {hidden:,} better balanced columns")
        problems = [f"  - {warning}" for warning in self.warnings]
        return "\n".join(
            [
                self.verdict,
                *problems,
                "",
                *self._facts(),
                *self.notes,
                "",
                *textwrap.wrap(LEGEND, 80),
                *table,
            ]
        )


def describe_distance(relative: float) -> str:
    if relative < 0.995:
        return f"Test differs from train {max(relative, 0):.0%} as much as in a random split."
    return (
        f"Test differs from train {relative:,.{int(relative < 10)}f} times as much as in a random "
        "split."
    )


def describe_sizes(sizes: Mapping[str, int]) -> str:
    total = sum(sizes.values())
    return f"Split of {total:,} rows: " + ", ".join(
        f"{part} {n:,} ({n / total:.1%})" for part, n in sizes.items()
    )
