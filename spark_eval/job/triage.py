"""Decide for each date: evaluate it, leave what is stored, or hold it back."""

import json
import logging
from datetime import date

from pyspark.sql import DataFrame

from spark_eval.errors import SparkEvalError
from spark_eval.job.config import Config
from spark_eval.job.inputs import Inputs
from spark_eval.job.schedule import Window, in_words, spans
from spark_eval.job.selection import Selection
from spark_eval.job.stored_runs import StoredRun, StoredRuns, current_meaning
from spark_eval.lake.inventory import Span
from spark_eval.predictions.audit import Audit
from spark_eval.result import Result

log = logging.getLogger("spark_eval")

_NAMING_COLUMNS = ("score", "class_scores", "prediction", "model", "id", "slices", "value")


class Triage:
    """Marks rule dates out without reading a row. `is_wanted` judges the others by their audited rows."""

    def __init__(
        self, config: Config, selection: Selection, inputs: Inputs, window: Window, stored: StoredRuns
    ) -> None:
        self._config, self._inputs, self._window = config, inputs, window
        self._meaning, self._options = current_meaning(config), json.loads(config.to_json())["evaluate"]
        self._watched = {day: run for day, run in stored.items() if selection.as_of and window.holds(day)}
        self._unfinished = inputs.label_files.unfinished | inputs.score_files.unfinished
        self._problems: dict[str, set[date]] = {}
        self._warnings: dict[str, set[date]] = {}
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
        if not self._config.evaluate.date:
            return inputs.scores
        return inputs.scores.where(
            self._window.condition(inputs.day, [*spans(self._left_alone), *self._unfinished])
        )

    def _is_left_alone(self, day: date, run: StoredRun) -> bool:
        marks = self._inputs.marks(day)
        if all(mark is not None and mark == getattr(run.provenance, name) for name, mark in marks.items()):
            return True
        # Scoring the past with a new model would replace the very history that it is to be held against.
        is_of_another_model = run.score_columns[:1] != self._config.evaluate.score[:1]
        if is_of_another_model:
            self._note(self._warnings, day, _OTHER_COLUMNS)
        return is_of_another_model

    def is_wanted(self, day: date | None, audit: Audit, fingerprint: str) -> bool:
        assert day
        run, labels = self._watched.get(day), self._inputs.labels
        is_comparable = run is not None and run.meaning == self._meaning
        if run and is_comparable and run.provenance.rows == fingerprint:
            self.unchanged.append(day)
        elif labels and (reason := labels.why_incomplete(day)):
            self._note(self._problems, day, f"Held back {{}}: {reason}")
        elif run and is_comparable and (loss := self._loss(day, run, audit)):
            reason, is_problem = loss
            redo = "To replace it all the same, run with --date, or --from and --to."
            notes = self._problems if is_problem else self._warnings
            self._note(notes, day, f"Kept what is stored for {{}}: {reason}. {redo}")
        else:
            return True
        return False

    def _loss(self, day: date, run: StoredRun, audit: Audit) -> tuple[str, bool] | None:
        """Why the stored date is the fuller one, and whether somebody must look into it."""
        labels, before = self._inputs.labels, run.provenance
        if labels and labels.has_lost_events(day, before.events or 0):
            return (
                "the [labels] table has lost many of the events that it had. Restore them or, if old events "
                "are purged, lower `refresh_days`"
            ), True
        if (
            audit.rows_evaluated < run.row["rows_evaluated"]
            and audit.rows_unlabelled > run.row["rows_unlabelled"]
        ):
            scores = self._inputs.marks(day)["scores"]
            may_be_stale = bool(audit.rows_evaluated and scores and before.scores and scores != before.scores)
            also = ", and the scores' files have changed" if may_be_stale else ""
            return f"fewer rows have a label now than then{also}", may_be_stale
        return None

    def refuse(self, day: date | None, problems: list[str]) -> list[str]:
        """Those that count. A stored date need not have a column that was added to the options since."""
        if day and self._had_other_columns(day):
            self._note(self._warnings, day, _OTHER_COLUMNS)
            return []
        return problems

    def set_aside_stored_dates(self, error: SparkEvalError) -> bool:
        """After an error of no one date, lest an old date stop the new ones. False if none is left."""
        read = [day for day in self._watched if day not in self._left_alone]
        older = [day for day in read if self._had_other_columns(day)]
        for day in older:
            self._note(self._warnings, day, _OTHER_COLUMNS)
        for day in [] if older else read:
            self._note(self._problems, day, f"Could not look for changes to {{}}: {error}")
        self._left_alone += older or read
        return bool(read)

    def _had_other_columns(self, day: date) -> bool:
        if day not in self._watched:
            return False
        theirs = self._watched[day].config.get("evaluate", {})
        return any(theirs.get(key) != self._options.get(key) for key in _NAMING_COLUMNS)

    def is_held(self, day: date) -> bool:
        noted = (days for notes in (self._problems, self._warnings) for days in notes.values())
        return any(day in days for days in (*noted, self.unchanged)) or any(
            span.holds(day) for span in self._unfinished
        )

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

    @staticmethod
    def _note(notes: dict[str, set[date]], day: date, message: str) -> None:
        notes.setdefault(message, set()).add(day)


_OTHER_COLUMNS = (
    "Kept what is stored for {}, whose rows or labels may have changed: it was evaluated with other "
    "columns. To redo it, run with those and --from and --to."
)


def _span_in_words(span: Span) -> str:
    return "the input" if span == Span() else " to ".join(dict.fromkeys(map(str, span)))


def _worded(notes: dict[str, set[date]]) -> list[str]:
    return [message.replace("{}", in_words(days), 1) for message, days in notes.items()]
