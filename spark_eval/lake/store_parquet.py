"""Parquet tables in a folder: `table/evaluation=NAME/eval_date=DATE/`."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import date

from pyspark.sql import DataFrame, SparkSession

from spark_eval.lake.store_folder import ANY_TABLE, Folder, literal
from spark_eval.lake.store_format import Scope, concurrently, no_rows, require_our_columns
from spark_eval.lake.store_session import replacing_partitions
from spark_eval.tables import PARTITION_COLUMNS, STORED_TABLES, ddl

# Completion is recorded in `runs`, so a marker file in each folder would only cost time.
_NO_SUCCESS_FILE = {"mapreduce.fileoutputcommitter.marksuccessfuljobs": "false"}


class ParquetFolders:
    def __init__(self, spark: SparkSession, root: str) -> None:
        self._spark = spark
        self._folder = Folder(spark, root)

    def verify(self) -> None:
        if self._folder.is_known_absent():
            return
        self._folder.refuse_any(f"{ANY_TABLE}/_delta_log", 'its tables need format = "delta", as {} shows')
        self._folder.require_our_layout(ANY_TABLE)
        if not self._folder.files("runs"):
            self._folder.require_room()
            # With no `runs` to vouch for them, these are a killed first run's files or somebody else's.
            samples = {file.split("/")[-4]: file for file in self._folder.files(ANY_TABLE)}
            concurrently(lambda table: self._verify_file(table, samples[table]), samples)

    def _verify_file(self, table: str, file: str) -> None:
        reader = self._spark.read.option("basePath", self._folder.path(table))
        frame = self._folder.load(reader.format("parquet"), literal("/".join(file.split("/")[-4:])))
        if frame is not None:
            as_text = frame.withColumn("evaluation", frame["evaluation"].cast("string"))
            require_our_columns(as_text, table, self._folder.path(table))

    def read(self, table: str, name: str | None) -> DataFrame | None:
        # The schema stops Spark from taking a name such as NaN for a number.
        reader = self._spark.read.format("parquet").schema(ddl(STORED_TABLES[table]))
        # A file that vanishes belongs to a date which an overlapping run has withdrawn.
        reader = reader.options(basePath=self._folder.path(table), ignoreMissingFiles=True)
        return self._folder.load(reader, f"{table}/evaluation={literal(name) if name else '*'}")

    def create_missing(self) -> None:
        """Writing creates a table."""

    def withdraw_runs(self, scope: Scope) -> None:
        if self._stored("runs", scope.name, scope.dates):
            self.replace("runs", scope, no_rows(self._spark, "runs"), [])

    def replace(self, table: str, scope: Scope, rows: DataFrame, filled: Sequence[date]) -> None:
        # With no rows at all, one date gets a file that has only the schema, so the table stays readable.
        written = filled or scope.dates[:1]
        # The tables are written side by side, so all of them must see the same committer.
        with replacing_partitions(self._spark) if len(scope.dates) > 1 else nullcontext():
            if len(written) == 1:
                self._overwrite(table, scope.name, written[0], rows)
            else:
                writer = rows.write.options(partitionOverwriteMode="dynamic", **_NO_SUCCESS_FILE)
                writer.parquet(self._folder.path(table), "overwrite", [*PARTITION_COLUMNS])
            stale = self._stored(table, scope.name, sorted(set(scope.dates) - set(written)))
            concurrently(lambda day: self._clear(table, scope.name, day), stale)

    def _overwrite(self, table: str, name: str, day: date, rows: DataFrame) -> None:
        writer = rows.drop(*PARTITION_COLUMNS).write.options(**_NO_SUCCESS_FILE)
        writer.parquet(self._folder.path(_partition(table, name, day)), mode="overwrite")

    def _clear(self, table: str, name: str, day: date) -> None:
        if self._folder.has_hadoop:
            self._folder.delete(_partition(table, name, day))
        else:
            self._overwrite(table, name, day, no_rows(self._spark, table))

    def _stored(self, table: str, name: str, dates: Sequence[date]) -> list[date]:
        """Those of `dates` that have files."""
        if not dates:
            return []
        files = self._folder.files(_partition(table, name, "{" + ",".join(map(str, dates)) + "}"))
        folders = {file.split("/")[-2] for file in files}
        return [day for day in dates if f"eval_date={day}" in folders]


def _partition(table: str, name: str, day: date | str) -> str:
    return f"{table}/evaluation={name}/eval_date={day}"
