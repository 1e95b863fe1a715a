"""What kind of source it is. The inventory and the reader both ask, and storage is asked once."""

from functools import cached_property

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from spark_eval.lake.file_system import FileSystem
from spark_eval.lake.locations import Source
from spark_eval.lake.read.formats import FILE_FORMATS, table_format

_DEFAULTS = {
    "timeZone": "UTC",  # of timestamps in partition folders' names
    "parquet.page.verify-checksum.enabled": "true",
}


class Probe:
    def __init__(self, spark: SparkSession, source: Source) -> None:
        self.spark, self.source = spark, source
        self.system = FileSystem(spark, _DEFAULTS | source.options)

    @cached_property
    def described(self) -> dict[str, str]:
        """Spark must have parsed `table` as a name. Parameters fail under Iceberg's and Delta's parsers."""
        try:
            rows = self.spark.sql(f"DESCRIBE TABLE EXTENDED {self.source.table}").collect()
        except AnalysisException:
            return {}  # such as parquet.`folder`
        return {row[0]: row[1].lower() for row in rows}

    @cached_property
    def format(self) -> str | None:
        """As the catalog, the user or a table's log names it."""
        if self.source.table:
            return self.described.get("Provider")
        given = self.source.format and FILE_FORMATS.get(self.source.format.lower(), self.source.format)
        if self.source.path and given in (None, *FILE_FORMATS):
            return table_format(self.system, self.source.path, given) or given
        return given

    @property
    def is_plain_files(self) -> bool:
        return self.format in (*FILE_FORMATS, "hive") or bool(self.source.path and not self.format)
