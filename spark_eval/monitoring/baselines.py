"""The baseline of `max_drop`: the best that a figure has been over some stretch of earlier dates."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from difflib import SequenceMatcher
from functools import cache
from statistics import fmean

from spark_eval.monitoring.figures import Figure, Setting, breaks
from spark_eval.monitoring.settings import Check

Model = str | None


class Baselines:
    """Of one check. `champions` names the first score column of each date that has one."""

    def __init__(self, check: Check, figures: Iterable[Figure], champions: Mapping[date, str]) -> None:
        self._check, self._champions = check, champions
        self._best = max if check.entry.better == "higher" else min
        self._models: dict[date, set[Model]] = {}
        self._values: dict[tuple[Model, object], dict[date, dict[Setting, float | None]]] = {}
        in_scope = [figure for figure in figures if figure.slice_key == check.slice_key]
        too_small = {
            one.slice for one in in_scope if one.metric == "rows" and (one.size or 0) < check.min_rows
        }
        for figure in in_scope:
            self._models.setdefault(figure.eval_date, set()).add(figure.model)
            is_recent = figure.eval_date >= (check.baseline_from or date.min)
            if figure.metric == check.metric and is_recent and figure.slice not in too_small:
                by_date = self._values.setdefault((figure.model, figure.series), {})
                by_date.setdefault(figure.eval_date, {})[figure.setting] = figure.value
        self._dates = sorted(self._models)
        self._first = {model: day for day in reversed(self._dates) for model in self._models[day]}
        self._forerunners = {model: self._possible_forerunners(model) for model in self._first}
        # Many figures share these.
        self._line_of, self._baselines_of = cache(self._line), cache(self._baselines)

    def of(self, figure: Figure) -> float | None:
        own = self._values.get((figure.model, figure.series), {}).get(figure.eval_date)
        if not own:
            return None
        is_sole = _sole_threshold(own) == [figure.setting]
        line = self._line_of(figure.model, figure.eval_date)
        return self._baselines_of(line, figure.series, figure.setting, is_sole).get(figure.eval_date)

    def _line(self, model: Model, day: date) -> tuple[Model, ...]:
        """The model, the one that it follows, and so on."""
        line = [model]
        while followed := self._followed(line[-1], day):
            line.append(followed[0])
        return tuple(line)

    def _followed(self, model: Model, day: date) -> list[Model]:
        """The likeliest first."""
        first = self._first[model]
        position = bisect_left(self._dates, first)
        if position and self._champions.get(first) == model:
            before = self._dates[position - 1]
            if self._champions.get(before) in self._models[before]:
                return [self._champions[before]]
        return [one for one in self._forerunners[model] if one not in self._models[day]]

    def _possible_forerunners(self, model: Model) -> list[Model]:
        """Those of the window before its first date, the likeliest first: eu_v2 follows eu_v1, not us_v1."""
        position = bisect_left(self._dates, self._first[model])
        recent = self._dates[max(0, position - self._check.window) : position]
        last_seen = {one: day for day in recent for one in sorted(self._models[day], key=str)}

        def likeness(one: Model) -> tuple[float, date]:
            theirs, ours = (re.sub(r"\d+", "", str(name)) for name in (one, model))
            return SequenceMatcher(None, theirs, ours).ratio(), last_seen[one]

        return sorted(last_seen, key=likeness, reverse=True)

    def _baselines(
        self, line: Sequence[Model], series: object, threshold: Setting, is_sole: bool
    ) -> dict[date, float | None]:
        history: dict[date, float | None] = {}
        handed_over = date.max
        for model in line:
            for day, values in self._values.get((model, series), {}).items():
                # The operating threshold may move, as it often does with a new model.
                kept = [threshold] if threshold in values else _sole_threshold(values) if is_sole else []
                if kept and (day < handed_over or model == line[0]):
                    history[day] = values[kept[0]]
            handed_over = self._first[model]
        return self._walk(dict(sorted(history.items())))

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


def _sole_threshold(thresholds: Iterable[Setting]) -> list[Setting]:
    """The one threshold in use, if there is just one."""
    found: list[Setting] = [threshold for threshold in thresholds if threshold is not None]
    return found if len(found) == 1 else []
