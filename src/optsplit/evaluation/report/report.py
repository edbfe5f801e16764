"""The report on a split."""

import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure

from optsplit import plots
from optsplit.common.arrays import Array
from optsplit.common.files import written_whole
from optsplit.evaluation.report import page
from optsplit.evaluation.report.columns import ColumnBalance
from optsplit.model.ratio import describe_columns
from optsplit.model.search.stepwise import Step

HEADINGS = (
    "column",
    "std. difference",
    "distribution distance",
    "missing in train",
    "missing in test",
)
PRINTED_COLUMNS = 12
PLOTTED_COLUMNS = 24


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

    def plot(self, figure: Figure | None = None) -> Figure:
        """Draw the parts on the leading components and on each column (the 24 least balanced)."""
        shown = {row.column for row in self._worst_first()[:PLOTTED_COLUMNS]}
        columns = [each for each in self._distributions if each.name in shown]
        return plots.overlays(columns, self._components, self._path, figure)

    def to_dict(self) -> dict[str, Any]:
        """The report as plain values. A number that is not finite becomes None."""
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        plain = json.dumps(public | {"columns": [asdict(row) for row in self._balance]})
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
        how = "" if self.is_exact else " (estimated from random projections of all rows)"
        return [
            describe_sizes(self.sizes),
            f"Energy distance {self.energy_distance:.3g}, {self.relative_to_random:.2g} times a "
            f"random split's{how}",
            f"tr A / p = {self.trace_ratio:.3f} (1 is a matched split)",
            *describe_columns({}, self.carried),
        ]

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
        return page.section(
            self._facts(), self.warnings, HEADINGS, self._rows(), page.picture(self.plot)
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
        warnings = [f"Warning: {warning}" for warning in self.warnings] or ["No warnings."]
        return "\n".join([*self._facts(), "", *table, "", *warnings])


def describe_sizes(sizes: Mapping[str, int]) -> str:
    total = sum(sizes.values())
    return f"Split of {total:,} rows: " + ", ".join(
        f"{part} {n:,} ({n / total:.1%})" for part, n in sizes.items()
    )
