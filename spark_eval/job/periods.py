"""`[schedule] periods`: pool the stored dates of each finished period, and again when one of them changes."""

import logging
from dataclasses import replace
from datetime import date, timedelta
from itertools import groupby

from spark_eval.digests import digest
from spark_eval.job.records import new_runs
from spark_eval.job.schedule import in_words
from spark_eval.job.selection import Selection
from spark_eval.job.stored_runs import StoredRuns, current_run
from spark_eval.job.tracks import Context, Observing
from spark_eval.job.triage import ERASED, REQUIRED_COLUMNS
from spark_eval.measuring import observe
from spark_eval.predictions.audit import Audit

log = logging.getLogger("spark_eval")


def bounds(day: date, period: str) -> tuple[date, date]:
    """The first and last day of the period that holds it."""
    if period == "week":
        first = day - timedelta(day.weekday())
        return first, first + min(timedelta(6), date.max - first)
    months = 3 if period == "quarter" else 1
    first = date(day.year, day.month - (day.month - 1) % months, 1)
    if first.month + months > 12:
        return first, date(day.year, 12, 31)
    return first, first.replace(month=first.month + months) - timedelta(1)


class Pooling(Observing):
    """The daily ledger says which dates a period has, so it is complete and current when they all are."""

    def __init__(self, daily: Observing, period: str) -> None:
        super().__init__(daily.spark, daily.config.for_period(period), Selection(), daily.store)
        self._daily, self._period, self._now = daily, period, current_run(daily.config)

    def evaluate(self, context: Context) -> None:
        if not (due := self._due(context)):
            return
        inputs, options = context.inputs, self.config.evaluate

        def is_whole(first: date | None, audit: Audit, _: str) -> bool:
            assert first
            rows = audit.rows_by_date
            had = {day: run.row["rows_evaluated"] for day, run in due[first].items()}
            lost = [day for day, count in had.items() if rows.get(day, 0) < (1 - ERASED) * count]
            if lost:
                self._leave(first, f"the input has lost rows or labels of {in_words(lost)}", logging.WARNING)
            return not lost

        rows = inputs.scores.where(inputs.day.isin([day for runs in due.values() for day in runs]))
        reference = context.reference if options.learned_thresholds else None
        scored, progress = replace(inputs.scored, options=options), context.progress
        self._result = observe(
            scored, rows, reference, skip_refused=True, is_wanted=is_whole, progress=progress
        )
        for day, problems in self._result.refused.items():
            if day and day in due and self._had_other_columns(due[day]):
                self._leave(day, "some of its dates were evaluated with other columns", logging.WARNING)
            else:
                self.problems += [f"In {self.config.name}, {problem}" for problem in problems]
        runs = new_runs(self.config, inputs, self._result, context.started_at)
        self._new = {first: run.amended(pooled=_mark(due[first])) for first, run in runs.items()}
        self.dates = sorted(self._new)

    def _due(self, context: Context) -> dict[date, StoredRuns]:
        """By first day. A period has ended once the ledger has reached its last day, or a later one."""
        daily, inputs = self._daily, context.inputs
        runs = {day: run for day, run in sorted(daily.stored.items()) if run.meaning == self._now.meaning}
        changed = {}
        for (first, last), members in groupby(runs, lambda day: bounds(day, self._period)):
            own, stored = {day: runs[day] for day in members}, self.stored.get(first)
            is_given_up = self._had_other_columns(own) and not any(map(daily.window.holds, own))
            if last <= max(runs) and not is_given_up and _mark(own) != (stored and stored.provenance.pooled):
                changed[first, last] = own
        if not changed:
            return {}
        present = inputs.scored.days_of(
            inputs.scores.where(inputs.day.between(min(changed)[0], max(changed)[1]))
        )
        due = {}
        for (first, last), own in changed.items():
            days = {day for day in present if first <= day <= last}
            waiting = (days - own.keys() - daily.empty_days) | {day for day in own if daily.is_in_doubt(day)}
            events = inputs.events
            lost = [
                d
                for d, run in own.items()
                if d not in days or (events and events.lost_events(d, run.provenance.events))
            ]
            if lost:
                self._leave(first, f"the input has lost rows or events of {in_words(lost)}", logging.INFO)
            elif waiting:
                self._leave(first, f"it waits for {in_words(waiting)}", logging.INFO)
            else:
                due[first] = own
        return due

    def _had_other_columns(self, runs: StoredRuns) -> bool:
        return any(run.differs_from(self._now, REQUIRED_COLUMNS) for run in runs.values())

    def _leave(self, first: date, reason: str, level: int) -> None:
        fate = "Kept what is stored for" if first in self.stored else "Did not store"
        log.log(level, "%s the %s from %s: %s.", fate, self._period, first, reason)


def _mark(runs: StoredRuns) -> str:
    return digest([(day, run.row["run_id"]) for day, run in runs.items()])
