"""Open the predictions and their labels, and check every configured column before any heavy work."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.errors import Problems, SparkEvalError
from spark_eval.evaluation import check_schema
from spark_eval.job.config import Config, Labels
from spark_eval.job.label_events import EventTable
from spark_eval.job.label_table import LabelTable
from spark_eval.job.labels import Labelled, LabelSource, own_columns, with_label
from spark_eval.job.schedule import Window
from spark_eval.job.selection import Selection
from spark_eval.lake.inventory import DatedFiles, Inventory
from spark_eval.lake.reading import read_source
from spark_eval.predictions.columns import folded
from spark_eval.predictions.dates import day_column


@dataclass(frozen=True)
class Inputs:
    scores: DataFrame
    day: Column
    labels: LabelSource | None
    score_files: DatedFiles
    label_files: DatedFiles

    def marks(self, day: date) -> dict[str, str | None]:
        """The fields of the day's provenance that stay the same while its rows and labels do."""
        labels = self.labels.mark(day) or self.label_files.mark(day) if self.labels else ""
        return {"scores": self.score_files.mark(day), "labels": labels}


def open_inputs(
    spark: SparkSession, config: Config, selection: Selection, window: Window, *, last_step: bool = False
) -> Inputs:
    """`last_step` says that no evaluation follows, which would check the columns itself."""
    options = config.evaluate
    problems = Problems()
    scores = table = labels = label_inventory = None
    # Only --as-of compares marks, and it needs a date column.
    marked = bool(config.output and options.date) and not last_step
    inventory = Inventory(spark, config.input, options.date, marked=marked)
    with problems.caught():
        scores = _read_scores(spark, config)
    if config.labels:
        # Events are marked by their rows, which are counted by day anyway.
        is_marked = marked and not config.labels.event_date
        label_inventory = Inventory(spark, config.labels, _date_key(config), marked=is_marked)
        with problems.caught():
            table = _read_labels(spark, config.labels, str(options.label))
    if scores is None:
        problems.raise_any()
    assert scores is not None

    day = F.lit(selection.stamp).cast("date")
    if options.date:
        with problems.caught():
            day = day_column(scores, options.date, timezone=options.timezone, date_format=options.date_format)
    if config.labels and table is not None:
        with problems.caught():
            kind = EventTable if config.labels.event_date else LabelTable
            labels = kind(scores, table, options, config.labels)
    if last_step or problems or labels:
        # The date and the label were checked above. Stand-ins spare a second look at them, and a join.
        label = labels.stand_in() if labels else F.lit(0)
        frame, named, _ = with_label(scores, options, label) if config.labels else Labelled(scores, options)
        with problems.caught():
            # A few rows may be read to tell the scores' form, and those must be of the dates asked for.
            chosen = frame.where(window.condition(day)) if options.date else frame
            check_schema(chosen, replace(named, date=None, date_format=None))
    problems.raise_any()
    score_files = inventory.by_date(scores, day, window.condition(day), window.holds)
    label_files = DatedFiles({}, {})
    if config.labels and table is not None and label_inventory:
        their_day = day
        if key := _date_key(config):
            # The keys were compared, so a column that cannot be read by itself is of the scores' type.
            with suppress(SparkEvalError):
                their_day = day_column(
                    table, key, timezone=options.timezone, date_format=config.labels.date_format
                )
        label_files = label_inventory.by_date(table, their_day, window.condition(their_day), window.holds)
    return Inputs(scores, day, labels, score_files, label_files)


def _date_key(config: Config) -> str | None:
    """The scoring date, if [labels] is joined on it."""
    keys = config.labels.keys if config.labels else ()
    return next((key for key in keys if folded(key) == folded(config.evaluate.date or "")), None)


def _read_scores(spark: SparkSession, config: Config) -> DataFrame:
    options = config.evaluate
    keys = config.labels.keys if config.labels else ()
    columns = own_columns(options) if config.labels else options.columns
    sliced = [column for key in options.slices for column in key]
    classes = (options.label, options.prediction)
    return read_source(
        spark,
        config.input,
        list(dict.fromkeys([*columns, *keys])),
        text_columns=[name for name in (*sliced, *options.id, *keys, options.model, *classes) if name],
        expressions=list(config.money_expressions.values()),
    )


def _read_labels(spark: SparkSession, labels: Labels, label: str) -> DataFrame:
    columns = [*labels.keys, labels.event_date or label]
    return read_source(spark, labels, columns, text_columns=columns)
