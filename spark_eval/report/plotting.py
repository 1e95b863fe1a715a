"""Building blocks of Plotly figures, as the plain dictionaries that plotly.js takes."""

import html
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from spark_eval.report.fetch import Record

Spec = dict[str, Any]

# Blue and orange come first, because the common kinds of colour blindness keep them apart.
PALETTE = ("#2563eb", "#e8790c", "#0d9488", "#9333ea", "#db2777", "#0ea5e9", "#78716c", "#a3a300")
_GUIDE = "#a8b1bf"


@dataclass(frozen=True)
class Chart:
    """Without traces, the page says that the chart is undefined. `legend` is in the order of PALETTE."""

    id: str
    title: str
    caption: str
    traces: list[Spec]
    layout: Spec
    legend: Sequence[str] = field(default_factory=list)


def literal(text: str) -> str:
    """Plotly reads tags and entities in any text that it draws."""
    return html.escape(text, quote=False)


def axis(title: str, tickformat: str = "", **more: Any) -> Spec:
    return {"title": {"text": title, "standoff": 10, "font": {"size": 12}}, "tickformat": tickformat, **more}


def share_axis(title: str) -> Spec:
    return axis(title, ".0%", range=[-0.035, 1.035], hoverformat=".1%")


def line(
    rows: Iterable[Record], x: str, y: str, name: str, colour: str, hover: str, **more: Any
) -> list[Spec]:
    """A trace through the rows whose two figures are defined and finite; none if there is no such row."""
    points = [row for row in rows if None not in (row[x], row[y]) and math.isfinite(row[x])]
    if not points:
        return []
    trace = {
        "x": [row[x] for row in points],
        "y": [row[y] for row in points],
        "customdata": [str(row.get("note", "")) for row in points],
        "name": literal(name),
        "mode": "lines" if len(points) > 1 else "markers",
        "line": {"color": colour, "width": 2},
        "marker": {"color": colour, "size": 6},
        "hovertemplate": hover,
    }
    return [trace | more]


def dot(
    row: Record, x: str, y: str, name: str, colour: str, hover: str, symbol: str = "circle"
) -> list[Spec]:
    marker = {"color": colour, "size": 12, "symbol": symbol, "line": {"color": "white", "width": 2}}
    return line([{x: None, y: None} | row], x, y, name, colour, hover, marker=marker, cliponaxis=False)


def guide(x: Sequence[float], y: Sequence[float]) -> Spec:
    """The dashed line of a model that knows nothing, or of a perfect one."""
    style = {"color": _GUIDE, "width": 1, "dash": "dot"}
    return {"x": list(x), "y": list(y), "mode": "lines", "line": style, "hoverinfo": "skip"}
