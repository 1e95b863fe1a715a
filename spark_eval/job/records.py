"""The nine tables of one run, as they are stored."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.counting.local_frames import local_frame
from spark_eval.job.checks import Outcome
from spark_eval.job.config import Config
from spark_eval.lake.secrets import safe_source
from spark_eval.result import Result
from spark_eval.tables import FORMAT_VERSION, JOB_TABLES, ROW_COUNTS, arrow_schema
from spark_eval.version import __version__

OK, CHECKS_FAILED = "ok", "checks_failed"


def run_tables(
    spark: SparkSession, config: Config, result: Result, outcomes: Sequence[Outcome], started_at: datetime
) -> dict[str, DataFrame]:
    failed = {outcome["eval_date"] for outcome in outcomes if outcome["status"] == "failed"}
    source = safe_source(config.input)
    shared = {
        "source": source.path or source.table or source.format,
        "config": config.to_json(),
        "version": __version__,
        "format_version": FORMAT_VERSION,
        "started_at": started_at,
        "finished_at": datetime.now(UTC),
    }
    runs = [
        {"eval_date": day, "status": CHECKS_FAILED if day in failed else OK}
        | {count: getattr(result.audits[day], count) for count in ROW_COUNTS}
        | shared
        for day in result.dates
    ]
    return {**result.tables, "checks": _frame(spark, "checks", outcomes), "runs": _frame(spark, "runs", runs)}


def _frame(spark: SparkSession, table: str, rows: Sequence[Mapping[str, Any]]) -> DataFrame:
    schema = JOB_TABLES[table]
    return local_frame(spark, pa.Table.from_pylist(list(rows), arrow_schema(schema)), schema)


def as_stored(tables: Mapping[str, DataFrame], name: str) -> dict[str, DataFrame]:
    identity = {"evaluation": F.lit(name), "run_id": F.lit(uuid4().hex)}
    return {table: frame.withColumns(identity) for table, frame in tables.items()}
