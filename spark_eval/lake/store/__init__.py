"""The stored tables: replace a run's dates safely, and read complete runs only."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import date
from functools import reduce
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyspark
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Row, SparkSession

from spark_eval.errors import SparkEvalError, first_line, suggestion
from spark_eval.frames import Rows, local_frame
from spark_eval.lake.locations import Output, Source
from spark_eval.lake.secrets import redact
from spark_eval.lake.store.catalog import CatalogTables
from spark_eval.lake.store.delta import DeltaFolders
from spark_eval.lake.store.format import (
    RUN_KEY,
    Scope,
    Storable,
    Tables,
    no_rows,
    not_ours,
    with_all_columns,
)
from spark_eval.lake.store.journal import AMENDABLE
from spark_eval.lake.store.parquet import ParquetFolders
from spark_eval.lake.store.rows import as_frame, prepare
from spark_eval.lake.store.writer import Writer
from spark_eval.tables import FORMAT_VERSION, LEDGERS, STORED_SCHEMAS, arrow_schema, is_check_of
from spark_eval.threads import concurrently


class Store:
    """One output. The monitoring's tables belong to it only if this run `monitors`, or an earlier one did."""

    def __init__(self, spark: SparkSession, output: Output, *, monitors: bool = False) -> None:
        self._spark = spark
        self._output = output
        self._monitors = monitors
        self._verified = False
        self._runs_read: dict[str, tuple[object, list[Row]]] = {}
        self.location = self._redacted(output.path or output.database or "")
        self._tables = _tables_for(spark, output)
        self._writer = Writer(spark, output, self._tables, self.location, self._explaining)

    def verify(self) -> None:
        """Refuse a folder or table that is not ours, or is of a newer format. Writes nothing."""
        with self._explaining():
            if self._monitors or self._has_been_monitored():
                self._tables.names = tuple(STORED_SCHEMAS)
            self._tables.verify()
            for ledger in LEDGERS.keys() & self._tables.names:
                self._require_known_format(ledger)
        self._verified = True

    def require_writable(self) -> None:
        """Refuse, before any work, an output that would not take a run's tables or would not keep them."""
        with self._explaining():
            self._tables.require_writable()

    @property
    def ledgers(self) -> list[str]:
        self._verify_once()
        return [ledger for ledger in LEDGERS if ledger in self._tables.names]

    @contextmanager
    def writing(self, name: str) -> Iterator[None]:
        """Be the only writer of `name`. Waits for another, and may be entered again from inside."""
        self._verify_once()
        with self._writer.holding(name):
            yield

    @contextmanager
    def drafting(self) -> Iterator[str | None]:
        """A folder for `Drafts`, if `replace` takes them. Spark removes it even if Python is killed."""
        if not self._tables.takes_drafts():
            yield None
            return
        with TemporaryDirectory(dir=pyspark.SparkFiles.getRootDirectory()) as folder:
            yield folder

    def replace(self, name: str, dates: Sequence[date], tables: Mapping[str, Storable]) -> None:
        """Leave exactly `tables` for `name` on `dates`, and touch nothing else.

        A date is complete while the ledger among `tables` has its row. That row goes first and comes back
        last, so that a kill leaves the date old, absent or new, and never a mixture that counts as complete.
        """
        if not dates:
            return
        scope, ledger = Scope(name, sorted(set(dates))), _ledger_among(tables)
        own = [*LEDGERS[ledger], "checks", ledger]
        with self.writing(name) if len(self.ledgers) > 1 else nullcontext():
            shared = self._shared_checks(ledger, scope, tables)
            ready = concurrently(
                self._spark, lambda table: prepare(table, scope, {**tables, **shared}[table]), own
            )
            self._writer.replace(
                ledger, scope, dict(zip(own, ready, strict=True)), shares_checks=bool(shared)
            )

    def amend(self, name: str, dates: Sequence[date], tables: Mapping[str, Storable]) -> None:
        """Replace the rows of a ledger, and of `checks` if given, on complete dates. Run ids stay."""
        if not dates:
            return
        scope, ledger = Scope(name, sorted(set(dates))), _ledger_among(tables)
        with self.writing(name):
            tables = {**tables, **self._shared_checks(ledger, scope, tables)}
            prepared = {table: prepare(table, scope, frame) for table, frame in tables.items()}
            stored = self.read(ledger, name).where(scope.condition)
            amended = as_frame(self._spark, ledger, prepared[ledger][0])
            before, after = (sorted(runs.select(RUN_KEY).collect()) for runs in (stored, amended))
            if before != after or tables.keys() - set(AMENDABLE):
                raise ValueError("An amendment changes `runs` and `checks` of the runs that are stored")
            self._writer.amend(scope, prepared)

    def read(self, table: str, name: str | None = None) -> DataFrame:
        """The rows of complete runs, of one evaluation or of all."""
        if table not in STORED_SCHEMAS:
            raise SparkEvalError(f"There is no table {table!r}. {suggestion(table, STORED_SCHEMAS)}")
        ledgers = [ledger for ledger in self.ledgers if table in ("checks", *LEDGERS[ledger])]
        rows = self._rows(table, name)
        if ledgers:
            rows = rows.join(self._runs(ledgers, name).select(RUN_KEY).hint("broadcast"), RUN_KEY, "semi")
        return rows.selectExpr(*(f"`{column}`" for column in STORED_SCHEMAS[table]))

    def runs(self, name: str, ledger: str = "runs") -> list[Row]:
        """A file is never changed, so the same files are read once. Iceberg does not name its files."""
        frame = self.read(ledger, name)
        key = name, frozenset(frame.inputFiles())
        if not key[1] or ledger not in self._runs_read or self._runs_read[ledger][0] != key:
            self._runs_read[ledger] = key, frame.collect()
        return self._runs_read[ledger][1]

    def names(self) -> list[str]:
        """The evaluations that have a complete run."""
        return sorted(
            {row.evaluation for row in self._runs(self.ledgers, None).select("evaluation").collect()}
        )

    def _runs(self, ledgers: Sequence[str], name: str | None) -> DataFrame:
        return reduce(lambda left, right: left.unionByName(right), (self._rows(own, name) for own in ledgers))

    def _shared_checks(self, ledger: str, scope: Scope, tables: Mapping[str, Storable]) -> dict[str, Rows]:
        """`checks` with the other ledger's rows, which lie in the same partitions. Empty if it has none."""
        if "checks" not in tables or len(self.ledgers) < 2:
            return {}
        others = self.read("checks", scope.name).where(f"{scope.condition} AND NOT {is_check_of(ledger)}")
        schema, own = STORED_SCHEMAS["checks"], tables["checks"]
        kept = pa.Table.from_pylist([row.asDict() for row in others.collect()], arrow_schema(schema))
        if not len(kept):
            return {}
        if isinstance(own, pa.Table):
            return {"checks": pa.concat_tables([kept, own.select(list(schema))])}
        return {
            "checks": as_frame(self._spark, "checks", own).unionByName(local_frame(self._spark, kept, schema))
        }

    def _has_been_monitored(self) -> bool:
        try:
            return self._tables.has("monitor_runs")
        except Exception:
            self._tables.verify()  # which says better what is wrong
            raise

    def _rows(self, table: str, name: str | None) -> DataFrame:
        rows = self._tables.read(table, name) if table in self._tables.names else None
        rows = no_rows(self._spark, table) if rows is None else with_all_columns(rows, table)
        if table in AMENDABLE and (journal := self._writer.journal()) and (pending := journal.pending(name)):
            rows = pending.applied_to(table, rows)
        return rows if name is None else rows.where(rows["evaluation"] == name)

    def _verify_once(self) -> None:
        if not self._verified:
            self.verify()

    def _require_known_format(self, ledger: str) -> None:
        runs = self._tables.read(ledger, None)
        if runs is None:
            return
        unknown = runs.where(f"format_version IS NULL OR format_version > {FORMAT_VERSION}")
        versions = {row.format_version for row in unknown.select("format_version").coalesce(8).collect()}
        if None in versions:
            raise not_ours(self.location, f"spark_eval did not write its `{ledger}` table")
        if versions:
            raise SparkEvalError(
                f"The tables in {self.location} have format version {max(versions)}, and this spark_eval "
                f"knows only up to {FORMAT_VERSION}. Upgrade spark_eval, or choose another output."
            )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """For steps that change no rows: whatever Spark refuses there is a fault of the configuration."""
        try:
            yield
        except SparkEvalError as error:
            raise SparkEvalError(*map(self._redacted, error.problems)) from None
        except Exception as error:
            if not (isinstance(error, PySparkException) or hasattr(error, "java_exception")):
                raise
            cause = first_line(getattr(error, "java_exception", error))
            raise SparkEvalError(
                f"Cannot keep {self._output.format or 'the'} tables in {self.location}: "
                f"{self._redacted(cause)}\n"
                "Check the output's spelling and permissions, and Spark's jars and settings for it."
            ) from None

    def _redacted(self, text: str) -> str:
        return redact(text, [Source(path=self._output.folder)])


def _ledger_among(tables: Mapping[str, Storable]) -> str:
    return next((ledger for ledger in LEDGERS if ledger in tables), "runs")


def _tables_for(spark: SparkSession, output: Output) -> Tables:
    if output.path:
        return (DeltaFolders if output.format == "delta" else ParquetFolders)(spark, output.path)
    return CatalogTables(spark, output)
