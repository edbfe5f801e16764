"""Every plot. Users' names are drawn as they are, never read as mathtext."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from optsplit import theory
from optsplit.common.arrays import Array
from optsplit.common.errors import count, require_extra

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
    if len(text) > most:  # names often differ only at their ends
        text = f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"
    return text.replace("$", r"\$")


def _slanted(labels: Iterable[str], room: int) -> dict[str, Any]:
    """The settings for tick labels on an axis with room for so many characters."""
    lengths = [min(len(label), 18) + 2 for label in labels]
    return {"rotation": 35, "ha": "right"} if max(lengths, default=0) * len(lengths) > room else {}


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
        (best, f"best: test {best:.1%}", "o", COLOURS["test"]),
        (0.2, "the usual 20%", "s", "0.4"),
    )
    for share, label, marker, colour in marks:
        ax.plot(share, theory.large_n(p, n_rows, share), marker, color=colour, label=label)
        ax.axvline(share, ymax=0.7, color=colour, linestyle=":", linewidth=1)
    ax.set(
        xlabel="share of the rows tested",
        ylabel="size and spread of the test error",
        title=f"{count(p, 'parameter')}, {count(n_rows, 'row')}",
    )
    ax.xaxis.set_major_formatter("{x:.0%}")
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
            f"{path[at].action} {_plain(path[at].term)} ({path[at].p})".replace("  ", " ")
            for at in shown
        ],
        fontsize=8,
    )
    ax.invert_yaxis()
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=4)
    ax.set(xlabel="score (lower is better)", title="The search for a model (parameters)")
    return ax


def score_boxes(scores: Mapping[str, Array], metric: str, ax: Axes | None) -> Axes:
    ax = _axes(ax)
    ax.boxplot(list(scores.values()), medianprops={"color": COLOURS["test"]})
    ax.set_xticks(
        range(1, len(scores) + 1), [_plain(name, 18) for name in scores], **_slanted(scores, 60)
    )
    ax.set(
        ylabel=_plain(metric),
        title="Each split's score; new data varies more",
    )
    return ax


def overlays(
    columns: Sequence[Distribution],
    components: Mapping[str, Array],
    path: Sequence[Any],
    timeline: Distribution | None,
    figure: Figure | None = None,
) -> Figure:
    """The parts on the leading components, over time and on each column; and the search's path."""
    n_rows = -(-len(columns) // PANELS_IN_ROW)
    heights = [3.4, *([2.0] if timeline else []), 2 * n_rows + 0.01]
    if figure is None:
        figure = require_extra("matplotlib.pyplot", "plot").figure()
    figure.set_size_inches(11, sum(heights))
    figure.set_layout_engine("constrained")
    bands = figure.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
    overview = bands[0].subplots(1, 2 if path else 1, squeeze=False)[0]
    ax = _axes(overview[0])
    for part, scores in components.items():
        x, y = scores.T
        ax.scatter(x, y, s=7, alpha=0.6, linewidths=0, color=COLOURS[part], label=part)
    ax.set(xticks=[], yticks=[], title="The rows, with all columns flattened into two")
    ax.legend(frameon=False, markerscale=2, ncols=3, loc="upper center", bbox_to_anchor=(0.5, 0))
    if path:
        stepwise_path(path, overview[1])
    if timeline:
        _timeline(timeline, _axes(bands[1].add_subplot()))
    for at, column in enumerate(columns):
        _overlay(column, _axes(bands[-1].add_subplot(n_rows, PANELS_IN_ROW, at + 1)))
    return figure


def _timeline(times: Distribution, ax: Axes) -> None:
    below: Any = 0
    for part, counts in times.shares.items():
        ax.stairs(below + counts, times.edges, baseline=below, fill=True, color=COLOURS[part])
        below = below + counts
    _mark_values(times, ax, 6)
    ax.set(ylabel="rows", title=f"The parts over {_plain(times.name)}")


def _overlay(column: Distribution, ax: Axes) -> None:
    width = 0.8 / len(column.shares)
    for at, (part, shares) in enumerate(column.shares.items()):
        if column.edges is None:
            places = np.arange(len(shares)) - 0.4 + (at + 0.5) * width
            ax.bar(places, shares, width, color=COLOURS[part])
        else:
            style: Any = {"fill": True, "alpha": 0.35} if at == 0 else {"linewidth": 1.3}
            ax.stairs(shares, column.edges, color=COLOURS[part], **style)
    if column.edges is None:
        labels = [_plain(level, 12) for level in column.levels]
        ax.set_xticks(range(len(labels)), labels, **_slanted(labels, 32))
    else:
        _mark_values(column, ax, 2)
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.locator_params(axis="y", nbins=4, steps=[1, 2, 5, 10])
    ax.tick_params(labelsize=8)
    ax.set_title(_plain(column.name, 26), fontsize=10)


def _mark_values(column: Distribution, ax: Axes, n_dates: int) -> None:
    """Few enough ticks that their labels cannot overlap."""
    assert column.edges is not None
    first, last = (column.edges[:2].mean(), column.edges[-2:].mean())
    if column.is_time:
        ticks, unit = (
            np.linspace(first, last, n_dates),
            "D" if last - first > n_dates * 86400 else "m",
        )
        ax.set_xticks(
            ticks, [str(np.datetime64(int(tick), "s").astype(f"M8[{unit}]")) for tick in ticks]
        )
    else:
        ax.locator_params(axis="x", nbins=2 * n_dates, integer=bool(last - first >= 1))
