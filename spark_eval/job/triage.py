"""Decide for each date: evaluate it, leave what is stored, or hold it back."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Any

from pyspark.sql import DataFrame

from spark_eval.errors import SparkEvalError
from spark_eval.job.config import Config
from spark_eval.job.inputs import Inputs
from spark_eval.job.schedule import Window, in_words, spans
from spark_eval.job.stored_runs import StoredRun, StoredRuns, current_run
from spark_eval.lake.read.inventory import Span
from spark_eval.monitoring.reference import GONE
from spark_eval.predictions.audit import Audit
from spark_eval.predictions.labels.events import Loss
from spark_eval.result import Result

log = logging.getLogger("spark_eval")

# The options whose columns make a row invalid when they are empty.
REQUIRED_COLUMNS = ("score", "class_scores", "prediction", "model", "id", "cluster", "value", "treatment")
# Customers ask to be erased. Up to this share of labels may go, and corrections to the others still count.
ERASED = 0.05


class Triage:
    """Marks rule dates out without reading a row. `is_wanted` judges the others by their audited rows."""

    def __init__(
        self, config: Config, inputs: Inputs, window: Window, stored: StoredRuns, outdated: Collection[date]
    ) -> None:
        """`outdated` are the dates whose reference has changed."""
        self._inputs, self._window, self._outdated = inputs, window, outdated
        self._now = current_run(config)
        alike = [day for day, run in stored.items() if run.meaning == self._now.meaning]
        self._newest_of_this_meaning = max(alike, default=date.max)
        self._watched = {day: run for day, run in stored.items() if window.as_of and window.holds(day)}
        self._unfinished = inputs.label_files.unfinished | inputs.score_files.unfinished
        # The dates of each message, which has {} in their place.
        self._problems, self._warnings = defaultdict[str, set[date]](set), defaultdict[str, set[date]](set)
        self._left_alone = [day for day, run in self._watched.items() if self._is_left_alone(day, run)]
        # Their marks have changed, and their rows have not.
        self.unchanged: list[date] = []

    @property
    def is_waiting(self) -> bool:
        """For a writer to finish."""
        return bool(self._unfinished)

    def rows(self) -> DataFrame:
        inputs = self._inputs
        if Span() in self._unfinished:
            return inputs.scores.limit(0)
        without = [*spans(self._left_alone), *self._unfinished]
        return inputs.scores.where(self._window.condition(inputs.day, without))

    def _is_left_alone(self, day: date, run: StoredRun) -> bool:
        if run.meaning != self._now.meaning:
            # Old rows may not fit the new meaning. Those after its newest date have only waited their turn.
            return day < self._newest_of_this_meaning
        marks = self._inputs.marks(day)
        is_same = (mark is not None and mark == getattr(run.provenance, name) for name, mark in marks.items())
        if all(is_same) and day not in self._outdated:
            return True
        # Scoring the past with a new model would replace the very history that it is to be held against.
        is_of_another_model = _champion(run.options) != _champion(self._now.options)
        if is_of_another_model:
            self._warnings[_OTHER_COLUMNS].add(day)
        return is_of_another_model

    def is_wanted(self, day: date | None, audit: Audit, fingerprint: str) -> bool:
        assert day
        run, events = self._watched.get(day), self._inputs.events
        run = run if run and run.meaning == self._now.meaning else None
        if run and run.provenance.rows == fingerprint and day not in self._outdated:
            self.unchanged.append(day)
        elif run and (loss := self._loss(day, run, audit)):
            scores, before = self._inputs.marks(day)["scores"], run.provenance.scores
            may_be_stale = bool(audit.rows_evaluated and scores and before and scores != before)
            notes = self._warnings if loss.is_routine and not may_be_stale else self._problems
            reason = loss.reason + ", although the scores' files have changed" * may_be_stale
            notes[f"Kept what is stored for {{}}: {reason}. {_TO_REPLACE}"].add(day)
        elif self.has_its_events(day):
            if run and events and events.events_within(day) < (run.provenance.events or 0):
                log.info("A few events of %s are gone, which is taken for a correction.", day)
            return True
        return False

    def has_its_events(self, day: date) -> bool:
        events = self._inputs.events
        if lacking := events and events.why_incomplete(day, self._window.as_of):
            self._problems[f"Held back {{}}: {lacking}"].add(day)
        return not lacking

    def _loss(self, day: date, run: StoredRun, audit: Audit) -> Loss | None:
        had, events = run.row["rows_evaluated"], self._inputs.events
        lost = min(had - audit.rows_evaluated, audit.rows_unlabelled - run.row["rows_unlabelled"])
        if lost > ERASED * had:
            return Loss("fewer rows have a label now than then", is_routine=True)
        return events.lost_events(day, run.provenance.events) if events else None

    def refuse(self, day: date | None, problems: list[str]) -> list[str]:
        """Those that count. A stored date need not have a column that was added to the options since."""
        if day and problems[0].endswith(GONE):
            self._warnings[f"Kept what is stored for {{}}: {GONE}. {_TO_REPLACE}"].add(day)
            return []
        if day and self._had_other(REQUIRED_COLUMNS, day):
            self._warnings[_OTHER_COLUMNS].add(day)
            return []
        return problems

    def set_aside_stored_dates(self, error: SparkEvalError) -> bool:
        """After an error of no one date, lest an old date stop the new ones. False if none is left."""
        read = [day for day in self._watched if day not in self._left_alone]
        older = [day for day in read if self._had_other((*REQUIRED_COLUMNS, "slices"), day)]
        if older:
            self._warnings[_OTHER_COLUMNS].update(older)
        elif read:
            self._problems[f"Could not look for changes to {{}}: {error}"].update(read)
        self._left_alone += older or read
        return bool(read)

    def _had_other(self, options: Sequence[str], day: date) -> bool:
        run = self._watched.get(day)
        return run is not None and run.differs_from(self._now, options)

    def is_held(self, day: date) -> bool:
        noted = (*self._problems.values(), *self._warnings.values(), self.unchanged)
        return any(day in days for days in noted) or any(span.holds(day) for span in self._unfinished)

    def report(self, result: Result | None) -> list[str]:
        """Logs the warnings, and returns the problems."""
        found = {*self._left_alone, *(result.audits if result else ()), *(result.refused if result else ())}
        if gone := {day for day in self._watched if day not in found and not self.is_held(day)}:
            self._warnings["Kept what is stored for {}: the input no longer has usable rows for it."] = gone
        for warning in _worded(self._warnings):
            log.warning("%s", warning)
        return _worded(self._problems) + [
            f"Held back {_span_in_words(span)}: it is still being written, as "
            f"{folder} shows. Run again when that job has ended. If it has died, write the rows again and "
            "delete that folder."
            for span, folder in sorted(self._unfinished.items())
        ]


_TO_REPLACE = "To replace it all the same, run with --date, or --from and --to."
_OTHER_COLUMNS = (
    "Kept what is stored for {}, whose rows or labels may have changed: it was evaluated with other "
    "columns. To redo it, run with those and --from and --to."
)


def _champion(options: Mapping[str, Any]) -> object:
    scores = options.get("score", [])[:1] or options.get("class_scores")
    return scores or options.get("prediction"), options.get("classes", [])


def _span_in_words(span: Span) -> str:
    return "the input" if span == Span() else " to ".join(dict.fromkeys(map(str, span)))


def _worded(notes: dict[str, set[date]]) -> list[str]:
    return [message.replace("{}", in_words(days), 1) for message, days in notes.items()]
