"""Turn the selection into a filter on the day, and account for the dates that gave no result.

Nothing here lists the table's dates. Catching up asks for "due and not settled", and Spark answers that
from the partition values alone.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from itertools import groupby

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_eval.job.config import Config
from spark_eval.job.selection import Selection, days_before, last_due
from spark_eval.result import Result

log = logging.getLogger("spark_eval")

# The `runs` row of each complete date.
StoredRuns = Mapping[date, Row]


def wanted_days(day: Column, config: Config, selection: Selection, stored: StoredRuns) -> Column:
    due = last_due(config, selection)
    first, last = selection.day or selection.first, selection.day or selection.last
    if due and not selection.as_of and (last is None or last > due):
        log.info("Dates after %s are skipped: their horizon is still open.", due)
    wanted = F.lit(True)
    if first:
        wanted &= day >= F.lit(first)
    if ends := [end for end in (last, due) if end]:
        wanted &= day <= F.lit(min(ends))
    if due and selection.as_of:
        for start, end in _spans(_settled(stored, due, config.schedule.refresh_days)):
            wanted &= ~day.between(start, end)
    # A row whose date cannot be read may belong to any day, so it is always counted.
    return wanted | day.isNull()


def _settled(stored: StoredRuns, due: date, refresh_days: int) -> list[date]:
    # A date falls due on the day after it, which is the first day of its refreshing.
    return [day for day, run in stored.items() if not run.rows_unlabelled or (due - day).days >= refresh_days]


def _spans(days: Iterable[date]) -> list[tuple[date, date]]:
    """The first and last day of each unbroken stretch."""
    stretches = groupby(enumerate(sorted(days)), lambda pair: pair[1].toordinal() - pair[0])
    return [(days[0][1], days[-1][1]) for days in (list(stretch) for _, stretch in stretches)]


def in_words(days: Iterable[date]) -> str:
    return ", ".join(f"{start}" if start == end else f"{start} to {end}" for start, end in _spans(days))


def skipped_dates(result: Result | None, config: Config, selection: Selection) -> dict[str, list[date]]:
    """The dates that were asked for and have nothing to evaluate, by reason."""
    skipped: dict[str, list[date]] = {}
    audits, refused = (result.audits, result.refused) if result else ({}, {})
    for day, audit in audits.items():
        if day and not audit.rows_evaluated:
            reason = "no labels yet" if audit.rows_unlabelled else "only excluded or invalid rows"
            skipped.setdefault(reason, []).append(day)
    seen = {day for day in (*audits, *refused) if day}
    first = selection.day or selection.stamp or selection.first or min(seen, default=None)
    last = selection.day or selection.stamp or selection.last or max(seen, default=None)
    if first and last and not selection.as_of:
        last = min(last, last_due(config, selection) or last)
        asked = (first + timedelta(offset) for offset in range((last - first).days + 1))
        if absent := [day for day in asked if day not in seen]:
            skipped["no rows"] = absent
    return skipped


def nothing_to_evaluate(skipped: Mapping[str, Sequence[date]], config: Config, selection: Selection) -> str:
    reasons = "; ".join(f"{in_words(days)} has {reason}" for reason, days in skipped.items())
    if selection.stamp:
        reasons = f"the input has {next(iter(skipped), 'no rows')}"
    due = last_due(config, selection)
    reasons = reasons or "the input has no rows" + (
        f" up to {due}, the newest date that is due" if due else ""
    )
    if "no labels yet" in skipped:
        fix = "Run again when the labels have arrived, or check `label`" + " and [labels]" * bool(
            config.labels
        )
    else:
        fix = "Check the input" + " and its `where`" * bool(config.input.where)
        fix += " and the dates asked for" * (not selection.stamp)
    return f"Nothing to evaluate: {reasons}. {fix}."


def stale_input(scores: DataFrame, day: Column, config: Config, as_of: date) -> list[str]:
    lag = config.schedule.max_lag_days
    if lag is None:
        return []
    oldest_allowed = days_before(as_of, timedelta(lag))
    if not scores.where(day >= F.lit(oldest_allowed)).isEmpty():
        return []
    return [
        f"The scores are stale: no row is dated {oldest_allowed} or later, and `max_lag_days` is {lag}. "
        "Has the scoring job stopped?"
    ]
