"""Chain the stages, and hold their outcome so that every table comes from one computation."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from spark_eval.counting.caching import cached, uncache
from spark_eval.counting.counted import Counted
from spark_eval.counting.dealing import deal_chunks
from spark_eval.counting.feeds import Feed
from spark_eval.counting.messages import (
    UNLIMITED,
    Kind,
    batches_of,
    collect,
    deliver,
    first_stage,
    joined,
    on_driver,
    on_spark,
    only,
    stage,
)
from spark_eval.counting.plan import Plan
from spark_eval.counting.ranking import INPUT_CHANGED, rank
from spark_eval.counting.sizes import Sizes
from spark_eval.counting.survey import survey, take_census
from spark_eval.errors import SparkEvalError
from spark_eval.frames import Rows, is_connect, is_local
from spark_eval.predictions.census import Census
from spark_eval.predictions.layout import Layout

# In a source, of which a run reads few columns.
_BYTES_PER_ROW = 16


def _in_few_tasks(frame: DataFrame) -> DataFrame:
    """Small files make many partitions, and each is a Python task. Only a local session knows its cores."""
    spark = frame.sparkSession
    if is_connect(spark) or not is_local(str(spark.sparkContext.master)):
        return frame
    return frame.coalesce(4 * spark.sparkContext.defaultParallelism)


def _if_small(frame: DataFrame, most_rows: int) -> "pa.Table | None":
    """Its rows, if Spark knows its sources to be small. Spark Connect does not tell."""
    if is_connect(frame.sparkSession) or not most_rows:
        return None
    sources = frame._jdf.queryExecution().optimizedPlan().collectLeaves()
    size = sum(int(str(sources.apply(at).stats().sizeInBytes())) for at in range(sources.size()))
    if size > _BYTES_PER_ROW * most_rows:
        return None
    batches = frame.coalesce(1).limit(most_rows + 1)._collect_as_arrow()  # type: ignore[operator]
    return pa.Table.from_batches(batches) if 0 < sum(map(len, batches)) <= most_rows else None


@contextmanager
def surveyed(
    canonical: DataFrame, layout: Layout, sizes: Sizes, *, stop_at_limit: bool
) -> Iterator[tuple[Rows, Census]]:
    """The chunks of a small input come to the driver, and the later stages follow them there."""
    work = partial(survey, layout=layout, sizes=sizes, stop_at_limit=stop_at_limit)
    most_rows = sizes.driver_scores // (len(layout.models) * layout.slots * len(layout.slice_keys))
    with ExitStack() as held:
        with batches_of(canonical.sparkSession, UNLIMITED):
            # Only a worker can say whether the workers have SciPy.
            small = None if layout.options.empc else _if_small(canonical, most_rows)
            chunks = first_stage(_in_few_tasks(canonical) if small is None else small, work)
            if small is None:
                # In memory they would evict the user's caches, and a large input would exhaust a small heap.
                held.callback(uncache, cached(chunks, StorageLevel.DISK_ONLY))
            census = take_census(chunks, layout.options, sizes)
        is_small = sum(own.rows["rows_read"] for own in census.cohorts.values()) <= most_rows
        is_whole = not any(own.over_limit for own in census.cohorts.values())
        yield on_driver(chunks) if is_small and is_whole else chunks, census


def count(feeds: Sequence[Feed], plan: Plan) -> Counted:
    chunks = [only(feed.chunks, Kind.CHUNK, Kind.CENSUS) for feed in feeds]
    if not (plan.is_small and all(isinstance(own, pa.Table) for own in chunks)):
        chunks = [on_spark(feeds[0].spark, own) for own in chunks]
    lean = replace(plan, slice_of={}, routes=[], truth=None)
    with ExitStack() as on_error:
        try:
            frame = stage(joined(chunks, plan.dealing_tasks), partial(deal_chunks, plan=plan))
            for tasks in plan.ranking_tasks:
                frame = stage(deliver(frame, tasks), partial(rank, plan=lean))
            if not plan.is_small:
                frame = cached(deliver(frame, plan.building_tasks), StorageLevel.MEMORY_AND_DISK_DESER)
                on_error.callback(uncache, frame)
            messages = list(collect(frame if plan.is_small else only(frame, Kind.UNCHANGED)))
        except (PySparkException, RuntimeError) as error:
            if f"RuntimeError: {INPUT_CHANGED}" not in f"{type(error).__name__}: {error}":
                raise
            messages = []
        if not any(message.kind == Kind.UNCHANGED for message in messages):
            raise SparkEvalError(f"{INPUT_CHANGED}. Run again on a snapshot that stays the same.")
        on_error.pop_all()
    return Counted(lean, messages if plan.is_small else frame)
