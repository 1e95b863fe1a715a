"""What kind of Spark a session is, and small tables as its DataFrames."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import pyspark
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from spark_eval.borrowing import borrowed
from spark_eval.tables import Schema, ddl

if TYPE_CHECKING:
    import pyarrow as pa  # A job loads it while the JVM starts.

# A table that is small enough is on the driver.
Rows: TypeAlias = "DataFrame | pa.Table"


def is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


def is_local(master: str) -> bool:
    return master.partition("[")[0] == "local"


def columns_of(rows: Rows) -> Callable[[str], Any]:
    """Names a column in a filter of these rows, wherever they are."""
    import pyarrow as pa
    import pyarrow.compute as pc

    column: Callable[[str], Any] = pc.field if isinstance(rows, pa.Table) else F.expr
    return column


def as_dicts(rows: Rows) -> list[dict[str, Any]]:
    import pyarrow as pa

    return rows.to_pylist() if isinstance(rows, pa.Table) else [row.asDict() for row in rows.collect()]


def refresh_table(spark: SparkSession, name: str) -> None:
    """Raises unless `name` is a table's. A serverless platform refuses, and remembers no files anyway."""
    try:
        spark.catalog.refreshTable(name)
    except PySparkException as error:
        if "NOT_SUPPORTED" not in str(error):
            raise
        _ = spark.table(name).schema


def local_frame(spark: SparkSession, table: "pa.Table", schema: Schema | StructType) -> DataFrame:
    """A table of the driver's as a DataFrame. Spark 4 filters and collects a small one without a job."""
    if not len(table):
        return empty_frame(spark, schema) if isinstance(schema, dict) else spark.createDataFrame([], schema)
    types = ddl(schema) if isinstance(schema, dict) else schema
    takes_arrow = not pyspark.__version__.startswith("3.")
    if is_connect(spark):
        if takes_arrow:
            return spark.createDataFrame(table, types)
        rows = [tuple(row.values()) for row in table.to_pylist()]
        return spark.createDataFrame(rows, types).limit(len(table))
    with (
        # Planning a query goes through a local relation row by row, so a larger table stays in batches.
        borrowed(spark, "spark.sql.execution.arrow.localRelationThreshold", "2m"),
        # Otherwise each action on Spark 3.5 would start Python workers.
        borrowed(spark, "spark.sql.execution.arrow.pyspark.enabled", "true"),
    ):
        return spark.createDataFrame(
            table if takes_arrow else table.to_pandas(integer_object_nulls=True), types
        )


def empty_frame(spark: SparkSession, schema: Schema) -> DataFrame:
    # In SQL, because createDataFrame would start Python workers to produce nothing.
    columns = ", ".join(f"CAST(NULL AS {kind}) AS `{name}`" for name, kind in schema.items())
    return spark.sql(f"SELECT {columns} WHERE false")
