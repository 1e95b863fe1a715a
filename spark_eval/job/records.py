"""The rows of a ledger and of `checks`, and the other tables of one run as they are stored."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import date, datetime, timezone
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import functions as F

from spark_eval.job.config import Config
from spark_eval.job.guards import source_identity
from spark_eval.job.inputs import Inputs
from spark_eval.job.stored_runs import OK, Provenance, StoredRun, StoredRuns
from spark_eval.lake.secrets import safe_source
from spark_eval.lake.store.drafts import Drafts, write_drafts
from spark_eval.lake.store.format import Storable
from spark_eval.monitoring.checks import Outcome
from spark_eval.monitoring.used import to_json
from spark_eval.result import Result
from spark_eval.tables import FORMAT_VERSION, STORED_SCHEMAS, arrow_schema
from spark_eval.version import __version__


def new_runs(config: Config, inputs: Inputs, result: Result, started_at: datetime) -> StoredRuns:
    """Before their checks are judged."""
    source = safe_source(config.input)
    identity = source_identity(inputs.scores.sparkSession, config.input)
    shared = {
        "evaluation": config.name,
        "run_id": uuid4().hex,
        "status": OK,
        "source": source.path or source.table or source.format,
        "config": config.to_json(),
        "version": __version__,
        "format_version": FORMAT_VERSION,
        "started_at": started_at,
        "finished_at": datetime.now(timezone.utc),
        "rows_undated": result.rows_undated,
    }

    def run_of(day: date) -> StoredRun:
        events = inputs.events.events_within(day) if inputs.events else None
        marks = inputs.marks(day)
        provenance = Provenance(
            identity, config.name_from, marks["scores"], marks["labels"], result.fingerprints[day], events
        )
        if pooled := [str(own) for own, rows in result.audits[day].rows_by_date.items() if rows]:
            provenance = Provenance(
                identity, config.name_from, rows=provenance.rows, span=[pooled[0], pooled[-1]]
            )
        own = {"eval_date": day, "positive_label": result.positive_labels.get(day)}
        own["reference"] = to_json(result.references.get(day))
        return StoredRun(shared | own | asdict(result.audits[day]) | {"provenance": provenance.to_json()})

    return {day: run_of(day) for day in result.dates if day}


def verdict_tables(ledger: str, runs: StoredRuns, outcomes: Iterable[Outcome]) -> dict[str, pa.Table]:
    """The ledger's rows, and the part of `checks` that belongs to them."""
    checks = [runs[row["eval_date"]].row | row for row in outcomes if row["eval_date"] in runs]
    rows = {"checks": checks, ledger: [run.row for run in runs.values()]}
    return {table: pa.Table.from_pylist(rows[table], arrow_schema(STORED_SCHEMAS[table])) for table in rows}


def result_tables(result: Result, runs: StoredRuns, drafts: str | None) -> dict[str, Storable]:
    """Large ones are written to the folder `drafts`, if there is one."""
    run = next(iter(runs.values())).row
    stamps = {key: run[key] for key in ("evaluation", "run_id")}

    def storable(table: str) -> Storable:
        if drafts and not result.tables.is_small(table):

            def write(batches: Iterable[pa.RecordBatch]) -> Iterable[tuple[date, str]]:
                return write_drafts(
                    drafts, table, (_stamped(pa.Table.from_batches([own]), stamps) for own in batches)
                )

            files, empty = (
                result.tables.gather(table, write),
                arrow_schema(STORED_SCHEMAS[table]).empty_table(),
            )
            return Drafts(stamps["evaluation"], files) if files else empty
        rows = result.tables.rows(table)
        if isinstance(rows, pa.Table):
            return _stamped(rows, stamps)
        return rows.withColumns({key: F.lit(value) for key, value in stamps.items()})

    return {table: storable(table) for table in result.tables}


def _stamped(rows: pa.Table, stamps: dict[str, str]) -> pa.Table:
    for key, value in stamps.items():
        rows = rows.append_column(key, pa.repeat(value, len(rows)))
    return rows
