"""Result tables -> the summary of their newest date."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from datetime import date
from typing import Any

from pyspark.sql import DataFrame

from spark_eval.options import Options
from spark_eval.report.breakdowns import metric_name, read_checks, read_classes, read_slices
from spark_eval.report.facts import Facts, Figure, Scorecard
from spark_eval.report.fetch import Fetched, Record, among, equals, whole_table
from spark_eval.report.findings import findings, verdict
from spark_eval.report.wording import means_churn
from spark_eval.tables import ROW_COUNTS

MOST_MODELS = 6
_MOST_ROWS = 5000
_MOST_COMPARISONS = 30
# Their `threshold` is where they are reached, not where they were asked for.
_OPTIMA = ("best_f1", "best_youden", "best_profit", "precision_at_recall", "recall_at_precision")


@dataclass(frozen=True, kw_only=True)
class Summary(Facts):
    def to_dict(self) -> dict[str, Any]:
        """The summary as strict JSON holds it."""
        status, headline = verdict(self)
        return {"status": status, "verdict": headline, "findings": findings(self), **_plain(self)}


def summarise(
    tables: Mapping[str, DataFrame],
    *,
    name: str | None = None,
    models: Sequence[str] = (),
    location: str | None = None,
    options: Options | None = None,
) -> Summary:
    """Summarise the newest date. `models` (the champion first) and `options` default to those in `runs`."""
    overall = tables["metrics"].where(whole_table())
    sizes = overall.where(equals("metric", "rows")).select("eval_date", "model", "class_label")
    index = Fetched(sizes, ["-eval_date", "model"], _MOST_ROWS)
    if not index.rows:
        return Summary(name=name, location=location)
    day = index.rows[0]["eval_date"]
    dates = [each for (each,) in index.tally("eval_date")]
    newest = [row for row in index.rows if row["eval_date"] == day]
    labels = {row["class_label"] for row in newest}
    positive = None if None in labels else labels.pop()

    run = _read_run(tables, day)
    settings = vars(options) if options else json.loads(run.get("config") or "{}").get("evaluate", {})
    present = dict.fromkeys(row["model"] for row in newest)
    ranked = [*models, *(settings.get("score") or ()), *present]
    shown = [model for model in dict.fromkeys(ranked) if model in present][:MOST_MODELS]

    today = equals("eval_date", day)
    lead = today & equals("model", shown[0])
    headline = overall.where(today & equals("class_label", positive))
    points = _operating_points(headline.where(lead), settings.get("thresholds") or ()) if positive else []
    threshold = points[0]["threshold"] if points else None
    cards = _read_scorecards(headline, shown, threshold)
    comparisons = _read_comparisons(tables, day) if len(shown) > 1 else None
    metrics = tables["metrics"].where(lead)
    classes = None if positive else read_classes(metrics, tables["confusion_matrix"].where(lead))
    return Summary(
        name=name,
        location=location,
        eval_date=day,
        first_date=min(filter(None, dates), default=None),
        date_count=len(dates),
        model=shown[0],
        model_count=len(present) if index.complete else sizes.where(today).select("model").distinct().count(),
        positive_label=positive,
        is_churn=means_churn(positive, [settings.get("label") or name or "", shown[0]]),
        confidence=settings.get("confidence"),
        threshold=threshold,
        metrics=cards,
        other_thresholds=points[1:4],
        comparisons=comparisons.rows if comparisons else [],
        comparison_count=comparisons.total() if comparisons else 0,
        classes=classes,
        slices=read_slices(metrics, cards[shown[0]], positive, threshold),
        checks=read_checks(tables.get("checks"), day),
        row_counts={count: run[count] for count in ROW_COUNTS if count in run},
    )


def _read_run(tables: Mapping[str, DataFrame], day: date | None) -> Record:
    if "runs" not in tables:
        return {}
    found = tables["runs"].where(equals("eval_date", day)).select("config", *ROW_COUNTS).limit(1).collect()
    return found[0].asDict() if found else {}


def _operating_points(metrics: DataFrame, configured: Sequence[float]) -> list[Record]:
    """Recall and precision by threshold: the first configured, then the prediction, then nearest to 0.5."""
    rates = metrics.where(among("metric", ["recall", "precision"])).select("threshold", "metric", "value")
    points: dict[float | None, Record] = {}
    for row in Fetched(rates, ["threshold"], _MOST_ROWS).rows:
        point = points.setdefault(row["threshold"], {"threshold": row["threshold"]})
        point[row["metric"]] = row["value"]

    def preference(threshold: float | None) -> tuple[bool, float]:
        return threshold not in configured[:1], -1 if threshold is None else abs(threshold - 0.5)

    return [points[threshold] for threshold in sorted(points, key=preference)]


def _read_scorecards(metrics: DataFrame, models: list[str], threshold: float | None) -> dict[str, Scorecard]:
    applies = equals("threshold", None) | equals("threshold", threshold) | among("metric", _OPTIMA)
    wanted = metrics.where(among("model", models) & applies).select(
        "model", metric_name(), "value", "ci_low", "ci_high", "threshold"
    )
    cards = {model: Scorecard() for model in models}
    # NULL thresholds come last, so a figure at the threshold wins over the same one from `prediction`.
    for row in Fetched(wanted, ["name", "threshold"], _MOST_ROWS).rows:
        card, name = cards[row.pop("model")], row.pop("name")
        card.setdefault(name, Figure(**row))
    return cards


def _read_comparisons(tables: Mapping[str, DataFrame], day: date | None) -> Fetched:
    tests = tables["comparisons"].where(whole_table() & equals("eval_date", day))
    columns = ("model", "champion", "class_label", "metric", "difference", "ci_low", "ci_high", "p_value")
    return Fetched(tests.select(*columns), ["-difference", "model", "class_label"], _MOST_COMPARISONS)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value.isoformat() if isinstance(value, date) else value
