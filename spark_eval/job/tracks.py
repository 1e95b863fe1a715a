"""The two things that a run does with a date, each under a ledger of its own: observe it, and monitor it."""

import logging
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Collection, Mapping
from datetime import date, datetime
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.errors import SparkEvalError
from spark_eval.frames import local_frame
from spark_eval.job.config import Config
from spark_eval.job.gate import Gate, standing_failures, stored_failures
from spark_eval.job.guards import (
    require_one_meaning,
    require_one_period,
    require_own_dates,
    require_whole_periods,
    warn_of_other_meanings,
)
from spark_eval.job.inputs import Inputs
from spark_eval.job.records import new_runs, result_tables, verdict_tables
from spark_eval.job.references import ReferenceMarks
from spark_eval.job.schedule import NO_USABLE_ROWS, Window, in_words
from spark_eval.job.selection import Selection
from spark_eval.job.stored_runs import StoredRuns, read_runs
from spark_eval.job.stored_tables import StoredTables
from spark_eval.job.triage import Triage
from spark_eval.lake.store import Store
from spark_eval.measuring import Progress, monitor, observe
from spark_eval.monitoring.checks import Outcome
from spark_eval.monitoring.reference import Reference
from spark_eval.read_errors import explain_read_errors
from spark_eval.result import Result
from spark_eval.tables import STORED_SCHEMAS

log = logging.getLogger("spark_eval")


class Context(NamedTuple):
    """What the tracks of a run share."""

    inputs: Inputs
    reference: Reference | None
    marks: ReferenceMarks
    started_at: datetime
    progress: Progress


