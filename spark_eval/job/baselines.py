"""The baseline of `max_drop`: the best that a figure has been over some stretch of earlier dates."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from difflib import SequenceMatcher
from statistics import fmean

from spark_eval.job.config import Check
from spark_eval.job.figures import Figure, breaks
from spark_eval.metrics.catalog import METRICS

Model = str | None


class Baselines:
    """Of one check. `champions` names the first score column of each date that has one."""

    def __init__(self, check: Check, figures: Iterable[Figure], champions: Mapping[date, str]) -> None:
        self._check, self._champions = check, champions
        self._best = max if METRICS[check.metric].better == "higher" else min
        self._models: dict[date, set[Model]] = {}
        self._values: dict[tuple[Model, object], dict[date, float | None]] = {}
        in_scope = [figure for figure in figures if figure.slice_key == check.slice_key]
        too_small = {
            one.slice for one in in_scope if one.metric == "rows" and (one.value or 0) < check.min_rows
        }
        for figure in in_scope:
            self._models.setdefault(figure.eval_date, set()).add(figure.model)
            is_recent = figure.eval_date >= (check.baseline_from or date.min)
            if figure.metric == check.metric and is_recent and figure.slice not in too_small:
                self._values.setdefault((figure.model, figure.series), {})[figure.eval_date] = figure.value
        self._dates = sorted(self._models)
        self._first = {model: day for day in reversed(self._dates) for model in self._models[day]}
        self._lines: dict[tuple[Model, date], tuple[Model, ...]] = {}
        self._walked: dict[tuple[tuple[Model, ...], object], dict[date, float | None]] = {}

    def of(self, figure: Figure) -> float | None:
        if figure.model not in self._first:
            return None
        key = self._line(figure.model, figure.eval_date), figure.series
        if key not in self._walked:
            self._walked[key] = self._walk(self._history(*key))
        return self._walked[key].get(figure.eval_date)

    def _line(self, model: Model, day: date) -> tuple[Model, ...]:
        """The model, the one that it follows, and so on."""
        if (model, day) not in self._lines:
            earlier = (older for one in self._followed(model, day) for older in self._line(one, day))
            self._lines[model, day] = (model, *earlier)
        return self._lines[model, day]

    def _followed(self, model: Model, day: date) -> list[Model]:
        """At most one, of those on the date before the model's first."""
        first = self._first[model]
        position = self._dates.index(first)
        if not position:
            return []
        before = self._dates[position - 1]
        if self._champions.get(first) == model and self._champions.get(before) in self._models[before]:
            return [self._champions[before]]
        retired = sorted(self._models[before] - self._models.get(day, set()), key=str)
        # Where several are replaced at once, eu_v2 follows eu_v1.
        return sorted(retired, key=lambda one: -SequenceMatcher(None, str(one), str(model)).ratio())[:1]

    def _history(self, line: Sequence[Model], series: object) -> dict[date, float | None]:
        history: dict[date, float | None] = {}
        handed_over = None
        for model in line:
            own = self._values.get((model, series), {})
            history |= {day: value for day, value in own.items() if not handed_over or day < handed_over}
            handed_over = self._first[model]
        return dict(sorted(history.items()))

    def _walk(self, history: Mapping[date, float | None]) -> dict[date, float | None]:
        window, values = self._check.window, list(history.values())
        baselines: dict[date, float | None] = {}
        best = fallen_from = None
        for position, (day, value) in enumerate(history.items()):
            known = [one for one in values[max(0, position - window) : position] if one is not None]
            if known:
                best = fmean(known) if best is None or position <= window else self._best(best, fmean(known))
            baselines[day] = best
            if value is None:
                continue
            if self._has_dropped(value, best):
                fallen_from = best if fallen_from is None else fallen_from
            elif self._has_dropped(value, fallen_from):
                # With less than a window of good dates, a lasting drop drags the mean down to itself.
                baselines[day] = fallen_from
            else:
                fallen_from = None
        return baselines

    def _has_dropped(self, value: float, baseline: float | None) -> bool:
        return baseline is not None and breaks(self._check, "max_drop", value, baseline)
