"""One run: choose the dates, attach the labels, evaluate, test the checks, store."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.errors import Problems, SparkEvalError
from spark_eval.evaluation import evaluate_dates
from spark_eval.job.checks import History, Outcome, run_checks
from spark_eval.job.config import Config
from spark_eval.job.inputs import Inputs, open_inputs
from spark_eval.job.labels import Labelled
from spark_eval.job.records import CHECKS_FAILED, as_stored, run_tables
from spark_eval.job.schedule import StoredRuns, in_words, nothing_to_evaluate, skipped_dates, stale_input
from spark_eval.job.selection import Selection
from spark_eval.lake.store import Store
from spark_eval.result import Result

log = logging.getLogger("spark_eval")

Progress = Callable[[str], None]


@dataclass
class Run:
    """What a run did. `problems` are those that did not stop it, which only --as-of allows."""

    result: Result | None = None
    dates: list[date] = field(default_factory=list)
    tables: dict[str, DataFrame] = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    # The newest evaluated date, if an earlier run found that it fails its checks.
    still_failing: date | None = None

    @property
    def exit_status(self) -> int:
        failed = self.still_failing or any(outcome["status"] == "failed" for outcome in self.outcomes)
        return 2 if self.problems else 3 if failed else 0


def prepare(
    spark: SparkSession, config: Config, selection: Selection, store: Store | None, *, last_step: bool = False
) -> tuple[Inputs, StoredRuns]:
    """Everything that can be refused without the heavy work. It is all that --check does."""
    problems = Problems()
    stored: StoredRuns = {}
    if store:
        with problems.caught():
            store.verify()
            if selection.as_of or any(check.max_drop is not None for check in config.checks):
                runs = store.read("runs", config.name).select("eval_date", "status", "rows_unlabelled")
                stored = {row.eval_date: row for row in runs.collect()}
    with problems.caught():
        inputs = open_inputs(spark, config, selection, stored, last_step=last_step or bool(problems))
    problems.raise_any()
    return inputs, stored


def execute(
    run: Run,
    spark: SparkSession,
    config: Config,
    selection: Selection,
    store: Store | None,
    progress: Progress,
) -> None:
    """Fills in `run`, whose result the caller releases whether or not this succeeds."""
    started_at = datetime.now(UTC)
    progress("Opening the input")
    inputs, stored = prepare(spark, config, selection, store)
    if selection.as_of:
        run.problems += stale_input(inputs.scores, inputs.day, config, selection.as_of)
    if not selection.as_of or _anything_due(inputs, config):
        _evaluate(run, inputs, config, selection, stored, progress)
    if run.result and run.dates:
        history = History(list(stored), partial(store.read, "metrics", config.name) if store else None)
        run.outcomes = run_checks(config, run.result.metrics, run.dates, run.result.models[0], history)
        run.tables = run_tables(spark, config, run.result, run.outcomes, started_at)
        if store:
            progress("Writing the tables")
            store.replace(config.name, run.dates, as_stored(run.tables, config.name))
    elif not selection.as_of:
        raise SparkEvalError(
            nothing_to_evaluate(skipped_dates(run.result, config, selection), config, selection)
        )
    elif not run.problems:
        log.info("Nothing is due as of %s.", selection.as_of)
    if store and selection.as_of and stored:
        _recall_failures(run, store, config.name, stored)


def _anything_due(inputs: Inputs, config: Config) -> bool:
    if not config.evaluate.max_invalid_fraction:
        return not inputs.selected.isEmpty()
    # With nothing due, the few undated rows that are tolerated every day would be all the rows there are.
    is_dated = inputs.day.isNotNull()
    if not inputs.selected.where(is_dated).isEmpty():
        return True
    if undated := inputs.selected.count():
        log.warning("%s rows have no readable date.", f"{undated:,}")
    return bool(undated) and inputs.scores.where(is_dated).isEmpty()


def _evaluate(
    run: Run, inputs: Inputs, config: Config, selection: Selection, stored: StoredRuns, progress: Progress
) -> None:
    labelled = Labelled(inputs.selected, config.evaluate)
    if inputs.labels:
        progress("Checking the labels")
        refused = inputs.labels.inspect(inputs.selected, inputs.day)
        run.problems += [problem for day in sorted(refused, key=str) for problem in refused[day]]
        if refused and not selection.as_of:
            raise SparkEvalError(*run.problems)
        rows = inputs.selected
        if refused:
            rows = rows.where(~inputs.day.isin([day for day in refused if day]) | inputs.day.isNull())
        labelled = inputs.labels.attach(rows, inputs.day)
    run.result = result = evaluate_dates(
        labelled.frame,
        labelled.options,
        day=inputs.day if config.evaluate.date else None,
        stamp=selection.stamp,
        excluded=labelled.excluded,
        skip_refused=selection.as_of is not None,
        progress=progress,
    )
    if inputs.labels and result.audits and not inputs.labels.shows_a_match(result):
        # These days may be waiting for labels, or have had no churn: look further back before refusing.
        wider = [inputs.scores.where(inputs.day == F.lit(max(stored)))] if stored else []
        inputs.labels.require_a_match([inputs.selected, *wider, inputs.scores])
    run.dates = [day for day in result.dates if day]
    run.problems += [problem for problems in result.refused.values() for problem in problems]
    if run.dates or selection.as_of:
        for reason, days in skipped_dates(result, config, selection).items():
            log.info("Skipped %s: %s.", in_words(days), reason)
    if run.dates and inputs.labels:
        inputs.labels.warn_of_early_end(run.dates[-1])


def _recall_failures(run: Run, store: Store, name: str, stored: StoredRuns) -> None:
    """A retry must not turn a failed gate green just because the date is no longer due."""
    newest = max([*stored, *run.dates])
    if newest not in run.dates and stored[newest].status == CHECKS_FAILED:
        run.still_failing = newest
        is_failure = (F.col("eval_date") == F.lit(newest)) & (F.col("status") == "failed")
        run.outcomes += [row.asDict() for row in store.read("checks", name).where(is_failure).collect()]
