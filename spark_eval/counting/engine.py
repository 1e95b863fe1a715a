"""Chain the stages on Spark, and hold their outcome so that every table comes from one computation."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.borrowing import borrowed
from spark_eval.counting.finishing import build_table, kinds_needed
from spark_eval.counting.merging import merge_ranges
from spark_eval.counting.messages import (
    Kind,
    Message,
    collect,
    deliver,
    first_stage,
    in_python,
    narrow_rows,
    only,
    receive,
    stage,
)
from spark_eval.counting.plan import Plan
from spark_eval.counting.sizes import Sizes
from spark_eval.counting.sorting import INPUT_CHANGED, sort_chunks
from spark_eval.counting.survey import survey, take_census
from spark_eval.errors import SparkEvalError
from spark_eval.frames import Rows, is_connect, is_local, local_frame
from spark_eval.metrics.roster import Roster
from spark_eval.predictions.census import Census
from spark_eval.predictions.layout import Layout
from spark_eval.tables import RESULT_TABLES, arrow_schema, ddl

# Without it, a cached join or aggregate keeps its 200 shuffle partitions however few its rows, and each
# is a Python task. Spark reads it only while `persist` plans.
_COALESCE_WHEN_CACHED = "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning"


class Pieces:
    """What the tables are built from: a list on the driver if that is small, else a cached frame."""

    def __init__(
        self, spark: SparkSession, roster: Roster | None = None, held: list[Message] | DataFrame | None = None
    ) -> None:
        self._spark, self._roster, self._held = spark, roster, held

    def table(self, name: str, *, whole_table_blocks: bool = False) -> DataFrame:
        rows = self.rows(name, whole_table_blocks=whole_table_blocks)
        return local_frame(self._spark, rows, RESULT_TABLES[name]) if isinstance(rows, pa.Table) else rows

    def rows(self, name: str, *, whole_table_blocks: bool = False) -> Rows:
        """With `whole_table_blocks`, blocks that hold only slices may be left out."""
        schema, roster, held = RESULT_TABLES[name], self._roster, self._held
        batches = []
        if roster and held is not None and (kinds := kinds_needed(name, roster)):
            if not isinstance(held, list):
                needed = only(held, *kinds)
                if whole_table_blocks:
                    needed = needed.where(F.col("address").isin(roster.whole_table_blocks))
                return in_python(needed, lambda parts: build_table(receive(parts), name, roster), ddl(schema))
            batches = list(build_table((message for message in held if message.kind in kinds), name, roster))
        return pa.Table.from_batches(batches, arrow_schema(schema))

    def release(self) -> None:
        if self._held is not None and not isinstance(self._held, list):
            _uncache(self._held)


def _cached(frame: DataFrame, level: StorageLevel) -> DataFrame:
    """Where caching is refused, Spark recomputes instead."""
    with ExitStack() as stack:
        with suppress(AnalysisException):
            stack.enter_context(borrowed(frame.sparkSession, _COALESCE_WHEN_CACHED, "true"))
        with suppress(AnalysisException):
            frame.persist(level)
    return frame


def _uncache(frame: DataFrame) -> None:
    with suppress(AnalysisException):
        frame.unpersist()


def _in_few_tasks(frame: DataFrame) -> DataFrame:
    """Small files make many partitions, and each is a Python task. Only a local session knows its cores."""
    spark = frame.sparkSession
    if is_connect(spark) or not is_local(spark.sparkContext.master):
        return frame
    return frame.coalesce(4 * spark.sparkContext.defaultParallelism)


@contextmanager
def surveyed(
    canonical: DataFrame, layout: Layout, sizes: Sizes, *, stop_at_limit: bool
) -> Iterator[tuple[DataFrame, Census]]:
    work = partial(survey, layout=layout, sizes=sizes, stop_at_limit=stop_at_limit)
    chunks = first_stage(_in_few_tasks(canonical), work)
    chunks = _cached(chunks, StorageLevel.DISK_ONLY)  # so that it evicts nothing of the user's
    try:
        with narrow_rows(canonical.sparkSession):
            census = take_census(chunks, layout.options, sizes)
        yield chunks, census
    finally:
        _uncache(chunks)


def count(chunks: DataFrame, plan: Plan, sizes: Sizes) -> Pieces:
    frame = stage(
        only(chunks, Kind.CHUNK, Kind.CENSUS).coalesce(plan.sort_tasks), partial(sort_chunks, plan=plan)
    )
    lean = replace(plan, cell_of={}, class_of={}, fingerprints=[])
    for again in (False, True)[: min(plan.roster.models, 2)]:
        merge = partial(merge_ranges, plan=lean, batch_scores=sizes.chunk_scores, again=again)
        frame = stage(deliver(frame, plan.merge_tasks), merge)
    try:
        if plan.is_small:
            messages = list(collect(frame))
        else:
            frame = _cached(deliver(frame, plan.finish_tasks), StorageLevel.MEMORY_AND_DISK_DESER)
            messages = list(collect(only(frame, Kind.FINGERPRINTS)))
        marks = [mark for message in messages if message.kind == Kind.FINGERPRINTS for mark in message.body]
        if sorted(marks) != sorted(plan.fingerprints):
            raise _input_changed()
        return Pieces(chunks.sparkSession, plan.roster, messages if plan.is_small else frame)
    except BaseException as error:
        _uncache(frame)
        if isinstance(error, PySparkException) and f"RuntimeError: {INPUT_CHANGED}" in str(error):
            raise _input_changed() from None
        raise


def _input_changed() -> SparkEvalError:
    return SparkEvalError(f"{INPUT_CHANGED}. Run again on a snapshot that stays the same.")
