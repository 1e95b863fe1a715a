"""The forms that scores come in, and the classes that they imply."""

import re
from collections import defaultdict
from datetime import UTC, date
from statistics import mode
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_type

from spark_eval.errors import SparkEvalError, listed
from spark_eval.options import Options
from spark_eval.predictions.classes import declare_classes, in_order, label_keys, too_many_classes
from spark_eval.predictions.coding import as_text
from spark_eval.predictions.columns import TEXT_TYPES, Found, find_column
from spark_eval.predictions.labels import tidy_label
from spark_eval.predictions.layout import Classes, ScoreColumn, ScoreForm, Unit


class ScoreSource(NamedTuple):
    name: str
    form: ScoreForm
    is_float: bool
    columns: dict[str, Column]  # by the suffix of their canonical name
    length: Column | None = None


def wrong_type(name: str, role: str, kind: T.DataType, wanted: str) -> SparkEvalError:
    return SparkEvalError(
        f"The {role} column {name!r} has type {kind.simpleString()[:80]}. It must be {wanted}: "
        "name another column, or cast this one."
    )


def numeric(column: Column, kind: T.DataType, name: str, role: str) -> Column:
    """Text stays text: Python parses it faster than Spark does, and can show what it could not read."""
    if isinstance(kind, TEXT_TYPES):
        return column.cast("string")
    if isinstance(kind, T.FloatType | T.IntegralType):
        return column
    if isinstance(kind, T.NumericType | T.BooleanType | T.NullType):
        return column.cast("double")
    raise wrong_type(name, role, kind, "a number")


def score_column(frame: DataFrame, name: str, options: Options) -> ScoreSource:
    found = find_column(frame, name, "score")
    column, kind = found.column, found.type
    if not options.class_scores:
        if isinstance(kind, TEXT_TYPES) and _holds_vectors(frame, column):
            inner = F.regexp_extract(column, r"^\s*\[\s*(.*?)\s*\]\s*$", 1)
            # Where semicolons part the scores, commas are decimal.
            by_semicolon, by_other = F.split(inner, r"\s*;\s*"), F.split(inner, r"\s*[,\s]\s*")
            column = F.when(inner.contains(";"), by_semicolon).otherwise(by_other)
            kind = T.ArrayType(T.StringType())
        if isinstance(kind, T.ArrayType):
            values = _elements(column, kind.elementType, name)
            is_float = isinstance(kind.elementType, T.FloatType)
            return ScoreSource(name, "array", is_float, {"": values}, F.size(column))
        if isinstance(kind, T.MapType):
            parts = {"": _elements(F.map_values(column), kind.valueType, name), "_keys": F.map_keys(column)}
            return ScoreSource(name, "map", isinstance(kind.valueType, T.FloatType), parts)
        if type(kind).__name__ == "VectorUDT":
            # Unlike vector_to_array, this takes NULL vectors and makes no object per row.
            fields = F.unwrap_udt(column)
            parts = {"": fields["values"], "_keys": fields["indices"], "_size": fields["size"]}
            length = F.when(column.isNotNull(), F.coalesce(fields["size"], F.size(fields["values"])))
            return ScoreSource(name, "vector", False, parts, length)
    return ScoreSource(
        name, "number", isinstance(kind, T.FloatType), {"": numeric(column, kind, name, "score")}
    )


def _elements(column: Column, kind: T.DataType, name: str) -> Column:
    if not isinstance(kind, (T.NumericType, *TEXT_TYPES)):
        raise wrong_type(name, "score", T.ArrayType(kind), "made of numbers")
    return column.cast("array<double>") if isinstance(kind, T.DecimalType) else column


def _holds_vectors(frame: DataFrame, column: Column) -> bool:
    first = frame.select(column.alias("text")).where(F.col("text").rlike(r"\d")).head()
    return first is not None and re.match(r"\s*\[", first[0]) is not None


