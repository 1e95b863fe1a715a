"""Judge the `[[checks]]` against the metrics of each evaluated date."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import reduce
from statistics import fmean
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_eval.job.config import EVERY_MODEL, Check, Config
from spark_eval.metrics.catalog import METRICS, OPTIMA
from spark_eval.predictions.labels import LabelKeys
from spark_eval.tables import WHOLE_TABLE

# A figure that is exactly at its limit must not fail on the last bit of a sum.
_ROUNDING = 1e-12

Slice = tuple[date, str | None, str, str | None]


class Figure(NamedTuple):
    """A row of `metrics`."""

    eval_date: date
    model: str | None
    slice_key: str
    slice_value: str | None
    metric: str
    class_label: str | None
    average: str | None
    threshold: float | None
    value: float | None

    @property
    def slice(self) -> Slice:
        return self.eval_date, self.model, self.slice_key, self.slice_value

    @property
    def series(self) -> tuple[object, ...]:
        """What is the same for this figure on every date."""
        # An optimum's threshold is part of its answer.
        threshold = None if self.metric in OPTIMA else self.threshold
        return (
            self.model,
            self.slice_key,
            self.slice_value,
            self.metric,
            self.class_label,
            self.average,
            threshold,
        )


Outcome = dict[str, Any]


def run_checks(
    config: Config, metrics: DataFrame, dates: Sequence[date], champion: str, history: "History"
) -> list[Outcome]:
    """The rows of the `checks` table."""
    if not config.checks:
        return []
    figures = _collect(metrics, _concerning(config.checks, "rows"))
    timeline = sorted({*history.dates, *dates})
    values = {(figure.series, figure.eval_date): figure.value for figure in figures}
    values |= {
        (old.series, old.eval_date): old.value for old in history.figures(config.checks, timeline, dates)
    }
    # A `model` column has no champion: testing only one of its models would let the others pass unseen.
    default_model = EVERY_MODEL if config.evaluate.model else champion
    key_of = LabelKeys([*config.evaluate.classes, *config.evaluate.class_scores])
    outcomes: list[Outcome] = []
    for check in config.checks:
        windows = {day: _previous(timeline, day, check.window) for day in dates}
        for figure, rows in _tested(check, check.model or default_model, figures, dates, key_of):
            earlier = [values.get((figure.series, day)) for day in windows[figure.eval_date]]
            known = [value for value in earlier if value is not None]
            outcomes += _judged(check, figure, rows, fmean(known) if known else None)
    return outcomes


class History(NamedTuple):
    """What is stored: the complete dates and their metrics."""

    dates: Sequence[date]
    read_metrics: Callable[[], DataFrame] | None

    def figures(self, checks: Sequence[Check], timeline: Sequence[date], new: Sequence[date]) -> list[Figure]:
        """The stored figures that the baselines of the `new` dates need, but not their own."""
        drops = [check for check in checks if check.max_drop is not None]
        window = max((check.window for check in drops), default=0)
        needed = {earlier for day in new for earlier in _previous(timeline, day, window)} - set(new)
        if self.read_metrics is None or not needed:
            return []
        return _collect(self.read_metrics(), F.col("eval_date").isin(sorted(needed)) & _concerning(drops))


def _previous(timeline: Sequence[date], day: date, window: int) -> Sequence[date]:
    position = timeline.index(day)
    return timeline[max(0, position - window) : position]


def _concerning(checks: Sequence[Check], *also: str) -> Column:
    return reduce(
        operator.or_,
        (
            (F.col("slice_key") == check.slice_key) & F.col("metric").isin(check.metric, *also)
            for check in checks
        ),
    )


def _collect(metrics: DataFrame, wanted: Column) -> list[Figure]:
    return [Figure(*row) for row in metrics.where(wanted).select(*Figure._fields).collect()]


def _tested(
    check: Check, model: str, figures: Sequence[Figure], dates: Sequence[date], key_of: LabelKeys
) -> Iterator[tuple[Figure, float | None]]:
    """Each figure that the check tests, with its slice's rows. One that is missing comes with no value."""
    in_scope = [
        figure
        for figure in figures
        if figure.slice_key == check.slice_key
        and model in (EVERY_MODEL, figure.model)
        and check.slice_value in (None, figure.slice_value)
    ]
    sizes: dict[Slice, Figure] = {}
    matches: dict[Slice, list[Figure]] = {}
    for figure in in_scope:
        if figure.metric == "rows":
            sizes[figure.slice] = figure
        if (
            figure.metric == check.metric
            and check.average in (None, figure.average)
            and check.threshold in (None, figure.threshold)
            and (check.class_label is None or key_of(check.class_label) == key_of(figure.class_label))
        ):
            matches.setdefault(figure.slice, []).append(figure)

    def missing(place: Slice) -> Figure:
        return Figure(*place, check.metric, check.class_label, check.average, check.threshold, None)

    for place, size in sizes.items():
        for figure in matches.get(place) or [missing(place)]:
            yield figure, size.value
    slice_value = WHOLE_TABLE if check.slice_key == WHOLE_TABLE else check.slice_value
    for day in sorted(set(dates) - {size.eval_date for size in sizes.values()}):
        yield missing((day, model, check.slice_key, slice_value)), None


def _judged(check: Check, figure: Figure, rows: float | None, baseline: float | None) -> Iterator[Outcome]:
    missed = "failed" if check.severity == "error" else "warned"
    for rule, limit in check.rules.items():
        if rows is not None and rows < check.min_rows:
            status = "skipped"
        elif figure.value is None:
            status = missed
        elif (excess := _excess(check, rule, figure.value, baseline)) is None:
            status = "skipped"
        else:
            status = "passed" if excess <= _ROUNDING * abs(figure.value) else missed
        verdict = {"check": check.name, "rule": rule, "limit": limit, "status": status}
        yield figure._asdict() | verdict | {"baseline": baseline if rule == "max_drop" else None}


def _excess(check: Check, rule: str, value: float, baseline: float | None) -> float | None:
    """How far the value is beyond the rule's limit."""
    limit = check.rules[rule]
    if rule != "max_drop":
        return limit - value if rule == "min" else value - limit
    if baseline is None:
        return None
    return (baseline - value if METRICS[check.metric].better == "higher" else value - baseline) - limit


def describe(outcome: Mapping[str, Any]) -> str:
    """One line that names the metric, the slice, the value and the rule."""
    where = "the whole table"
    if outcome["slice_key"] != WHOLE_TABLE:
        where = f"{outcome['slice_key']!r} = {outcome['slice_value']!r}"
    named = ("model", "class_label", "average", "threshold")
    details = ", ".join(f"{key} {outcome[key]!r}" for key in named if outcome[key] is not None)
    value = "undefined or missing" if outcome["value"] is None else f"{outcome['value']:.6g}"
    baseline = "" if outcome["baseline"] is None else f" from the baseline {outcome['baseline']:.6g}"
    return (
        f"Check {outcome['status']} on {outcome['eval_date']}: {outcome['metric']} is {value} for {where} "
        f"({details}), against {outcome['rule']} = {outcome['limit']:g}{baseline}."
    )
