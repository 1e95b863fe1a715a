"""What kind of Spark a session is, and small tables as its DataFrames."""

from typing import Any

import pyarrow as pa
import pyspark
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from spark_eval.tables import Schema, ddl


def is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


def is_local(master: str) -> bool:
    return master.partition("[")[0] == "local"


def local_frame(spark: SparkSession, table: pa.Table, schema: Schema) -> DataFrame:
    """A local relation, which is filtered and collected without a job."""
    if not pyspark.__version__.startswith("3."):
        return spark.createDataFrame(table, ddl(schema))
    if is_connect(spark) or not len(table):
        rows = [tuple(row.values()) for row in table.to_pylist()]
        return spark.createDataFrame(rows, ddl(schema)).limit(len(rows))
    # Spark 3.5 takes this path only under a session setting; the other starts Python workers for each action.
    session: Any = spark
    frame: DataFrame = session._create_from_pandas_with_arrow(
        table.to_pandas(), from_arrow_schema(table.schema), "UTC"
    )
    return frame
