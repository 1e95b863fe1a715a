"""Check the user's schema and narrow their frame to fixed column names."""

from datetime import date
from functools import reduce
from operator import and_

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_eval.errors import Problems, SparkEvalError, first_line
from spark_eval.options import Options
from spark_eval.predictions.columns import TEXT_TYPES, Found, find_column
from spark_eval.predictions.dates import day_column
from spark_eval.predictions.layout import Layout
from spark_eval.predictions.score_columns import describe_scores, numeric, score_column, wrong_type

_DATES = (T.DateType, T.TimestampType, T.TimestampNTZType)


def canonical_frame(
    frame: DataFrame,
    options: Options,
    *,
    day: Column | None = None,
    stamp: date | None = None,
    excluded: Column | None = None,
) -> tuple[DataFrame, Layout]:
    """Only what the options need, in the cheapest form for the trip to Python."""
    problems = Problems()
    columns: dict[str, Column] = {}
    if not options.label:
        problems.append("`label` is required: name the column that holds the true class.")
    found = {}
    simple = [("label", "label", options.label), ("prediction", "prediction", options.prediction)]
    simple += [("model", "model", options.model)]
    simple += [(f"slice_{at}", "slice", name) for at, name in enumerate(options.slice_columns)]
    simple += [(f"id_{at}", "id", name) for at, name in enumerate(options.id)]
    for alias, role, name in simple:
        with problems.caught():
            if name:
                found[alias] = find_column(frame, name, role)
                columns[alias] = _simple(found[alias], name, role)
    with problems.caught():
        if options.weight:
            weight = find_column(frame, options.weight, "weight")
            columns["weight"] = numeric(weight.column, weight.type, options.weight, "weight")
    for outcome, expression in (options.value.expressions if options.value else {}).items():
        with problems.caught():
            columns[f"money_{outcome}"] = _money(frame, outcome, expression)
    with problems.caught():
        if options.date:
            columns |= _date_columns(frame, options, options.date, day)
    scores = []
    for name in options.score_columns:
        with problems.caught():
            scores.append(score_column(frame, name, options))
    if len(scores) == len(options.score_columns):
        with problems.caught():
            units = [columns.get(name, F.lit(None).cast("string")) for name in ("date", "model")]
            described, classes = describe_scores(frame, options, scores, found.get("label"), units, stamp)
    problems.raise_any()

    for at, score in enumerate(scores):
        columns |= {f"score_{at}{suffix}": column for suffix, column in score.columns.items()}
    if excluded is not None:
        columns["excluded"] = F.coalesce(excluded, F.lit(False))
    if options.id:
        ids = [columns[f"id_{at}"] for at in range(len(options.id))]
        unit = [columns[name] for name in ("date", "model") if name in columns]
        columns["key_hash"] = F.when(reduce(and_, (key.isNotNull() for key in ids)), F.xxhash64(*unit, *ids))
    if classes.assumed and isinstance(found["label"].type, T.BooleanType):
        columns["label"] = columns["label"].cast("byte")
    slot_columns = set()
    if any(score.form == "vector" for score in scores):
        if "prediction" in found and isinstance(found["prediction"].type, T.NumericType):
            slot_columns.add("prediction")
        if found["label"].is_indexed:
            slot_columns.add("label")
    narrowed = frame.select([column.alias(alias) for alias, column in columns.items()])
    return narrowed, Layout(options, described, classes, stamp, frozenset(slot_columns))


def _simple(found: Found, name: str, role: str) -> Column:
    if isinstance(found.type, (*TEXT_TYPES, T.NullType)):
        return found.column.cast("string")
    allowed = (T.NumericType, T.BooleanType) + (() if role in ("label", "prediction") else _DATES)
    if isinstance(found.type, allowed) or (role == "id" and isinstance(found.type, T.BinaryType)):
        return found.column
    raise wrong_type(name, role, found.type, "text, a number or a boolean")


def _money(frame: DataFrame, outcome: str, expression: str) -> Column:
    try:
        column = F.expr(expression)
        # In a filter Spark refuses what is not one value per row, such as sum(clv) or explode(offers).
        kind = frame.where(column.isNull()).select(column).schema[0].dataType
    except (AnalysisException, ParseException) as error:
        raise SparkEvalError(f"`value.{outcome}` is not a valid expression: {first_line(error)}") from None
    return numeric(column, kind, expression, f"`value.{outcome}`")


def _date_columns(frame: DataFrame, options: Options, name: str, day: Column | None) -> dict[str, Column]:
    raw = find_column(frame, name, "date")
    if day is None:
        day = day_column(frame, name, timezone=options.timezone, date_format=options.date_format)
    if isinstance(raw.type, _DATES):
        return {"date": day}
    return {"date": day, "unread_date": F.when(day.isNull(), raw.column.cast("string"))}
