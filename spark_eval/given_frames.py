"""The frames that `evaluate` is given, as Spark DataFrames."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from spark_eval.errors import SparkEvalError, first_line
from spark_eval.frames import local_frame
from spark_eval.text.labels import folded

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "DataFrame | pd.DataFrame"

# By the start of the type's full name.
_STEPS = {
    "str": 'Read it first, with spark.read.parquet("...") or spark.table("...").',
    "pyspark.pandas": "Pass frame.to_spark().",
    "polars": "Pass frame.to_pandas().",
    "pyarrow": "Pass table.to_pandas().",
    "": 'Put the columns in one, as in pandas.DataFrame({"label": y, "score": p}).',
}


def spark_frame(given: Any, taker: str, needed: Collection[str]) -> DataFrame:
    """A pandas column that Spark has no type for is left out, unless it is `needed`."""
    kind = f"{type(given).__module__}.{type(given).__name__}".removeprefix("builtins.")
    if hasattr(type(given), "mapInArrow"):
        if given.isStreaming:
            raise SparkEvalError(
                f"{taker} needs all the rows, so it takes no stream. Call it in foreachBatch."
            )
        return given  # type: ignore[no-any-return]
    import pandas as pd

    if not isinstance(given, pd.DataFrame):
        step = next(step for start, step in _STEPS.items() if kind.startswith(start))
        raise SparkEvalError(f"{taker} takes a Spark or pandas DataFrame, not a {kind}. {step}")
    try:
        spark = SparkSession.active()
    except PySparkException:
        raise SparkEvalError(
            "A pandas frame needs a Spark session. Start one first: SparkSession.builder.getOrCreate()."
        ) from None
    levels = [name for name in given.index.names if name is not None and name not in given.columns]
    columns = [*((name, given.index.get_level_values(name)) for name in levels), *given.items()]
    arrays, schema = [], T.StructType()
    for name, values in columns:
        try:
            array = _as_spark_holds_it(pa.array(values, from_pandas=True))
            schema.add(str(name), from_arrow_type(array.type, prefer_timestamp_ntz=True))
            arrays.append(array)
        except (pa.ArrowException, PySparkException, OverflowError, ValueError) as error:
            if folded(str(name)) in map(folded, needed):
                reason = first_line(error)[:200].rstrip(".")
                raise SparkEvalError(
                    f"Spark has no type for the column {str(name)!r}: {reason}. "
                    "Give its values one type, as with astype(str) or pandas.to_numeric."
                ) from None
    return local_frame(spark, pa.table(arrays, schema.names), schema)


def _as_spark_holds_it(array: Any) -> Any:
    """Cast in Arrow. In a file, Spark reads the values first, so `parquet_types` decodes them in SQL."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _as_spark_holds_it(array.cast(kind.value_type))
    if pa.types.is_timestamp(kind):
        return array.cast(pa.timestamp("us", kind.tz), safe=False)
    if pa.types.is_duration(kind):
        return array.cast(pa.duration("us"), safe=False)
    if pa.types.is_float16(kind):
        return pa.array(array.to_numpy(zero_copy_only=False).astype("float32"), from_pandas=True)
    if pa.types.is_decimal256(kind):
        return array.cast(pa.decimal128(kind.precision, kind.scale))  # ValueError past Spark's 38 digits
    if pa.types.is_unsigned_integer(kind):
        return array.cast(pa.decimal128(20) if kind == pa.uint64() else pa.int64())
    return array.cast(pa.string()) if kind in (pa.null(), pa.large_string()) else array
