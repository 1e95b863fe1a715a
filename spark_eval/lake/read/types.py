"""Give text columns their real types where SQL uses them. As text, '0.5' > 0 is false and '9' > '10' true."""

from collections.abc import Collection, Sequence
from itertools import islice, product

import numpy as np
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_eval.errors import SparkEvalError, first_line, listed
from spark_eval.lake.read.sql import Uses
from spark_eval.read_errors import refusal
from spark_eval.text.columns import quoted
from spark_eval.text.dates import SAMPLE_ROWS, day_of_text, find_order, looks_like_date
from spark_eval.text.labels import FLAGS, NOT_KNOWN, folded
from spark_eval.text.numbers import number_sql, read_numbers
from spark_eval.text.partitions import partition_values

_MOST_ATTEMPTS = 32


def filter_rows(frame: DataFrame, where: str, untyped: Collection[str]) -> DataFrame:
    """The filter sees the `untyped` columns with their real types, and they stay text in the result."""
    typed = _typed_columns(frame, [where], untyped, condition=True)
    saved = {name: f"_spark_eval_text_{at}" for at, name in enumerate(typed)}
    try:
        if not typed:
            filtered = frame.where(where)
        else:
            both = frame.withColumns({alias: F.col(quoted(name)) for name, alias in saved.items()})
            restored = [F.col(quoted(saved.get(name, name))).alias(name) for name in frame.columns]
            filtered = _replaced(both, typed).where(where).select(restored)
        _analyse(filtered)
    except AnalysisException as error:
        raise SparkEvalError(
            f"`where` is not a valid SQL condition: {first_line(error)} "
            "Put text in 'single quotes' and unusual column names in `backticks`."
        ) from None
    return filtered


def with_real_types(
    frame: DataFrame, expressions: Sequence[str], untyped: Collection[str], keep_text: Collection[str]
) -> DataFrame:
    """Ready the `untyped` columns for `expressions`, but for those whose folded names are in `keep_text`."""
    uses = Uses(expressions)
    for name in untyped:
        if folded(name) in keep_text and uses.with_whole_number(name):
            sample = _sample(frame, name)
            fractions = [
                text for text, number in zip(sample, _numbers(sample), strict=True) if number % 1 > 0
            ]
            if fractions:
                raise SparkEvalError(
                    f"`value` computes with the column {name!r}, which stays text because it also names "
                    f"slices or rows. SQL would take {listed(fractions, 1)} for a whole number: "
                    f"write CAST({quoted(name)} AS DOUBLE)."
                )
    free = [name for name in untyped if folded(name) not in keep_text]
    return _replaced(frame, _typed_columns(frame, expressions, free, condition=False))


def _analyse(frame: DataFrame) -> None:
    """Spark Connect checks a query only when asked for a schema that it does not know yet."""
    _ = frame.select(F.lit(1)).schema


def _replaced(frame: DataFrame, typed: dict[str, Column]) -> DataFrame:
    return frame.withColumns(typed) if typed else frame


def _typed_columns(
    frame: DataFrame, expressions: Sequence[str], untyped: Collection[str], *, condition: bool
) -> dict[str, Column]:
    """A flag can be a boolean or a number, so take the first choice of types that the SQL is valid for."""
    uses = Uses(expressions)
    readings = {name: _readings(frame, name, uses) for name in untyped if folded(name) in uses.names}
    readings = {name: columns for name, columns in readings.items() if columns}
    choices = [
        dict(zip(readings, one, strict=True)) for one in islice(product(*readings.values()), _MOST_ATTEMPTS)
    ]
    for choice in choices if len(choices) > 1 else ():
        try:
            typed = _replaced(frame, choice)
            _analyse(typed.where(*expressions) if condition else typed.selectExpr(*expressions))
        except AnalysisException:
            continue
        return choice
    return choices[0]


def _readings(frame: DataFrame, name: str, uses: Uses) -> list[Column]:
    """What the column may be, likeliest first; nothing if it is text. Its first values decide."""
    if uses.as_text(name):
        if uses.as_number(name):
            raise SparkEvalError(
                f"The SQL uses the column {name!r} both as text and as a number. Write "
                f"try_cast({quoted(name)} AS DOUBLE) for the number. To leave out NA, use IS NOT NULL."
            )
        return []
    text, sample = F.col(quoted(name)), _sample(frame, name)
    if not sample:
        return [F.lit(None)]
    numeric = _most(~np.isnan(_numbers(sample)))
    dated = _most([looks_like_date(value) for value in sample])
    flag = _most([value.lower() in FLAGS for value in sample])
    if uses.only_for_null(name):
        return [F.when(_is_known(text), text)] if numeric or dated or flag else []
    if dated and (uses.as_date(name) or not numeric):
        return _dates(frame, name, sample)
    numbers = []
    if numeric or uses.as_number(name):
        kind = "a number, without a lone thousands separator"
        numbers.append(_or_refuse(F.expr(number_sql(quoted(name), sample)), name, kind))
    if not flag:
        return numbers
    is_true = F.lower(text).isin([word for word, bit in FLAGS.items() if bit == "1"])
    boolean = _or_refuse(F.when(F.lower(text).isin(*FLAGS), is_true), name, "true or false")
    return [*numbers, boolean] if numeric else [boolean, boolean.cast("double")]


def _is_known(text: Column) -> Column:
    return ~F.lower(F.trim(text)).isin(*NOT_KNOWN)


def _sample(frame: DataFrame, name: str) -> list[str]:
    text = F.col(quoted(name))
    known = frame.select(text).where(_is_known(text))
    return partition_values(frame.inputFiles(), name) or [row[0] for row in known.head(SAMPLE_ROWS)]


def _numbers(sample: list[str]) -> np.typing.NDArray[np.float64]:
    return read_numbers(pa.array(sample, pa.string())).values


def _most(flags: Sequence[bool] | np.typing.NDArray[np.bool_]) -> bool:
    return bool(2 * sum(flags) > len(flags))


def _dates(frame: DataFrame, name: str, sample: list[str]) -> list[Column]:
    text = F.col(quoted(name))
    fix = f"Give the pattern in the SQL, as in to_date({quoted(name)}, 'dd/MM/yyyy')."
    timed = [value for value in sample if ":" in value]
    if not timed:
        order = find_order(frame, name, text, f"The column {name!r}", fix)
        return [_or_refuse(day_of_text(text, order), name, "a date")]
    if others := [value for value in timed if value[4:5] != "-"]:  # ISO times compare rightly as text
        raise SparkEvalError(
            f"SQL cannot compare {listed(others, 1)} in the column {name!r} as a time. {fix}"
        )
    return []


def _or_refuse(parsed: Column, name: str, kind: str) -> Column:
    text = F.col(quoted(name))
    message = f"`where` or `value` needs each value of the column {name!r} to be {kind}."
    fault = refusal(message, " Correct or empty the cell that is not.", value=text)
    return F.coalesce(parsed, F.when(_is_known(text), fault))
