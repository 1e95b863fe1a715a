"""What the log of a Delta or Iceberg table says about its files, without reading a row."""

from collections.abc import Iterator
from typing import NamedTuple

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from spark_eval.lake.file_system import absolute
from spark_eval.lake.locations import Source
from spark_eval.text.columns import DATE_TYPES, find_column, quoted


class File(NamedTuple):
    uri: str
    # The lowest and highest value of the date column, as text, where they are known.
    bounds: tuple[str, str] | None = None


def last_change_within_files(spark: SparkSession, source: Source) -> str:
    """The version of the last Delta commit that changed rows and left their files in place."""
    table = source.table or f"delta.{quoted(absolute(spark, source.path or ''))}"
    commits = spark.sql(f"DESCRIBE HISTORY {table}").select("version", "operation", "operationMetrics")
    for version, operation, metrics in sorted(commits.collect(), key=lambda commit: -commit[0]):
        vectors = {count for name, count in (metrics or {}).items() if "DeletionVectors" in name}
        if operation == "RESTORE" or vectors - {"0"}:
            return str(version)
    return ""


def iceberg_files(spark: SparkSession, source: Source, date_column: str | None) -> Iterator[File]:
    name = source.table or source.path or ""
    files = spark.read.load(f"{name}#files", "iceberg") if "/" in name else spark.read.table(f"{name}.files")
    low = high = F.lit(None)
    if date_column:
        bounds = f"readable_metrics.{date_column}"
        ends = [find_column(files, f"{bounds}.{end}_bound", "date") for end in ("lower", "upper")]
        # Bounds of text are cut short, and those of a file of deletes describe no rows.
        if isinstance(ends[0].type, DATE_TYPES):
            low, high = (F.when(F.col("content") == 0, end.column.cast("string")) for end in ends)
    for uri, lowest, highest in files.select("file_path", low, high).collect():
        yield File(uri, (lowest, highest) if lowest and highest else None)
