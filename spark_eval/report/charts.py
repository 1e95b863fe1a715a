"""The page's charts."""

import math
from collections.abc import Iterator, Sequence

from spark_eval.report.facts import Classes, Facts
from spark_eval.report.fetch import Record
from spark_eval.report.plotting import (
    PALETTE,
    Chart,
    Spec,
    axis,
    bands,
    dot,
    guide,
    line,
    literal,
    share_axis,
)
from spark_eval.report.series import Series
from spark_eval.report.wording import amount, cutoff, figure, interval, operating_point, percent, shown, title

_MOST_LABELLED_CELLS = 10


def curve_charts(facts: Facts, series: Sequence[Series]) -> list[Chart]:
    if not series:
        return []
    return [_roc(facts, series), _precision_recall(facts, series), *_gains(series), *_calibration(series)]


def _coloured(series: Sequence[Series]) -> Iterator[tuple[Series, str]]:
    """Back to front, so that the champion is drawn on top."""
    return reversed(list(zip(series, PALETTE, strict=False)))


def _points(series: Series) -> list[Record]:
    return [row | {"note": cutoff(row["threshold"])} for row in series.roc_points]


def _legend(facts: Facts, series: Sequence[Series], metric: str) -> list[str]:
    if facts.classes:
        values = [row[metric] for row in facts.classes.largest]
    else:
        values = [card[metric].value for card in facts.metrics.values()]
    return [f"{each.name} ({figure(metric, value)})" for each, value in zip(series, values, strict=False)]


def _dot_caption(facts: Facts, series: Sequence[Series]) -> str:
    return f" The dot is the model {operating_point(facts).lower()}." if series[0].operating else ""


def _over(background: Spec, traces: list[Spec]) -> list[Spec]:
    return [background, *traces] if traces else []


def _roc(facts: Facts, series: Sequence[Series]) -> Chart:
    hover = "Recall %{y}<br>False positive rate %{x}"
    lines, dots = [], []
    for each, colour in _coloured(series):
        lines += line(_points(each), "fpr", "tpr", each.name, colour, hover + "<br>Threshold %{customdata}")
        dots += dot(each.operating, "fall_out", "recall", each.name, colour, hover)
    layout = {"xaxis": share_axis("False positive rate"), "yaxis": share_axis("Recall")}
    caption = "Nearer the top left is better; the legend gives the AUC." + _dot_caption(facts, series)
    traces = _over(guide([0, 1], [0, 1]), lines + dots)
    return Chart("roc", "ROC curve", caption, traces, layout, _legend(facts, series, "roc_auc"))


def _precision_recall(facts: Facts, series: Sequence[Series]) -> Chart:
    hover = "Precision %{y}<br>Recall %{x}"
    lines, dots = [], []
    for each, colour in _coloured(series):
        # Steps, as in average precision: a straight line between two points claims too much.
        steps = {"color": colour, "width": 2, "shape": "vh"}
        detail = hover + "<br>Threshold %{customdata}"
        lines += line(_points(each), "tpr", "precision", each.name, colour, detail, line=steps)
        dots += dot(each.operating, "recall", "precision", each.name, colour, hover)
    traces = lines + dots
    if (chance := facts.card["prevalence"].value) is not None:
        traces = _over(guide([0, 1], [chance, chance]), traces)
    layout = {"xaxis": share_axis("Recall"), "yaxis": share_axis("Precision")}
    caption = "Nearer the top right is better; the legend gives the average precision."
    legend = _legend(facts, series, "average_precision")
    return Chart("pr", "Precision and recall", caption + _dot_caption(facts, series), traces, layout, legend)


def _gains(series: Sequence[Series]) -> Iterator[Chart]:
    gains, lifts = [], []
    for each, colour in _coloured(series):
        rows = [row | {"note": amount(row["selected"])} for row in each.gains]
        top = "Top %{x} (%{customdata} rows)<br>"
        gains += line(rows, "fraction", "recall", each.name, colour, top + "Recall %{y}")
        lifts += line(rows, "fraction", "lift", each.name, colour, top + "Lift %{y:.2f}")
    names, x = [each.name for each in series], "Share of rows taken, highest scores first"
    caption = "How many of the positives the top of the list holds. The dotted line is a random pick."
    layout = {"xaxis": share_axis(x), "yaxis": share_axis("Recall")}
    yield Chart("gains", "Gains", caption, _over(guide([0, 1], [0, 1]), gains), layout, names)
    caption = "How many times richer in positives the top of the list is than a random pick."
    layout = {"xaxis": share_axis(x), "yaxis": axis("Lift", rangemode="tozero")}
    yield Chart("lift", "Lift", caption, _over(guide([0, 1], [1, 1]), lifts), layout, names)


