"""Every change to the stored tables, made by one writer of a name at a time."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from datetime import date
from functools import reduce
from threading import get_ident

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from spark_eval.errors import SparkEvalError, listed
from spark_eval.lake.locations import Output
from spark_eval.lake.store.folder import Folder
from spark_eval.lake.store.format import RUN_KEY, Scope, Storable, Tables, with_all_columns
from spark_eval.lake.store.journal import AMENDABLE, Journal
from spark_eval.lake.store.lease import Lease
from spark_eval.lake.store.lock import locked
from spark_eval.lake.store.rows import prepare
from spark_eval.tables import LEDGERS, PARTITION_COLUMNS, is_check_of
from spark_eval.threads import concurrently

log = logging.getLogger("spark_eval")

Prepared = Mapping[str, tuple[Storable, list[date]]]

# No evaluation has a dot in its name.
_WHOLE_OUTPUT = "whole.output"
# Elsewhere, one of two commits that Delta or Iceberg make in the same instant can replace the other.
_HAS_ATOMIC_COMMITS = re.compile(r"(hdfs|viewfs|abfss?|gs|dbfs):")


class Writer:
    def __init__(
        self,
        spark: SparkSession,
        output: Output,
        tables: Tables,
        place: str,
        explaining: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._spark, self._output, self._tables = spark, output, tables
        self._place, self._explaining = place, explaining
        self._leases: dict[tuple[int, str], Lease | None] = {}
        self._can_lock = True

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        Scope(name, [])  # refuses a name that cannot go into a path
        key = get_ident(), name
        if key in self._leases:
            yield
            return
        self._make_ready()
        lease = None
        try:
            with self._locked(name, f"{name!r} in {self._place}") as lease:
                self._leases[key] = lease
                self._finish_amending(name)
                yield
        finally:
            self._leases.pop(key, None)
            if lease and lease.is_lost:
                # A Spark job that was under way may have landed on top of the successor's rows.
                with self.holding(name), self._committing(name):
                    self._withdraw_mixed(name)

    def replace(self, ledger: str, scope: Scope, prepared: Prepared, *, shares_checks: bool) -> None:
        """If `checks` has rows of the other ledger too, they must never be missing: it is amended."""
        last = {table: prepared[table] for table in ["checks"] * shares_checks + [ledger]}
        others = [table for table in prepared if table not in last]
        with self.holding(scope.name):
            with self._committing(scope.name) as confirm:
                self._tables.withdraw(ledger, scope)
                confirm()
                concurrently(
                    self._spark, lambda table: self._tables.replace(table, scope, *prepared[table]), others
                )
                if not shares_checks:
                    confirm()
                    self._tables.replace(ledger, scope, *prepared[ledger])
            if shares_checks:
                self.amend(scope, last)
        if not self._can_lock:
            self._withdraw_mixed(scope.name)

    def amend(self, scope: Scope, prepared: Prepared) -> None:
        with self.holding(scope.name):
            if journal := self.journal():
                with self._committing(scope.name):
                    journal.record(scope.name, {table: rows for table, (rows, _) in prepared.items()})
                self._finish_amending(scope.name)
            else:
                self._overwrite(scope, prepared)

    def journal(self) -> Journal | None:
        """Delta and Iceberg replace rows in one step, and need none."""
        location = self._tables.format == "parquet" and self._tables.runs_location()
        return Journal(self._spark, Folder(self._spark, f"{location}/_amending")) if location else None

    def _finish_amending(self, name: str) -> None:
        if (journal := self.journal()) and (pending := journal.pending(name)):
            runs = pending.dates.collect()
            scope = Scope(name, sorted(run.eval_date for run in runs))
            self._overwrite(
                scope,
                {table: prepare(table, scope, pending.rows(table)) for table in runs[0].amended},
            )
            journal.clear(name)

    def _overwrite(self, scope: Scope, prepared: Prepared) -> None:
        for table in sorted(prepared, key=AMENDABLE.index):
            with self._committing(scope.name):
                self._tables.replace(table, scope, *prepared[table])

    def _make_ready(self) -> None:
        """Create or upgrade the tables. An upgrade's last step marks it done, so a killed one is redone."""
        with self._explaining():
            self._tables.create_runs()
        if self._tables.is_outdated():
            with self._locked(_WHOLE_OUTPUT, self._place):
                if self._tables.is_outdated():
                    # Format version 1 had no lock.
                    self._withdraw("runs", self._mixed_dates("runs", None) | self._tables.nested_dates())
                    with self._explaining():
                        self._tables.upgrade()

    def _withdraw_mixed(self, name: str) -> None:
        for ledger in LEDGERS.keys() & self._tables.names:
            self._withdraw(ledger, self._mixed_dates(ledger, name))

    def _mixed_dates(self, ledger: str, name: str | None) -> set[tuple[str, date]]:
        """Those that count as complete, and hold rows of more than one run."""
        if (runs := self._tables.read(ledger, name)) is None or runs.isEmpty():
            return set()
        *frames, checks = concurrently(
            self._spark, lambda table: self._tables.read(table, name), [*LEDGERS[ledger], "checks"]
        )
        frames += [
            runs,
            None if checks is None else with_all_columns(checks, "checks").where(is_check_of(ledger)),
        ]
        keys = reduce(
            lambda a, b: a.union(b), (frame.select(RUN_KEY) for frame in frames if frame is not None)
        )
        mixed = keys.groupBy(*PARTITION_COLUMNS).agg((F.min("run_id") != F.max("run_id")).alias("is_mixed"))
        mixed = mixed.where("is_mixed").join(runs, [*PARTITION_COLUMNS], "semi")
        return {(found, day) for found, day, _ in mixed.collect() if name in (None, found)}

    def _withdraw(self, ledger: str, spoilt: set[tuple[str, date]]) -> None:
        dates = defaultdict[str, list[date]](list)
        for name, day in sorted(spoilt):
            dates[name].append(day)
        for name, days in dates.items():
            self._tables.withdraw(ledger, Scope(name, days))
            log.warning(
                "Two runs wrote %r at once, so these dates are withdrawn: %s. Evaluate them again.",
                name,
                listed(days, 50),
            )

    @contextmanager
    def _committing(self, name: str) -> Iterator[Callable[[], None]]:
        """Confirms the locks before and after, and gives the means to do so in between."""
        takes_turns = self._tables.format != "parquet" and not _HAS_ATOMIC_COMMITS.match(self._runs_location)
        with self._locked(_WHOLE_OUTPUT, self._place) if takes_turns else nullcontext() as turn:

            def confirm() -> None:
                for lease in filter(None, (self._leases[get_ident(), name], turn)):
                    lease.confirm()

            confirm()
            yield confirm
            confirm()

    @contextmanager
    def _locked(self, name: str, what: str) -> Iterator[Lease | None]:
        # Inside `runs`, because a database need have no folder, and so that every spelling finds one lock.
        folder = Folder(self._spark, f"{self._runs_location}/_writers")
        with ExitStack() as stack:
            lease = None
            with self._explaining():
                try:
                    lease = stack.enter_context(locked(folder, name, what)) if self._can_lock else None
                except SparkEvalError:
                    raise
                except Exception:
                    # Such a catalog may reach its files by means of its own, and let nobody else.
                    if self._output.path or self._tables.format == "parquet":
                        raise
                    self._can_lock = False
                    log.warning(
                        "Spark cannot write a lock file in %s, so nothing stops two runs of one name from "
                        "overlapping. Give it access, or let the scheduler start one at a time.",
                        self._runs_location,
                    )
            yield lease

    @property
    def _runs_location(self) -> str:
        location = self._tables.runs_location()
        if location is None:
            raise SparkEvalError(
                f"The catalog gives no folder for `runs` in {self._place}. Choose another output."
            )
        return location
