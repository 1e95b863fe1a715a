"""What a catalog or a table's log says about a source, without reading a row."""

import logging
import os.path
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DateType, TimestampNTZType, TimestampType

from spark_eval.errors import first_line
from spark_eval.lake.locations import Source
from spark_eval.lake.read.formats import FILE_FORMATS, table_format
from spark_eval.lake.read.listing import described, hadoop_settings
from spark_eval.text.columns import find_column, quoted

log = logging.getLogger("spark_eval")

PLAIN_FILES, DELTA, ICEBERG = "files", "delta", "iceberg"
_SCHEME = re.compile(r"[\w+.-]+:")


class File(NamedTuple):
    uri: str
    # The lowest and highest value of the date column, as text, where they are known.
    bounds: tuple[str, str] | None = None


class TableLog(NamedTuple):
    kind: str = ""
    version: str = ""  # of the last commit that changed rows and left their files in place
    files: tuple[File, ...] = ()  # where a DataFrame cannot name them


def read_log(spark: SparkSession, source: Source, date_column: str | None, *, in_full: bool) -> TableLog:
    """Without `in_full`, only the kind."""
    try:
        kind = _kind(spark, source)
        if in_full and kind == DELTA:
            return TableLog(kind, _last_change_within_files(spark, source))
        # Options can choose a branch or a snapshot.
        if in_full and kind == ICEBERG and not source.options:
            return TableLog(kind, files=tuple(_iceberg_files(spark, source, date_column)))
    except Exception as error:
        # Opening the source says what is wrong with it. If nothing is, its rows are compared instead.
        log.debug("The files of a source cannot be listed: %s", first_line(error))
        return TableLog()
    return TableLog(kind)


def absolute(spark: SparkSession, path: str) -> str:
    """One spelling for each place."""
    if hasattr(spark, "_jvm") and not _SCHEME.match(path):
        java: Any = spark._jvm
        hadoop = java.org.apache.hadoop.fs
        default = hadoop.FileSystem.get(hadoop_settings(spark, {}))
        path = default.makeQualified(hadoop.Path(path)).toString()
    return os.path.realpath(path.removeprefix("file:")) if path.startswith("file:") else path.rstrip("/")


def _kind(spark: SparkSession, source: Source) -> str:
    kind = source.format
    if source.table:
        # A long-lived session remembers a table's files. This also proves that the text is a name.
        spark.catalog.refreshTable(source.table)
        kind = described(spark, source.table).get("Provider")
    elif source.path and not kind:
        kind = table_format(spark, source.path, source.options, None) or PLAIN_FILES
    kind = (kind or "").lower()
    return PLAIN_FILES if kind in (*FILE_FORMATS, "hive") else kind


def _last_change_within_files(spark: SparkSession, source: Source) -> str:
    table = source.table or f"delta.{quoted(absolute(spark, source.path or ''))}"
    commits = spark.sql(f"DESCRIBE HISTORY {table}").select("version", "operation", "operationMetrics")
    for version, operation, metrics in sorted(commits.collect(), key=lambda commit: -commit[0]):
        vectors = {count for name, count in (metrics or {}).items() if "DeletionVectors" in name}
        if operation == "RESTORE" or vectors - {"0"}:
            return str(version)
    return ""


def _iceberg_files(spark: SparkSession, source: Source, date_column: str | None) -> Iterator[File]:
    name = source.table or source.path or ""
    files = spark.read.load(f"{name}#files", ICEBERG) if "/" in name else spark.read.table(f"{name}.files")
    low = high = F.lit(None)
    if date_column:
        bounds = f"readable_metrics.{date_column}"
        ends = [find_column(files, f"{bounds}.{end}_bound", "date") for end in ("lower", "upper")]
        # Bounds of text are cut short, and those of a file of deletes describe no rows.
        if isinstance(ends[0].type, DateType | TimestampType | TimestampNTZType):
            low, high = (F.when(F.col("content") == 0, end.column.cast("string")) for end in ends)
    for uri, lowest, highest in files.select("file_path", low, high).collect():
        yield File(uri, (lowest, highest) if lowest and highest else None)