def describe_scores(
    frame: DataFrame,
    options: Options,
    scores: list[ScoreSource],
    label: Found | None,
    units: list[Column],
    stamp: date | None,
) -> tuple[tuple[ScoreColumn, ...], Classes]:
    if len({score.form for score in scores}) > 1:
        raise SparkEvalError(f"The score columns {listed(options.score)} must all have the same form.")
    described = tuple(ScoreColumn(score.name, score.form, score.is_float) for score in scores)
    declared = options.classes or tuple(options.class_scores)
    if not scores or scores[0].form == "number":
        return described, declare_classes(options, declared, single_score=bool(options.score))
    if scores[0].form == "map":
        by_unit = None
        if not declared:
            declared, by_unit = _map_keys(frame, options, scores[0], units, stamp)
        return described, declare_classes(options, declared, single_score=False, by_unit=by_unit)

    slots = len(declared)
    for score in scores:
        slots = _checked_length(frame, score, slots, label)
    names = declared or [str(slot) for slot in range(slots or 2)]
    return described, declare_classes(options, names, single_score=False, assumed=not declared)


def _checked_length(frame: DataFrame, score: ScoreSource, expected: int, label: Found | None) -> int:
    assert score.length is not None
    # An odd row among the first is for the row audit to report.
    first = frame.select(score.length.alias("slots")).where("slots > 0").head(100)
    lengths = [int(row.slots) for row in first]
    slots = expected if expected in lengths or not lengths else mode(lengths)
    holds = f"The score column {score.name!r} holds {slots:,} scores per row"
    if expected and slots != expected:
        raise SparkEvalError(f"{holds}, but there are {expected:,} classes. List one per slot in `classes`.")
    if slots == 1:
        raise SparkEvalError(f"{holds}. Take the number out of it, or give a score for each class.")
    if not expected and slots > 2 and score.form == "vector" and label and not label.is_indexed:
        raise SparkEvalError(
            f"{holds}, and nothing says which is which: StringIndexer orders classes by frequency. "
            "Set `classes` to the labels in slot order, or use the indexed label column."
        )
    return slots


def _map_keys(
    frame: DataFrame, options: Options, score: ScoreSource, units: list[Column], stamp: date | None
) -> tuple[tuple[str, ...], dict[Unit, set[str]]]:
    """Every key of the map, and those of each date and model. Declaring `classes` spares this scan."""
    keyed = frame.select(
        units[0].alias("date"), units[1].alias("model"), score.columns["_keys"].alias("keys")
    )
    pairs = keyed.select("date", "model", F.explode("keys").alias("key")).distinct()
    most = options.max_classes + 1
    rows = pairs.groupBy("date", "model").agg(F.slice(F.collect_list("key"), 1, most)).collect()
    key, model_type = label_keys(options), keyed.schema["model"].dataType
    by_unit: dict[Unit, set[str]] = defaultdict(set)
    names: dict[str, str] = {}
    for day, model, keys in rows:
        if len(keys) == most:
            raise SparkEvalError(too_many_classes(options, f"The score column {score.name!r} has"))
        if model is not None:
            model = model.astimezone(UTC) if isinstance(model_type, T.TimestampType) else model
            model = as_text(pa.array([model], to_arrow_type(model_type)), options.timezone)[0].as_py()
        for spelling in sorted(map(str, keys)):
            if (found := key(spelling)) is not None:
                by_unit[day if options.date else stamp, model].add(found)
                names[found] = min(names.get(found, tidy_label(spelling)), tidy_label(spelling))
    if len(names) > 2 and any(len(keys) == 2 for keys in by_unit.values()):
        raise SparkEvalError(
            f"The map {score.name!r} has two classes on some dates or models, which is a binary problem, and "
            "more on others. Evaluate them apart."
        )
    if len(names) == 1:
        raise SparkEvalError(f"The map {score.name!r} has one key only. Give a score for each class.")
    return tuple(in_order(names.values())) or ("0", "1"), dict(by_unit)
