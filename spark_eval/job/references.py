"""The job's reference: open it, and notice when a stored date's has changed."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import date

from spark_eval.digests import digest
from spark_eval.job.config import Config
from spark_eval.job.inputs import Inputs
from spark_eval.job.stored_runs import StoredRun, StoredRuns, current_run
from spark_eval.monitoring.choosing import Chooser
from spark_eval.monitoring.reference import Reference
from spark_eval.monitoring.used import UsedReference, UsedReferences

Ledger = Callable[[], StoredRuns]


class ReferenceMarks:
    """The ledgers say when a reference's dates have changed, so they keep what the input has purged."""

    def __init__(self, config: Config, observed: Ledger, monitored: Ledger) -> None:
        self._observed, self._monitored, self._now = observed, monitored, current_run(config)
        self._stretch = None if config.other_reference else config.reference

    def used(self) -> dict[date, UsedReferences]:
        """By the dates that were stored under today's [reference]."""
        runs = (*self._observed().items(), *self._monitored().items())
        return {day: run.references for day, run in runs if self._is_alike(run)}

    def of(self, run: StoredRun, *, monitors: bool) -> str | None:
        """None for another source: a new validation set is no reason to rewrite the past."""
        if not (self._stretch and self._is_alike(run)):
            return None
        runs = {day: own for day, own in self._observed().items() if own.meaning == self._now.meaning}
        cutoff = self._stretch.cutoff(run.row["eval_date"], run.references)
        dates = self._stretch.chosen(cutoff, {day: own.coverage for day, own in runs.items()})
        found = {day: runs[day] for day in dates}  # what would be chosen now
        if monitors and not (dates or self._stretch.to):
            monitored = self._monitored()
            oldest = sorted(day for day in monitored if day >= self._stretch.earliest)[:1]
            found = {day: monitored[day] for day in oldest}
        # And what each model had.
        for first, last, has_labels in sorted(set(map(_span, run.references.values()))):
            ledger = runs if has_labels else self._monitored() if monitors else {}
            found |= {day: own for day, own in ledger.items() if first <= day <= last and day not in found}
        return digest([(day, found[day].provenance.rows) for day in sorted(found)])

    def is_outdated(self, run: StoredRun, *, monitors: bool) -> bool:
        return self.of(run, monitors=monitors) not in (None, run.provenance.reference)

    def _is_alike(self, run: StoredRun) -> bool:
        is_same = run.config.get("reference") == self._now.config.get("reference")
        return is_same and run.meaning == self._now.meaning and bool(run.references)


def _span(used: UsedReference) -> tuple[date, date, bool]:
    return used.first_date or date.max, used.last_date or date.min, used.has_labels


def open_reference(
    config: Config, inputs: Inputs, as_of: date | None, marks: ReferenceMarks, held: ExitStack
) -> Reference | None:
    if inputs.reference:
        return Reference(inputs.reference, held)
    if not config.reference:
        return None
    files = inputs.score_files, inputs.monitored_files, inputs.label_files
    unfinished = [span for own in files for span in own.unfinished]
    chooser = Chooser(inputs.scored, config.reference, as_of, marks.used(), unfinished)
    return Reference(chooser, held)
