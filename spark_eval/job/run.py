"""One run: evaluate the dates whose labels are due, monitor the newer ones, and store both."""

import logging
from collections import ChainMap
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from datetime import datetime, timezone

from pyspark.sql import DataFrame, SparkSession

from spark_eval.errors import Problems, SparkEvalError, listed
from spark_eval.job.config import Config
from spark_eval.job.inputs import Inputs, open_inputs
from spark_eval.job.periods import Pooling
from spark_eval.job.references import ReferenceMarks, open_reference
from spark_eval.job.schedule import stale_input
from spark_eval.job.selection import Selection
from spark_eval.job.tracks import Context, Monitoring, Observing, Track
from spark_eval.lake.store import Store
from spark_eval.measuring import Progress
from spark_eval.monitoring.settings import need_labels

log = logging.getLogger("spark_eval")


class Run:
    """One run, and what it has done. The caller releases it whether or not it succeeds."""

    def __init__(self, spark: SparkSession, config: Config, selection: Selection) -> None:
        self.spark, self.config, self.selection = spark, config, selection
        self.store = Store(spark, config.output, monitors=bool(config.reference)) if config.output else None
        self.observing = Observing(spark, config, selection, self.store)
        self.monitoring = Monitoring(spark, config, selection, self.store)
        self.tracks: list[Track] = [self.observing, self.monitoring][: 2 if config.reference else 1]
        periods = dict.fromkeys(config.schedule.periods if self.store else ())
        self.pooling = [Pooling(self.observing, period) for period in periods]
        self._stale: list[str] = []

    @property
    def problems(self) -> list[str]:
        """Those that did not stop it."""
        of_tracks = (one for track in (*self.tracks, *self.pooling) for one in track.problems)
        return list(dict.fromkeys([*self._stale, *of_tracks]))

    @property
    def has_results(self) -> bool:
        return any(track.dates for track in self.tracks)

    @property
    def has_every_date(self) -> bool:
        """Whether its own tables hold all that is stored under its name."""
        return self.observing.has_every_date and self.monitoring.has_every_date

    @property
    def exit_status(self) -> int:
        return 2 if self.problems else 3 if any(track.failing for track in self.tracks) else 0

    def prepare(self, *, last_step: bool = False) -> Inputs:
        """Everything that can be refused without the heavy work. It is all that --check does."""
        problems = Problems()
        for track in (*self.tracks, *self.pooling):
            with problems.caught():
                track.read_ledger()
        if self.store and not problems:
            with problems.caught():
                self.store.require_writable()
        with problems.caught():
            windows = [track.window for track in self.tracks]
            last_step = last_step or bool(problems)
            inputs = open_inputs(self.spark, self.config, self.selection, *windows, last_step=last_step)
        problems.raise_any()
        # A catch-up that has evaluated dates before has lost its labels, and says so on that track.
        if inputs.is_only_monitored and not (
            self.selection.as_of and self.observing.stored and self.config.evaluate.label
        ):
            Problems(need_labels(self.config.checks)).raise_any()
            self.tracks.remove(self.observing)
        return inputs

    def execute(self, progress: Progress) -> None:
        config, as_of, started_at = self.config, self.selection.as_of, datetime.now(timezone.utc)
        progress("Opening the input")
        inputs = self.prepare()
        if as_of:
            self._stale = stale_input(inputs.scores, inputs.day, config, as_of)
        marks = ReferenceMarks(config, self.observing.ledger, self.monitoring.ledger)
        with ExitStack() as held:
            reference = open_reference(config, inputs, as_of, marks, held)
            context = Context(inputs, reference, marks, started_at, progress)
            self._round(self.tracks, context)
            if overtaken := [track for track in self.tracks if track.is_overtaken(marks)]:
                self._round(overtaken, context)
            for periods in self.pooling:
                self._pool(periods, context)
        if as_of and not (self.has_results or self.problems or any(own.dates for own in self.pooling)):
            log.info("Nothing is due as of %s.", as_of)
        for track in self.tracks:
            track.conclude()

    def _round(self, tracks: list[Track], context: Context) -> None:
        as_of = self.selection.as_of
        for track in tracks:
            try:
                track.evaluate(context)
            except SparkEvalError as error:
                # A fault of the labels must not silence the alarm, nor a fault of the reference the figures.
                if not as_of or len(self.tracks) == 1:
                    raise
                track.problems += error.problems
        if not (self.has_results or as_of):
            raise SparkEvalError(*self.problems or [tracks[-1].why_empty])
        for track in tracks:
            track.log_skipped(
                besides=[day for other in tracks if other is not track for day in other.skipped_days]
            )
        if changed := [track for track in tracks if track.has_changes]:
            if self.store:
                context.progress("Writing the tables")
            with self.store.writing(self.config.name) if self.store else nullcontext():
                for track in changed:
                    track.record(context.marks)

    def _pool(self, periods: Pooling, context: Context) -> None:
        """The dates are stored by now, whatever becomes of their periods."""
        assert self.store
        try:
            periods.evaluate(context)
            if periods.dates:
                with self.store.writing(periods.config.name):
                    periods.record(context.marks)
                log.info("Stored %s for %s.", periods.config.name, listed(periods.dates))
        except SparkEvalError as error:
            periods.dates = []
            periods.problems += [f"In {periods.config.name}: {problem}" for problem in error.problems]
        finally:
            periods.release()

    def tables(self) -> Mapping[str, DataFrame]:
        """Those to summarise."""
        first, *others = filter(None, (track.tables_to_show() for track in self.tracks))
        shared = {"checks": first["checks"].unionByName(others[0]["checks"])} if others else {}
        return ChainMap(shared, first, *others)  # type: ignore[arg-type]

    def release(self) -> None:
        for track in self.tracks:
            track.release()
