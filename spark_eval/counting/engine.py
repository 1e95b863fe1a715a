"""Chain the stages on Spark, and hold their outcome so that every table comes from one computation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce

from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_eval.counting.caching import cached, uncache
from spark_eval.counting.counted import Counted
from spark_eval.counting.dealing import INPUT_CHANGED, deal_chunks
from spark_eval.counting.feeds import Feed
from spark_eval.counting.messages import Kind, collect, deliver, first_stage, narrow_rows, only, stage
from spark_eval.counting.plan import Plan
from spark_eval.counting.ranking import rank
from spark_eval.counting.sizes import Sizes
from spark_eval.counting.survey import survey, take_census
from spark_eval.errors import SparkEvalError
from spark_eval.frames import is_connect, is_local
from spark_eval.predictions.census import Census
from spark_eval.predictions.layout import Layout


def _in_few_tasks(frame: DataFrame) -> DataFrame:
    """Small files make many partitions, and each is a Python task. Only a local session knows its cores."""
    spark = frame.sparkSession
    if is_connect(spark) or not is_local(str(spark.sparkContext.master)):
        return frame
    return frame.coalesce(4 * spark.sparkContext.defaultParallelism)


@contextmanager
def surveyed(
    canonical: DataFrame, layout: Layout, sizes: Sizes, *, stop_at_limit: bool
) -> Iterator[tuple[DataFrame, Census]]:
    work = partial(survey, layout=layout, sizes=sizes, stop_at_limit=stop_at_limit)
    chunks = first_stage(_in_few_tasks(canonical), work)
    # In memory they would evict the user's caches, and a large input would exhaust a small heap.
    chunks = cached(chunks, StorageLevel.DISK_ONLY)
    try:
        with narrow_rows(canonical.sparkSession):
            census = take_census(chunks, layout.options, sizes)
        yield chunks, census
    finally:
        uncache(chunks)


def count(feeds: Sequence[Feed], plan: Plan) -> Counted:
    chunks = (feed.chunks.withColumn("address", F.lit(at)) for at, feed in enumerate(feeds))
    surveyed = only(reduce(lambda left, right: left.union(right), chunks), Kind.CHUNK, Kind.CENSUS)
    frame = stage(surveyed.coalesce(plan.dealing_tasks), partial(deal_chunks, plan=plan))
    lean = replace(plan, slice_of={}, routes=[], truth=None, fingerprints=[])
    for tasks in plan.ranking_tasks:
        frame = stage(deliver(frame, tasks), partial(rank, plan=lean))
    try:
        if plan.is_small:
            messages = list(collect(frame))
        else:
            frame = cached(deliver(frame, plan.building_tasks), StorageLevel.MEMORY_AND_DISK_DESER)
            messages = list(collect(only(frame, Kind.FINGERPRINTS)))
        marks = [mark for message in messages if message.kind == Kind.FINGERPRINTS for mark in message.body]
        if sorted(marks) != sorted(plan.fingerprints):
            raise _input_changed()
        return Counted(lean, messages if plan.is_small else frame)
    except BaseException as error:
        uncache(frame)
        if isinstance(error, PySparkException) and f"RuntimeError: {INPUT_CHANGED}" in str(error):
            raise _input_changed() from None
        raise


def _input_changed() -> SparkEvalError:
    return SparkEvalError(f"{INPUT_CHANGED}. Run again on a snapshot that stays the same.")
