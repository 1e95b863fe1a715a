"""What kind of Spark a session is, and small tables as its DataFrames."""

from typing import TYPE_CHECKING, TypeAlias

import pyspark
from pyspark.sql import DataFrame, SparkSession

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


def local_frame(spark: SparkSession, table: "pa.Table", schema: Schema) -> DataFrame:
    """A table of the driver's as a DataFrame. Spark 4 filters and collects a small one without a job."""
    if not len(table):
        return empty_frame(spark, schema)
    if not pyspark.__version__.startswith("3."):
        return spark.createDataFrame(table, ddl(schema))
    if is_connect(spark):
        rows = [tuple(row.values()) for row in table.to_pylist()]
        return spark.createDataFrame(rows, ddl(schema)).limit(len(rows))
    # Otherwise each action would start Python workers.
    with borrowed(spark, "spark.sql.execution.arrow.pyspark.enabled", "true"):
        return spark.createDataFrame(table.to_pandas(), ddl(schema))


def empty_frame(spark: SparkSession, schema: Schema) -> DataFrame:
    # In SQL, because createDataFrame would start Python workers to produce nothing.
    columns = ", ".join(f"CAST(NULL AS {kind}) AS `{name}`" for name, kind in schema.items())
    return spark.sql(f"SELECT {columns} WHERE false")
