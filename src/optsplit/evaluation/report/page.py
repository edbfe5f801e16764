"""The report as HTML. Every piece of text passes through `_tag`, which escapes it."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

STYLE = """
.optsplit { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 0 auto; padding: 1rem;
  overflow-wrap: anywhere }
.optsplit h2 { font-size: 1.25rem }
.optsplit p { margin: .3rem 0 }
.optsplit .warning { border-left: 4px solid #d55e00; padding: .3rem .7rem; background: #d55e0018 }
.optsplit table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.optsplit th, .optsplit td { padding: .2rem .8rem; text-align: right;
  border-bottom: 1px solid #8884 }
.optsplit tr > :first-child { text-align: left }
.optsplit img { max-width: 100% }
"""


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(text)}</{name}>"


def picture(draw: Callable[[Any], Any]) -> str:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        return _tag("p", "Install optsplit with its [plot] extra to see the plots.")
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the table still shows such a name
        draw(Figure()).savefig(image, format="png", dpi=110)
    data = base64.b64encode(image.getvalue()).decode()
    return f'<img alt="The parts, overlaid on each column" src="data:image/png;base64,{data}">'


def section(
    verdict: str,
    alerts: Sequence[str],
    facts: Sequence[str],
    legend: str,
    table: Sequence[Sequence[str]],
    image: str,
) -> str:
    """The first row of the `table` has its headings."""
    rows = (
        "".join(_tag("td" if at else "th", cell) for cell in row) for at, row in enumerate(table)
    )
    return "\n".join(
        [
            f'<div class="optsplit"><style>{STYLE}</style>',
            _tag("h2", verdict),
            *(_tag("p", alert, ' class="warning"') for alert in alerts),
            *(_tag("p", fact) for fact in facts),
            _tag("h3", "Columns"),
            _tag("p", legend),
            "<table>",
            *(f"<tr>{row}</tr>" for row in rows),
            "</table>",
            _tag("h3", "Plots"),
            image,
            "</div>",
        ]
    )


def document(body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Split report</title></head>\n<body>{body}</body></html>\n"
    )
