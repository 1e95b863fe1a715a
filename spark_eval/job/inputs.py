"""Open the predictions and their labels, and check every configured column before any heavy work."""

from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.errors import Problems
from spark_eval.evaluation import check_schema
from spark_eval.job.config import Config, Labels
from spark_eval.job.label_events import EventTable
from spark_eval.job.label_table import LabelTable
from spark_eval.job.labels import LabelSource, with_label
from spark_eval.job.schedule import StoredRuns, wanted_days
from spark_eval.job.selection import Selection
from spark_eval.lake.reading import read_source
from spark_eval.predictions.dates import day_column


@dataclass(frozen=True)
class Inputs:
    scores: DataFrame
    selected: DataFrame
    day: Column
    labels: LabelSource | None


def open_inputs(
    spark: SparkSession, config: Config, selection: Selection, stored: StoredRuns, *, last_step: bool = False
) -> Inputs:
    """`last_step` says that no evaluation follows, which would check the columns itself."""
    options = config.evaluate
    problems = Problems()
    scores = table = labels = None
    with problems.caught():
        scores = _read_scores(spark, config)
    if config.labels:
        with problems.caught():
            table = _read_labels(spark, config.labels, str(options.label))
    if scores is None:
        problems.raise_any()
    assert scores is not None

    day, selected = F.lit(selection.stamp).cast("date"), scores
    if options.date:
        with problems.caught():
            day = day_column(scores, options.date, timezone=options.timezone, date_format=options.date_format)
            selected = scores.where(wanted_days(day, config, selection, stored))
    if config.labels and table is not None:
        with problems.caught():
            kind = EventTable if config.labels.event_date else LabelTable
            labels = kind(scores, table, options, config.labels)
    if last_step or problems or labels:
        # The date and the label were checked above. Stand-ins spare a second look at them, and a join.
        label = labels.stand_in() if labels else F.lit(0)
        frame = with_label(selected, options, label) if config.labels else selected
        with problems.caught():
            check_schema(frame, replace(options, date=None, date_format=None))
    problems.raise_any()
    return Inputs(scores, selected, day, labels)


def _read_scores(spark: SparkSession, config: Config) -> DataFrame:
    options = config.evaluate
    keys = config.labels.keys if config.labels else ()
    columns = [name for name in options.columns if not (config.labels and name == options.label)]
    sliced = [column for key in options.slices for column in key]
    classes = (options.label, options.prediction)
    return read_source(
        spark,
        config.input,
        list(dict.fromkeys([*columns, *keys])),
        expressions=list(options.value.expressions.values()) if options.value else (),
        text_columns=[name for name in (*sliced, *options.id, *keys, options.model, *classes) if name],
    )


def _read_labels(spark: SparkSession, labels: Labels, label: str) -> DataFrame:
    columns = [*labels.keys, labels.event_date or label]
    return read_source(spark, labels, columns, text_columns=columns)
