"""Stalled feeds and quiet ones, on simulated counts."""

import numpy as np
import pytest

from spark_eval.predictions.labels.rhythm import find_gaps, starts_after
from tests.job.lake import june

DAYS = 200


def feed(rate, seed, days=DAYS, silent=()):
    """`rate` gives the mean of each day, by its number and its weekday."""
    random = np.random.default_rng(seed)
    counts = {june(day): random.poisson(rate(day, june(day).weekday(), random)) for day in range(1, days + 1)}
    return {day: int(count) for day, count in counts.items() if count and day not in map(june, silent)}


HEALTHY = {
    "one a week": lambda day, weekday, random: 1 / 7,
    "two a day": lambda day, weekday, random: 2,
    "dozens a day": lambda day, weekday, random: 40,
    "office hours": lambda day, weekday, random: 0 if weekday > 4 or day in (75, 78, 150) else 500,
    "a trickle at weekends": lambda day, weekday, random: 5 if weekday > 4 else 500,
    "thin weekends": lambda day, weekday, random: 12 if weekday > 4 else 200,
    "half-empty weekends": lambda day, weekday, random: 0.7 if weekday > 4 else 100,
    "an initial load": lambda day, weekday, random: 5000 if day == 1 else 40,
    "uneven": lambda day, weekday, random: random.gamma(2, 6),
    "a batch on Mondays": lambda day, weekday, random: 0 if weekday else 300,
    "a batch a month": lambda day, weekday, random: 0 if day % 30 else 3000,
    "a peak a month": lambda day, weekday, random: 20 if day % 30 else 3000,
    "lumps": lambda day, weekday, random: 100 * (random.random() < 0.4),
    "dwindling": lambda day, weekday, random: 100 * 0.97**day,
}


@pytest.mark.parametrize("kind", HEALTHY)
def test_a_healthy_feed_has_no_gap(kind):
    assert [seed for seed in range(10) if find_gaps(feed(HEALTHY[kind], seed), june(DAYS))] == []


@pytest.mark.parametrize(
    ("kind", "days", "is_gap"),
    [
        ("dozens a day", 2, True),
        ("office hours", 4, True),
        ("half-empty weekends", 4, True),
        ("an initial load", 2, True),
        ("a batch on Mondays", 7, True),
        ("two a day", 2, False),
        ("two a day", 30, True),
        ("one a week", 10, False),
        ("one a week", 300, True),
        ("a batch a month", 10, False),
    ],
)
def test_silence_at_the_end_is_judged_by_the_feeds_own_rhythm(kind, days, is_gap):
    for seed in range(10):
        assert bool(find_gaps(feed(HEALTHY[kind], seed), june(DAYS + days))) == is_gap, seed


def test_strays_do_not_hide_a_stall():
    events = feed(HEALTHY["dozens a day"], 1, days=35) | {june(-300): 1, june(37): 1, june(900_000): 1}
    assert [gap[:3] for gap in find_gaps(events, june(40))] == [(june(36), june(40), june(36))]


def test_a_hole_counts_until_it_is_vouched_for_and_does_not_excuse_the_next():
    events = feed(HEALTHY["dozens a day"], 1, days=60, silent=range(40, 50))
    assert [gap[:2] for gap in find_gaps(events, june(62))] == [(june(40), june(49)), (june(61), june(62))]
    assert [gap[:2] for gap in find_gaps(events, june(62), vouched=june(49))] == [(june(61), june(62))]


def test_a_busy_feed_cannot_label_a_horizon_that_starts_before_it():
    assert starts_after(feed(HEALTHY["dozens a day"], 1), june(-20), june(9)) == june(1)
    assert starts_after(feed(HEALTHY["dozens a day"], 1), june(-1), june(28)) is None
    assert starts_after(feed(HEALTHY["one a week"], 1), june(-40), june(-10)) is None
