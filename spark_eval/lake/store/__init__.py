"""The stored tables: replace a run's dates safely, and read complete runs only."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from spark_eval.errors import SparkEvalError, suggestion
from spark_eval.frames import Rows
from spark_eval.lake.locations import Output, Source
from spark_eval.lake.secrets import redact
from spark_eval.lake.store.catalog import CatalogTables
from spark_eval.lake.store.delta import DeltaFolders
from spark_eval.lake.store.format import RUN_KEY, Scope, Tables, concurrently, no_rows, not_ours
from spark_eval.lake.store.journal import AMENDABLE
from spark_eval.lake.store.parquet import ParquetFolders
from spark_eval.lake.store.rows import prepare
from spark_eval.lake.store.writer import Writer
from spark_eval.tables import FORMAT_VERSION, STORED_TABLES


class Store:
    def __init__(self, spark: SparkSession, output: Output) -> None:
        self._spark = spark
        self._output = output
        self._verified = False
        self._runs_read: dict[tuple[str, frozenset[str]], list[Row]] = {}
        self.location = self._redacted(output.path or output.database or "")
        self._tables = _tables_for(spark, output)
        self._writer = Writer(spark, output, self._tables, self.location, self._explaining)

    def verify(self) -> None:
        """Refuse a folder or table that is not ours, or is of a newer format. Writes nothing."""
        with self._explaining():
            self._tables.verify()
            self._require_known_format()
        self._verified = True

    @contextmanager
    def writing(self, name: str) -> Iterator[None]:
        """Be the only writer of `name`. Waits for another, and may be entered again from inside."""
        self._verify_once()
        with self._writer.holding(name):
            yield

    def replace(self, name: str, dates: Sequence[date], tables: Mapping[str, Rows]) -> None:
        """Leave exactly `tables` for `name` on `dates`, and touch nothing else.

        A date is complete while `runs` has its row. That row goes first and comes back last, so that a
        kill at any point leaves the date old, absent or new, and never a mixture that counts as complete.
        """
        if not dates:
            return
        scope = Scope(name, sorted(set(dates)))
        self._verify_once()
        ready = concurrently(lambda table: prepare(self._spark, table, scope, tables[table]), STORED_TABLES)
        self._writer.replace(scope, dict(zip(STORED_TABLES, ready, strict=True)))

    def amend(self, name: str, dates: Sequence[date], tables: Mapping[str, Rows]) -> None:
        """Replace the rows of `runs`, and of `checks` if given, on complete dates. Each keeps its run_id."""
        if not dates:
            return
        scope = Scope(name, sorted(set(dates)))
        prepared = {table: prepare(self._spark, table, scope, frame) for table, frame in tables.items()}
        with self.writing(name):
            stored = self.read("runs", name).where(scope.condition)
            before, after = (sorted(runs.select(RUN_KEY).collect()) for runs in (stored, prepared["runs"][0]))
            if before != after or tables.keys() - set(AMENDABLE):
                raise ValueError("An amendment changes `runs` and `checks` of the runs that are stored")
            self._writer.amend(scope, prepared)

    def read(self, table: str, name: str | None = None) -> DataFrame:
        """The rows of complete runs, of one evaluation or of all."""
        if table not in STORED_TABLES:
            raise SparkEvalError(f"There is no table {table!r}. {suggestion(table, STORED_TABLES)}")
        self._verify_once()
        rows = self._rows(table, name)
        if table != "runs":
            rows = rows.join(self._rows("runs", name).select(RUN_KEY).hint("broadcast"), RUN_KEY, "semi")
        return rows.selectExpr(*(f"`{column}`" for column in STORED_TABLES[table]))

    def runs(self, name: str) -> list[Row]:
        """A file is never changed, so the same files are read once. Iceberg does not name its files."""
        frame = self.read("runs", name)
        key = name, frozenset(frame.inputFiles())
        if not key[1] or key not in self._runs_read:
            self._runs_read = {key: frame.collect()}
        return self._runs_read[key]

    def names(self) -> list[str]:
        """The evaluations that have a complete run."""
        return sorted({row.evaluation for row in self.read("runs").select("evaluation").collect()})

    def _rows(self, table: str, name: str | None) -> DataFrame:
        rows = self._tables.read(table, name)
        if rows is None:
            rows = no_rows(self._spark, table)
        if lacking := STORED_TABLES[table].keys() - set(rows.columns):
            rows = rows.withColumns({key: F.lit(None).cast(STORED_TABLES[table][key]) for key in lacking})
        if table in AMENDABLE and (journal := self._writer.journal()) and (pending := journal.pending(name)):
            rows = pending.applied_to(table, rows)
        return rows if name is None else rows.where(rows["evaluation"] == name)

    def _verify_once(self) -> None:
        if not self._verified:
            self.verify()

    def _require_known_format(self) -> None:
        runs = self._tables.read("runs", None)
        if runs is None:
            return
        unknown = runs.where(f"format_version IS NULL OR format_version > {FORMAT_VERSION}")
        versions = {row.format_version for row in unknown.select("format_version").coalesce(8).collect()}
        if None in versions:
            raise not_ours(self.location, "spark_eval did not write its `runs` table")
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
            cause = str(getattr(error, "java_exception", error)).strip().partition("\n")[0]
            raise SparkEvalError(
                f"Cannot keep {self._output.format} tables in {self.location}: {self._redacted(cause)}\n"
                "Check the output's spelling and permissions, and Spark's jars and settings for it."
            ) from None

    def _redacted(self, text: str) -> str:
        return redact(text, [Source(path=self._output.path)])


def _tables_for(spark: SparkSession, output: Output) -> Tables:
    if output.path:
        return (DeltaFolders if output.format == "delta" else ParquetFolders)(spark, output.path)
    return CatalogTables(spark, output.database or "", output.format)
