"""Each date's reference: choose it, read it, and learn from it."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from pyspark.sql import Column

from spark_eval.counting.engine import count
from spark_eval.counting.feeds import Feed, Route
from spark_eval.counting.plan import make_plan
from spark_eval.counting.sizes import SIZES
from spark_eval.errors import listed
from spark_eval.metrics.drift import THEN
from spark_eval.monitoring.choosing import Chooser, Chosen
from spark_eval.monitoring.fitting import Fit, fits_in, statistics_of_fit
from spark_eval.monitoring.misfits import Reading, misfits
from spark_eval.monitoring.reference_rows import Day, OtherSource, ReferenceRows, reference_options
from spark_eval.monitoring.used import UsedReference
from spark_eval.options import Options
from spark_eval.passes import Pass
from spark_eval.predictions.audit import Verdict
from spark_eval.predictions.census import Slice
from spark_eval.predictions.classes import CohortClasses
from spark_eval.predictions.layout import Cohort, Layout

log = logging.getLogger("spark_eval")

Cohorts = Mapping[Cohort, CohortClasses]

GONE = "the input no longer has the reference that it had"
_OVERLAP = (
    "The reference has rows of this date too, so they would be judged against themselves. Leave the date "
    "out of one of the two. For dates of the input itself, use `from` and `to` in [reference]."
)
_ATTEMPTS = 4


class Reference:
    def __init__(self, source: Chooser | OtherSource, held: ExitStack) -> None:
        scored = self._scored = replace(source.scored, options=source.scored.options.by_date)
        self._chooser = source if isinstance(source, Chooser) else None
        self._other = source if isinstance(source, OtherSource) else None
        self.held = held
        self.first_judged = self._chooser.stretch.first_judged if self._chooser else None
        self._labelled = ReferenceRows(scored, held, is_labelled=True)
        self._unlabelled = ReferenceRows(scored, held, is_labelled=False)
        self._chosen: dict[Cohort, Chosen] = {}
        self._fits: dict[object, list[Fit]] = {}

    def no_label(self) -> Column:
        return self._scored.no_label()

    def options_as_read(self, newest_day: Callable[[], Day]) -> Options | None:
        """Only labels tell whether several score columns are models or classes."""
        if len(self._scored.options.score) < 2 or not self._scored.has_labels:
            return None
        if not self._chooser:
            self._labelled.read([None])
        elif not self._labelled.newest_options() and (day := newest_day()):
            self._choose([(day, model) for model in self._chooser.models_on(day)])
        self._unlabelled.like = self._labelled.newest_options()
        return self._unlabelled.like

    def share(self, passes: Sequence[Pass], verdict: Verdict, *, labelled: bool) -> None:
        """Dates that were read for their own sake, and are still `held`, need no second read."""
        if self._chooser:
            (self._labelled if labelled else self._unlabelled).add(passes, verdict)
            self._chooser.rule_out(verdict.refused)

    def prepare(self, passes: Sequence[Pass], verdict: Verdict, *, for_drift: bool) -> None:
        """Read what these passes need. A date whose reference does not fit goes to `verdict.refused`."""
        self._choose(verdict.accepted)
        chosen = {self._chosen[cohort] for cohort in verdict.accepted if for_drift}
        unlabelled = (own for own in chosen if self._drift_rows(own) is self._unlabelled)
        self._unlabelled.read({day for own in unlabelled for day in own.dates})
        for read in passes:
            for cohort in read.wanted(verdict):
                if problem := self._misfit(cohort, read, for_drift):
                    verdict.refuse(
                        cohort[0], [f"{cohort[0]}: {problem}" if read.layout.options.date else problem]
                    )

    def rows_per_date(self, cohort: Cohort) -> dict[Slice, float]:
        sources, rows = self._reading(cohort, for_drift=True).of_model(cohort[1]), Counter[Slice]()
        for source, read in sources.items():
            rows.update(read.census.cohorts[source].slice_rows)
        dates = len(self._other.dates) if self._other else len(sources)
        return {where: own / max(dates, 1) for where, own in rows.items()}

    def feeds(self, targets: Cohorts, layout: Layout, *, for_drift: bool) -> list[Feed]:
        """Each target's reference, counted as if it were that cohort's rows."""
        users: dict[Pass, dict[Cohort, list[Cohort]]] = {}
        for target in targets:
            for source, read in self._reading(target, for_drift).of_model(target[1]).items():
                users.setdefault(read, {}).setdefault(source, []).append(target)
        feeds = []
        for read, own in users.items():
            route = Route(own, {source: read.classes[source].index for source in own})
            if layout.classes.positive is None:
                theirs, slot_of = read.layout.classes.keys, next(iter(targets.values())).index
                slots = [theirs.index(key) if key in theirs else 0 for key in layout.classes.keys]
                route = Route(own, dict.fromkeys(own, slot_of), slots)
            feeds.append(read.along(replace(route, label=THEN if for_drift else None)))
        return feeds

    def fits(self, cohorts: Cohorts, layout: Layout) -> dict[Cohort, list[Fit]]:
        """By model, for those whose reference has labels."""
        keys = {
            cohort: (self._chosen[cohort], cohort[1], layout.models, *layout.classes.keys)
            for cohort in cohorts
            if self._chosen[cohort].has_labels
        }
        if users := {key: cohort for cohort, key in keys.items() if key not in self._fits}:
            options = replace(reference_options(layout.options), slices=(), max_roc_points=2)
            options = replace(options, treatment=self._scored.options.treatment)
            whole, targets = replace(layout, options=options), {own: cohorts[own] for own in users.values()}
            feeds, models = self.feeds(targets, whole, for_drift=False), len(layout.models)
            counted = count(feeds, make_plan(feeds, targets, whole, statistics_of_fit(options), {}, SIZES))
            self.held.callback(counted.release)
            blocks = counted.gather(statistics_of_fit(options), partial(map, fits_in))
            found = {group: Fit(*own) for block in blocks for group, own in block.items()}
            for at, key in enumerate(users):
                self._fits[key] = [found[at * models + model] for model in range(models)]
        return {cohort: self._fits[key] for cohort, key in keys.items()}

    def used(self, cohorts: Cohorts, layout: Layout) -> dict[Day, dict[str, UsedReference]]:
        learned = layout.options.learned_thresholds
        fits = self.fits(cohorts, layout) if learned else {}
        source = self._other.name if self._other else None
        used: dict[Day, dict[str, UsedReference]] = {}
        for cohort in cohorts:
            chosen = self._chosen[cohort]
            dates = self._other.dates if self._other else sorted(filter(None, chosen.dates))
            first, last = min(dates, default=None), max(dates, default=None)
            for at, name in enumerate(layout.models):
                thresholds = fits[cohort][at].thresholds if cohort in fits else {}
                own = UsedReference(source, first, last, len(dates), chosen.has_labels, thresholds)
                model = name if cohort[1] is None else cohort[1]
                used.setdefault(cohort[0], {})[model] = self._lost(cohort, model) or own
        reached = [fit.thresholds for own in fits.values() for fit in own]
        if missing := [name for name in learned if any(name not in own for own in reached)]:
            log.warning("No threshold reaches %s on the reference, so none is learned.", listed(missing))
        return used

    def _choose(self, cohorts: Collection[Cohort]) -> None:
        chooser, new = self._chooser, {own: set[Day]() for own in cohorts if own not in self._chosen}
        whole = Chosen((None,), self._scored.has_labels)
        for _ in range(_ATTEMPTS):
            chosen = chooser.choose(new) if chooser else dict.fromkeys(new, whole)
            self._labelled.read({day for own in chosen.values() if own.has_labels for day in own.dates})
            self._chosen |= chosen
            if not chooser or chooser.stretch.to:
                return
            chooser.rule_out(self._labelled.refused)
            new = {cohort: useless for cohort, useless in new.items() if self._passes_over(cohort, useless)}

    def _passes_over(self, cohort: Cohort, useless: set[Day]) -> bool:
        """Only its rows show that a date is refused or has one class. `useless` gains those of one class."""
        chosen = self._chosen[cohort]
        if not chosen.has_labels:
            return False
        reading = self._labelled.reading(chosen.dates)
        if not (reading.refusals or reading.labelled_classes(cohort[1]) < 2):
            return False
        reason = reading.refusals[0] if reading.refusals else "The labels are all of one class."
        log.warning("%s cannot be the reference of %s. %s", listed(chosen.dates), cohort[0], reason)
        if not reading.refusals:
            useless.update(chosen.dates)
            self._chosen[cohort] = chosen._replace(has_labels=False)  # drift needs none
        return True

    def _drift_rows(self, chosen: Chosen) -> ReferenceRows:
        """Drift compares all rows with all rows, since those with a label need not be typical."""
        is_whole = chosen.has_labels and self._labelled.has_every_row(chosen.dates)
        return self._labelled if is_whole and not self._scored.options.treatment else self._unlabelled

    def _reading(self, cohort: Cohort, for_drift: bool) -> Reading:
        chosen = self._chosen[cohort]
        return (self._drift_rows(chosen) if for_drift else self._labelled).reading(chosen.dates)

    def _lost(self, cohort: Cohort, model: str) -> UsedReference | None:
        return self._chooser.lost(cohort[0], model, self._chosen[cohort]) if self._chooser else None

    def _misfit(self, cohort: Cohort, read: Pass, for_drift: bool) -> str | None:
        (day, model), chosen = cohort, self._chosen[cohort]
        if for_drift and self._lost(cohort, model or read.layout.models[0]):
            return GONE
        if self._other and day in self._other.dates:
            return _OVERLAP
        readings = [self._reading(cohort, own) for own in [False] * chosen.has_labels + [True] * for_drift]
        problem = next((problem for own in readings for problem in misfits(own, read, cohort)), None)
        if not (problem and self._chooser):
            return problem
        if not self._chooser.stretch.to:
            return f"{problem} To keep old dates out of the reference, set `from` in [reference]."
        return problem + " If its labels are yet to come, set `lag_days`." * (not readings[0].passes)
