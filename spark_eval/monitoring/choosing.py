"""Which of the input's own dates are the reference of a date and model."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

from pyspark.sql import functions as F

from spark_eval.monitoring.settings import Stretch
from spark_eval.monitoring.used import UsedReference, UsedReferences
from spark_eval.predictions.classes import label_keys
from spark_eval.predictions.labels.settings import days_before
from spark_eval.predictions.layout import Cohort
from spark_eval.predictions.scored import Scored
from spark_eval.predictions.shapes import model_name
from spark_eval.text.columns import find_column

# Ever longer looks into the past, in days. The first is enough unless dates or labels are missing.
_LOOKS = (0, 64, date.max.toordinal())


class Chosen(NamedTuple):
    dates: tuple[date | None, ...] = ()
    has_labels: bool = False


class Chooser:
    """`before` has the references of stored dates. `unfit` are stretches of days that cannot be one."""

    def __init__(
        self,
        scored: Scored,
        stretch: Stretch,
        as_of: date | None = None,
        before: Mapping[date, UsedReferences] | None = None,
        unfit: Iterable[tuple[date, date]] = (),
    ) -> None:
        self.scored, self.stretch, self._as_of = scored, stretch, as_of
        self._before, self._unfit = before or {}, set(unfit)
        self._is_whole = cache(self._has_whole_labels)
        # By model and date: the share of the rows that have a label.
        self._coverage: dict[str | None, dict[date, float]] = defaultdict(dict)
        self._seen: set[tuple[date, date]] = set()

    def choose(self, cohorts: Mapping[Cohort, Collection[date | None]]) -> dict[Cohort, Chosen]:
        """Each comes with the dates whose labels are of no use to it."""
        stretch, chosen = self.stretch, dict.fromkeys(cohorts, Chosen())
        waiting = [(day, model) for day, model in cohorts if day and day >= (stretch.first_judged or day)]
        if waiting and stretch.to:
            self._look(stretch.earliest, stretch.to)
            return chosen | {(day, model): self._fixed(day, stretch.to) for day, model in waiting}
        for look in _LOOKS if self.scored.has_labels else ():
            if waiting:
                cutoffs = [self._cutoff(day) for day, _ in waiting]
                self._look(days_before(min(cutoffs), timedelta(look + stretch.length - 1)), max(cutoffs))
            for day, model in waiting:
                dates = stretch.chosen(self._cutoff(day), self._usable(model, cohorts[day, model]))
                chosen[day, model] = Chosen(tuple(dates), bool(dates))
            waiting = [cohort for cohort in waiting if len(chosen[cohort].dates) < stretch.length]
        if waiting := [cohort for cohort in waiting if not chosen[cohort].dates]:
            self._look(date.min, max(day for day, _ in waiting))
        for day, model in waiting:
            scored = (one for one in self._coverage[model] if not self._is_unfit(one))
            chosen[day, model] = Chosen((min([day, *scored]),))
        return chosen

    def rule_out(self, days: Iterable[date | None]) -> None:
        self._unfit |= {(day, day) for day in days if day}
        self._is_whole.cache_clear()

    def lost(self, day: date | None, model: str, chosen: Chosen) -> UsedReference | None:
        """What a stored date was held against, if a catch-up now finds less than that, as after a purge."""
        before = self._before.get(day, {}).get(model) if day and self._as_of else None
        if not (before and before.first_date) or chosen.has_labels:
            return None
        is_later = min(filter(None, chosen.dates), default=date.max) > before.first_date
        return before if before.has_labels or is_later else None

    def models_on(self, day: date) -> list[str | None]:
        if not self.scored.options.model:
            return [None]
        self._look(day, day)
        return [model for model, dates in self._coverage.items() if day in dates]

    def _cutoff(self, day: date) -> date:
        return self.stretch.cutoff(day, self._before.get(day))

    def _is_unfit(self, day: date) -> bool:
        return any(first <= day <= last for first, last in self._unfit)

    def _fixed(self, day: date, to: date) -> Chosen:
        dates = sorted({one for own in self._coverage.values() for one in own if one <= to})
        is_known = self.scored.has_labels and to <= self._cutoff(day)
        return Chosen(tuple(dates), is_known and all(map(self._is_whole, dates)))

    def _usable(self, model: str | None, useless: Collection[date | None]) -> dict[date, float]:
        shares = self._coverage[model].items()
        return {day: share for day, share in shares if day not in useless and self._is_whole(day)}

    def _has_whole_labels(self, day: date) -> bool:
        events = self.scored.events
        lacks_events = events and (not events.is_usable or events.why_incomplete(day, self._as_of))
        return not (self._is_unfit(day) or lacks_events)

    def _look(self, first: date, last: date) -> None:
        """Reads only the date, model and label columns."""
        scored, first = self.scored, max(first, self.stretch.earliest)
        if first > last or any(start <= first and last <= end for start, end in self._seen):
            return
        self._seen.add((first, last))
        ends = (F.lit(str(end)).cast("date") for end in (first, last))  # Py4J cannot pass the year 1
        rows, options = scored.frame.where(scored.day.between(*ends)), scored.options
        is_known = F.lit(bool(scored.events))  # events give every row a label
        if scored.has_labels and not scored.events:
            if scored.labels:
                rows, options, _ = scored.labels.attach(rows, scored.day)
            label = F.lower(F.trim(find_column(rows, str(options.label), "label").column.cast("string")))
            is_known = F.coalesce(~label.isin(*label_keys(options).not_known), F.lit(False))
        model = find_column(rows, options.model, "model").column if options.model else F.lit(None)
        shares = rows.groupBy(scored.day, model.alias("model")).agg(F.avg(is_known.cast("int")))
        kind = shares.schema["model"].dataType
        for day, name, share in shares.collect():
            self._coverage[model_name(name, kind, options.timezone)][day] = share
