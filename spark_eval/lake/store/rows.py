"""Compute and check the rows of a table before anything stored is touched."""

import math
from collections import Counter
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_eval.errors import listed
from spark_eval.lake.store.format import Scope
from spark_eval.tables import PARTITION_COLUMNS, STORED_TABLES

# Past this, a Spark job counts rows sooner than Python does.
_FEW_ROWS = 5_000
_ROWS_PER_TASK = 1_000_000


def prepare(table: str, scope: Scope, frame: DataFrame) -> tuple[DataFrame, list[date]]:
    """The table's rows, laid out to make few files, and the dates that have rows."""
    schema = STORED_TABLES[table]
    rows = frame.selectExpr(*(f"CAST(`{column}` AS {kind}) AS `{column}`" for column, kind in schema.items()))
    sizes = _count_rows(rows)
    outside = sizes.keys() - {(scope.name, day) for day in scope.dates}
    if outside:
        raise ValueError(f"`{table}` has rows outside the name and dates being replaced: {listed(outside)}")
    tasks = math.ceil(sizes.total() / _ROWS_PER_TASK)
    # Ranges give a date one file, or several if it is large, however the rows were spread before.
    order = [f"`{column}`" for column in schema if column not in ("evaluation", "run_id")][:6]
    rows = rows.repartitionByRange(tasks, *order) if tasks > 1 else rows.coalesce(1)
    return rows, sorted(day for _, day in sizes)


def _count_rows(rows: DataFrame) -> Counter[tuple[str, date]]:
    """The rows of each name and date."""
    # The hash has every column computed now, while a failure still costs nothing that is stored.
    keys = rows.selectExpr(*PARTITION_COLUMNS, "hash(*) AS computed")
    if _is_on_driver(keys):
        few = keys.limit(_FEW_ROWS + 1).collect()
        if len(few) <= _FEW_ROWS:
            return Counter((name, day) for name, day, _ in few)
    counted = keys.groupBy(*PARTITION_COLUMNS).agg(F.count("*"), F.max("computed")).collect()
    return Counter({(name, day): count for name, day, count, _ in counted})


def _is_on_driver(frame: DataFrame) -> bool:
    """Whether collecting takes no job. `isLocal` misses a frame with a projection; Connect cannot tell."""
    return (
        hasattr(frame, "_jdf") and frame._jdf.queryExecution().optimizedPlan().nodeName() == "LocalRelation"
    )
