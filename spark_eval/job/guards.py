"""What a run must not do to the stored results: mix two meanings, or replace another source's."""

import logging
from collections.abc import Iterable
from datetime import date

from pyspark.sql import SparkSession

from spark_eval.digests import digest
from spark_eval.errors import SparkEvalError, listed
from spark_eval.job.config import Config
from spark_eval.job.schedule import in_words
from spark_eval.job.stored_runs import StoredRuns, current_meaning
from spark_eval.lake.file_system import absolute
from spark_eval.lake.locations import Source
from spark_eval.lake.secrets import safe_source

log = logging.getLogger("spark_eval")


def require_one_meaning(config: Config, stored: StoredRuns, due: date | None) -> None:
    """A catch-up carries a trend on. Only a run that names its dates may begin a new one."""
    latest = max(stored.values(), key=lambda run: run.row["finished_at"], default=None)
    message = _other_meanings(config, stored, due)
    if latest and latest.meaning != current_meaning(config) and message:
        raise SparkEvalError(f"{message} Or keep both by giving this run another `name`.")


def require_one_period(config: Config, stored: StoredRuns) -> None:
    """A period is stored under its first day, where it would replace that date."""
    if others := {run.options.get("period") for run in stored.values()} - {config.evaluate.period}:
        held, own = (
            f"periods of {one!r}" if one else "dates" for one in (others.pop(), config.evaluate.period)
        )
        raise SparkEvalError(f"{config.name!r} holds {held}, and this run has {own}. Give it another `name`.")


def require_whole_periods(stored: StoredRuns, new: StoredRuns) -> None:
    """The schedule's own periods follow the daily ledger instead."""
    for day, run in new.items():
        before, now = stored[day].provenance.span if day in stored else None, run.provenance.span
        if before and now and not run.provenance.pooled and (before[0] < now[0] or before[1] > now[1]):
            raise SparkEvalError(
                f"The period from {day} is stored with the dates {before[0]} to {before[1]}, and this run "
                "would replace it with only some of them. Widen --from and --to, restore the missing dates, "
                "or pass another --name."
            )


def warn_of_other_meanings(config: Config, stored: StoredRuns, due: date | None) -> None:
    if message := _other_meanings(config, stored, due):
        log.warning("%s Until then, they are no part of baselines or of the report.", message)


def _other_meanings(config: Config, stored: StoredRuns, due: date | None) -> str | None:
    meaning = current_meaning(config)
    # Under a longer horizon, some stored dates cannot be redone yet.
    others = {
        day: run.meaning for day, run in stored.items() if run.meaning != meaning and day <= (due or day)
    }
    if not others:
        return None
    settings = dict.fromkeys(
        name for its in others.values() for name, value in meaning.items() if its.get(name, value) != value
    )
    redo = f"--from {min(others)} --to {max(others)}" if config.evaluate.date else "--stamp, one by one"
    return (
        f"The stored results of {in_words(others)} answer another question: {' and '.join(settings)} "
        f"{'have' if len(settings) > 1 else 'has'} changed since. Redo them with {redo}."
    )


def source_identity(spark: SparkSession, source: Source) -> str:
    """The same for each spelling of one input."""
    safe = safe_source(source)
    if safe.path:
        return absolute(spark, safe.path)
    if safe.table:
        return safe.table.replace("`", "").lower().removeprefix("spark_catalog.").removeprefix("default.")
    return f"{safe.format} {digest(sorted(safe.options.items()))}"


def require_own_dates(spark: SparkSession, config: Config, stored: StoredRuns, dates: Iterable[date]) -> None:
    """Two sources can have one default name, and nobody chose that one should replace the other."""
    replaced = {day: stored[day] for day in dates if day in stored}
    if config.name_from is None or not replaced:
        return
    where = safe_source(config.input).where
    identity = source_identity(spark, config.input)
    others = {}
    for day, run in replaced.items():
        theirs = safe_source(Source(**run.config.get("input", {})))
        if (run.provenance.source or source_identity(spark, theirs)) != identity:
            others[day] = run.row["source"]
        # In one file, a changed condition is an edit. Otherwise it may be all that tells two inputs apart.
        elif theirs.where != where and (
            not config.name_from or run.provenance.file not in (None, config.name_from)
        ):
            others[day] = f"{run.row['source']} where {theirs.where or 'true'}"
    if others:
        sources = ", ".join(map(repr, sorted(set(others.values()))))
        raise SparkEvalError(
            f"This run would replace the results of {in_words(others)} that came from {sources}, because "
            f"both have the default name {listed([config.name])}. To keep both, pass --name with another "
            f"name. To replace them, pass --name {config.name}."
        )
