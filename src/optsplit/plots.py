"""Every plot. Users' names are drawn as they are, never read as mathtext."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from optsplit import theory
from optsplit.common.arrays import Array
from optsplit.common.errors import require_extra

COLOURS = {"train": "#0072B2", "validation": "#009E73", "test": "#D55E00"}
PANELS_IN_ROW = 4


@dataclass(frozen=True)
class Distribution:
    """Each part's shares of one column, between `edges` or by `levels`."""

    name: str
    shares: Mapping[str, Array]
    edges: Array | None = None
    levels: Sequence[str] = ()
    is_time: bool = False


def _plain(text: str, most: int = 32) -> str:
    text = text if len(text) <= most else text[: most - 1] + "…"
    return text.replace("$", r"\$")


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        _, ax = require_extra("matplotlib.pyplot", "plot").subplots(
            figsize=(6.4, 4), layout="constrained"
        )
    assert ax is not None
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def ratio_curve(p: float, best: float, n_rows: int | None, ax: Axes | None) -> Axes:
    ax = _axes(ax)
    n_rows = n_rows or round(100 * p)
    gamma = np.linspace(best / 5, max(0.6, 1 - (1 - best) / 5) if best > 0.3 else 0.55, 300)
    ax.plot(gamma, theory.large_n(p, n_rows, gamma), color=COLOURS["train"])
    marks = (
        (best, f"optimum, gamma = {best:.3f}", "o", COLOURS["test"]),
        (0.2, "80 : 20", "s", "0.4"),
    )
    for share, label, marker, colour in marks:
        ax.plot(share, theory.large_n(p, n_rows, share), marker, color=colour, label=label)
        ax.axvline(share, ymax=0.7, color=colour, linestyle=":", linewidth=1)
    ax.set(
        xlabel="gamma (share of rows tested)",
        ylabel="E[Ê²] / σ⁴, for large N",
        title=f"p = {round(p, 1):g}, N = {n_rows:,}",
    )
    ax.legend(frameon=False)
    return ax


def stepwise_path(path: Sequence[Any], ax: Axes | None) -> Axes:
    ax = _axes(ax)
    steps = np.arange(len(path))
    ax.plot([step.score for step in path], steps, "o-", color=COLOURS["train"], markersize=4)
    shown = np.unique(np.linspace(0, len(path) - 1, 12).round().astype(int))
    ax.set_yticks(
        shown,
        [
            f"{path[at].action} {_plain(path[at].term)}, p = {path[at].p}".replace(" ,", ",")
            for at in shown
        ],
        fontsize=8,
    )
    ax.invert_yaxis()
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=4)
    ax.set(xlabel="score (lower is better)", title="Stepwise search")
    return ax


def score_boxes(scores: Mapping[str, Array], metric: str, ax: Axes | None) -> Axes:
    ax = _axes(ax)
    ax.boxplot(list(scores.values()), medianprops={"color": COLOURS["test"]})
    ax.set_xticks(range(1, len(scores) + 1), [_plain(name, 18) for name in scores])
    ax.set(
        ylabel=_plain(metric),
        title="Split-to-split spread only",
    )
    return ax


def overlays(
    columns: Sequence[Distribution],
    components: Mapping[str, Array],
    path: Sequence[Any],
    figure: Figure | None = None,
) -> Figure:
    """The parts on the leading components and on each column, and the stepwise path."""
    n_rows = -(-len(columns) // PANELS_IN_ROW)
    if figure is None:
        figure = require_extra("matplotlib.pyplot", "plot").figure()
    figure.set_size_inches(11, 3.4 + 2 * n_rows)
    figure.set_layout_engine("constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[3.4, 2 * n_rows + 0.01])[
        :, 0
    ]
    overview = top.subplots(1, 2 if path else 1, squeeze=False)[0]
    ax = _axes(overview[0])
    for part, scores in components.items():
        ax.scatter(
            scores[:, 0],
            scores[:, 1],
            s=7,
            alpha=0.6,
            linewidths=0,
            color=COLOURS[part],
            label=part,
        )
    ax.set(xlabel="first component", ylabel="second component", title="Leading components")
    ax.legend(frameon=False, markerscale=2)
    if path:
        stepwise_path(path, overview[1])
    for at, column in enumerate(columns):
        _overlay(column, _axes(bottom.add_subplot(n_rows, PANELS_IN_ROW, at + 1)))
    return figure


def _overlay(column: Distribution, ax: Axes) -> None:
    for at, (part, shares) in enumerate(column.shares.items()):
        if column.edges is None:
            width = 0.8 / len(column.shares)
            ax.bar(
                np.arange(len(shares)) - 0.4 + (at + 0.5) * width,
                shares,
                width,
                color=COLOURS[part],
            )
        else:
            ax.stairs(
                shares,
                column.edges,
                color=COLOURS[part],
                fill=at == 0,
                alpha=0.35 if at == 0 else 1,
                linewidth=1.3,
            )
    if column.edges is None:
        labels = [_plain(level, 12) for level in column.levels]
        ax.set_xticks(range(len(labels)), labels, rotation=35, ha="right")
    elif column.is_time:
        ticks = column.edges[[0, -1]]
        ax.set_xticks(ticks, [str(np.datetime64(int(tick), "s"))[:10] for tick in ticks])
    ax.tick_params(labelsize=8)
    ax.set_title(_plain(column.name), fontsize=10)
