"""The parts of a summary that may have any number of rows: slices, classes and checks."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_eval.metrics.catalog import COUNT_METRICS
from spark_eval.report.facts import SMALL_SLICE_ROWS, Checks, Classes, Scorecard, Slices
from spark_eval.report.fetch import Fetched, Record, among, equals, whole_table

MOST_SLICES = 50
MOST_CLASSES = 30
MOST_CHECKS = 100
CLASS_METRICS = ("support", "precision", "recall", "f1", "roc_auc", "average_precision")
_STATUSES = ("failed", "warned", "passed", "skipped")


def _pivot(metrics: DataFrame, keys: list[str], columns: Mapping[str, tuple[str, str]]) -> DataFrame:
    """A row per key. `columns` maps each new column to its metric and the field to take."""
    wanted = metrics.where(among("metric", [metric for metric, _ in columns.values()]))
    cells = (
        F.max(F.when(equals("metric", metric), F.col(part))).alias(name)
        for name, (metric, part) in columns.items()
    )
    return wanted.groupBy(*keys).agg(*cells)


def metric_name() -> Column:
    """A row's key in a Scorecard."""
    return F.concat_ws("_", "average", "metric").alias("name")


def at_operating_point(threshold: float | None) -> Column:
    """Keeps the rows of count-based metrics at `threshold`, and the figures that need none."""
    depends = among("metric", [*COUNT_METRICS, "profit"])
    return equals("threshold", threshold) | (~depends & equals("threshold", None))


def read_slices(metrics: DataFrame, card: Scorecard, positive: str | None, threshold: float | None) -> Slices:
    preferred = ("roc_auc", "f1", "accuracy") if positive else ("accuracy",)
    ranking = next((name for name in preferred if card[name].value is not None), preferred[0])
    sliced = metrics.where(~whole_table() & equals("class_label", positive) & equals("average", None))
    also = ("prevalence", "recall", "precision") if positive else ("balanced_accuracy", "mcc")
    beside = [name for name in also if name in card]
    columns = {part: (ranking, part) for part in ("value", "ci_low", "ci_high")}
    columns |= {name: (name, "value") for name in ("rows", *beside)}
    wide = _pivot(sliced.where(at_operating_point(threshold)), ["slice_key", "slice_value"], columns)
    # A slice of three rows is often the worst, and seldom the one to look at.
    wide = wide.withColumns({"undefined": F.isnull("value"), "small": F.col("rows") < SMALL_SLICE_ROWS})
    found = Fetched(wide, ["undefined", "small", "value", "-rows", "slice_key", "slice_value"], MOST_SLICES)
    return Slices(ranking, found.total(), found.rows, beside)


def read_classes(metrics: DataFrame, confusion: DataFrame) -> Classes:
    counted = whole_table() & equals("threshold", None)
    per_class = metrics.where(counted & F.col("class_label").isNotNull())
    wide = _pivot(per_class, ["class_label"], {name: (name, "value") for name in CLASS_METRICS})
    largest = Fetched(
        wide.withColumn("occurs", F.col("support") > 0), ["-support", "class_label"], MOST_CLASSES
    )
    labels = [row["class_label"] for row in largest.rows]

    cells = confusion.where(counted).select("actual", "predicted", "count")
    inside = cells.where(among("actual", labels) & among("predicted", labels)).collect()
    counts = {(actual, predicted): count for actual, predicted, count in inside}
    wrong = cells.where((F.col("actual") != F.col("predicted")) & (F.col("count") > 0))
    mistakes = Fetched(wrong, ["-count", "actual", "predicted"], 1).rows
    matrix = [[counts.get((actual, predicted), 0.0) for predicted in labels] for actual in labels]
    occurring = largest.tally("occurs")[(True,)]
    return Classes(largest.total(), occurring, largest.rows, matrix, mistakes[0] if mistakes else None)


def read_checks(checks: DataFrame, runs: list[Record]) -> Checks:
    """`runs` come newest first. Only the partitions of that date, and of dates that failed, are read."""
    day = runs[0]["eval_date"]
    failed = sorted(run["eval_date"] for run in runs[1:] if run["status"] != "ok")
    relevant = checks.where(F.col("eval_date").isin([day, *failed]))
    relevant = relevant.where(equals("eval_date", day) | equals("status", "failed"))
    rank = F.coalesce(*(F.when(equals("status", status), at) for at, status in enumerate(_STATUSES)))
    ranked = relevant.drop("evaluation", "run_id").withColumn("rank", rank)
    order = ["-eval_date", "rank", "check", "value", "slice_value", "class_label", "threshold"]
    found = Fetched(ranked, order, MOST_CHECKS)
    tally = found.tally("eval_date", "status")
    return Checks(
        counts={status: tally[day, status] for status in _STATUSES if tally[day, status]},
        earlier_failed_dates=failed,
        total=tally.total(),
        rows=[{key: value for key, value in row.items() if key != "rank"} for row in found.rows],
    )
