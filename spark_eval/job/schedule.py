"""Turn the selection into a filter on the day, and account for the dates that gave no result.

Catching up asks for "due and not settled", and Spark answers that from the partition values alone.
"""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from itertools import groupby

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_eval.job.config import Config
from spark_eval.job.selection import ONE_DAY, Selection, last_due
from spark_eval.predictions.labels.settings import days_before
from spark_eval.result import Result

log = logging.getLogger("spark_eval")

NO_LABELS, NO_USABLE_ROWS = "no labels yet", "only excluded or invalid rows"


class Window:
    """The days that a run looks at: those asked for and due, less stored ones that are past watching."""

    def __init__(
        self, config: Config, selection: Selection, stored: Iterable[date], *, monitors: bool = False
    ) -> None:
        self._config, self._selection, self.as_of = config, selection, selection.as_of
        self.due = due = last_due(config, selection, monitors=monitors)
        self._first, asked = selection.first or date.min, selection.last or date.max
        if monitors and config.reference:
            self._first = max(self._first, config.reference.first_judged or date.min)
        self.last = min(asked, due or date.max)
        if due and not selection.as_of and asked > due:
            fate = "only monitored" if config.reference else "skipped"
            log.info("Dates after %s are %s: their horizon is still open.", due, fate)
        # A date falls due on the day after it, which is the first day of its refreshing.
        watched = config.schedule.refresh_days
        self._settled = {day for day in stored if selection.as_of and (self.last - day).days >= watched}

    def holds(self, day: date) -> bool:
        return self._first <= day <= self.last and day not in self._settled

    def condition(self, day: Column, without: Iterable[tuple[date, date]] = ()) -> Column:
        """`without` are stretches of days, ends included."""
        wanted = F.lit(True)
        if self._first > date.min:
            wanted &= day >= F.lit(self._first)
        if self.last < date.max:
            wanted &= day <= F.lit(self.last)
        for start, end in (*spans(self._settled), *without):
            wanted &= ~day.between(start, end)
        # A row whose date cannot be read may belong to any day, so it is always counted.
        return wanted | day.isNull()

    def skipped(self, result: Result | None, is_held: Callable[[date], bool]) -> dict[str, list[date]]:
        """The dates that were asked for and have nothing to evaluate, by reason. Held ones have their own."""
        skipped: dict[str, list[date]] = {}
        audits, refused = (result.audits, result.refused) if result else ({}, {})
        for day, audit in audits.items():
            if day and not audit.rows_evaluated and not is_held(day):
                reason = NO_LABELS if audit.rows_unlabelled else NO_USABLE_ROWS
                skipped.setdefault(reason, []).append(day)
        pooled = {day: rows for audit in audits.values() for day, rows in audit.rows_by_date.items()}
        if unlabelled := [day for day, rows in pooled.items() if not rows]:
            skipped = {NO_LABELS: unlabelled}
        seen = {day for day in pooled or (*audits, *refused) if day}
        first = self._first if self._selection.first else min(seen, default=None)
        last = self._selection.last or max(seen, default=None)
        if first and last and not self.as_of:
            asked = (first + timedelta(offset) for offset in range((min(last, self.last) - first).days + 1))
            if absent := [day for day in asked if day not in seen and not is_held(day)]:
                skipped["no rows"] = absent
        return skipped

    def why_empty(self, skipped: Mapping[str, Sequence[date]]) -> str:
        config, stamp = self._config, self._selection.stamp
        reasons = "; ".join(f"{in_words(days)} has {reason}" for reason, days in skipped.items())
        if stamp:
            reasons = f"the input has {next(iter(skipped), 'no rows')}"
        elif not reasons:
            reasons = "the input has no rows"
            reasons += f" up to {self.due}, the newest date that is due" * bool(self.due)
        if NO_LABELS in skipped:
            fix = "Run again when the labels have arrived, or check `label`"
            fix += " and [labels]" * bool(config.labels)
        else:
            fix = "Check the input" + " and its `where`" * bool(config.input.where)
            fix += " and the dates asked for" * (not stamp)
        return f"Nothing to evaluate: {reasons}. {fix}."


def spans(days: Iterable[date]) -> list[tuple[date, date]]:
    """The first and last day of each unbroken stretch."""
    stretches = groupby(enumerate(sorted(days)), lambda pair: pair[1].toordinal() - pair[0])
    return [(pairs[0][1], pairs[-1][1]) for pairs in (list(stretch) for _, stretch in stretches)]


def in_words(days: Iterable[date]) -> str:
    return ", ".join(f"{start}" if start == end else f"{start} to {end}" for start, end in spans(days))


def stale_input(scores: DataFrame, day: Column, config: Config, as_of: date) -> list[str]:
    lag = config.schedule.max_lag_days
    if lag is None:
        return []
    oldest_allowed = days_before(as_of, timedelta(lag))
    # A row dated far ahead is a mistake, and no sign of life. One day allows for the scorer's zone.
    if not scores.where(day.between(oldest_allowed, as_of + min(ONE_DAY, date.max - as_of))).isEmpty():
        return []
    return [
        f"The scores are stale: no row is dated {oldest_allowed} to {as_of}, and `max_lag_days` is {lag}. "
        "Has the scoring job stopped?"
    ]
