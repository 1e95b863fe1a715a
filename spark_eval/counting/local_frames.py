"""Small tables as DataFrames."""

import pyarrow as pa
import pyspark
from pyspark.sql import DataFrame, SparkSession

from spark_eval.tables import Schema, ddl


def local_frame(spark: SparkSession, table: pa.Table, schema: Schema) -> DataFrame:
    """On Spark 4 this is a local relation, which is filtered and collected without a job."""
    if pyspark.__version__.startswith("3."):
        rows = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
        return spark.createDataFrame(rows, ddl(schema))
    return spark.createDataFrame(table, ddl(schema))
