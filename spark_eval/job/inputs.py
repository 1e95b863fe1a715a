"""Open the predictions and their labels, and check every configured column before any heavy work."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.digests import digest
from spark_eval.errors import Problems, SparkEvalError
from spark_eval.job.config import Config, Labels
from spark_eval.job.schedule import Window
from spark_eval.job.selection import Selection
from spark_eval.lake.read.inventory import DatedFiles, Inventory, Span
from spark_eval.lake.read.probe import Probe
from spark_eval.lake.read.source import read_source
from spark_eval.lake.secrets import safe_source
from spark_eval.monitoring.reference_rows import OtherSource, reference_options
from spark_eval.options import Options
from spark_eval.predictions.canonical import scoring_day
from spark_eval.predictions.labels.events import EventTable
from spark_eval.predictions.labels.settings import days_before
from spark_eval.predictions.labels.source import LabelSource, own_columns, with_label
from spark_eval.predictions.scored import Scored, checked_columns, open_labels
from spark_eval.text.columns import has_column
from spark_eval.text.dates import day_column
from spark_eval.text.labels import folded


@dataclass(frozen=True)
class Inputs:
    scored: Scored
    labels: LabelSource | None  # that decide whether a date has changed
    score_files: DatedFiles
    label_files: DatedFiles
    reading: object  # the settings that turn files into a date's labelled rows
    monitored_files: DatedFiles
    reference: OtherSource | None

    @property
    def scores(self) -> DataFrame:
        return self.scored.frame

    @property
    def day(self) -> Column:
        return self.scored.day

    @property
    def is_only_monitored(self) -> bool:
        return not self.scored.has_labels and bool(self.reference or not self.scored.options.label)

    def without_labels(self) -> "Inputs":
        return replace(self, labels=None, score_files=self.monitored_files, label_files=DatedFiles({}, {}))

    @property
    def events(self) -> EventTable | None:
        return self.labels if isinstance(self.labels, EventTable) else None

    def marks(self, day: date) -> dict[str, str | None]:
        """The fields of the day's provenance that stay the same while its rows and labels do."""
        scores = self.score_files.mark(day)
        labels = (self.events or self.label_files).mark(day) if self.labels else "none"
        if not self.labels and (events := self.scored.events) and events.is_usable:
            labels = events.mark_of_the_gone(day)
        return {"scores": scores, "labels": labels and digest([labels, self.reading])}


def open_inputs(
    spark: SparkSession,
    config: Config,
    selection: Selection,
    window: Window,
    monitored: Window | None = None,
    *,
    last_step: bool = False,
) -> Inputs:
    """`last_step` says that no evaluation follows, which would check the columns itself."""
    options, join, problems = config.evaluate, config.labels, Problems()
    scores = table = labels = reference = None
    # Only --as-of compares marks, and it needs a date column.
    marked = bool(config.output and options.date) and not last_step
    probe = Probe(spark, config.input)
    inventory = Inventory(probe, options.date, marked=marked)
    with problems.caught():
        scores = _read_scores(probe, options, join)
    if config.other_reference:
        with problems.caught():
            probe = Probe(spark, config.other_reference)
            safe, frame = safe_source(probe.source), _read_scores(probe, reference_options(options), None)
            reference = OtherSource(frame, options, safe.path or safe.table or safe.format)
    if join:
        probe, columns = Probe(spark, join), join.columns(options)
        # Events are marked by their rows, which are counted by day anyway.
        label_inventory = Inventory(probe, _their_date(config, join), marked=marked and not join.event_date)
        with problems.caught():
            table = read_source(spark, join, columns, text_columns=columns, probe=probe)
    if scores is None:
        raise SparkEvalError(*dict.fromkeys(problems))

    day = F.lit(None).cast("date")
    with problems.caught():
        day = scoring_day(scores, options, selection.stamp)
    if join and table is not None:
        with problems.caught():
            labels = open_labels(scores, table, options, join)
    if last_step or problems or labels:
        # The date and the label were checked above. Stand-ins spare a second look at them, and a join.
        label = labels.stand_in() if labels else F.lit(0)
        is_needless = not options.label or (config.other_reference and not has_column(scores, options.label))
        named = replace(options, label=options.label or "no label")
        frame, named = with_label(scores, named, label) if join or is_needless else (scores, options)
        with problems.caught():
            # A few rows may be read to tell the scores' form, and those must be of the dates asked for.
            chosen = frame.where((monitored or window).condition(day)) if options.date else frame
            checked_columns(chosen, replace(named, date=None, date_format=None))
    problems.raise_any()
    score_files = inventory.by_date(scores, day, window.condition(day), window.holds)
    label_files = monitored_files = DatedFiles({}, {})
    if monitored:
        monitored_files = inventory.by_date(scores, day, monitored.condition(day), monitored.holds)
    if join and table is not None:
        label_files = _label_files(config, join, window, label_inventory, table, day)
    scored = Scored(scores, options, day, labels, selection.stamp)
    return Inputs(scored, labels, score_files, label_files, _reading(config), monitored_files, reference)


def _their_date(config: Config, labels: Labels) -> str | None:
    """The column of [labels] that says which scoring dates a row concerns, if one does."""
    joined = (key for key in labels.keys if folded(key) == folded(config.evaluate.date or ""))
    return labels.event_date or next(joined, None)


def _label_files(
    config: Config, labels: Labels, window: Window, inventory: Inventory, table: DataFrame, day: Column
) -> DatedFiles:
    if name := _their_date(config, labels):
        # The keys were compared, so one that cannot be read by itself is of the scores' type.
        with suppress(SparkEvalError):
            day = day_column(table, name, timezone=config.evaluate.timezone, date_format=labels.date_format)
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
    sources = [(safe.where, safe.options) for safe in map(safe_source, filter(None, (config.input, labels)))]
    joining = labels and (labels.keys, labels.date_format)
    return sources, joining, options.date, options.date_format, options.timezone, options.classes


def _read_scores(probe: Probe, options: Options, join: Labels | None) -> DataFrame:
    keys = join.keys if join else ()
    columns = list(dict.fromkeys([*(own_columns(options) if join else options.columns), *keys]))
    named = [*options.slice_columns, *options.id, *options.cluster, *keys]
    named += filter(None, (options.model, options.label, options.prediction))
    money = list(options.money_expressions.values())
    return read_source(probe.spark, probe.source, columns, text_columns=named, expressions=money, probe=probe)