def _calibration(series: Sequence[Series]) -> Iterator[Chart]:
    hover = "Mean score %{x:.1%}<br>Observed %{y:.1%}"
    traces = []
    for each, colour in _coloured(series):
        traces += line(
            each.calibration, "mean_score", "positive_rate", each.name, colour, hover, mode="lines+markers"
        )
    if traces:
        reach = max(value for trace in traces for value in trace["x"] + trace["y"])
        layout = {"xaxis": axis("Mean score", ".0%"), "yaxis": axis("Observed share of positives", ".0%")}
        caption = "A point per tenth of the rows. On the dotted line, scores can be read as probabilities."
        traces = _over(guide([0, reach], [0, reach]), traces)
        yield Chart("calibration", "Calibration", caption, traces, layout, [each.name for each in series])


def profit_chart(facts: Facts, series: Sequence[Series]) -> Chart | None:
    hover = "Profit %{y:,.2f}<br>Threshold %{x}"
    lines, dots = [], []
    for each, colour in _coloured(series):
        rows = each.threshold_counts if each.has_grid else each.gains
        finite = [row for row in rows if row["threshold"] is not None and math.isfinite(row["threshold"])]
        lines += line(finite, "threshold", "profit", each.name, colour, hover)
        best = facts.metrics[each.model]["best_profit"]
        if best.threshold is not None and math.isfinite(best.threshold):
            dots += dot(vars(best), "threshold", "value", each.name, colour, hover, "diamond")
    if not lines:
        return None
    caption = "What acting on every flagged row would earn." + " The diamond is the best threshold." * bool(
        dots
    )
    layout = {"xaxis": axis("Threshold"), "yaxis": axis("Profit", zeroline=True)}
    return Chart(
        "profit", "Profit by threshold", caption, lines + dots, layout, [each.name for each in series]
    )


def trend_charts(facts: Facts, trends: dict[str, dict[str, list[Record]]]) -> Iterator[Chart]:
    for metric, by_model in trends.items():
        shades, lines = [], []
        for (model, rows), colour in reversed(list(zip(by_model.items(), PALETTE, strict=False))):
            if all(row["value"] is None for row in rows):
                continue
            shades += bands(rows, colour)
            trace = {
                "x": [str(row["eval_date"]) for row in rows],
                # An undefined day stays in, as a gap in the line.
                "y": [row["value"] for row in rows],
                "customdata": [_trend_note(metric, row) for row in rows],
                "name": literal(shown(model)),
                "mode": "lines+markers",
                "line": {"color": colour, "width": 2 if len(rows) < 100 else 1},
                "marker": {"size": 4 if len(rows) < 100 else 2},
                "hovertemplate": "%{x|%Y-%m-%d}<br>%{customdata}",
            }
            lines.append(trace)
        ticks = ".1~%" if figure(metric, 0.5) == percent(0.5) else ""
        days = {day for trace in lines for day in trace["x"]}
        # Left to itself, Plotly puts hours between a few days.
        x = {"type": "date", "showgrid": False} | (
            {"tickvals": sorted(days), "tickformat": "%b %-d"} if len(days) < 7 else {}
        )
        threshold = facts.card[metric].threshold
        heading = title(metric) + ("" if threshold is None else f" at {cutoff(threshold)}")
        layout = {"xaxis": x, "yaxis": {"tickformat": ticks}, "height": 240}
        yield Chart(
            f"trend-{metric}", heading, "", shades + lines, layout, [shown(model) for model in by_model]
        )


def _trend_note(metric: str, row: Record) -> str:
    spread = interval(metric, row["ci_low"], row["ci_high"])
    return literal(figure(metric, row["value"]) + f" ({spread})" * bool(spread))


def heat_map(classes: Classes) -> Chart:
    labels = [row["class_label"] for row in classes.largest]
    shares, notes = [], []
    for row, counts in zip(classes.largest, classes.matrix, strict=True):
        shares.append([count / row["support"] if row["support"] else None for count in counts])
        notes.append(
            [literal(f"{shown(row['class_label'])} predicted as {shown(label)}") for label in labels]
        )
    trace = {
        "type": "heatmap",
        "z": shares,
        "zmin": 0,
        "zmax": 1,
        "text": [[amount(count) for count in counts] for counts in classes.matrix],
        "texttemplate": "%{text}" if len(labels) <= _MOST_LABELLED_CELLS else "",
        "customdata": notes,
        "hovertemplate": "%{customdata}<br>%{text} (%{z:.1%})<extra></extra>",
        "hoverongaps": False,
        "colorscale": [[0, "#f5f8fe"], [0.25, "#bfd4fb"], [1, "#1d4ed8"]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    # Positions rather than categories, because two long labels can be cut to the same text.
    ticks = {
        "tickvals": list(range(len(labels))),
        "ticktext": [literal(shown(label, 16)) for label in labels],
    }
    layout = {
        "xaxis": axis("Predicted", showgrid=False, **ticks),
        "yaxis": axis("Actual", showgrid=False, autorange="reversed", **ticks),
        "height": max(340, 130 + 17 * len(labels)),
    }
    caption = "The darker a cell, the larger its share of the actual class."
    return Chart("confusion", "Confusion matrix", caption, [trace], layout)
