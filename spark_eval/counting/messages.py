"""How the stages talk. Spark's cost is per row, so they send each other a few large messages.

A stage runs where its messages are: in Spark's workers for a DataFrame, on the driver for an Arrow table.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.borrowing import own_setting, preferred
from spark_eval.counting.tasks import in_python
from spark_eval.frames import Rows, columns_of, is_connect, local_frame
from spark_eval.tables import arrow_schema, ddl

# Spark hands Python 10,000 rows at a time whatever their size, so messages travel in parts of this size.
_PART_BYTES = 8192
# A batch of this size stays in the processor's cache, and Java need not grow its buffers for it.
_BATCH_BYTES = 1 << 20
# Without a limit, Spark 4 does not measure its batch after every row, which is three quarters of a transfer.
UNLIMITED = 2**31 - 1
_SCHEMA = {"address": "int", "kind": "int", "serial": "bigint", "part": "int", "data": "binary"}
# For each partition, an integer that Spark's hash sends there.
_KEYS_BY_PARTITION: dict[int, str] = {}
_ORDER = ("address", "kind", "serial", "part")


class Kind(IntEnum):
    """At one address, messages arrive in this order."""

    FINGERPRINT = -1  # of the rows that one task has dealt
    CHUNK = 0
    CENSUS = 1
    SUMS = 2
    ROWS = 3
    BLOCK = 4  # says only that a block exists: one whose slices are all unlabelled gets nothing else
    KEYS = 5
    UNCHANGED = 6  # the fingerprints add up to the survey's
    DECISIONS = 7
    TRIAL = 8
    RANKS = 9
    FIRST_STATISTIC = 10  # the plan numbers the others


class Message(NamedTuple):
    address: int
    kind: int
    body: Any  # built-in types and arrays only, since workers cannot import our classes
    serial: int | None = None  # its place among those of its address and kind; default: the order of sending


Work = Callable[[Iterator[Message]], Iterable[Message]]


def partition_id() -> int:
    context = TaskContext.get()
    return context.partitionId() if context else 0


def _batches(messages: Iterable[Message]) -> Iterator[pa.RecordBatch]:
    waiting: list[tuple[int, int, int, bytes]] = []
    size = 0
    for sent, message in enumerate(messages, (partition_id() + 1) << 32):
        data = pickle.dumps(message.body, protocol=5)
        waiting.append(
            (message.address, message.kind, sent if message.serial is None else message.serial, data)
        )
        size += len(data)
        if size > _BATCH_BYTES:
            yield _batch(waiting)
            waiting, size = [], 0
    if waiting:
        yield _batch(waiting)


def _batch(messages: list[tuple[int, int, int, bytes]]) -> pa.RecordBatch:
    addresses, kinds, serials, bodies = zip(*messages, strict=True)
    sizes = np.array([len(body) for body in bodies])
    parts = -(-sizes // _PART_BYTES)
    part = np.arange(parts.sum()) - np.repeat(np.cumsum(parts) - parts, parts)
    offsets = np.append(np.repeat(np.cumsum(sizes) - sizes, parts) + part * _PART_BYTES, sizes.sum())
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(b"".join(bodies))]
    columns = [np.repeat(np.array(addresses, np.int32), parts), np.repeat(np.array(kinds, np.int32), parts)]
    columns += [np.repeat(np.array(serials, np.int64), parts), part.astype(np.int32)]
    data = pa.Array.from_buffers(pa.binary(), len(part), buffers)
    return pa.RecordBatch.from_arrays([*map(pa.array, columns), data], [*_ORDER, "data"])


def assemble(rows: Iterable[tuple[Any, ...]]) -> Iterator[Message]:
    """Messages from their parts, in order."""
    begun = 0

    def message_of(row: tuple[Any, ...]) -> tuple[Any, ...]:
        # Partitions that Spark computes again in one task number their messages alike.
        nonlocal begun
        begun += row[3] == 0
        return *row[:3], begun

    for (address, kind, serial, _), parts in groupby(rows, message_of):
        yield Message(address, kind, pickle.loads(b"".join(part[-1] for part in parts)), serial)


def receive(batches: Iterable[pa.RecordBatch]) -> Iterator[Message]:
    def stretches() -> Iterator[tuple[Any, ...]]:
        for batch in filter(len, batches):
            address, kind, serial, part = (batch.column(name).to_numpy() for name in _ORDER)
            data = batch.column("data")
            width = np.int64 if pa.types.is_large_binary(data.type) else np.int32
            offsets = np.frombuffer(data.buffers()[1], width)[data.offset :]
            starts = np.union1d(np.flatnonzero(part == 0), [0]).tolist()
            content = memoryview(data.buffers()[2])
            for start, end in zip(starts, [*starts[1:], len(part)], strict=True):
                yield (
                    int(address[start]),
                    int(kind[start]),
                    int(serial[start]),
                    int(part[start]),
                    content[offsets[start] : offsets[end]],
                )

    return assemble(stretches())


def only(frame: Rows, *kinds: int) -> Rows:
    return frame.filter(columns_of(frame)("kind").isin([int(kind) for kind in kinds]))


def on_driver(frame: Rows) -> pa.Table:
    if isinstance(frame, pa.Table):
        return frame
    with batches_of(frame.sparkSession, _BATCH_BYTES):
        columns = list(zip(*frame.collect(), strict=True)) or [()] * len(_SCHEMA)
    return pa.table(columns, schema=arrow_schema(_SCHEMA))


def on_spark(spark: SparkSession, frame: Rows) -> DataFrame:
    """In one partition, so that no message is cut in two."""
    return local_frame(spark, frame, _SCHEMA).coalesce(1) if isinstance(frame, pa.Table) else frame


def joined(frames: Sequence[Any], tasks: int) -> Rows:
    """Each one's messages, addressed to its place in the list. All are on Spark, or all on the driver."""
    if isinstance(frames[0], pa.Table):
        table = pa.concat_tables(frames)
        places = np.repeat(np.arange(len(frames), dtype=np.int32), list(map(len, frames)))
        return table.set_column(0, "address", pa.array(places))
    addressed = (own.withColumn("address", F.lit(at)) for at, own in enumerate(frames))
    return reduce(lambda left, right: left.union(right), addressed).coalesce(tasks)


