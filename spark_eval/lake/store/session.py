"""Session settings that the store borrows, because Spark has no such option for one read or write."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pyspark.sql import SparkSession

from spark_eval.borrowing import borrowed, own_setting

_CLOUD_CLASSES = "org.apache.spark.internal.io.cloud."
_RENAMING_COMMITTER = {
    "spark.sql.sources.commitProtocolClass": (
        "org.apache.spark.sql.execution.datasources.SQLHadoopMapReduceCommitProtocol"
    ),
    "spark.sql.parquet.output.committer.class": "org.apache.parquet.hadoop.ParquetOutputCommitter",
}


@contextmanager
def replacing_partitions(spark: SparkSession) -> Iterator[None]:
    """An overwrite replaces just the partitions that get rows, from a staging folder of its own.

    The S3A committers cannot do that, and an append through them disturbs other runs on the table.
    """
    with ExitStack() as stack:
        stack.enter_context(borrowed(spark, "spark.sql.sources.partitionOverwriteMode", "dynamic"))
        users = [own_setting(spark, key) for key in _RENAMING_COMMITTER]
        if any(name and name.startswith(_CLOUD_CLASSES) for name in users):
            for key, value in _RENAMING_COMMITTER.items():
                stack.enter_context(borrowed(spark, key, value))
        yield


@contextmanager
def listing(spark: SparkSession) -> Iterator[None]:
    """Resolve globs quickly and quietly.

    Spark would start a task for each date's folder, and log a stack trace on finding no streaming log.
    """
    with (
        borrowed(spark, "spark.sql.sources.parallelPartitionDiscovery.parallelism", "8"),
        borrowed(spark, "spark.sql.streaming.fileStreamSink.ignoreMetadata", "true"),
    ):
        yield
