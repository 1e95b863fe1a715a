"""Session settings that the store borrows, because Spark has no such option for one read or write."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

from pyspark.sql import SparkSession

_CLOUD_CLASSES = "org.apache.spark.internal.io.cloud."
_RENAMING_COMMITTER = {
    "spark.sql.sources.commitProtocolClass": (
        "org.apache.spark.sql.execution.datasources.SQLHadoopMapReduceCommitProtocol"
    ),
    "spark.sql.parquet.output.committer.class": "org.apache.parquet.hadoop.ParquetOutputCommitter",
}

_lock = Lock()
_holders = Counter[tuple[int, str]]()
_originals: dict[tuple[int, str], str | None] = {}


@contextmanager
def _borrowed(spark: SparkSession, key: str, value: str) -> Iterator[None]:
    """Threads share a session, so the first one in sets the value and the last one out restores it."""
    slot = id(spark), key
    with _lock:
        if not _holders[slot]:
            _originals[slot] = spark.conf.get(key, None)
            spark.conf.set(key, value)
        _holders[slot] += 1
    try:
        yield
    finally:
        with _lock:
            _holders[slot] -= 1
            if not _holders[slot]:
                del _holders[slot]
                original = _originals.pop(slot)
                if original is None:
                    spark.conf.unset(key)
                else:
                    spark.conf.set(key, original)


@contextmanager
def replacing_partitions(spark: SparkSession) -> Iterator[None]:
    """An overwrite replaces just the partitions that get rows, from a staging folder of its own.

    The S3A committers cannot do that, and an append through them disturbs other runs on the table.
    """
    with ExitStack() as stack:
        stack.enter_context(_borrowed(spark, "spark.sql.sources.partitionOverwriteMode", "dynamic"))
        with _lock:
            users = [
                _originals.get((id(spark), key), spark.conf.get(key, None)) for key in _RENAMING_COMMITTER
            ]
        if any(name and name.startswith(_CLOUD_CLASSES) for name in users):
            for key, value in _RENAMING_COMMITTER.items():
                stack.enter_context(_borrowed(spark, key, value))
        yield


@contextmanager
def listing(spark: SparkSession) -> Iterator[None]:
    """Resolve globs quickly and quietly.

    Spark would start a task for each date's folder, and log a stack trace on finding no streaming log.
    """
    with (
        _borrowed(spark, "spark.sql.sources.parallelPartitionDiscovery.parallelism", "8"),
        _borrowed(spark, "spark.sql.streaming.fileStreamSink.ignoreMetadata", "true"),
    ):
        yield
