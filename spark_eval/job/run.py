"""One run: choose the dates, attach the labels, evaluate, test the checks, store."""

import logging
from collections import ChainMap
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.errors import Problems, SparkEvalError
from spark_eval.evaluation import evaluate_joined
from spark_eval.frames import local_frame
from spark_eval.job.config import Config
from spark_eval.job.gate import Gate, standing_failures, stored_failures
from spark_eval.job.guards import require_one_meaning, require_own_dates, warn_of_other_meanings
from spark_eval.job.inputs import Inputs, open_inputs
from spark_eval.job.records import new_runs, result_tables, verdict_tables
from spark_eval.job.schedule import Window, in_words, stale_input
from spark_eval.job.selection import Selection, last_due
from spark_eval.job.stored_runs import StoredRuns, read_runs
from spark_eval.job.triage import Triage
from spark_eval.lake.store import Store
from spark_eval.monitoring.checks import Outcome
from spark_eval.read_errors import explain_read_errors
from spark_eval.result import Result
from spark_eval.tables import STORED_TABLES

log = logging.getLogger("spark_eval")

Progress = Callable[[str], None]


@dataclass
class Run:
    """One run, and what it has done. The caller releases its result whether or not it succeeds."""

    spark: SparkSession
    config: Config
    selection: Selection
    store: Store | None
    result: Result | None = None
    dates: list[date] = field(default_factory=list)
    tables: Mapping[str, DataFrame] = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)
    stored: StoredRuns = field(default_factory=dict)  # kept up to date as the run writes
    # Those that did not stop it.
    problems: list[str] = field(default_factory=list)
    # The dates whose failed checks count, whether or not this run evaluated them.
    failing: list[date] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        return 2 if self.problems else 3 if self.failing else 0

    @property
    def still_failing(self) -> list[date]:
        return [day for day in self.failing if day not in self.dates]

    def prepare(self, *, last_step: bool = False) -> tuple[Inputs, Window]:
        """Everything that can be refused without the heavy work. It is all that --check does."""
        config, selection = self.config, self.selection
        problems = Problems()
        with problems.caught():
            self.stored = read_runs(self.store, config.name)
            if selection.first and selection.first == selection.last:
                require_own_dates(self.spark, config, self.stored, [selection.first])
            if selection.as_of:
                require_one_meaning(config, self.stored, last_due(config, selection))
        window = Window(config, selection, self.stored)
        with problems.caught():
            inputs = open_inputs(self.spark, config, selection, window, last_step=last_step or bool(problems))
        problems.raise_any()
        return inputs, window

    def execute(self, progress: Progress) -> None:
        config, as_of = self.config, self.selection.as_of
        started_at = datetime.now(UTC)
        progress("Opening the input")
        inputs, window = self.prepare()
        if as_of:
            self.problems += stale_input(inputs.scores, inputs.day, config, as_of)
        triage = Triage(config, inputs, window, self.stored)
        while True:
            try:
                with explain_read_errors():
                    self._evaluate(inputs, triage, progress)
                break
            except SparkEvalError as error:
                if not triage.set_aside_stored_dates(error):
                    raise
        self._require_matching_keys(inputs, triage)
        self.problems += triage.report(self.result)
        skipped = window.skipped(self.result, triage.is_held)
        if not (self.dates or as_of):
            raise SparkEvalError(*self.problems or [window.why_empty(skipped)])
        for reason, days in skipped.items():
            log.info("Skipped %s: %s.", in_words(days), reason)

        new = new_runs(config, inputs, self.result, started_at) if self.result else {}
        restamped = {day: self.stored[day].amended(**inputs.marks(day)) for day in triage.unchanged}
        restamped = {day: run for day, run in restamped.items() if run != self.stored[day]}
        if new or restamped or Gate(config, self.stored, [], as_of).outdated:
            progress("Writing the tables" if self.store else "Testing the checks")
            with self.store.writing(config.name) if self.store else nullcontext():
                self.stored = self._record(new, restamped)
        warn_of_other_meanings(config, self.stored, window.due)
        if as_of and not (self.dates or self.problems):
            log.info("Nothing is due as of %s.", as_of)
        failed = [day for day in self.dates if self.stored[day].has_failed]
        self.failing = standing_failures(self.stored, as_of) if as_of else failed
        if known := set(failed) - set(self.failing):
            log.info("%s had failed its checks before, so it does not fail the run again.", in_words(known))
        if self.store and self.still_failing:
            self.outcomes += stored_failures(self.store, config.name, self.still_failing)

    def _evaluate(self, inputs: Inputs, triage: Triage, progress: Progress) -> None:
        labels, rows = inputs.labels, triage.rows()
        if (self.selection.as_of or triage.is_waiting) and rows.isEmpty():
            return
        if labels:
            progress("Checking the labels")
        self.result = result = evaluate_joined(
            rows,
            self.config.evaluate,
            labels,
            inputs.day,
            stamp=self.selection.stamp,
            skip_refused=self.selection.as_of is not None,
            is_wanted=triage.is_wanted,
            count_all_rows=inputs.scores.count,
            progress=progress,
        )
        self.dates = [day for day in result.dates if day]
        for day in sorted(result.refused, key=str):
            self.problems += triage.refuse(day, result.refused[day])

    def _require_matching_keys(self, inputs: Inputs, triage: Triage) -> None:
        labels, result = inputs.labels, self.result
        if labels and result and any(day and not triage.is_held(day) for day in result.audits):
            # These days may be waiting for labels, or have had no churn: look further back before refusing.
            wider = [inputs.scores.where(inputs.day == F.lit(max(self.stored)))] if self.stored else []
            labels.require_a_match(
                result.audits.values(), result.metrics, [triage.rows(), *wider, inputs.scores]
            )

    def _record(self, new: StoredRuns, restamped: StoredRuns) -> StoredRuns:
        """Judge and write, as the only writer. Returns all that is then stored."""
        spark, store, name, as_of = self.spark, self.store, self.config.name, self.selection.as_of
        # Another run may have written while this one evaluated.
        stored = read_runs(store, name)
        require_own_dates(spark, self.config, stored, new)
        restamped = {
            day: stored[day].amended(scores=run.provenance.scores, labels=run.provenance.labels)
            for day, run in restamped.items()
            if day in stored and stored[day].row["run_id"] == run.row["run_id"]
        }
        for day, run in new.items():
            # The verdict that a date had tells a new failure from a known one.
            if before := stored.get(day):
                new[day] = run.judged(has_failed=before.has_failed).amended(as_of=before.provenance.as_of)
            else:
                new[day] = run.amended(as_of=as_of and str(as_of))
        gate = Gate(self.config, stored | restamped | new, list(new), as_of)
        judged, outcomes = gate.judge(self.result, store)
        if self.result and new:
            self.outcomes = [outcome for outcome in outcomes if outcome["eval_date"] in new]
            verdicts = verdict_tables({day: judged[day] for day in new}, outcomes)
            frames = {
                table: local_frame(spark, rows, STORED_TABLES[table]) for table, rows in verdicts.items()
            }
            self.tables = ChainMap(frames, self.result.tables)  # type: ignore[arg-type]
            if store:
                store.replace(name, list(new), result_tables(self.result, new) | verdicts)
        if store:
            if again := {day: judged[day] for day in gate.outdated}:
                store.amend(name, list(again), verdict_tables(again, outcomes))
                log.info("Judged %s again, as the baselines or the checks have changed.", in_words(again))
            if only_restamped := {day: run for day, run in restamped.items() if day not in again}:
                store.amend(name, list(only_restamped), {"runs": verdict_tables(only_restamped, [])["runs"]})
        return stored | restamped | judged
