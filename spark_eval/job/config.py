"""The configuration's sections. `[evaluate]` is in options.py, `[input]` and `[output]` in lake/."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, asdict, dataclass, replace
from datetime import date, timedelta
from typing import Any

from spark_eval.errors import Problems, suggestion
from spark_eval.lake.locations import Output, Source
from spark_eval.lake.secrets import redact, safe_source, safe_sql
from spark_eval.options import Options, label_value
from spark_eval.settings import (
    boolean,
    finite,
    load,
    mapping,
    number,
    one_of,
    section,
    setting,
    several,
    text,
    whole,
)
from spark_eval.tables import CROSS_SEPARATOR, WHOLE_TABLE

EVERY_MODEL = "*"
_MOST_DAYS = 36_500


def evaluation_name(value: Any) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", text(value)):
        raise ValueError(f"must be a letter, then letters, digits, _ and -, not {value!r}")
    return str(value)


def _days(low: int) -> Any:
    def parse(value: Any) -> int:
        if whole(low)(value) > _MOST_DAYS:
            raise ValueError(f"must be at most {_MOST_DAYS} days")
        return int(value)

    return parse


def calendar_day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"must be a day such as 2027-01-31, not {str(value)!r}") from None


@dataclass(frozen=True, kw_only=True)
class Labels(Source):
    keys: tuple[str, ...] = setting(several(text), MISSING, help="columns that both tables have")
    event_date: str | None = setting(text, help="column with the day of each event")
    date_format: str | None = setting(text, help="pattern of this table's date text")
    horizon_days: int | None = setting(_days(1), help="days after scoring in which an event counts")
    delay_days: int | None = setting(_days(0), help="how late events arrive")
    keep_prior_events: bool | None = setting(boolean, help="evaluate rows with an event before scoring")
    complete_through: date | None = setting(
        calendar_day, help="the events are known to be complete up to this day"
    )

    @property
    def wait(self) -> timedelta | None:
        """How long after its scoring a day's labels can still change, if that is known."""
        if self.horizon_days is None and self.delay_days is None:
            return None
        return timedelta((self.horizon_days or 0) + (self.delay_days or 0))

    def conflicts(self) -> Iterator[str]:
        yield from (f"[labels]: {conflict}" for conflict in super().conflicts())
        if not self.keys:
            yield "`keys` in [labels] needs at least one column."
        if self.event_date and self.horizon_days is None:
            yield "`event_date` needs `horizon_days`: for how many days after scoring does an event count?"
        if self.event_date and self.delay_days is None:
            yield "`event_date` needs `delay_days`: how many days late can an event arrive? It may be 0."
        for name in ("keep_prior_events", "complete_through"):
            if getattr(self, name) and not self.event_date:
                yield f"`{name}` needs `event_date`."


@dataclass(frozen=True, kw_only=True)
class Schedule:
    refresh_days: int = setting(_days(0), 45, help="how long a stored date is watched for changes")
    max_lag_days: int | None = setting(_days(0), help="the greatest age of the newest scored date")


def _metric(value: Any) -> str:
    from spark_eval.metrics.catalog import METRICS

    if text(value) not in METRICS:
        raise ValueError(f"names no metric: {value!r}. {suggestion(value, METRICS).removesuffix('.')}")
    return str(value)


def _slice_key(value: Any) -> str:
    return CROSS_SEPARATOR.join(several(text)(value))


