"""The curves and history that the page draws, each cut to a size that a browser can hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_eval.report.breakdowns import METRIC_NAME, at_operating_point
from spark_eval.report.facts import Facts
from spark_eval.report.fetch import Fetched, Record, matches
from spark_eval.report.wording import shown
from spark_eval.statistics.sums import OUTCOMES
from spark_eval.tables import WHOLE_TABLE

MOST_CURVES = 8
MOST_DATES = 400
MOST_STEPS = 1000
RATES = ("recall", "precision", "specificity", "accuracy", "f1")
_BINARY_TRENDS = ("roc_auc", "recall", "precision", "profit", "prevalence")
_MULTICLASS_TRENDS = ("accuracy", "macro_f1", "macro_roc_auc", "log_loss")
_MOST_TRENDS = 4


@dataclass
class Series:
    """One line on each chart: a model of a binary problem, or one class against the rest."""

    name: str
    model: str
    class_label: str | None
    roc_points: list[Record] = field(default_factory=list)
    threshold_counts: list[Record] = field(default_factory=list)
    gains: list[Record] = field(default_factory=list)
    calibration: list[Record] = field(default_factory=list)
    # The recall, fall-out and precision at the summary's operating point.
    operating: Record = field(default_factory=dict)

    @property
    def has_grid(self) -> bool:
        """False for scores outside [0, 1], which are counted at configured thresholds only."""
        return {row["threshold"] for row in self.threshold_counts} >= {0.0, 0.01, 0.02}


class Drawing:
    """Reads what the charts need. `left_out` says what did not fit."""

    def __init__(self, tables: Mapping[str, DataFrame], facts: Facts) -> None:
        self._tables, self._facts = tables, facts
        self.left_out: list[str] = []
        self.series = self._choose_series()
        self.trends = self._read_trends() if facts.date_count > 1 else {}
        if self.series:
            self._read_curves()
            self._read_operating_points()
            self._read("threshold_counts", "threshold", *OUTCOMES, *RATES, "fall_out", "profit")
            self._read("gains", "fraction", "selected", "threshold", "recall", "lift", "profit")
            self._read("calibration", "bin", "count", "mean_score", "positive_rate")

    def _choose_series(self) -> list[Series]:
        facts = self._facts
        if facts.model is None or not {"roc_auc", "macro_roc_auc"} & facts.card.keys():
            return []
        if not facts.classes:
            return [Series(shown(model), model, facts.positive_label) for model in facts.metrics]
        labels = [row["class_label"] for row in facts.classes.largest[:MOST_CURVES]]
        if facts.classes.total > len(labels):
            self.left_out.append(f"Curves are drawn for the {len(labels)} largest classes.")
        return [Series(shown(label), facts.model, label) for label in labels]

    def _select(self, table: str, *columns: str | Column) -> DataFrame:
        models, labels = zip(*((series.model, series.class_label) for series in self.series), strict=True)
        wanted = matches(
            slice_key=WHOLE_TABLE, eval_date=self._facts.eval_date, model=models, class_label=labels
        )
        return self._tables[table].where(wanted).select("model", "class_label", *columns)

    def _owner(self, row: Record) -> Series:
        key = row.pop("model"), row.pop("class_label")
        return next(series for series in self.series if (series.model, series.class_label) == key)

    def _read(self, table: str, order: str, *columns: str) -> None:
        found = Fetched(self._select(table, order, *columns), [order], MOST_STEPS * len(self.series))
        for row in found.rows:
            getattr(self._owner(row), table).append(row)
        if found.total() > len(found.rows):
            self.left_out.append(f"Only the {MOST_STEPS:,} lowest values of {order} in {table} are drawn.")

    def _read_curves(self) -> None:
        """Keeps the last point of each short stretch of a curve: every point drawn is a stored one."""
        travelled = F.coalesce("tpr", F.lit(0)) + F.coalesce("fpr", F.lit(0))
        point = F.struct("threshold", *OUTCOMES, "tpr", "fpr", "precision")
        stretches = (
            self._select(
                "roc_points", F.ceil(travelled * MOST_STEPS / 2).alias("stretch"), point.alias("point")
            )
            .groupBy("model", "class_label", "stretch")
            .agg(F.min("point").alias("point"), F.count("*").alias("stored"))
        )
        rows = [
            row.asDict() for row in stretches.select("model", "class_label", "stored", "point.*").collect()
        ]
        stored = sum(row.pop("stored") for row in rows)
        for row in sorted(rows, key=lambda row: -row["threshold"]):
            self._owner(row).roc_points.append(row)
        if stored > len(rows):
            self.left_out.append(
                f"The curves are drawn through {len(rows):,} of their {stored:,} stored points."
            )

    def _read_operating_points(self) -> None:
        thresholds = {model: card["recall"].threshold for model, card in self._facts.metrics.items()}
        wanted = matches(metric=["recall", "fall_out", "precision"], threshold=list(thresholds.values()))
        rates = self._select("metrics", "metric", "threshold", "value").where(wanted)
        for row in (found.asDict() for found in rates.collect()):
            if row["threshold"] == thresholds[row["model"]]:
                self._owner(row).operating[row["metric"]] = row["value"]

    def _read_trends(self) -> dict[str, dict[str, list[Record]]]:
        """Metric -> model -> its figures, the oldest date first."""
        facts = self._facts
        wanted = _MULTICLASS_TRENDS if facts.classes else _BINARY_TRENDS
        names = [name for name in wanted if name in facts.card][:_MOST_TRENDS]
        thresholds = dict.fromkeys(facts.learned.values() if facts.learned else [facts.threshold])
        history = (
            self._tables["metrics"]
            .where(
                matches(slice_key=WHOLE_TABLE, class_label=facts.positive_label, model=list(facts.metrics))
            )
            .where(f"eval_date IS NOT NULL AND ({at_operating_point(*thresholds)})")
            .selectExpr("eval_date", "model", METRIC_NAME, "threshold", "value", "ci_low", "ci_high")
            .where(matches(name=names))
        )
        rows = Fetched(history, ["-eval_date"], MOST_DATES * len(names) * len(facts.metrics)).rows
        dates = set(list(dict.fromkeys(row["eval_date"] for row in rows))[:MOST_DATES])
        if facts.date_count > MOST_DATES:
            self.left_out.append(f"Trends show the newest {MOST_DATES} of {facts.date_count:,} dates.")
        trends: dict[str, dict[str, list[Record]]] = {
            name: {model: [] for model in facts.metrics} for name in names
        }
        for row in reversed(rows):
            own = facts.learned.get((row["eval_date"], row["model"])) if facts.learned else facts.threshold
            if row["eval_date"] in dates and row["threshold"] in (None, own):
                trends[row["name"]][row["model"]].append(row)
        return trends
