"""`drift` and `estimates` -> what is known of the newest monitored date."""

import json
from collections.abc import Mapping, Sequence
from datetime import date

from pyspark.sql import DataFrame

from spark_eval.monitoring.used import UsedReferences, from_json, operating_thresholds
from spark_eval.report.breakdowns import METRIC_NAME, pivot, read_checks, read_runs
from spark_eval.report.facts import SMALL_SLICE_ROWS, Figure, Monitored, Scorecard
from spark_eval.report.fetch import Fetched, Record, matches
from spark_eval.tables import ROW_COUNTS, WHOLE_TABLE

_MOST_SLICES = 10


def read_monitored(
    tables: Mapping[str, DataFrame],
    models: Sequence[str],
    settings: Record | None,
    references: Mapping[date | None, UsedReferences],
) -> Monitored | None:
    """`settings` and `references` default to those in `monitor_runs`."""
    runs = read_runs(tables, "monitor_runs")
    sizes = tables["drift"].where(matches(slice_key=WHOLE_TABLE, metric="rows"))
    index = Fetched(
        sizes.where(matches(eval_date=runs[0]["eval_date"])) if runs else sizes, ["-eval_date", "model"]
    )
    if not index.rows:
        return None
    day, run = index.rows[0]["eval_date"], runs[0] if runs else {}
    settings = settings or json.loads(run.get("config") or "{}").get("evaluate", {})
    present = [row["model"] for row in index.rows if row["eval_date"] == day]
    model = next(own for own in (*models, *(settings.get("score") or ()), *present) if own in present)
    used = (references.get(day) or from_json(run.get("reference"))).get(model)
    drift, estimates = (
        tables[name].where(matches(eval_date=day, model=model)) for name in ("drift", "estimates")
    )

    whole = Fetched(drift.where(matches(slice_key=WHOLE_TABLE)), ["-value", "class_label"]).rows
    moved = next(row["class_label"] for row in whole if row["metric"] == "psi")
    is_binary = all(row["class_label"] is not None for row in whole)
    rates = [row["threshold"] for row in whole if row["metric"] == "flag_rate"]
    first = operating_thresholds(settings.get("thresholds") or (), used)[:1]
    threshold = next((own for own in (*first, None, *rates) if own in rates and is_binary), None)
    overall = matches(
        slice_key=WHOLE_TABLE, class_label=moved if is_binary else None, threshold=[None, threshold]
    )
    expected = Fetched(
        estimates.where(overall).selectExpr(METRIC_NAME, "value", "threshold"), ["threshold"]
    ).rows
    return Monitored(
        eval_date=day,
        date_count=len(runs) or len(index.tally("eval_date")),
        model=model,
        reference=used,
        class_label=None if is_binary else moved,
        threshold=threshold,
        drift={
            row["metric"]: {"value": row["value"], "reference": row["reference"]}
            for row in whole
            if row["class_label"] in (moved, None)
            and (row["metric"] != "flag_rate" or row["threshold"] == threshold)
        },
        # A figure at the threshold replaces the same one from `prediction`.
        estimates=Scorecard(
            {row["name"]: Figure(row["value"], threshold=row["threshold"]) for row in expected[::-1]}
        ),
        checks=read_checks(tables, "monitor_runs", day, runs),
        row_counts={count: run[count] for count in ROW_COUNTS if count in run},
        **(_slices(drift) if settings.get("slices") else {}),
    )


def _slices(drift: DataFrame) -> Record:
    columns = {"psi": ("psi", "value"), "rows": ("rows", "value"), "reference_rows": ("rows", "reference")}
    wide = pivot(drift.where(f"NOT {matches(slice_key=WHOLE_TABLE)}"), ["slice_key", "slice_value"], columns)
    kind = f"""CASE WHEN `rows` = 0 THEN 'vanished' WHEN reference_rows = 0 THEN 'appeared'
        WHEN least(`rows`, reference_rows) >= {SMALL_SLICE_ROWS} THEN 'slices' END AS kind"""
    order = ["-psi", "-rows", "-reference_rows", "slice_key", "slice_value"]
    found, parts = Fetched(wide.selectExpr("*", kind), order), dict[str, object]()
    for name in ("slices", "appeared", "vanished"):
        own = (row for row in found.rows if row["kind"] == name)
        parts[name] = [{key: value for key, value in row.items() if key != "kind"} for row in own][
            :_MOST_SLICES
        ]
    tally = found.tally("kind")
    return parts | {"appeared_count": tally["appeared",], "vanished_count": tally["vanished",]}
