"""`evaluate`: the library's entry, which does with DataFrames what a run with no date flags does."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import MISSING, dataclass, fields
from datetime import date
from inspect import Parameter, getdoc, signature
from typing import Any, Concatenate, ParamSpec

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_eval.errors import Problems, SparkEvalError, listed
from spark_eval.given_frames import Frame, spark_frame
from spark_eval.measuring import monitor, observe
from spark_eval.monitoring.checks import run_checks
from spark_eval.monitoring.choosing import Chooser
from spark_eval.monitoring.reference import Reference
from spark_eval.monitoring.reference_rows import OtherSource
from spark_eval.monitoring.settings import Check, Stretch, by_table, load_checks, misfits, need_labels
from spark_eval.options import Options
from spark_eval.predictions.canonical import scoring_day
from spark_eval.predictions.labels.settings import LabelJoin
from spark_eval.predictions.labels.source import with_label
from spark_eval.predictions.scored import Scored, checked_columns, open_labels
from spark_eval.read_errors import explain_read_errors
from spark_eval.result import Result
from spark_eval.settings import load
from spark_eval.tables import MONITORED_TABLES

log = logging.getLogger("spark_eval")


P = ParamSpec("P")


@dataclass(frozen=True, kw_only=True)
class _Keywords(Options):
    labels: Mapping[str, Any] | None = None
    reference: "Frame | Mapping[str, Any] | None" = None
    checks: Sequence[Mapping[str, Any]] | None = None


def _with_keywords_of(
    kind: Callable[P, object],
) -> Callable[[Callable[..., Result]], Callable[Concatenate[Frame, P], Result]]:
    """Type checkers read the keywords off `P`, and notebooks off `__signature__`."""

    def declare(function: Any) -> Any:
        *own, _ = signature(function).parameters.values()
        for one in fields(Options):
            default = None if one.default in (MISSING, ()) else one.default
            own.append(Parameter(one.name, Parameter.KEYWORD_ONLY, default=default))
        function.__signature__ = signature(function).replace(parameters=own)
        meanings = "".join(f"\n{one.name}: {one.metadata['help']}" for one in fields(Options))
        function.__doc__ = f"{getdoc(function)}\n{meanings}"
        return function

    return declare


@_with_keywords_of(_Keywords)
@explain_read_errors()
def evaluate(
    df: Frame,
    *,
    labels: Mapping[str, Any] | None = None,
    reference: Any = None,
    checks: Sequence[Mapping[str, Any]] | None = None,
    **options: Any,
) -> Result:
    """Evaluate a frame of predictions, such as `evaluate(df, label="churned", score="p_churn")`.

    `labels` joins labels from another frame: it has that frame as "data", and the keys of `[labels]`.
    `reference` adds `Result.drift` and `Result.estimates`, for which `df` needs no labels. It is a frame of
    labelled predictions, or the keys of `[reference]` that choose dates of `df`.
    Each of `checks` has the keys of `[[checks]]`; the verdicts are in `Result.checks`.
    Any of the frames may be pandas', if a Spark session is active. Bad keywords and bad rows raise
    `SparkEvalError`. Nothing is written, and the session's settings are put back.
    """
    settings, rules = load(Options, options), load_checks(checks or ())
    join = None if labels is None else _join(labels)
    settings = join.applied_to(settings) if join else settings
    Problems(misfits(rules, settings, has_reference=reference is not None)).raise_any()
    df = spark_frame(df, "`evaluate`", [*settings.columns, *(join.keys if join else ())])
    scored = _scored(df, settings, join, labels)
    with ExitStack() as held, ExitStack() as on_error:
        basis = None if reference is None else _reference(reference, scored, join, held)
        result, problems = Result.empty(df.sparkSession, settings), list[str]()
        if basis and not scored.has_labels:
            Problems(need_labels(rules)).raise_any()
        else:
            result, problems = _observed(scored, basis)
        on_error.callback(result.release)
        if basis:
            result.add(monitor(scored, df, basis))
        if not (result.dates or result.monitored):
            raise SparkEvalError(*problems or [_why_empty(result, has_reference=bool(basis))])
        result.outcomes = _outcomes(rules, result)
        on_error.pop_all()
    for problem in problems if result.audits else ():
        log.warning("%s", problem)
    waiting = [day for day, audit in result.audits.items() if not audit.rows_evaluated]
    if waiting and not basis:
        log.warning("Skipped dates that have no labelled rows: %s.", listed(waiting))
    return result


def _join(given: Mapping[str, Any]) -> LabelJoin:
    if not isinstance(given, Mapping) or "data" not in given:
        raise SparkEvalError('`labels` is a dict with a DataFrame as "data". To name a column, use `label`.')
    return load(LabelJoin, {key: value for key, value in given.items() if key != "data"}, "labels")


def _scored(
    df: DataFrame, options: Options, join: LabelJoin | None, given: Mapping[str, Any] | None
) -> Scored:
    labels = None
    if join and given:
        if join.wait is not None and not options.date:
            raise SparkEvalError(
                "A horizon counts from the day of scoring: name the column with it in `date`."
            )
        needed = join.columns(options)
        labels = open_labels(df, spark_frame(given["data"], '"data" in `labels`', needed), options, join)
        checked_columns(*with_label(df, options, labels.stand_in()))
    try:
        return Scored(df, options, scoring_day(df, options), labels)
    except SparkEvalError:
        checked_columns(df, options)  # which names the other mistakes too
        raise


def _reference(given: Any, scored: Scored, join: LabelJoin | None, held: ExitStack) -> Reference:
    if not isinstance(given, Mapping):
        frame = spark_frame(given, "`reference`", scored.options.columns)
        return Reference(OtherSource(frame, scored.options, "DataFrame"), held)
    stretch = load(Stretch, given, "reference").behind(join)
    Problems(stretch.misfits(scored.options)).raise_any()
    if scored.options.label and not scored.has_labels:
        checked_columns(scored.frame, scored.options)
    return Reference(Chooser(scored, stretch), held)


def _observed(scored: Scored, reference: Reference | None) -> tuple[Result, list[str]]:
    """And why dates are missing from it."""
    labels, events, day, rows = scored.labels, scored.events, scored.day, scored.frame
    if due := labels and labels.labels.last_due(scored.options.timezone):
        log.info("Dates after %s are skipped: their horizon is still open.", due)
        rows = rows.where((day <= F.lit(due)) | day.isNull())
    held: dict[str, list[date | None]] = {}

    def is_complete(eval_date: date | None, *_: object) -> bool:
        reason = events and eval_date and events.why_incomplete(eval_date, None)
        if reason:
            held.setdefault(reason, []).append(eval_date)
        return not reason

    if period := scored.options.period:
        rows = scored.only(rows, is_complete) if events else rows
    if reference and due and rows.isEmpty():  # there need be no events yet
        return Result.empty(rows.sparkSession, scored.options), []
    result = observe(scored, rows, reference, is_wanted=lambda *own: bool(period) or is_complete(*own))
    with ExitStack() as on_error:
        on_error.callback(result.release)
        if labels and len(result.audits) > (0 if period else sum(map(len, held.values()))):
            labels.require_a_match(result.audits.values(), result.metrics, [rows, scored.frame])
        on_error.pop_all()
    problems = [f"Held back {listed(days)}: {reason}" for reason, days in held.items()]
    if due and not (result.audits or held):
        problems.append(f"The input has no rows up to {due}. The horizon of later dates is still open.")
    return result, problems


def _why_empty(result: Result, *, has_reference: bool) -> str:
    if any(audit.rows_unlabelled for audit in result.audits.values()) and not has_reference:
        return (
            f"No row has a label in {result.options.label!r} yet: there is nothing to evaluate. "
            "Join the labels first, or name another column."
        )
    return "The input has no rows to evaluate. Check its filters, and that not every weight is 0."


def _outcomes(checks: Sequence[Check], result: Result) -> list[dict[str, Any]]:
    outcomes = []
    for table, rules in by_table(checks).items():
        own = result.monitored if table in MONITORED_TABLES else result
        if own and own.dates:
            dates: list[Any] = own.dates  # [None] without a date column
            champions = dict.fromkeys(dates, own.models[0])
            outcomes += run_checks(rules, own.options, [own.tables[table]], dates, champions, own.references)
    return outcomes
