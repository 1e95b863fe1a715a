"""Compute and check the rows of a table before anything stored is touched."""

import math
from datetime import date
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.errors import listed
from spark_eval.frames import local_frame
from spark_eval.lake.store.drafts import Drafts
from spark_eval.lake.store.format import Scope, Storable
from spark_eval.tables import PARTITION_COLUMNS, STORED_SCHEMAS

_ROWS_PER_TASK = 1_000_000
# Rows from the driver travel with their task, and a cluster refuses a task of over 128 MB.
_BYTES_SENT_WITH_A_TASK = 64 << 20


def prepare(table: str, scope: Scope, rows: Storable) -> tuple[Storable, list[date]]:
    """The table's rows, laid out to make few files, and the dates that have rows."""
    schema = STORED_SCHEMAS[table]
    if isinstance(rows, Drafts):
        sizes: list[Any] = [{"evaluation": rows.evaluation, "eval_date": day} for day, _ in rows.files]
    elif isinstance(rows, pa.Table):
        rows = rows.select(list(schema))
        sizes = rows.group_by(PARTITION_COLUMNS).aggregate([([], "count_all")]).to_pylist()
    else:
        rows = rows.selectExpr(*(f"CAST(`{name}` AS {kind}) AS `{name}`" for name, kind in schema.items()))
        # The hash has every column computed now, while a failure still costs nothing that is stored.
        counts = F.expr("count(*) AS count_all"), F.expr("max(hash(*))")
        sizes = rows.groupBy(*PARTITION_COLUMNS, F.spark_partition_id()).agg(*counts).collect()
        tasks = math.ceil(sum(size["count_all"] for size in sizes) / _ROWS_PER_TASK)
        if tasks <= 1:
            rows = rows.coalesce(1)
        elif len(sizes) > 2 * (len(scope.dates) + tasks):
            # A date's rows are usually built by one task or two. If not, ranges bring them together.
            order = [f"`{column}`" for column in schema if column not in ("evaluation", "run_id")][:6]
            rows = rows.repartitionByRange(tasks, *order)
    filled = {(size["evaluation"], size["eval_date"]) for size in sizes}
    if outside := filled - {(scope.name, day) for day in scope.dates}:
        raise ValueError(f"`{table}` has rows outside the name and dates being replaced: {listed(outside)}")
    return rows, sorted(day for _, day in filled)


def as_frame(spark: SparkSession, table: str, rows: Storable) -> DataFrame:
    assert not isinstance(rows, Drafts)  # which only Parquet folders ask for
    if not isinstance(rows, pa.Table):
        return rows
    frame = local_frame(spark, rows, STORED_SCHEMAS[table])
    return frame.repartition(1) if rows.nbytes > _BYTES_SENT_WITH_A_TASK else frame.coalesce(1)
