"""The page's charts."""

from collections.abc import Iterator, Sequence

from spark_eval.report.facts import Classes, Facts
from spark_eval.report.fetch import Record
from spark_eval.report.plotting import PALETTE, Chart, Spec, axis, dot, guide, line, literal, share_axis
from spark_eval.report.series import Series
from spark_eval.report.wording import amount, cutoff, figure, measure, shown

_MOST_LABELLED_CELLS = 10


def curve_charts(facts: Facts, series: Sequence[Series]) -> list[Chart]:
    if not series:
        return []
    return [
        _roc(facts, series),
        _precision_recall(facts, series),
        *_gains(facts, series),
        *_calibration(facts, series),
    ]


def _coloured(series: Sequence[Series]) -> Iterator[tuple[Series, str]]:
    """Back to front, so that the champion is drawn on top."""
    return reversed(list(zip(series, PALETTE, strict=False)))


def _points(series: Series) -> list[Record]:
    return [row | {"note": cutoff(row["threshold"])} for row in series.roc_points]


def _names(series: Sequence[Series]) -> list[str]:
    return [each.name for each in series] if len(series) > 1 else []


def _legend(facts: Facts, series: Sequence[Series], metric: str) -> list[str]:
    if facts.classes:
        values = [row[metric] for row in facts.classes.largest]
    else:
        values = [card[metric].value for card in facts.metrics.values()]
    return [f"{each.name} ({figure(metric, value)})" for each, value in zip(series, values, strict=False)]


def _dot_caption(facts: Facts, series: Sequence[Series]) -> str:
    where = "the predicted classes" if facts.threshold is None else f"threshold {cutoff(facts.threshold)}"
    return f" A dot marks {where}; the ring follows the slider." if series[0].operating else ""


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
        points = _points(each)
        # The first step reaches back to recall 0, where precision itself is undefined.
        start = [row | {"tpr": 0.0} for row in points[1:2] if row["tpr"]]
        lines += line(start + points, "tpr", "precision", each.name, colour, detail, line=steps)
        dots += dot(each.operating, "recall", "precision", each.name, colour, hover)
    traces = lines + dots
    if (chance := facts.card["prevalence"].value) is not None:
        traces = _over(guide([0, 1], [chance, chance]), traces)
    layout = {"xaxis": share_axis("Recall"), "yaxis": share_axis("Precision")}
    caption = "Nearer the top right is better; the legend gives the average precision."
    legend = _legend(facts, series, "average_precision")
    return Chart("pr", "Precision and recall", caption + _dot_caption(facts, series), traces, layout, legend)


def _share_taken(facts: Facts) -> Spec:
    return share_axis(f"Share of {measure(facts)} taken, highest scores first")


def _gains(facts: Facts, series: Sequence[Series]) -> Iterator[Chart]:
    gains, lifts = [], []
    for each, colour in _coloured(series):
        rows = [row | {"note": amount(row["selected"])} for row in each.gains]
        top = f"Top %{{x}} ({measure(facts)}: %{{customdata}})<br>"
        gains += line(rows, "fraction", "recall", each.name, colour, top + "Recall %{y}")
        lifts += line(rows, "fraction", "lift", each.name, colour, top + "Lift %{y:.2f}")
    names = _names(series)
    caption = "How many of the positives the top of the list holds. The dotted line is a random pick."
    layout = {"xaxis": _share_taken(facts), "yaxis": share_axis("Recall")}
    yield Chart("gains", "Gains", caption, _over(guide([0, 1], [0, 1]), gains), layout, names)
    caption = "How many times richer in positives the top of the list is than a random pick."
    layout = {"xaxis": _share_taken(facts), "yaxis": axis("Lift", rangemode="tozero")}
    yield Chart("lift", "Lift", caption, _over(guide([0, 1], [1, 1]), lifts), layout, names)


def _calibration(facts: Facts, series: Sequence[Series]) -> Iterator[Chart]:
    hover = "Mean score %{x:.1%}<br>Observed %{y:.1%}"
    traces = []
    for each, colour in _coloured(series):
        traces += line(
            each.calibration, "mean_score", "positive_rate", each.name, colour, hover, mode="lines+markers"
        )
    if traces:
        reach = max(value for trace in traces for value in trace["x"] + trace["y"])
        layout = {"xaxis": axis("Mean score", ".3~%"), "yaxis": axis("Observed share of positives", ".3~%")}
        caption = f"A point per tenth of the {measure(facts)}. On the dotted line, the two agree."
        traces = _over(guide([0, reach], [0, reach]), traces)
        yield Chart("calibration", "Calibration", caption, traces, layout, _names(series))


def profit_chart(facts: Facts, series: Sequence[Series]) -> Chart | None:
    """By threshold. Scores outside [0, 1] have no grid of thresholds, so theirs is by campaign size."""
    if not series or not series[0].has_grid:
        return _profit_by_share(facts, series)
    hover = "Profit %{y:,.7~r}<br>Threshold %{x}"
    lines, dots = [], []
    for each, colour in _coloured(series):
        if each.has_grid:
            lines += line(each.threshold_counts, "threshold", "profit", each.name, colour, hover)
            best = vars(facts.metrics[each.model]["best_profit"])
            dots += dot(best, "threshold", "value", each.name, colour, hover, "diamond")
    caption = "What acting on every flagged row would have earned."
    if dots:
        caption += " A diamond marks the best threshold in hindsight."
    layout = {"xaxis": axis("Threshold"), "yaxis": axis("Profit", zeroline=True), "height": 270}
    return (
        Chart("profit", "Profit by threshold", caption, lines + dots, layout, _names(series))
        if lines
        else None
    )


def _profit_by_share(facts: Facts, series: Sequence[Series]) -> Chart | None:
    hover = "Profit %{y:,.7~r}<br>Top %{x}"
    lines = []
    for each, colour in _coloured(series):
        lines += line(each.gains, "fraction", "profit", each.name, colour, hover)
    caption = "What acting on the top of the list would have earned."
    layout = {"xaxis": _share_taken(facts), "yaxis": axis("Profit", zeroline=True)}
    return (
        Chart("campaign", "Profit by campaign size", caption, lines, layout, _names(series))
        if lines
        else None
    )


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
    ticks: Spec = {
        "tickvals": list(range(len(labels))),
        "ticktext": [literal(shown(label, 16)) for label in labels],
    }
    layout = {
        "xaxis": axis(
            "Predicted", showgrid=False, autotickangles=[0, -45, -90], ticklabeloverflow="allow", **ticks
        ),
        "yaxis": axis("Actual", showgrid=False, autorange="reversed", **ticks),
        "height": max(340, 130 + 17 * len(labels)),
    }
    caption = "The darker a cell, the larger its share of the actual class."
    return Chart("confusion", "Confusion matrix", caption, [trace], layout)
