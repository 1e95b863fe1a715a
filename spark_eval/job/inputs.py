"""Open the predictions and their labels, and check every configured column before any heavy work."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.digests import digest
from spark_eval.errors import Problems, SparkEvalError
from spark_eval.evaluation import check_schema, open_labels, scoring_day
from spark_eval.job.config import Config, Labels
from spark_eval.job.schedule import Window
from spark_eval.job.selection import Selection
from spark_eval.lake.read.inventory import DatedFiles, Inventory, Span
from spark_eval.lake.read.probe import Probe
from spark_eval.lake.read.source import read_source
from spark_eval.lake.secrets import safe_source
from spark_eval.predictions.labels.events import EventTable
from spark_eval.predictions.labels.settings import days_before
from spark_eval.predictions.labels.source import Labelled, LabelSource, own_columns, with_label
from spark_eval.text.columns import folded
from spark_eval.text.dates import day_column


@dataclass(frozen=True)
class Inputs:
    scores: DataFrame
    day: Column
    labels: LabelSource | None
    score_files: DatedFiles
    label_files: DatedFiles
    reading: object  # the settings that turn files into a date's labelled rows

    @property
    def events(self) -> EventTable | None:
        return self.labels if isinstance(self.labels, EventTable) else None

    def marks(self, day: date) -> dict[str, str | None]:
        """The fields of the day's provenance that stay the same while its rows and labels do."""
        scores = self.score_files.mark(day)
        labels = (self.events or self.label_files).mark(day) if self.labels else "none"
        return {"scores": scores, "labels": labels and digest([labels, self.reading])}


def open_inputs(
    spark: SparkSession, config: Config, selection: Selection, window: Window, *, last_step: bool = False
) -> Inputs:
    """`last_step` says that no evaluation follows, which would check the columns itself."""
    options = config.evaluate
    problems = Problems()
    scores = table = labels = label_inventory = None
    # Only --as-of compares marks, and it needs a date column.
    marked = bool(config.output and options.date) and not last_step
    probe = Probe(spark, config.input)
    inventory = Inventory(probe, options.date, marked=marked)
    with problems.caught():
        scores = _read_scores(probe, config)
    if config.labels:
        # Events are marked by their rows, which are counted by day anyway.
        is_marked = marked and not config.labels.event_date
        probe = Probe(spark, config.labels)
        label_inventory = Inventory(probe, _their_date(config), marked=is_marked)
        with problems.caught():
            table = _read_labels(probe, config.labels, str(options.label))
    if scores is None:
        problems.raise_any()
    assert scores is not None

    day = F.lit(None).cast("date")
    with problems.caught():
        day = scoring_day(scores, options, selection.stamp)
    if config.labels and table is not None:
        with problems.caught():
            labels = open_labels(scores, table, options, config.labels)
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
    if table is not None and label_inventory:
        label_files = _label_files(config, window, label_inventory, table, day)
    return Inputs(scores, day, labels, score_files, label_files, _reading(config))


def _their_date(config: Config) -> str | None:
    """The column of [labels] that says which scoring dates a row concerns, if one does."""
    assert config.labels
    joined = (key for key in config.labels.keys if folded(key) == folded(config.evaluate.date or ""))
    return config.labels.event_date or next(joined, None)


def _label_files(
    config: Config, window: Window, inventory: Inventory, table: DataFrame, day: Column
) -> DatedFiles:
    labels, zone = config.labels, config.evaluate.timezone
    assert labels
    if name := _their_date(config):
        # The keys were compared, so one that cannot be read by itself is of the scores' type.
        with suppress(SparkEvalError):
            day = day_column(table, name, timezone=zone, date_format=labels.date_format)
    if not labels.event_date:
        return inventory.by_date(table, day, window.condition(day), window.holds)
    # An event concerns the dates whose horizon reaches it, and as a prior event all later ones.
    horizon = timedelta(labels.horizon_days or 0)
    files = inventory.by_date(table, day, F.lit(True), lambda when: days_before(when, horizon) <= window.last)
    unfinished = {
        span if span == Span() else Span(days_before(span.first, horizon), window.last): folder
        for span, folder in files.unfinished.items()
    }
    return DatedFiles({}, unfinished)


def _reading(config: Config) -> object:
    options, labels = config.evaluate, config.labels
    sources = [(safe.where, safe.options) for safe in map(safe_source, config.sources)]
    joining = labels and (labels.keys, labels.date_format)
    return sources, joining, options.date, options.date_format, options.timezone, options.classes


def _read_scores(probe: Probe, config: Config) -> DataFrame:
    options = config.evaluate
    keys = config.labels.keys if config.labels else ()
    columns = own_columns(options) if config.labels else options.columns
    sliced = [column for key in options.slices for column in key]
    classes = (options.label, options.prediction)
    return read_source(
        probe.spark,
        config.input,
        list(dict.fromkeys([*columns, *keys])),
        text_columns=[name for name in (*sliced, *options.id, *keys, options.model, *classes) if name],
        expressions=list(options.money_expressions.values()),
        probe=probe,
    )


def _read_labels(probe: Probe, labels: Labels, label: str) -> DataFrame:
    columns = [*labels.keys, labels.event_date or label]
    return read_source(probe.spark, labels, columns, text_columns=columns, probe=probe)
