"""The charts of a metric by date."""

from collections.abc import Sequence
from itertools import groupby

from spark_eval.report.facts import Facts
from spark_eval.report.fetch import Record
from spark_eval.report.plotting import PALETTE, Chart, Spec, literal
from spark_eval.report.wording import figure, interval, shown, title, title_at

_FEW_DATES, _MANY_DATES = 7, 100


def trend_chart(facts: Facts, metric: str, by_model: dict[str, list[Record]]) -> Chart:
    shades, lines = [], []
    for (model, rows), colour in reversed(list(zip(by_model.items(), PALETTE, strict=False))):
        if any(row["value"] is not None for row in rows):
            shades += bands(rows, colour)
            lines.append(_history(metric, model, rows, colour))
    x: Spec = {"type": "date", "showgrid": False}
    days = sorted({day for trace in lines for day in trace["x"]})
    if len(days) < _FEW_DATES:
        # Left to itself, Plotly puts hours between a few days.
        x |= {"tickvals": days, "tickformat": "%b %-d"}
    y = {"tickformat": ".2~%" if figure(metric, 1).endswith("%") else ""}
    legend = [shown(model) for model in by_model] if len(by_model) > 1 else []
    threshold = facts.card[metric].threshold
    is_learned = facts.learned and threshold is not None
    heading = (
        f"{title(metric)} at each date's learned threshold" if is_learned else title_at(metric, threshold)
    )
    return Chart(
        f"trend-{metric}", heading, "", shades + lines, {"xaxis": x, "yaxis": y, "height": 220}, legend
    )


def _history(metric: str, model: str, rows: Sequence[Record], colour: str) -> Spec:
    def note(row: Record) -> str:
        value, spread = figure(metric, row["value"]), interval(metric, row["ci_low"], row["ci_high"])
        return literal(f"{value} ({spread})" if spread else value)

    width = 2 if len(rows) < _MANY_DATES else 1
    return {
        "x": [str(row["eval_date"]) for row in rows],
        # An undefined day stays in, as a gap in the line.
        "y": [row["value"] for row in rows],
        "customdata": [note(row) for row in rows],
        "name": literal(shown(model)),
        "mode": "lines+markers",
        "line": {"color": colour, "width": width},
        "marker": {"size": 2 * width},
        "hovertemplate": "%{x|%Y-%m-%d}<br>%{customdata}",
    }


def bands(rows: Sequence[Record], colour: str) -> list[Spec]:
    """The intervals of a history, shaded, with a gap wherever one is undefined."""
    outline: list[tuple[str | None, float | None]] = []
    for defined, run in groupby(rows, key=lambda row: None not in (row["ci_low"], row["ci_high"])):
        if defined:
            days = list(run)
            outline += [(str(row["eval_date"]), row["ci_high"]) for row in days]
            outline += [(str(row["eval_date"]), row["ci_low"]) for row in reversed(days)]
            outline.append((None, None))
    if not outline:
        return []
    x, y = zip(*outline, strict=True)
    shade = {"fill": "toself", "fillcolor": colour, "opacity": 0.14, "line": {"width": 0}}
    return [{"x": x, "y": y, "mode": "lines", "hoverinfo": "skip", **shade}]
