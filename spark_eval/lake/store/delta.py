"""Delta tables in a folder, one subfolder each."""

from collections.abc import Sequence
from datetime import date

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameWriter

from spark_eval.errors import SparkEvalError
from spark_eval.lake.store.folder import FolderTables, any_of
from spark_eval.lake.store.format import (
    Scope,
    Storable,
    lacking,
    no_rows,
    require_our_columns,
)
from spark_eval.lake.store.rows import as_frame
from spark_eval.tables import ADDED_COLUMNS, LEDGERS, PARTITION_COLUMNS
from spark_eval.threads import concurrently

_COMMITS = "_delta_log/*.json"
_BEGUN = (
    "ProtocolChangedException",
    "MetadataChangedException",
    "DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION",
)
_NO_LOG = "it holds files of no Delta output, such as {}"


class DeltaFolders(FolderTables):
    format = "delta"

    def verify(self) -> None:
        # A ledger is created before any file is written. Beside it, files with no log are a killed run's.
        if not self._has_log(any_of(LEDGERS)):
            try:
                self._folder.refuse_any(f"{any_of(self.names)}/[!_.]*", _NO_LOG)
            except SparkEvalError:
                # Another run may have begun since.
                if not self._has_log(any_of(LEDGERS)):
                    raise
            self._folder.require_room(self.names)
        concurrently(self._spark, self._verify_table, self.names)

    def _verify_table(self, table: str) -> None:
        frame = self.read(table, None)
        if frame is None:
            self._folder.require_our_layout(table)
        else:
            require_our_columns(frame, table, self._folder.path(table))

    def read(self, table: str, name: str | None) -> DataFrame | None:
        try:
            return self._load(table)
        except AnalysisException:
            # If there is a log, another run has just begun it, or the fault will come again.
            return self._load(table) if self._has_log(table) else None

    def _load(self, table: str) -> DataFrame:
        frame = self._spark.read.load(self._folder.path(table), "delta")
        _ = frame.schema  # Spark Connect looks at the path only now.
        return frame

    def _has_log(self, table: str) -> bool:
        return bool(self._folder.files(f"{table}/{_COMMITS}"))

    def is_outdated(self) -> bool:
        return bool(lacking(self.read("runs", None), "runs"))

    def upgrade(self) -> None:
        for table in ADDED_COLUMNS:
            self._save(no_rows(self._spark, table).write, table, "append")

    def withdraw(self, ledger: str, scope: Scope) -> None:
        self.replace(ledger, scope, no_rows(self._spark, ledger), [])

    def replace(self, table: str, scope: Scope, rows: Storable, filled: Sequence[date]) -> None:
        frame = as_frame(self._spark, table, rows)
        writer = frame.write.options(replaceWhere=scope.condition, partitionOverwriteMode="static")
        self._save(writer, table, "overwrite")

    def finish_creating(self, table: str) -> None:
        """Make a table of a folder in which a log was begun."""
        if self.read(table, None) is None:
            self._folder.refuse_any(f"{table}/[!_.]*", _NO_LOG)
            self._save(no_rows(self._spark, table).write, table, "ignore")
        self._verify_table(table)

    def _save(self, writer: DataFrameWriter, table: str, mode: str) -> None:
        writer = writer.format("delta").option("mergeSchema", True).mode(mode).partitionBy(*PARTITION_COLUMNS)
        try:
            writer.save(self._folder.path(table))
        except Exception as error:
            if not is_begun_by_another(error):
                raise
            writer.save(self._folder.path(table))


def is_begun_by_another(error: Exception) -> bool:
    """Of two runs that create a table, Delta stops the later one. It may then use the other's table."""
    return any(sign in f"{type(error).__name__} {error}" for sign in _BEGUN)
