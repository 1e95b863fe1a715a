"""Parquet, Delta or Iceberg tables in a catalog database."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import dropwhile, takewhile

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from spark_eval.errors import SparkEvalError
from spark_eval.lake.packages import DELTA_CATALOG
from spark_eval.lake.store.delta import DeltaFolders, is_begun_by_another
from spark_eval.lake.store.format import (
    Scope,
    Tables,
    concurrently,
    lacking,
    no_rows,
    not_ours,
    require_our_columns,
)
from spark_eval.lake.store.parquet import replacing_partitions
from spark_eval.tables import ADDED_COLUMNS, PARTITION_COLUMNS, STORED_SCHEMAS, ddl
from spark_eval.text.columns import quoted

_NAME_PART = r"`(?:[^`]|``)+`|[^.`]+"


class CatalogTables(Tables):
    def __init__(self, spark: SparkSession, database: str, format_name: str) -> None:
        if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART}))*", database):
            raise SparkEvalError(f"{database!r} is no database name. Write `database` or `catalog.database`.")
        self._spark = spark
        self._shown = database
        self._parts = [
            part.removeprefix("`").removesuffix("`").replace("``", "`")
            for part in re.findall(_NAME_PART, database)
        ]
        self._database = ".".join(map(quoted, self._parts))
        self._format = format_name
        self._runs_location: str | None = None

    def verify(self) -> None:
        self._verify_catalog()
        concurrently(self._verify_table, self.names)

    def _verify_catalog(self) -> None:
        """A catalog of the wrong kind would accept the tables' definitions, and then fail to fill them."""
        catalog = self._parts[0] if len(self._parts) > 1 else self._spark.catalog.currentCatalog()
        key = f"spark.sql.catalog.{catalog}"
        plugin = (self._spark.conf.get(key, None) or "").lower()
        if catalog != "spark_catalog":
            if not plugin:
                # Some platforms define catalogs elsewhere. This raises if there is no such catalog.
                self._spark.sql(f"SHOW NAMESPACES IN {quoted(catalog)} LIKE ''").collect()
            if "iceberg" in plugin and self._format != "iceberg":
                raise SparkEvalError(
                    f'{catalog!r} is an Iceberg catalog: set format = "iceberg" in [output].'
                )
        elif self._format == "iceberg" and "iceberg" not in plugin:
            raise SparkEvalError(
                f"The database {self._shown!r} is in no Iceberg catalog. Define one in Spark's settings "
                '(spark.sql.catalog.NAME), and set database = "NAME.database" in [output].'
            )
        elif self._format == "delta" and plugin in ("", "builtin"):
            raise SparkEvalError(f"Spark's catalog cannot hold Delta tables. Set {key} to {DELTA_CATALOG}.")

    def _verify_table(self, table: str) -> None:
        frame = self.read(table, None)
        if frame is None:
            return
        place = f"the table {self._shown}.{table}"
        require_our_columns(frame, table, place)
        described = self._describe(table)
        provider = next((row[1].lower() for row in described if row[0] == "Provider"), "none")
        if provider != self._format:
            raise not_ours(place, f"its format is {provider}, and [output] says {self._format}")
        # Overwriting a table that is partitioned otherwise would wipe other dates.
        section = dropwhile(lambda name: name != "# Partition Information", (row[0] for row in described))
        if tuple(takewhile(bool, section))[2:] != PARTITION_COLUMNS:
            raise not_ours(place, "it is not partitioned by evaluation and eval_date")

    def read(self, table: str, name: str | None) -> DataFrame | None:
        if not self.has(table):
            return None
        self._spark.catalog.refreshTable(self._name(table))
        return self._spark.table(self._name(table))

    def create_runs(self) -> None:
        if not self.has("runs"):
            if not self._spark.catalog.databaseExists(self._database):
                self._create_database()
            self._create("runs")

    def runs_location(self) -> str | None:
        if self._runs_location is None and self.has("runs"):
            self._runs_location = next(
                (row[1] for row in self._describe("runs") if row[0] == "Location"), None
            )
        return self._runs_location

    def is_outdated(self) -> bool:
        return bool(self._missing() or lacking(self.read("runs", None), "runs"))

    def upgrade(self) -> None:
        concurrently(self._create, self._missing())
        for table in ADDED_COLUMNS:
            if columns := lacking(self.read(table, None), table):
                self._spark.sql(f"ALTER TABLE {self._name(table)} ADD COLUMNS ({ddl(columns)})")

    def withdraw(self, ledger: str, scope: Scope) -> None:
        # An upgrade withdraws dates while `runs` still lacks some columns.
        columns = self._spark.table(self._name(ledger)).columns
        self.replace(ledger, scope, no_rows(self._spark, ledger).select(columns), [])

    def replace(self, table: str, scope: Scope, rows: DataFrame, filled: Sequence[date]) -> None:
        name = self._name(table)
        if self._format != "parquet":
            rows.writeTo(name).overwrite(F.expr(scope.condition))
            return
        stale = sorted(set(scope.dates) - set(filled))
        if stale:
            partitions = (f"PARTITION (evaluation = '{scope.name}', eval_date = '{day}')" for day in stale)
            self._spark.sql(f"ALTER TABLE {name} DROP IF EXISTS {', '.join(partitions)}")
        if filled:
            by_position = rows.selectExpr(*map(quoted, self._spark.table(name).columns))
            with replacing_partitions(self._spark):
                by_position.write.insertInto(name, overwrite=True)

    def _create_database(self) -> None:
        try:
            self._spark.sql(f"CREATE NAMESPACE IF NOT EXISTS {self._database}")
        except Exception:
            # IF NOT EXISTS does not cover an overlapping run that creates it at the same moment.
            if not self._spark.catalog.databaseExists(self._database):
                raise

    def _create(self, table: str, location_clause: str = "") -> None:
        try:
            self._spark.sql(
                f"CREATE TABLE IF NOT EXISTS {self._name(table)} ({ddl(STORED_SCHEMAS[table])}) "
                f"USING {self._format} PARTITIONED BY ({', '.join(PARTITION_COLUMNS)}) {location_clause}"
            )
        except Exception as error:
            if self.has(table):
                self._verify_table(table)
            elif self._format == "delta" and not location_clause and is_begun_by_another(error):
                # Delta starts its log, then tells the catalog. Another run is in between, or died there.
                folder = self._spark.catalog.getDatabase(self._database).locationUri
                DeltaFolders(self._spark, folder).finish_creating(table)
                escaped = f"{folder}/{table}".replace("\\", "\\\\").replace("'", "\\'")
                self._create(table, f"LOCATION '{escaped}'")
            else:
                raise

    def _describe(self, table: str) -> list[Row]:
        return self._spark.sql(f"DESCRIBE TABLE EXTENDED {self._name(table)}").collect()

    def _missing(self) -> list[str]:
        return [table for table in self.names if not self.has(table)]

    def has(self, table: str) -> bool:
        return self._spark.catalog.tableExists(self._name(table))

    def _name(self, table: str) -> str:
        return f"{self._database}.{quoted(table)}"
