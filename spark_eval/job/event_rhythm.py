"""Tell a feed of events that has stalled from one that is merely quiet, by its own past.

docs/daily.md states the method.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from statistics import fmean, median
from typing import NamedTuple

# Minus the log of a chance of 1 in 100,000.
_TOO_SURPRISING = 11.5
# A day with no more than this share of the usual events is silent: a stalled feed still lets strays through.
_TRICKLE = 1 / 20
# The last four weeks show a busy feed's rhythm, and the last year a sparse one's.
_LOOK_BACK = (28, 364)
_SHORTEST_PAST = 7
# A feed that is silent on more of its working days than this comes in lumps, so volume predicts nothing.
_LUMPY = 0.1
_HOLIDAYS = 2
_SATURDAY, _SUNDAY = 5, 6
_MOST_DAYS = timedelta(20 * 366)

# Days in order, each with its events; 0 for a silent one.
Past = Sequence[tuple[date, int]]


class Gap(NamedTuple):
    """Silent days that the feed's past does not explain."""

    first: date
    last: date
    too_long_on: date
    usual_per_day: float


def find_gaps(events: Mapping[date, int], until: date, vouched: date | None = None) -> list[Gap]:
    """The gaps up to `until`. Silence up to the day `vouched` is part of the rhythm."""
    start = min((day for day in events if until - day < _MOST_DAYS), default=until)
    past: list[tuple[date, int]] = []
    gaps = []
    for silent, active in _stretches(events, start, until):
        past += [(day, 0) for day in silent if vouched and day <= vouched]
        silent = [day for day in silent if not vouched or day > vouched]
        has_resumed = active is not None
        if silent and _is_too_long(past, silent, has_resumed):
            too_long = next(n for n in range(len(silent)) if _is_too_long(past, silent[: n + 1], False))
            usual = fmean(count for _, count in past[-_LOOK_BACK[0] :])
            gaps.append(Gap(silent[0], silent[-1], silent[too_long], usual))
        else:
            past += [(day, 0) for day in silent]
        if active:
            past.append((active, events[active]))
    return gaps


def starts_after(events: Mapping[date, int], first: date, last: date) -> date | None:
    """The feed's first day, if the days `first` to `last` lie before it and cannot have been so quiet."""
    start = min(events)
    if last >= start:
        return None
    length = min((max(events) - start).days + 1, _LOOK_BACK[0])
    following = [(day, events.get(day, 0)) for day in _days(start, length)]
    return start if _is_too_long(following, _days(first, (last - first).days + 1), True) else None


def _days(first: date, count: int) -> list[date]:
    return [first + timedelta(offset) for offset in range(count)]


def _stretches(
    events: Mapping[date, int], start: date, until: date
) -> Iterator[tuple[list[date], date | None]]:
    """Each active day with the silent days before it, and lastly those that no active day follows."""
    silent: list[date] = []
    recent: list[int] = []
    for day in _days(start, (until - start).days + 1):
        count = events.get(day, 0)
        if count and (not recent or count > _TRICKLE * median(recent[-_LOOK_BACK[0] :])):
            yield silent, day
            silent = []
            recent.append(count)
        else:
            silent.append(day)
    yield silent, None


def _is_too_long(past: Past, silent: Sequence[date], has_resumed: bool) -> bool:
    return len(past) >= _SHORTEST_PAST and any(
        _surprise(past[-days:], silent, has_resumed) > _TOO_SURPRISING for days in _LOOK_BACK
    )


def _surprise(past: Past, silent: Sequence[date], has_resumed: bool) -> float:
    """Minus the log of the chance that a feed with this past is silent on all these days."""
    by_weekday: dict[int, list[int]] = {}
    for day, count in past:
        by_weekday.setdefault(day.weekday(), []).append(count)
    active = sum(count > 0 for _, count in past)
    working = {
        weekday: counts
        for weekday, counts in by_weekday.items()
        if fmean(map(bool, counts)) > active / len(past) / 4
    }
    missed = [day.weekday() for day in silent if day.weekday() in working]
    if has_resumed and not {_SATURDAY, _SUNDAY} <= working.keys():
        # A feed that rests at weekends rests on holidays too.
        missed = missed[_HOLIDAYS:]
    if not missed:
        return 0.0
    silent_share = fmean(not count for counts in working.values() for count in counts)
    if silent_share > _LUMPY:
        seen, expected = active, -math.log(silent_share) * len(missed)
    else:
        usual = {weekday: median(counts) for weekday, counts in working.items()}
        seen, expected = sum(count for _, count in past), sum(usual[weekday] for weekday in missed)
    # Poisson's `expected`, discounted because the rate is itself estimated from `seen` cases.
    return seen * math.log1p(expected / seen)
