"""What `run` and `report` do once their arguments are known to be good."""

import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from spark_eval.errors import SparkEvalError, listed, suggestion
from spark_eval.job.arguments import report_command
from spark_eval.job.config import Config
from spark_eval.job.console import Console
from spark_eval.job.files import Files
from spark_eval.job.request import Request
from spark_eval.job.run import Run
from spark_eval.job.schedule import in_words
from spark_eval.job.selection import Selection
from spark_eval.job.stored_tables import StoredTables, current_ledgers
from spark_eval.lake.locations import Output
from spark_eval.lake.store import Store
from spark_eval.monitoring.checks import describe
from spark_eval.options import PERIODS
from spark_eval.read_errors import explain_read_errors
from spark_eval.report.page import write_report
from spark_eval.report.summary import Summary, summarise
from spark_eval.report.terminal import print_summary, progress
from spark_eval.report.views import find_slice

log = logging.getLogger("spark_eval")

_LOGGED_CHECKS = 10  # of each status


def run(
    spark: SparkSession,
    config: Config,
    selection: Selection,
    files: Files,
    console: Console,
    *,
    check_only: bool,
    logs_checks: bool = True,
) -> int:
    done = Run(spark, config, selection)
    if check_only:
        with explain_read_errors():
            done.prepare(last_step=True)
        print(f"The configuration of {config.name} fits its input. Nothing was evaluated or written.")
        return 0
    try:
        with progress() as phase, explain_read_errors():
            done.execute(phase)
        _publish(done, files, console, logs_checks=logs_checks)
    finally:
        done.release()
    return done.exit_status


def _publish(done: Run, files: Files, console: Console, *, logs_checks: bool) -> None:
    config, store = done.config, done.store
    still_failing = {day for track in done.tracks for day in track.still_failing}
    # On a terminal the summary is about to say this; a log needs each on a line of its own.
    if still_failing or (logs_checks and not sys.stderr.isatty()):
        _log_checks(done, console)
    shown, summary = None, dict[str, Any](name=config.name)
    if done.has_results:
        tables = done.tables()
        shown = summarise(tables, name=config.name, location=store.location if store else None)
        print_summary(shown)
        summary = shown.to_dict()
    if still_failing:
        verdict = f"{in_words(still_failing)} still fails its checks."
        console.say(f"{verdict} The status stays 3 until a later catch-up passes, or the checks are changed.")
        summary |= {"status": "failed", "verdict": verdict}
    if done.problems:
        console.say(f"Error: {SparkEvalError(*done.problems)}")
    problems = [console.safe(problem) for problem in done.problems]
    dates = {"dates": done.observing.dates, "monitored_dates": done.monitoring.dates}
    periods = {own.config.name: own.dates for own in done.pooling}
    files.write_json(
        summary | {"exit_status": done.exit_status, **dates, "periods": periods, "problems": problems}
    )
    if files.html:
        stored = (store, config.output) if store and config.output else None
        if shown and done.has_every_date:
            _write_report(tables, shown, files.html, stored)
        elif store and (shown or config.name in store.names()):
            tables = StoredTables(store, config.name, current_ledgers(store, config.name))
            _write_report(tables, summarise(tables, name=config.name), files.html, stored)
        else:
            log.info("No report was written: nothing has been evaluated yet.")


def _log_checks(done: Run, console: Console) -> None:
    outcomes = [(track, outcome) for track in done.tracks for outcome in track.outcomes]
    for status in ("failed", "warned"):
        missed = [(track, outcome) for track, outcome in reversed(outcomes) if outcome["status"] == status]
        for track, outcome in missed[:_LOGGED_CHECKS]:
            console.say(describe(outcome, track.stored[outcome["eval_date"]].row["positive_label"]))
        if missed[_LOGGED_CHECKS:]:
            console.say(f"And {len(missed) - _LOGGED_CHECKS:,} more {status}: see the table `checks`.")


def report(spark: SparkSession, output: Output, name: str | None, files: Files, request: Request) -> int:
    store = Store(spark, output)
    name = _choose(name, store)
    tables = StoredTables(store, name, current_ledgers(store, name), request)
    if not tables or (request.day and request.day not in tables.stored_dates):
        wanted = request.day or "those dates"
        raise SparkEvalError(
            f"{name!r} has no complete run of {wanted}. It has {in_words(tables.stored_dates)}."
        )
    summary = summarise(tables, name=name, location=store.location, slice=find_slice(tables, request.slice))
    if request.day and request.day not in (
        summary.eval_date,
        summary.monitored and summary.monitored.eval_date,
    ):
        raise SparkEvalError(
            f"That slice has no rows on {request.day}. Use --to for its last date before then."
        )
    print_summary(summary)
    files.write_json(summary.to_dict())
    if files.html:
        _write_report(tables, summary, files.html, (store, output), request)
    return 0


def _choose(name: str | None, store: Store) -> str:
    names = store.names()
    if not names:
        raise SparkEvalError(f"{store.location} holds no complete run. Check the place, or evaluate first.")
    if name is None:
        periods = {f"{own}_{period}" for own in names for period in (*PERIODS, "all")}
        names = [own for own in names if own not in periods]
    if name is None and len(names) > 1:
        raise SparkEvalError(f"{store.location} holds {listed(names, 20)}. Choose one with --name.")
    if name is not None and name not in names:
        raise SparkEvalError(f"{store.location} holds no complete run of {name!r}. {suggestion(name, names)}")
    return name or names[0]


def _write_report(
    tables: Mapping[str, DataFrame],
    summary: Summary,
    page: Path,
    stored: tuple[Store, Output] | None,
    request: Request | None = None,
) -> None:
    if stored and summary.name:
        store, output = stored
        config = summary.ledgers["runs"].config(summary.eval_date)
        names = (f"{summary.name}_{own}" for own in config.get("schedule", {}).get("periods", ()))
        periods = [own for name in names if (own := StoredTables(store, name, ["runs"], request))]
        write_report(tables, page, summary, periods=periods, command=report_command(output, summary.name))
    else:
        write_report(tables, page, summary)
    print(f"Report: {page}", flush=True)
