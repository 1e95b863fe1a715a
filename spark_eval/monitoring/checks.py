"""Judge the `[[checks]]` against the metrics of each evaluated date."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import reduce
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_eval.monitoring.baselines import Baselines
from spark_eval.monitoring.figures import Figure, Slice, breaks
from spark_eval.monitoring.settings import EVERY_MODEL, Check
from spark_eval.options import Options
from spark_eval.tables import WHOLE_TABLE
from spark_eval.text.labels import LabelKeys

Outcome = dict[str, Any]


class History(NamedTuple):
    """What is stored: the complete dates, and their metrics."""

    dates: Sequence[date]
    read_metrics: Callable[[], DataFrame] | None
    champions: Mapping[date, str] = {}  # the first score column of each


def run_checks(
    checks: Sequence[Check],
    options: Options,
    metrics: DataFrame | None,
    dates: Sequence[date],
    champion: str,
    history: History,
    again: Sequence[date] = (),
) -> list[Outcome]:
    """The rows of `checks`: for `dates`, which `metrics` holds, and for the stored dates `again`."""
    if not checks:
        return []
    concerning, judged = _concerning(checks, "rows"), sorted({*dates, *again})
    figures = [] if metrics is None else _collect(metrics, concerning)
    needed = set(again)
    if any(check.max_drop is not None for check in checks):
        needed |= {day for day in history.dates if day < judged[-1]} - set(dates)
    if needed and history.read_metrics:
        figures += _collect(history.read_metrics(), F.col("eval_date").isin(sorted(needed)) & concerning)
    # A `model` column has no champion: testing only one of its models would let the others pass unseen.
    champions = {} if options.model else {**history.champions, **dict.fromkeys(dates, champion)}
    key_of = LabelKeys([*options.classes, *options.class_scores])
    by_date: dict[date, list[Figure]] = {day: [] for day in judged}
    for figure in figures:
        by_date.get(figure.eval_date, []).append(figure)
    outcomes: list[Outcome] = []
    for check in checks:
        baselines = None if check.max_drop is None else Baselines(check, figures, champions)
        for day, own in by_date.items():
            # Score columns that are named for the classes make one model, of another name.
            is_named = any(figure.model == champions.get(day) for figure in own) or not own
            model = check.model or (champions.get(day) if is_named else None) or EVERY_MODEL
            for figure, rows in _tested(check, model, own, day, key_of):
                outcomes += _judged(check, figure, rows, baselines.of(figure) if baselines else None)
    return outcomes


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
    check: Check, model: str, figures: Sequence[Figure], day: date, key_of: LabelKeys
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
    if not sizes:
        yield missing((day, model, check.slice_key, slice_value)), None


def _judged(check: Check, figure: Figure, rows: float | None, baseline: float | None) -> Iterator[Outcome]:
    missed = "failed" if check.severity == "error" else "warned"
    for rule, limit in check.rules.items():
        if rows is not None and rows < check.min_rows:
            status = "skipped"
        elif figure.value is None:
            status = missed
        elif rule == "max_drop" and baseline is None:
            status = "skipped"
        else:
            status = missed if breaks(check, rule, figure.value, baseline or 0.0) else "passed"
        verdict = {"check": check.name, "rule": rule, "limit": limit, "status": status}
        yield figure._asdict() | verdict | {"baseline": baseline if rule == "max_drop" else None}


def describe(outcome: Mapping[str, Any], positive_label: str | None) -> str:
    """One line that names the metric, the slice, the value and the rule."""
    if positive_label and outcome["class_label"] == "1":
        outcome = {**outcome, "class_label": positive_label}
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
