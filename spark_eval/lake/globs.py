"""Paths as Spark's readers take them: as patterns."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import SparkSession

from spark_eval.borrowing import borrowed


def literal(path: str) -> str:
    """A pattern that matches `path` alone: Spark's readers take every path for a glob."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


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
