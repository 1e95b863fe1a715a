"""Parquet types that pandas and pyarrow write and Spark refuses: read as plain ones, then decoded in SQL."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

# Only Spark's slower reader hands over the bytes of a type that it does not know.
_ROW_READER = frozenset({("spark.sql.parquet.enableVectorizedReader", "false")})
_WIDENED = {
    pa.uint8(): T.ShortType(),
    pa.uint16(): T.IntegerType(),
    pa.uint32(): T.LongType(),
    pa.uint64(): T.DecimalType(20, 0),
}


class Reading(NamedTuple):
    stored: T.DataType  # what to ask Spark's reader for
    decode: Callable[[Column], Column] | None = None
    settings: frozenset[tuple[str, str]] = frozenset()  # what the session needs for it

    def decoded(self, column: Column) -> Column:
        return self.decode(column) if self.decode else column


def reading_of(kind: pa.DataType, *, int96: bool) -> Reading:
    """`int96` says that the file has Hive's timestamps, which Arrow shows as nanoseconds too."""
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name == "arrow.uuid":
        return Reading(T.BinaryType(), settings=_ROW_READER)
    if isinstance(kind, pa.BaseExtensionType):
        return reading_of(kind.storage_type, int96=int96)
    if pa.types.is_dictionary(kind):
        return reading_of(kind.value_type, int96=int96)
    if pa.types.is_struct(kind):
        return _struct({field.name: reading_of(field.type, int96=int96) for field in kind})
    if pa.types.is_map(kind):
        key, item = (reading_of(part, int96=int96) for part in (kind.key_type, kind.item_type))
        return Reading(T.MapType(key.stored, item.stored), settings=key.settings | item.settings)
    if pa.types.is_nested(kind):
        return _list(reading_of(kind.value_type, int96=int96))
    if pa.types.is_timestamp(kind):
        return _timestamp(kind, int96=int96)
    return _scalar(kind)


def _scalar(kind: pa.DataType) -> Reading:
    if pa.types.is_float16(kind):
        return Reading(T.BinaryType(), _from_half, _ROW_READER)
    if pa.types.is_time(kind):
        return Reading(T.LongType() if kind.bit_width == 64 else T.IntegerType(), settings=_ROW_READER)
    if pa.types.is_duration(kind):
        return Reading(T.LongType())
    if pa.types.is_null(kind):
        return Reading(T.IntegerType(), lambda _: F.lit(None))
    if pa.types.is_decimal(kind):
        return Reading(T.DecimalType(min(kind.precision, 38), min(kind.scale, 38)))
    if "string" in str(kind) or "binary" in str(kind):  # plain, large, of a fixed size, or a view
        return Reading(T.StringType() if "string" in str(kind) else T.BinaryType())
    return Reading(T.DateType() if pa.types.is_date(kind) else _WIDENED.get(kind) or from_arrow_type(kind))


def _timestamp(kind: pa.TimestampType, *, int96: bool) -> Reading:
    if kind.unit != "ns" or int96:
        return Reading(T.TimestampType() if kind.tz or int96 else T.TimestampNTZType())

    def decode(nanos: Column) -> Column:
        micros = F.call_function("div", nanos - F.pmod(nanos, F.lit(1000)), F.lit(1000))
        if kind.tz:
            return F.timestamp_micros(micros)
        return F.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'") + F.expr("INTERVAL '0.000001' SECOND") * micros

    return Reading(T.LongType(), decode, frozenset({("spark.sql.legacy.parquet.nanosAsLong", "true")}))


def _from_half(stored: Column) -> Column:
    swapped = F.conv(F.hex(stored), 16, 10).cast("int")  # the low byte comes first
    high, low = swapped % 256, F.shiftright(swapped, 8)
    exponent, fraction = F.shiftright(high, 2) % 32, high % 4 * 256 + low
    size = (
        F.when(exponent == 0, fraction * 2.0**-24)
        .when(exponent < 31, (fraction + 1024) * F.pow(F.lit(2), exponent - 25))
        .when(fraction == 0, float("inf"))
        .when(fraction > 0, float("nan"))
    )
    return F.when(high < 128, size).otherwise(-size).cast("float")


def _struct(fields: dict[str, Reading]) -> Reading:
    def decode(column: Column) -> Column:
        parts = [field.decoded(column[name]).alias(name) for name, field in fields.items()]
        return F.when(column.isNotNull(), F.struct(*parts))

    return Reading(
        T.StructType([T.StructField(name, field.stored) for name, field in fields.items()]),
        decode if any(field.decode for field in fields.values()) else None,
        frozenset().union(*(field.settings for field in fields.values())),
    )


def _list(element: Reading) -> Reading:
    if not element.settings >= _ROW_READER:
        decode = element.decode and (lambda column: F.transform(column, element.decoded))
        return Reading(T.ArrayType(element.stored), decode, element.settings)
    # Asked for a list, Spark checks the element's type. Asked for the groups that store it, it does not.
    entry = T.StructType([T.StructField(name, element.stored) for name in ("element", "item")])
    return Reading(
        T.StructType([T.StructField("list", T.ArrayType(entry))]),
        lambda column: F.transform(
            column["list"], lambda one: element.decoded(F.coalesce(one["element"], one["item"]))
        ),
        element.settings,
    )