class Track(ABC):
    ledger_name: ClassVar[str]
    _monitors: ClassVar[bool] = False

    def __init__(
        self, spark: SparkSession, config: Config, selection: Selection, store: Store | None
    ) -> None:
        self.spark, self.config, self.selection, self.store = spark, config, selection, store
        self.dates: list[date] = []
        self.outcomes: list[Outcome] = []
        self.problems: list[str] = []  # those that did not stop the run
        self.failing: list[date] = []  # whose failed checks count, whether or not this run evaluated them
        self.stored: StoredRuns = {}  # kept up to date as the run writes
        self._result: Result | None = None
        self._verdicts: dict[str, DataFrame] = {}
        self._new: StoredRuns = {}  # these two have yet to be written
        self._restamped: StoredRuns = {}
        self._outdated: set[date] = set()
        self._skipped: dict[str, list[date]] = {}
        self._triage: Triage | None = None
        self._refused: set[date | None] = set()

    @abstractmethod
    def _own(self, inputs: Inputs) -> Inputs:
        """The inputs as far as they decide whether a date has changed."""

    @abstractmethod
    def _measure(self, context: Context, rows: DataFrame, triage: Triage) -> Result: ...

    def _by_date(self, context: Context, triage: Triage) -> dict[str, Any]:
        """How to measure dates that stand alone. In a catch-up, a refused one does not stop the others."""
        skips = bool(self.selection.as_of)
        return {"skip_refused": skips, "is_wanted": triage.is_wanted, "progress": context.progress}

    def _validate(self, inputs: Inputs, triage: Triage) -> None:  # noqa: B027
        """What can be refused only once the rows are counted."""

    def ledger(self) -> StoredRuns:
        return self.stored | self._new

    @property
    def still_failing(self) -> list[date]:
        return [day for day in self.failing if day not in self.dates]

    @property
    def has_every_date(self) -> bool:
        return self.stored.keys() == set(self._result.dates if self._result else ())

    @cached_property
    def window(self) -> Window:
        return Window(self.config, self.selection, self.stored, monitors=self._monitors)

    def read_ledger(self) -> None:
        config, selection = self.config, self.selection
        self.stored = read_runs(self.store, config.name, self.ledger_name)
        require_one_period(config, self.stored)
        if selection.first and selection.first == selection.last:
            require_own_dates(self.spark, config, self.stored, [selection.first])
        if selection.as_of:
            require_one_meaning(config, self.stored, self.window.due)

    def evaluate(self, context: Context) -> None:
        inputs, reference, marks, started_at, _ = context
        own, as_of = self._own(inputs), self.selection.as_of
        self._outdated = self._with_other_references(marks)
        triage = self._triage = Triage(self.config, own, self.window, self.stored, self._outdated)
        self.release()
        while True:
            try:
                with explain_read_errors():
                    rows = triage.rows()
                    if not ((as_of or reference or triage.is_waiting) and rows.isEmpty()):
                        self._result = self._measure(context, rows, triage)
                break
            except SparkEvalError as error:
                if not triage.set_aside_stored_dates(error):
                    raise
        result = self._result
        for day, problems in sorted(result.refused.items(), key=str) if result else ():
            self.problems += triage.refuse(day, problems)
            self._refused.add(day)
        self._validate(inputs, triage)
        self.problems += triage.report(result)
        self._skipped = self.window.skipped(result, triage.is_held)
        self._new = new_runs(self.config, own, result, started_at) if result else {}
        self.dates = sorted({*self.dates, *self._new})
        restamped = {day: self.stored[day].amended(**own.marks(day)) for day in triage.unchanged}
        self._restamped = {day: run for day, run in restamped.items() if run != self.stored[day]}

    def _with_other_references(self, marks: ReferenceMarks) -> set[date]:
        watched = (day for day in self.stored if self.selection.as_of and self.window.holds(day))
        return {day for day in watched if marks.is_outdated(self.stored[day], monitors=self._monitors)}

    def is_overtaken(self, marks: ReferenceMarks) -> bool:
        """Whether this run's own writes have changed the reference of a stored date."""
        return bool(self._with_other_references(marks) - self._outdated)

    @property
    def why_empty(self) -> str:
        return self.window.why_empty(self._skipped)

    @property
    def skipped_days(self) -> list[date]:
        return [day for days in self._skipped.values() for day in days]

    @property
    def empty_days(self) -> set[date]:
        return set(self._skipped.get(NO_USABLE_ROWS, ()))

    def is_in_doubt(self, day: date) -> bool:
        """Whether this run found that the input no longer gives what is stored for it."""
        triage = self._triage
        return not triage or day in self._refused or (triage.is_held(day) and day not in triage.unchanged)

    def log_skipped(self, besides: Collection[date]) -> None:
        for reason, days in self._skipped.items():
            if days := [day for day in days if not (self._monitors and day in besides)]:
                log.info("Skipped %s: %s.", in_words(days), reason)

    @property
    def has_changes(self) -> bool:
        if self._new or self._restamped:
            return True
        return bool(Gate(self.config, self.ledger_name, self.stored, [], self.selection.as_of).outdated)

    def record(self, marks: ReferenceMarks) -> None:
        """Judge and write, as the only writer."""
        spark, store, name, as_of = self.spark, self.store, self.config.name, self.selection.as_of
        ledger, tables_of = self.ledger_name, partial(verdict_tables, self.ledger_name)
        new = {
            day: run.amended(reference=marks.of(run, monitors=self._monitors))
            for day, run in self._new.items()
        }
        # Another run may have written while this one evaluated.
        stored = read_runs(store, name, ledger)
        require_own_dates(spark, self.config, stored, new)
        require_whole_periods(stored, new)
        restamped = {
            day: stored[day].amended(scores=run.provenance.scores, labels=run.provenance.labels)
            for day, run in self._restamped.items()
            if day in stored and stored[day].row["run_id"] == run.row["run_id"]
        }
        for day, run in new.items():
            # The verdict that a date had tells a new failure from a known one.
            if before := stored.get(day):
                new[day] = run.judged(has_failed=before.has_failed).amended(as_of=before.provenance.as_of)
            else:
                new[day] = run.amended(as_of=as_of and str(as_of))
        gate = Gate(self.config, ledger, stored | restamped | new, list(new), as_of)
        judged, outcomes = gate.judge(self._result, store)
        if self._result and new:
            self.outcomes = [one for one in self.outcomes if one["eval_date"] not in new]
            self.outcomes += [outcome for outcome in outcomes if outcome["eval_date"] in new]
            verdicts = tables_of({day: judged[day] for day in new}, outcomes)
            self._verdicts = {
                table: local_frame(spark, rows, STORED_SCHEMAS[table]) for table, rows in verdicts.items()
            }
            if store:
                with store.drafting() as drafts:
                    store.replace(name, list(new), result_tables(self._result, new, drafts) | verdicts)
        if store:
            if again := {day: judged[day] for day in gate.outdated}:
                store.amend(name, list(again), tables_of(again, outcomes))
                log.info("Judged %s again, as the baselines or the checks have changed.", in_words(again))
            if only_restamped := {day: run for day, run in restamped.items() if day not in again}:
                store.amend(name, list(only_restamped), {ledger: tables_of(only_restamped, [])[ledger]})
        self.stored, self._new, self._restamped = stored | restamped | judged, {}, {}

    def conclude(self) -> None:
        config, as_of = self.config, self.selection.as_of
        warn_of_other_meanings(config, self.stored, self.window.due)
        failed = [day for day in self.dates if self.stored[day].has_failed]
        self.failing = standing_failures(self.stored, as_of) if as_of else failed
        if known := set(failed) - set(self.failing):
            log.info("%s had failed its checks before, so it does not fail the run again.", in_words(known))
        if self.store and self.still_failing:
            self.outcomes += stored_failures(self.store, config.name, self.ledger_name, self.still_failing)

    def tables_to_show(self) -> Mapping[str, DataFrame]:
        """This run's. A catch-up that monitors shows the newest dates, whichever run wrote them."""
        is_newest = self._result and max(self.stored, default=None) in self._result.dates
        if self.store and self.stored and self.config.reference and self.selection.as_of and not is_newest:
            return StoredTables(self.store, self.config.name, [self.ledger_name])
        return ChainMap(self._verdicts, self._result.tables) if self._result and self._verdicts else {}  # type: ignore[arg-type]

    def release(self) -> None:
        if self._result:
            self._result.release()
        self._result, self._verdicts = None, {}


class Observing(Track):
    ledger_name = "runs"

    def _own(self, inputs: Inputs) -> Inputs:
        return inputs

    def _measure(self, context: Context, rows: DataFrame, triage: Triage) -> Result:
        scored, progress = context.inputs.scored, context.progress
        if scored.labels:
            progress("Checking the labels")
        if scored.options.period:
            rows = scored.only(rows, triage.has_its_events) if scored.events else rows
            return observe(scored, rows, context.reference, progress=progress)
        return observe(scored, rows, context.reference, **self._by_date(context, triage))

    def _validate(self, inputs: Inputs, triage: Triage) -> None:
        labels, result = inputs.labels, self._result
        if labels and result and any(day and not triage.is_held(day) for day in result.audits):
            # These days may be waiting for labels, or have had no churn: look further back before refusing.
            wider = [inputs.scores.where(inputs.day == F.lit(max(self.stored)))] if self.stored else []
            labels.require_a_match(
                result.audits.values(), result.metrics, [triage.rows(), *wider, inputs.scores]
            )


class Monitoring(Track):
    ledger_name, _monitors = "monitor_runs", True

    def _own(self, inputs: Inputs) -> Inputs:
        return inputs.without_labels()

    def _measure(self, context: Context, rows: DataFrame, triage: Triage) -> Result:
        assert context.reference
        return monitor(context.inputs.scored, rows, context.reference, **self._by_date(context, triage))
