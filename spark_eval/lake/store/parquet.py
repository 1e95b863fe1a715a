"""Parquet tables in a folder: `table/evaluation=NAME/eval_date=DATE/`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import date
from io import BytesIO
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from spark_eval.borrowing import borrowed, own_setting
from spark_eval.frames import is_local
from spark_eval.lake.file_system import literal
from spark_eval.lake.store.drafts import Drafts, contents
from spark_eval.lake.store.folder import NO_SUCCESS_FILE, FolderTables, any_of
from spark_eval.lake.store.format import Scope, Storable, no_rows, require_our_columns
from spark_eval.lake.store.rows import as_frame
from spark_eval.tables import ADDED_COLUMNS, PARTITION_COLUMNS, STORED_SCHEMAS, arrow_schema, ddl
from spark_eval.threads import concurrently

# Spark takes a table's schema from a file of this name, and otherwise from whichever data file comes first.
_SCHEMA_FILE = "_common_metadata"
_CLOUD_CLASSES = "org.apache.spark.internal.io.cloud."
_RENAMING_COMMITTER = {
    "spark.sql.sources.commitProtocolClass": (
        "org.apache.spark.sql.execution.datasources.SQLHadoopMapReduceCommitProtocol"
    ),
    "spark.sql.parquet.output.committer.class": "org.apache.parquet.hadoop.ParquetOutputCommitter",
}


@contextmanager
def staging_partitions(spark: SparkSession) -> Iterator[None]:
    """For an overwrite that replaces just the partitions that get rows, from a staging folder of its own.

    The S3A committers cannot do that, and an append through them disturbs other runs on the table.
    """
    with ExitStack() as stack:
        users = [own_setting(spark, key) for key in _RENAMING_COMMITTER]
        if any(name and name.startswith(_CLOUD_CLASSES) for name in users):
            for key, value in _RENAMING_COMMITTER.items():
                stack.enter_context(borrowed(spark, key, value))
        yield


class ParquetFolders(FolderTables):
    format = "parquet"

    def verify(self) -> None:
        if self._folder.is_known_absent():
            return
        tables = any_of(self.names)
        self._folder.refuse_any(f"{tables}/_delta_log", 'its tables need format = "delta", as {} shows')
        self._folder.require_our_layout(tables)
        has_schema_file = self._folder.has_hadoop and not self.is_outdated()
        if not has_schema_file and not self._folder.files("runs"):
            self._folder.require_room(self.names)
            # With no `runs` to vouch for them, these are a killed first run's files or somebody else's.
            files = set(self._folder.files(f"{tables}/evaluation=*")) - set(self._nested_files(tables))
            samples = {file.split("/")[-4]: file for file in sorted(files)}
            concurrently(self._spark, lambda table: self._verify_file(table, samples[table]), samples)

    def _verify_file(self, table: str, file: str) -> None:
        reader = self._spark.read.option("basePath", self._folder.path(table))
        frame = self._folder.load(reader.format("parquet"), literal("/".join(file.split("/")[-4:])))
        if frame is not None:
            as_text = frame.withColumn("evaluation", frame["evaluation"].cast("string"))
            require_our_columns(as_text, table, self._folder.path(table))

    def read(self, table: str, name: str | None) -> DataFrame | None:
        # The schema stops Spark from taking a name such as NaN for a number.
        reader = self._spark.read.format("parquet").schema(ddl(STORED_SCHEMAS[table]))
        # A file that vanishes belongs to a date which an overlapping run has withdrawn.
        reader = reader.options(basePath=self._folder.path(table), ignoreMissingFiles=True)
        folders = f"{table}/evaluation={literal(name) if name else '*'}"
        try:
            return self._folder.load(reader, folders)
        except Exception:
            if not self._nested_files(table):
                raise
        return self._folder.load(reader, f"{folders}/eval_date=*/*.parquet")

    def is_outdated(self) -> bool:
        return self._folder.is_known_absent(f"runs/{_SCHEMA_FILE}")

    def nested_dates(self) -> set[tuple[str, date]]:
        keys = (
            [part.partition("=")[2] for part in file.split("/")[-4:-2]]
            for file in self._nested_files(any_of(self.names))
        )
        return {(name, date.fromisoformat(day)) for name, day in keys}

    def upgrade(self) -> None:
        for folder in {"/".join(file.split("/")[-5:-1]) for file in self._nested_files(any_of(self.names))}:
            self._folder.clear(folder)
        for table in ADDED_COLUMNS:
            own = {
                name: kind for name, kind in STORED_SCHEMAS[table].items() if name not in PARTITION_COLUMNS
            }
            content = BytesIO()
            pq.write_metadata(arrow_schema(own), content)
            if self._folder.is_known_absent(f"{table}/{_SCHEMA_FILE}"):
                self._folder.create(f"{table}/{_SCHEMA_FILE}", content.getvalue())

    def _nested_files(self, tables: str) -> list[str]:
        return self._folder.files(f"{tables}/evaluation=*/eval_date=*/eval_date=*/*.parquet")

    def takes_drafts(self) -> bool:
        return bool(self._folder.on_disk) and is_local(str(self._spark.sparkContext.master))

    def withdraw(self, ledger: str, scope: Scope) -> None:
        # That `monitor_runs` exists tells other runs that the output is monitored, even after a kill.
        if self._stored(ledger, scope.name, scope.dates) or (ledger != "runs" and not self.has(ledger)):
            self.replace(ledger, scope, arrow_schema(STORED_SCHEMAS[ledger]).empty_table(), [])

    def replace(self, table: str, scope: Scope, rows: Storable, filled: Sequence[date]) -> None:
        # With no rows at all, one date gets a file that has only the schema, so the table stays readable.
        written = filled or scope.dates[:1]
        # The tables are written side by side, so all of them must see the same committer.
        with staging_partitions(self._spark) if len(scope.dates) > 1 else nullcontext():
            if isinstance(rows, pa.Table | Drafts) and self._folder.has_hadoop:
                for day in written:
                    self._clear(table, scope.name, day)
                    for content in contents(table, rows, day):
                        file = f"{_partition(table, scope.name, day)}/part-00000-{uuid4()}.snappy.parquet"
                        self._folder.create(file, content)
            elif len(written) == 1:
                self._overwrite(table, scope.name, written[0], as_frame(self._spark, table, rows))
            else:
                writer = as_frame(self._spark, table, rows).write.options(
                    partitionOverwriteMode="dynamic", **NO_SUCCESS_FILE
                )
                writer.parquet(self._folder.path(table), "overwrite", [*PARTITION_COLUMNS])
            stale = self._stored(table, scope.name, sorted(set(scope.dates) - set(written)))
            concurrently(self._spark, lambda day: self._clear(table, scope.name, day), stale)

    def _overwrite(self, table: str, name: str, day: date, rows: DataFrame) -> None:
        writer = rows.drop(*PARTITION_COLUMNS).write.options(**NO_SUCCESS_FILE)
        writer.parquet(self._folder.path(_partition(table, name, day)), mode="overwrite")

    def _clear(self, table: str, name: str, day: date) -> None:
        if self._folder.has_hadoop:
            self._folder.clear(_partition(table, name, day))
        else:
            self._overwrite(table, name, day, no_rows(self._spark, table))

    def _stored(self, table: str, name: str, dates: Sequence[date]) -> list[date]:
        """Those of `dates` that have files."""
        if not dates:
            return []
        files = self._folder.files(_partition(table, name, any_of([str(day) for day in dates])))
        folders = {file.split("/")[-2] for file in files}
        return [day for day in dates if f"eval_date={day}" in folders]


def _partition(table: str, name: str, day: date | str) -> str:
    return f"{table}/evaluation={name}/eval_date={day}"
