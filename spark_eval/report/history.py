"""A few figures of every date and slice, each at the operating point of its date and model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_eval.arrays import Columns
from spark_eval.metrics.catalog import OPTIMA
from spark_eval.report.breakdowns import NEEDS_THRESHOLD, Cells, pivot, slice_figures, with_intervals
from spark_eval.report.bulk import as_arrow, grouped, joined, records
from spark_eval.report.contents import Contents
from spark_eval.report.facts import Facts, Monitored
from spark_eval.report.fetch import Record, matches
from spark_eval.report.ledger import Ledger
from spark_eval.report.monitored import SHIFT_KIND, SHIFTS
from spark_eval.report.views import VIEW_COLUMNS, WHOLE, Slice, View, of_slices

TRENDS_OF_A_CLASS = ("roc_auc", "profit", "recall", "precision", "save_rate", "prevalence")
TRENDS_OF_ALL_CLASSES = ("accuracy", "profit", "macro_f1", "macro_roc_auc", "log_loss")
_POINTS = {"eval_date": "date", "model": "string", "threshold": "double"}


@dataclass
class History:
    # The newest view, which says what the figures are. By whether it is of all classes together.
    described: dict[bool, Facts] = field(default_factory=dict)
    _by_slice: dict[tuple[Any, ...], Columns] = field(default_factory=dict)
    _by_date: dict[tuple[Any, ...], Columns] = field(default_factory=dict)

    def add(self, wide: DataFrame) -> None:
        table = as_arrow(wide)
        self._by_slice |= grouped(table, VIEW_COLUMNS[1:], "eval_date")
        self._by_date |= grouped(table, ("eval_date", "model", "class_label"))

    def dates(self, view: View) -> Columns:
        """The view's figures on every date, the oldest first."""
        return self._by_slice.get((*view.slice, view.model, view.class_label), {})

    def slices(self, view: View) -> list[Record]:
        """Its figures in every slice of its date."""
        rows = records(self._by_date.get((view.day, view.model, view.class_label), {}))
        return [row for row in rows if row["slice_key"] != WHOLE.slice_key]


def trend_names(class_label: str | None) -> tuple[str, ...]:
    return TRENDS_OF_ALL_CLASSES if class_label is None else TRENDS_OF_A_CLASS


def hindsight_of(ledger: Ledger, day: date | None) -> str:
    """The optimum to hold the operating point against."""
    return next((own for own in ledger.asked(day)[:1] if isinstance(own, str)), "best_profit")


def _at_points(
    table: DataFrame,
    contents: Contents,
    days: Sequence[date | None],
    slices: Sequence[Slice],
    whole: Mapping[View, Facts] | Mapping[View, Monitored],
) -> DataFrame:
    """`whole` gives the operating points. Multiclass figures are those of the predicted class."""
    views = (View(day, WHOLE, model, contents.classes[0]) for day in days for model in contents.models)
    points = [(view.day, view.model, whole[view].threshold if view in whole else None) for view in views]
    is_free = f"{matches(metric=list(OPTIMA))} OR (threshold IS NULL AND NOT {NEEDS_THRESHOLD})"
    wanted = table.where(f"{matches(eval_date=days)} AND {of_slices(slices)}")
    own = joined(wanted, points, _POINTS, ("eval_date", "model"))
    return own.where(f"threshold <=> given_threshold OR {is_free}")


def _by_name(metrics: DataFrame, cells: Cells) -> DataFrame:
    """With averages named as in a Scorecard."""
    if not any(metric.startswith("macro_") for metric, _ in cells.values()):
        return metrics.where("average IS NULL")
    return metrics.withColumn("metric", F.expr("concat_ws('_', average, metric)"))


def _for_each_class(rows: DataFrame, labels: Sequence[str | None]) -> DataFrame:
    """A multiclass problem has its `rows` once, for all classes together."""
    every = F.array(*map(F.lit, labels))
    own = F.when(F.expr("metric = 'rows' AND class_label IS NULL"), every).otherwise(F.array("class_label"))
    return rows.withColumn("class_label", F.explode(own))


def read_history(
    metrics: DataFrame,
    contents: Contents,
    slices: Sequence[Slice],
    facts: Mapping[View, Facts],
    hindsight: str,
) -> History:
    history = History()
    rows = _at_points(metrics, contents, contents.observed, slices, facts)
    for labels in filter(None, (contents.classes[:1], contents.classes[1:])):
        views = contents.views([(day, own) for day in contents.observed for own in slices[:2]])
        newest = next((facts[view] for view in views if view.class_label in labels and view in facts), None)
        if newest is None:
            continue
        history.described[labels[0] is None] = newest
        cells = with_intervals(name for name in trend_names(labels[0]) if name in newest.card)
        if hindsight in newest.card:
            cells |= {"hindsight": (hindsight, "value"), "hindsight_threshold": (hindsight, "threshold")}
        cells |= {"threshold": ("recall", "threshold")}
        own = rows if contents.is_binary or labels[0] is None else _for_each_class(rows, labels)
        own = _by_name(own.where(matches(class_label=labels)), cells)
        history.add(slice_figures(own, VIEW_COLUMNS, newest, cells))
    return history


def read_early_history(
    tables: Mapping[str, DataFrame],
    contents: Contents,
    slices: Sequence[Slice],
    early: Mapping[View, Monitored],
) -> tuple[History, History]:
    """Of drift, and of the estimates."""
    shifts, expected = History(), History()
    if not contents.monitored:
        return shifts, expected
    drift, estimates = (
        _at_points(tables[name], contents, contents.monitored, slices, early)
        for name in ("drift", "estimates")
    )
    if not contents.is_binary:
        # The PSI of all classes is that of the class which moved most.
        highest = drift.where("metric = 'psi'").withColumn("class_label", F.lit(None).cast("string"))
        drift = _for_each_class(drift, contents.classes).union(highest)
    cells = dict(SHIFTS)
    for name in ("mean_score", "flag_rate"):
        cells |= {name: (name, "value"), f"reference_{name}": (name, "reference")}
    labels = matches(class_label=contents.classes)
    shifts.add(pivot(drift.where(labels), VIEW_COLUMNS, cells).selectExpr("*", SHIFT_KIND))
    cells = {name: (name, "value") for label in contents.classes for name in trend_names(label)}
    expected.add(pivot(_by_name(estimates.where(labels), cells), VIEW_COLUMNS, cells))
    return shifts, expected
