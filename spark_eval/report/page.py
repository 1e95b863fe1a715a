"""Result tables -> one HTML file that works offline."""

import os
from collections.abc import Iterator, Mapping
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame

from spark_eval.errors import SparkEvalError
from spark_eval.report import charts, early_findings, evidence, wording
from spark_eval.report.breakdowns import CLASS_METRICS
from spark_eval.report.facts import SMALL_SLICE_ROWS, Facts
from spark_eval.report.findings import findings, verdict
from spark_eval.report.plotting import PALETTE
from spark_eval.report.series import RATES, Drawing, Series
from spark_eval.report.summary import summarise
from spark_eval.report.trend_charts import trend_chart
from spark_eval.statistics.sums import OUTCOMES
from spark_eval.version import __version__

_COMPARED = "average_precision top_decile_lift log_loss best_profit rows"


def require_report_extra() -> None:
    missing = [package for package in ("jinja2", "plotly") if find_spec(package) is None]
    if missing:
        raise SparkEvalError(
            f"The HTML report needs {' and '.join(missing)}. Install spark-eval with its `report` extra, "
            f"or run: pip install {' '.join(missing)}"
        )


def write_report(
    tables: Mapping[str, DataFrame], path: str | os.PathLike[str], summary: Facts | None = None
) -> None:
    """Write the report of the newest date, with the trends that lead up to it, to a local file."""
    require_report_extra()
    if "://" in os.fspath(path):
        raise SparkEvalError("The report is written to the driver's own disk: give a local path, not a URL.")
    facts = summary or summarise(tables)
    page = _render(facts, Drawing(tables, facts))
    file = Path(path).expanduser()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        raise SparkEvalError(
            f"Cannot write the report to {str(path)!r}: {error.strerror}. Choose another path."
        ) from None


def _render(facts: Facts, drawing: Drawing) -> str:
    import jinja2
    from plotly.offline import get_plotlyjs

    folder = resources.files("spark_eval.report") / "templates"
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    curves = charts.curve_charts(facts, drawing.series)
    profit = charts.profit_chart(facts, drawing.series)
    trends = [trend_chart(facts, metric, by_model) for metric, by_model in drawing.trends.items()]
    heat_map = charts.heat_map(facts.classes) if facts.classes else None
    drawn = [chart for chart in (heat_map, profit, *curves, *trends) if chart and chart.traces]
    sliders = [slider for series in drawing.series if (slider := _slider(series, facts))["steps"]]
    environment.globals |= {
        "words": wording,
        "early": early_findings,
        "evidence": evidence,
        "facts": facts,
        "palette": PALETTE,
    }
    return environment.get_template("report.html").render(
        verdict=verdict(facts),
        findings=findings(facts),
        curves=curves,
        profit=profit,
        trends=trends,
        heat_map=heat_map,
        sliders=sliders,
        class_metrics=[
            metric for metric in CLASS_METRICS if drawing.series or metric not in CLASS_METRICS[-2:]
        ],
        compared=[
            name for name in dict.fromkeys([*facts.headlines, *_COMPARED.split()]) if name in facts.card
        ],
        small_rows=SMALL_SLICE_ROWS,
        left_out=[*_left_out(facts), *drawing.left_out],
        version=__version__,
        data={"charts": {chart.id: [chart.traces, chart.layout] for chart in drawn}, "sliders": sliders},
        plotly_js=get_plotlyjs(),
    )


def _slider(series: Series, facts: Facts) -> dict[str, Any]:
    """The stored counts at each threshold, as the text to show: the browser computes nothing."""
    rows = {row["threshold"]: row for row in series.threshold_counts}
    if not series.has_grid:
        on_curve = {
            row["threshold"]: row | {"recall": row["tpr"], "fall_out": row["fpr"]}
            for row in series.roc_points
        }
        rows = on_curve | rows
    rates: tuple[str, ...] = RATES if series.has_grid else ("recall", "precision", "fall_out")
    priced = series.has_grid and any(row["profit"] is not None for row in rows.values())
    if facts.classes:  # one class against the rest is nearly always right, however poor the model
        rates = tuple(name for name in rates if name != "accuracy")
    names = [*rates, *["profit"] * priced]
    thresholds = sorted(rows)
    steps = [
        {
            "text": {"threshold": wording.cutoff(threshold)}
            | {name: wording.figure(name, rows[threshold][name]) for name in (*OUTCOMES, *names)},
            "at": {name: rows[threshold].get(name) for name in ("recall", "fall_out", "precision", "profit")},
        }
        for threshold in thresholds
    ]
    wanted = (
        facts.threshold,
        0.5 if series.has_grid else None,
        facts.metrics[series.model]["best_f1"].threshold,
    )
    start = next((thresholds.index(each) for each in wanted if each in rows), len(steps) // 2)
    return {
        "name": series.name,
        "rates": {name: wording.title(name) for name in names},
        "steps": steps,
        "start": start,
    }


def _left_out(facts: Facts) -> Iterator[str]:
    if facts.date_count > 1:
        yield f"Only the trends cover earlier dates. The other observed figures are of {facts.eval_date}."
    if facts.slices.total:
        yield "Curves and trends are of all rows, not of single slices."
    cuts = [
        ("first", len(facts.metrics), facts.model_count, "models"),
        ("weakest", len(facts.slices.weakest), facts.slices.total, "slices"),
        ("first", len(facts.all_checks.rows), facts.all_checks.total, "check results"),
        ("first", len(facts.comparisons), facts.comparison_count, "paired tests"),
    ]
    if facts.classes:
        cuts.append(("largest", len(facts.classes.largest), facts.classes.total, "classes"))
    for which, kept, total, things in cuts:
        if kept < total:
            yield f"The {which} {kept:,} of {total:,} {things} are shown."