@dataclass(frozen=True, kw_only=True)
class Check:
    metric: str = setting(_metric, MISSING, help="the metric to test")
    name: str | None = setting(text, help="what the checks table calls it")
    min: float | None = setting(finite, help="the lowest value that passes")
    max: float | None = setting(finite, help="the highest value that passes")
    max_drop: float | None = setting(number(0, 1e300), help="the most it may worsen against its baseline")
    window: int = setting(whole(1), 7, help="how many consecutive dates make the baseline")
    baseline_from: date | None = setting(calendar_day, help="earlier dates are no part of the baseline")
    slice_key: str = setting(_slice_key, WHOLE_TABLE, help="test each slice of this key")
    slice_value: str | None = setting(label_value, help="test only this slice")
    model: str | None = setting(label_value, help="default: the champion")
    class_label: str | None = setting(label_value, help="test only this class")
    average: str | None = setting(one_of("macro", "weighted", "micro"), help="test only this average")
    threshold: float | None = setting(number(), help="test only this threshold")
    min_rows: int = setting(whole(), 0, help="smaller slices are skipped")
    severity: str = setting(one_of("error", "warn"), "error", help="whether a miss fails the run")

    @property
    def rules(self) -> dict[str, float]:
        limits = {"min": self.min, "max": self.max, "max_drop": self.max_drop}
        return {rule: limit for rule, limit in limits.items() if limit is not None}

    def conflicts(self) -> Iterator[str]:
        from spark_eval.metrics.catalog import METRICS, WHOLE_MATRIX

        subject = f"The check on {self.metric}"
        if not self.rules:
            yield f"{subject} tests nothing: set `min`, `max` or `max_drop`."
        if self.min is not None and self.max is not None and self.min > self.max:
            yield f"{subject} can never pass: its `min` is above its `max`."
        if self.max_drop is not None and METRICS[self.metric].better is None:
            yield f"{subject} cannot have `max_drop`, as neither direction is worse. Use `min` and `max`."
        if self.baseline_from and self.max_drop is None:
            yield f"{subject} has `baseline_from`, which needs `max_drop`."
        if self.slice_value is not None and self.slice_key == WHOLE_TABLE:
            yield f"{subject} has a `slice_value`, which needs a `slice_key`."
        if self.class_label is not None and self.average:
            yield f"{subject} can have `class_label` or `average`, not both."
        if self.average and self.metric in WHOLE_MATRIX:
            yield f"{subject} cannot have `average`: it is a figure of the whole matrix. Leave `average` out."


def _checks(value: Any) -> tuple[Check, ...]:
    problems = Problems()
    checks = []
    for position, given in enumerate(several(mapping)(value), 1):
        with problems.caught():
            checks.append(load(Check, given, f"checks #{position}"))
    problems.raise_any()
    names = [check.name or check.metric for check in checks]
    return tuple(
        replace(check, name=name if names.count(name) == 1 else f"{name} #{position}")
        for position, (check, name) in enumerate(zip(checks, names, strict=True), 1)
    )


@dataclass(frozen=True, kw_only=True)
class Config:
    name: str = setting(evaluation_name, MISSING, help="tells this evaluation's rows from others'")
    input: Source = setting(section(Source, "input"), MISSING, help="the predictions")
    evaluate: Options = setting(section(Options, "evaluate"), MISSING, help="what to compute")
    labels: Labels | None = setting(section(Labels, "labels"), help="labels that live in another table")
    schedule: Schedule = setting(section(Schedule, "schedule"), Schedule(), help="rules for --as-of")
    output: Output | None = setting(section(Output, "output"), help="where the tables go")
    checks: tuple[Check, ...] = setting(_checks, (), help="quality gates")
    # No setting: the file that gave a default name, or "" if the input did.
    name_from: str | None = None

    @property
    def sources(self) -> list[Source]:
        return [self.input, self.labels] if self.labels else [self.input]

    @property
    def has_baselines(self) -> bool:
        return any(check.max_drop is not None for check in self.checks)

    def conflicts(self) -> Iterator[str]:
        options = self.evaluate
        if self.labels and self.labels.event_date and len(options.classes or options.class_scores) > 2:
            yield "Events give two classes, happened or not, so `event_date` cannot go with more classes."
        if self.schedule.max_lag_days is not None and not options.date:
            yield "`max_lag_days` needs a `date` column in [evaluate]."
        keys = [WHOLE_TABLE, *map(CROSS_SEPARATOR.join, options.slices)]
        for check in self.checks:
            if check.slice_key not in keys:
                yield (
                    f"The check on {check.metric} has the slice_key {check.slice_key!r}, which is not in "
                    f"`slices`. {suggestion(check.slice_key, keys)}"
                )
            models = [*options.score, EVERY_MODEL]
            if check.model and options.score and not options.model and check.model not in models:
                yield (
                    f"The check on {check.metric} has the model {check.model!r}, which is not in `score`. "
                    f"{suggestion(check.model, models)}"
                )

    def to_json(self) -> str:
        """The configuration as `runs` records it, without secrets."""
        recorded: dict[str, Any] = asdict(replace(self, name_from=None))
        for key, source in (("input", self.input), ("labels", self.labels)):
            if source:
                recorded[key] |= {name: getattr(safe_source(source), name) for name in vars(Source())}
        if self.output and self.output.path:
            recorded["output"]["path"] = redact(self.output.path, [Source(path=self.output.path)])
        for outcome, expression in self.evaluate.money_expressions.items():
            recorded["evaluate"]["value"][outcome] = safe_sql(expression)
        return json.dumps(_without_unset(recorded), ensure_ascii=False, default=str)


def _without_unset(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_unset(item) for key, item in value.items() if item is not None}
    return [_without_unset(item) for item in value] if isinstance(value, tuple) else value
