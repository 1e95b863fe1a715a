"""The stored tables of one evaluation, as a summary or a page reads them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date

import pyarrow as pa
from pyspark.sql import DataFrame

from spark_eval.frames import local_frame
from spark_eval.job.request import Request
from spark_eval.job.schedule import in_words
from spark_eval.job.stored_runs import read_runs
from spark_eval.lake.store import Store
from spark_eval.report.fetch import matches
from spark_eval.tables import LEDGERS, STORED_SCHEMAS, arrow_schema, is_check_of

log = logging.getLogger("spark_eval")


def current_ledgers(store: Store, name: str) -> list[str]:
    """Monitoring that has been switched off would lead every summary for good."""
    if len(store.ledgers) < 2:
        return store.ledgers
    runs = [run for ledger in store.ledgers for run in read_runs(store, name, ledger).values()]
    latest = max(runs, key=lambda run: run.row["finished_at"])
    return store.ledgers if "reference" in latest.config else ["runs"]


class StoredTables(Mapping[str, DataFrame]):
    """Of each ledger that has any, the requested dates that answer the same question as their newest.

    Opening a table lists a file for each date, so only those that are asked for are opened.
    """

    def __init__(
        self, store: Store, name: str, ledgers: Iterable[str], request: Request | None = None
    ) -> None:
        self._store, self._name, self._opened = store, name, dict[str, DataFrame]()
        self._runs = {ledger: read_runs(store, name, ledger) for ledger in ledgers}
        self.stored_dates = {day for runs in self._runs.values() for day in runs}
        self._kept: dict[str, list[date]] = {}
        for ledger, runs in self._runs.items():
            if days := sorted(day for day in runs if not request or request.holds(day)):
                self._kept[ledger] = [day for day in days if runs[day].meaning == runs[days[-1]].meaning]
            if others := set(days).difference(self._kept.get(ledger, ())):
                log.warning("Left out %s: its settings gave the figures another meaning.", in_words(others))
        self._ledgers_of = defaultdict(list)
        for ledger in self._kept:
            for table in (*LEDGERS[ledger], "checks", ledger):
                self._ledgers_of[table].append(ledger)

    def __getitem__(self, table: str) -> DataFrame:
        if table not in self:
            raise KeyError(table)
        if table not in self._opened:
            self._opened[table] = self._open(table)
        return self._opened[table]

    def _open(self, table: str) -> DataFrame:
        if table in LEDGERS:  # which has been read already
            schema, rows = STORED_SCHEMAS[table], [self._runs[table][day].row for day in self._kept[table]]
            spark = self[LEDGERS[table][0]].sparkSession
            return local_frame(spark, pa.Table.from_pylist(rows, arrow_schema(schema)), schema)

        def own_rows(ledger: str) -> str:
            kept = self._kept[ledger]
            dates = "true" if len(kept) == len(self._runs[ledger]) else matches(eval_date=kept)
            return f"{dates} AND {is_check_of(ledger)}" if table == "checks" else dates

        return self._store.read(table, self._name).where(" OR ".join(map(own_rows, self._ledgers_of[table])))

    def __contains__(self, table: object) -> bool:
        return table in self._ledgers_of

    def __iter__(self) -> Iterator[str]:
        return iter(self._ledgers_of)

    def __len__(self) -> int:
        return len(self._ledgers_of)
