"""How many scores a row holds, or for which classes. One pass takes only dates that agree on it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from datetime import date
from statistics import mode
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_type

from spark_eval.errors import SparkEvalError
from spark_eval.predictions.canonical import Canonical
from spark_eval.predictions.classes import too_many_classes
from spark_eval.predictions.coding import shown_values
from spark_eval.predictions.layout import Cohort
from spark_eval.predictions.score_columns import ScoreSource
from spark_eval.predictions.score_text import PROBED_ROWS
from spark_eval.text.labels import LabelKeys, in_order, tidy_label

Dates = list[date | None]


class DatesDifferError(Exception):
    """The dates must be read in these groups, since their scores mean different things."""

    def __init__(self, groups: list[Dates]) -> None:
        self.groups = groups


def require_alike(shapes: Mapping[date | None, Hashable]) -> None:
    """A date whose shape is None has no scores to go by, and fits in with any."""
    groups: dict[Hashable, Dates] = defaultdict(list)
    for day in sorted(shapes, key=str):
        groups[shapes[day]].append(day)
    blank = groups.pop(None, [])
    if len(groups) > 1:
        first, *others = groups.values()
        raise DatesDifferError([first + blank, *others])


def first_length(frame: DataFrame, score: ScoreSource, expected: int, *, is_by_date: bool = False) -> int:
    """Of an array or vector; 0 if no row has one. An odd row among the first is for the audit to report."""
    assert score.length is not None
    if score.slots and not is_by_date:
        return score.slots
    first = frame.select(score.length.alias("slots")).where("slots > 0").head(PROBED_ROWS)
    lengths = [int(row.slots) for row in first]
    return mode(lengths) if lengths else expected


def require_one_shape(canonical: Canonical) -> Dates:
    """A scan for when the first rows have proved a poor guide. Returns the dates."""
    frame, scores, day = canonical.dated_rows, canonical.scores, canonical.columns["date"]
    parts = [part for score in scores for part in (score.text_form, score.length) if part is not None]
    shape = F.concat_ws(" ", *(part.cast("string") for part in parts))
    counts: dict[date | None, Counter[str]] = defaultdict(Counter)
    for found, written, rows in frame.groupBy(day, shape).count().collect():
        counts[found].update({written: rows} if written not in ("", "-1") else {})
    # With its odd rows in a date's shape, they cannot be the first rows of a date that has none.
    scored = {found: own for found, own in counts.items() if own}
    shapes = {found: (max(sorted(own), key=own.__getitem__), frozenset(own)) for found, own in scored.items()}
    require_alike(dict.fromkeys(counts) | shapes)
    return list(counts)


def model_name(value: Any, kind: T.DataType, timezone: str) -> str | None:
    """A collected value of the `model` column, as a cohort spells it."""
    if value is None or isinstance(value, str):
        return value
    value = value.astimezone(ZoneInfo("UTC")) if isinstance(kind, T.TimestampType) else value
    return str(shown_values(pa.array([value], to_arrow_type(kind)), timezone)[0].as_py())


def map_classes(canonical: Canonical) -> tuple[tuple[str, ...], dict[Cohort, set[str]]]:
    """Every key of the map, and those of each date and model. Declaring `classes` spares this scan."""
    frame, options, score = canonical.dated_rows, canonical.options, canonical.leading_score
    day = canonical.columns.get("date", F.lit(canonical.stamp).cast("date"))
    model = canonical.columns.get("model", F.lit(None).cast("string"))
    keyed = frame.select(day.alias("date"), model.alias("model"), score.columns["_keys"].alias("keys"))
    pairs = keyed.select("date", "model", F.explode_outer("keys").alias("key")).distinct()
    most = options.max_classes + 1
    rows = pairs.groupBy("date", "model").agg(F.slice(F.collect_list("key"), 1, most)).collect()
    model_type = keyed.schema["model"].dataType
    spellings: dict[Cohort, set[str]] = {}
    by_date: dict[date | None, set[frozenset[str]]] = defaultdict(set)
    for found, name, keys in rows:
        own = {tidy_label(str(key)) for key in keys} - {""}
        spellings[found, model_name(name, model_type, options.timezone)] = own
        by_date[found] |= {frozenset(own)} if own else set()
    require_alike({found: frozenset(own) or None for found, own in by_date.items()})

    subject = f"The score column {score.name!r}"
    if any(len(own) >= most for own in spellings.values()):
        raise SparkEvalError(too_many_classes(options, f"{subject} has"))
    every = sorted(set().union(*spellings.values()), reverse=True)
    loose = LabelKeys(also_declared=every)
    names = {loose(spelling): spelling for spelling in every}
    by_cohort = {cohort: {names[loose(spelling)] for spelling in own} for cohort, own in spellings.items()}
    if len(names) > 2 and any(len(own) == 2 for own in by_cohort.values()):
        raise SparkEvalError(
            f"{subject} has two classes for some models, which is a binary problem, and more for others. "
            "Evaluate them apart, each with a `where` of its own."
        )
    if len(names) == 1:
        raise SparkEvalError(
            f"{subject} has scores for one class only. Give a score for each class, or this class's score "
            "as a number. If it is always the predicted one of two, list both in `classes`."
        )
    return tuple(in_order(names.values())), by_cohort
