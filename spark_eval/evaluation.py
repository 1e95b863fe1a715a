"""`evaluate`: ties the predictions, the counting and the metrics together."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import date
from importlib.util import find_spec
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_eval.counting.counted import Counted
from spark_eval.counting.engine import count
from spark_eval.counting.numbering import Thresholds
from spark_eval.counting.plan import make_plan
from spark_eval.counting.sizes import SIZES
from spark_eval.errors import Problems, SparkEvalError, listed
from spark_eval.metrics.recipes import statistics_for
from spark_eval.monitoring.checks import run_checks
from spark_eval.monitoring.settings import load_checks, misfits
from spark_eval.options import Options
from spark_eval.passes import read_passes
from spark_eval.predictions.audit import Audit, Verdict, judge
from spark_eval.predictions.canonical import Canonical, canonical_columns, scoring_day
from spark_eval.predictions.labels.events import EventTable
from spark_eval.predictions.labels.settings import LabelJoin
from spark_eval.predictions.labels.source import LabelSource, with_label
from spark_eval.predictions.labels.table import LabelTable
from spark_eval.predictions.meaning import check_options
from spark_eval.read_errors import explain_read_errors
from spark_eval.result import Result
from spark_eval.settings import load
from spark_eval.tables import WHOLE_TABLE

log = logging.getLogger("spark_eval")

_NO_SCIPY = "`empc` needs SciPy: install it on the driver and the workers."


def evaluate(
    df: DataFrame,
    *,
    labels: Mapping[str, Any] | None = None,
    checks: Sequence[Mapping[str, Any]] | None = None,
    **options: Any,
) -> Result:
    """Evaluate a frame of predictions, such as `evaluate(df, label="churned", score="p_churn")`.

    `labels` joins labels from another frame: it has that frame as "data", and the keys of `[labels]`.
    Each of `checks` has the keys of `[[checks]]`; the verdicts are in `Result.checks`.
    The other keywords are the fields of `spark_eval.options.Options`. Bad ones, and bad rows, raise
    `SparkEvalError`. Nothing is written, and the session's settings stay as they are.
    """
    _require_frame(df, "`evaluate`")
    settings, rules = load(Options, options), load_checks(checks or ())
    Problems(misfits(rules, settings)).raise_any()
    result = evaluate_dates(df, settings) if labels is None else _evaluate_with_labels(df, settings, labels)
    if not result.dates:
        if any(audit.rows_unlabelled for audit in result.audits.values()):
            raise SparkEvalError(
                f"No row has a label in {result.options.label!r} yet: there is nothing to evaluate. "
                "Join the labels first, or name another column."
            )
        raise SparkEvalError(
            "The input has no rows to evaluate. Check its filters, and that not every weight is 0."
        )
    if waiting := [day for day, audit in result.audits.items() if not audit.rows_evaluated]:
        log.warning("Skipped dates that have no labelled rows: %s.", listed(waiting))
    if rules:
        dates: list[Any] = result.dates  # [None] without a date column
        champions = dict.fromkeys(dates, result.models[0])
        result.outcomes = run_checks(rules, settings, [result.metrics], dates, champions)
    return result


def _require_frame(frame: Any, taker: str) -> None:
    if not hasattr(frame, "mapInArrow"):
        raise SparkEvalError(
            f"{taker} takes a Spark DataFrame, not a {type(frame).__name__}: use createDataFrame."
        )
    if frame.isStreaming:
        raise SparkEvalError(f"{taker} needs all the rows, so it takes no stream. Call it in foreachBatch.")


@explain_read_errors()
def _evaluate_with_labels(scores: DataFrame, options: Options, given: Mapping[str, Any]) -> Result:
    """As the job does when it is given no dates."""
    if not isinstance(given, Mapping) or "data" not in given:
        raise SparkEvalError('`labels` is a dict with a DataFrame as "data". To name a column, use `label`.')
    _require_frame(given["data"], '"data" in `labels`')
    join = load(LabelJoin, {key: value for key, value in given.items() if key != "data"}, "labels")
    options, due = join.applied_to(options), join.last_due(options.timezone)
    if due and not options.date:
        raise SparkEvalError("A horizon counts from the day of scoring: name the column with it in `date`.")
    labels = open_labels(scores, given["data"], options, join)
    checked_columns(*with_label(scores, options, labels.stand_in()))
    day, rows = scoring_day(scores, options), scores
    if due:
        log.info("Dates after %s are skipped: their horizon is still open.", due)
        rows = scores.where((day <= F.lit(due)) | day.isNull())
    held: dict[str, list[date | None]] = {}

    def is_complete(eval_date: date | None, *_: object) -> bool:
        reason = isinstance(labels, EventTable) and eval_date and labels.why_incomplete(eval_date, None)
        if reason:
            held.setdefault(reason, []).append(eval_date)
        return not reason

    result = evaluate_joined(rows, options, labels, day, is_wanted=is_complete, count_all_rows=scores.count)
    with ExitStack() as on_error:
        on_error.callback(result.release)
        if len(result.audits) > sum(map(len, held.values())):
            labels.require_a_match(result.audits.values(), result.metrics, [rows, scores])
        on_error.pop_all()
    problems = [f"Held back {listed(days)}: {reason}" for reason, days in held.items()]
    if due and not result.audits:
        problems.append(f"The input has no rows up to {due}. The horizon of later dates is still open.")
    if problems and not result.dates:
        raise SparkEvalError(*problems)
    for problem in problems:
        log.warning("%s", problem)
    return result


def open_labels(scores: DataFrame, table: DataFrame, options: Options, join: LabelJoin) -> LabelSource:
    return (EventTable if join.event_date else LabelTable)(scores, table, options, join)


def evaluate_joined(
    rows: DataFrame, options: Options, labels: LabelSource | None, day: Column, **how: Any
) -> Result:
    """`evaluate_dates`, with the labels joined first if they are in another table."""
    refused, excluded = labels.inspect(rows, day) if labels else {}, None
    if refused:
        if not how.get("skip_refused"):
            raise SparkEvalError(*(one for when in sorted(refused, key=str) for one in refused[when]))
        rows = rows.where(~day.isin([when for when in refused if when]) | day.isNull())
    if labels:
        rows, options, excluded = labels.attach(rows, day)
    result = evaluate_dates(rows, options, day=day if options.date else None, excluded=excluded, **how)
    result.refused |= refused
    return result


def checked_columns(frame: DataFrame, options: Options, **how: Any) -> Canonical:
    """`canonical_columns`, after raising every mistake that shows without reading the rows."""
    if options.empc and not find_spec("scipy"):
        raise SparkEvalError(_NO_SCIPY)
    canonical = canonical_columns(frame, options, **how)
    check_options(canonical)
    return canonical


@explain_read_errors()
def evaluate_dates(
    frame: DataFrame,
    options: Options,
    *,
    day: Column | None = None,
    stamp: date | None = None,
    excluded: Column | None = None,
    period: str | None = None,
    thresholds: Thresholds | None = None,
    skip_refused: bool = False,
    is_wanted: Callable[[date | None, Audit, str], bool] = lambda day, audit, fingerprint: True,
    count_all_rows: Callable[[], int] | None = None,
    progress: Callable[[str], None] = lambda phase: None,
) -> Result:
    """Evaluate each date that has labelled rows. Dates whose scores have one shape share a pass.

    `day` stands in for the date column and `stamp` for a missing one. Rows are left out where `excluded`.
    A `period`, such as "month", pools its dates under its first. `thresholds` go by date and model.
    With `skip_refused`, a date with bad input goes to `Result.refused` while the others are evaluated.
    `is_wanted` may drop a date once its rows are audited. `count_all_rows` gives the size of the table that
    `frame` is a part of.
    """
    canonical = checked_columns(frame, options, day=day, stamp=stamp, excluded=excluded, period=period)
    sizes, verdict = replace(SIZES), Verdict()
    counted: list[Counted] = []
    progress("Reading and auditing the rows")
    with ExitStack() as on_error, closing(read_passes(canonical, sizes, verdict, skip_refused)) as passes:
        for read in passes:
            # Rows without a date are a share of the whole frame, whichever pass reads them.
            count_rows = count_all_rows or frame.count
            own = judge(read.census, read.layout, read.duplicates, count_rows, skip_refused)
            wanted = {
                day for day, audit in own.audits.items() if is_wanted(day, audit, own.fingerprints[day])
            }
            own.accepted = {cohort: found for cohort, found in own.accepted.items() if cohort[0] in wanted}
            verdict.add(own)
            if own.accepted:
                progress(f"Counting {sum(own.audits[day].rows_evaluated for day in wanted):,} rows")
                statistics = statistics_for(read.layout.options)
                plan = make_plan(read.census, own.accepted, read.layout, statistics, thresholds or {}, sizes)
                if not (plan.is_small or read.census.workers_have_scipy):
                    raise SparkEvalError(_NO_SCIPY)
                counted.append(count(read.chunks, plan))
                on_error.callback(counted[-1].release)
        on_error.pop_all()
    as_read = [part.options for part in counted] or [options]
    models = sorted({model for _, model in verdict.accepted if model is not None})
    models = models or list(dict.fromkeys(model for own in as_read for model in own.models))
    result = Result(frame.sparkSession, counted, verdict, models, as_read[0])
    if options.score_columns:
        _warn_if_worse_than_chance(result)
    return result


def _warn_if_worse_than_chance(result: Result) -> None:
    metrics = result.tables.rows("metrics", whole_tables=True)
    is_local = isinstance(metrics, pa.Table)
    column: Any = pc.field if is_local else F.col
    is_auc = (column("slice_key") == WHOLE_TABLE) & (column("metric") == "roc_auc")
    found: Any = metrics.filter(is_auc & (column("value") < 0.5 - 1e-9))
    rows = found.to_pylist() if is_local else found.collect()
    if worse := [row for row in rows if row["class_label"] is not None]:
        worst = min(worse, key=lambda row: row["value"])
        log.warning(
            "On these rows, model %s did worse than chance for class %s%s: its AUC is %.4g. "
            "Check `positive_label`, the order of `classes`, and that a higher score means more positive.",
            listed([worst["model"]]),
            listed([result.positive_labels.get(worst["eval_date"], worst["class_label"])]),
            f" on {worst['eval_date']}" if worst["eval_date"] else "",
            worst["value"],
        )
