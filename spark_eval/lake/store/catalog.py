"""Parquet, Delta or Iceberg tables in a catalog database."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from itertools import dropwhile, takewhile
from urllib.parse import urlsplit

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from spark_eval.borrowing import borrowed
from spark_eval.errors import SparkEvalError
from spark_eval.frames import refresh_table
from spark_eval.lake.file_system import FileSystem, path_of
from spark_eval.lake.locations import Output
from spark_eval.lake.store.database import Database
from spark_eval.lake.store.delta import DeltaFolders, is_begun_by_another
from spark_eval.lake.store.folder import Folder, FolderTables, any_of
from spark_eval.lake.store.format import (
    Scope,
    Storable,
    Tables,
    lacking,
    no_rows,
    not_ours,
    require_our_columns,
)
from spark_eval.lake.store.parquet import ParquetFolders, staging_partitions
from spark_eval.lake.store.rows import as_frame
from spark_eval.tables import ADDED_COLUMNS, PARTITION_COLUMNS, STORED_SCHEMAS, ddl
from spark_eval.text.columns import quoted
from spark_eval.threads import concurrently

# Without it, an overwrite would replace every date.
_DYNAMIC = "spark.sql.sources.partitionOverwriteMode", "dynamic"
# The property of a Parquet table that has yet to be told of the partitions in its location.
_UNFINISHED = "spark_eval.unfinished"


class CatalogTables(Tables):
    def __init__(self, spark: SparkSession, output: Output) -> None:
        self._spark, self._output = spark, output
        self._database = Database(spark, output.database or "")
        self._runs_location: str | None = None

    @cached_property
    def format(self) -> str:
        """As given, else as the tables have it, else the catalog's own."""
        if self._output.format:
            return self._output.format
        native = self._database.native_format
        stored = self._exists("runs") and self._described("runs", "Provider")
        return stored.lower() if stored and stored.lower() in ("parquet", "delta", "iceberg") else native

    @cached_property
    def _location(self) -> str | None:
        given = self._output.location
        place = given and FileSystem(self._spark, {}).qualified(given).rstrip("/")
        if place and not urlsplit(place).scheme:
            raise SparkEvalError(
                "Here `location` needs its scheme, as in s3://BUCKET/FOLDER or file:///FOLDER."
            )
        return place

    def _at_location(self) -> FolderTables | None:
        """What an earlier catalog left there counts as stored, even before this one has taken it up."""
        if not self._location or self.format == "iceberg":
            return None
        tables = (DeltaFolders if self.format == "delta" else ParquetFolders)(self._spark, self._location)
        tables.names = self.names
        return tables

    def verify(self) -> None:
        is_managed = not (
            self._location or (self._database.native_format == "delta" and self._exists("runs"))
        )
        self._database.require_format(self.format, is_managed=is_managed)
        if (left := self._at_location()) and not self._exists("runs"):
            left.verify()
        concurrently(self._spark, self._verify_table, self.names)

    def require_writable(self) -> None:
        if self.format == "parquet":
            with borrowed(self._spark, *_DYNAMIC):
                pass
        stored = self.runs_location()
        if not self._location:
            # A table that is still missing goes to the database's folder, wherever the others are.
            folders = stored, (not stored or self._missing()) and self._database.folder()
            for folder in folders:
                if isinstance(folder, str) and self._database.dies_with_the_cluster(folder):
                    raise SparkEvalError(
                        f"The tables of {self._database.shown} would be kept in {folder}, which is lost with "
                        'this cluster. Set location = "s3://BUCKET/FOLDER" in [output], or pass '
                        "--output-location."
                    )
        elif stored and not _is_same_place(stored, f"{self._location}/runs"):
            raise SparkEvalError(
                f"The tables of {self._database.shown} are already in {stored.removesuffix('/runs')}, and "
                "`location` does not move them. Name that folder, or choose another `database`."
            )
        elif not stored and self.format == "iceberg":
            with suppress(Py4JJavaError, PySparkException):  # Iceberg may reach it by means of its own.
                Folder(self._spark, self._location).refuse_any(
                    f"{any_of(self.names)}/*", "it holds other data, such as {}"
                )

    def _verify_table(self, table: str) -> None:
        frame = self.read(table, None) if self._is_ready(table) else None
        if frame is None:
            return
        place = f"the table {self._database.shown}.{table}"
        require_our_columns(frame, table, place)
        described = self._describe(table)
        provider = next((row[1].lower() for row in described if row[0] == "Provider"), "none")
        if provider != self.format:
            raise not_ours(place, f"its format is {provider}, and [output] says {self.format}")
        # Overwriting a table that is partitioned otherwise would wipe other dates.
        section = dropwhile(lambda name: name != "# Partition Information", (row[0] for row in described))
        if tuple(takewhile(bool, section))[2:] != PARTITION_COLUMNS:
            raise not_ours(place, "it is not partitioned by evaluation and eval_date")

    def read(self, table: str, name: str | None) -> DataFrame | None:
        if not self._is_ready(table):
            left = self._at_location()
            return left.read(table, name) if left else None
        refresh_table(self._spark, self._name(table))
        return self._spark.table(self._name(table))

    def create_runs(self) -> None:
        if not self._is_ready("runs"):
            if not self._database.exists():
                self._database.create()
            self._create("runs")

    def runs_location(self) -> str | None:
        if self._runs_location is None and self._exists("runs"):
            self._runs_location = self._described("runs", "Location")
        return self._runs_location or (f"{self._location}/runs" if self._at_location() else None)

    def is_outdated(self) -> bool:
        return bool(self._missing() or lacking(self.read("runs", None), "runs"))

    def upgrade(self) -> None:
        concurrently(self._spark, self._create, self._missing())
        for table in ADDED_COLUMNS:
            if columns := lacking(self.read(table, None), table):
                self._spark.sql(f"ALTER TABLE {self._name(table)} ADD COLUMNS ({ddl(columns)})")

    def withdraw(self, ledger: str, scope: Scope) -> None:
        # An upgrade withdraws dates while `runs` still lacks some columns.
        columns = self._spark.table(self._name(ledger)).columns
        self.replace(ledger, scope, no_rows(self._spark, ledger).select(columns), [])

    def replace(self, table: str, scope: Scope, rows: Storable, filled: Sequence[date]) -> None:
        name = self._name(table)
        if self.format != "parquet":
            as_frame(self._spark, table, rows).writeTo(name).overwrite(F.expr(scope.condition))
            return
        stale = sorted(set(scope.dates) - set(filled))
        if stale:
            partitions = (f"PARTITION (evaluation = '{scope.name}', eval_date = '{day}')" for day in stale)
            # The files of a table with a location outlive their partition.
            for day in stale if self._location else ():
                folder = Folder(self._spark, str(self._location))
                folder.clear(f"{table}/evaluation={scope.name}/eval_date={day}")
            self._spark.sql(f"ALTER TABLE {name} DROP IF EXISTS {', '.join(partitions)}")
        if filled:
            columns = map(quoted, self._spark.table(name).columns)
            by_position = as_frame(self._spark, table, rows).selectExpr(*columns)
            with borrowed(self._spark, *_DYNAMIC), staging_partitions(self._spark):
                by_position.write.insertInto(name, overwrite=True)

    def _create(self, table: str, root: str | None = None) -> None:
        root = root or self._location
        takes_up = (
            root and self.format == "parquet" and Folder(self._spark, root).files(f"{table}/evaluation=*")
        )
        escaped = f"{root}/{table}".replace("\\", "\\\\").replace("'", "\\'")
        try:
            self._spark.sql(
                f"CREATE TABLE IF NOT EXISTS {self._name(table)} ({ddl(STORED_SCHEMAS[table])}) "
                f"USING {self.format} PARTITIONED BY ({', '.join(PARTITION_COLUMNS)}) "
                + (f"LOCATION '{escaped}'" if root else "")
                + (f" TBLPROPERTIES ('{_UNFINISHED}' = 'true')" if takes_up else "")
            )
        except Exception as error:
            if self._exists(table):
                self._verify_table(table)
            elif self.format == "delta" and not root and is_begun_by_another(error):
                # Delta starts its log, then tells the catalog. Another run is in between, or died there.
                folder = str(self._database.folder())
                DeltaFolders(self._spark, folder).finish_creating(table)
                self._create(table, folder)
            else:
                raise
        if takes_up:
            self._spark.catalog.recoverPartitions(self._name(table))
            self._spark.sql(
                f"ALTER TABLE {self._name(table)} UNSET TBLPROPERTIES IF EXISTS ('{_UNFINISHED}')"
            )

    def _described(self, table: str, key: str) -> str | None:
        return next((row[1] for row in self._describe(table) if row[0] == key), None)

    def _describe(self, table: str) -> list[Row]:
        return self._spark.sql(f"DESCRIBE TABLE EXTENDED {self._name(table)}").collect()

    def _missing(self) -> list[str]:
        return [table for table in self.names if not self._is_ready(table)]

    def has(self, table: str) -> bool:
        return self._exists(table) or bool((left := self._at_location()) and left.has(table))

    def _is_ready(self, table: str) -> bool:
        return self._exists(table) and not (
            self._location and _UNFINISHED in (self._described(table, "Table Properties") or "")
        )

    def _exists(self, table: str) -> bool:
        return self._spark.catalog.tableExists(self._name(table))

    def _name(self, table: str) -> str:
        return f"{self._database.quoted}.{quoted(table)}"


def _is_same_place(one: str, other: str) -> bool:
    """A catalog may add the host that hdfs:///folder leaves out."""
    hosts = {urlsplit(place).netloc for place in (one, other)} - {""}
    return len(hosts) < 2 and path_of(one) == path_of(other)