def collect(frame: Rows) -> Iterator[Message]:
    table: pa.Table = deliver(on_driver(frame), 1)
    return receive(table.to_batches())


def first_stage(frame: Rows, work: Callable[[Iterator[pa.RecordBatch]], Iterable[Message]]) -> Rows:
    if isinstance(frame, pa.Table):
        return pa.Table.from_batches(_batches(work(iter(frame.to_batches()))), arrow_schema(_SCHEMA))
    return in_python(frame, lambda batches: _batches(work(batches)), ddl(_SCHEMA))


def stage(frame: Rows, work: Work) -> Rows:
    return first_stage(frame, lambda batches: work(receive(batches)))


def deliver(frame: Rows, partitions: int) -> Rows:
    """Shuffle, so that address a goes to partition a % partitions. Plain hashing would leave tasks idle."""
    if isinstance(frame, pa.Table):
        return frame.sort_by([(name, "ascending") for name in _ORDER])
    if partitions not in _KEYS_BY_PARTITION:
        hashed = F.expr(f"transform(sequence(0, {32 * partitions}), key -> pmod(hash(key), {partitions}))")
        ((targets,),) = frame.sparkSession.sql("VALUES (0)").select(hashed).collect()
        _KEYS_BY_PARTITION[partitions] = str(np.unique(targets, return_index=True)[1].tolist())
    keys = F.from_json(F.lit(_KEYS_BY_PARTITION[partitions]), "array<int>")
    return frame.repartition(partitions, F.get(keys, F.col("address") % partitions)).sortWithinPartitions(
        *_ORDER
    )


@contextmanager
def batches_of(spark: SparkSession, size: int) -> Iterator[None]:
    """Have Spark 4 hand Python up to this many bytes at a time.

    The setting belongs to this thread's jobs, except on Spark Connect, and yields to one that the user made.
    """
    key = "spark.sql.execution.arrow.maxBytesPerBatch"
    if is_connect(spark):
        with preferred(spark, key, own_setting(spark, key) or str(size)):
            yield
        return
    context = spark.sparkContext
    before: Any = context.getLocalProperty(key)
    context.setLocalProperty(key, str(size))
    try:
        yield
    finally:
        context.setLocalProperty(key, before)
