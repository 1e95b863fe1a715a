"""Session settings that a source needs for as long as its rows are read: Spark's readers lack the options."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import SparkSession

_before: dict[tuple[int, str], str | None] = {}


def require_setting(spark: SparkSession, key: str, value: str) -> None:
    _before.setdefault((id(spark), key), spark.conf.get(key, None))
    spark.conf.set(key, value)


@contextmanager
def restoring_settings(spark: SparkSession) -> Iterator[None]:
    """Wrap all work on a source in this, and the user gets their session back as it was."""
    try:
        yield
    finally:
        for session, key in [slot for slot in _before if slot[0] == id(spark)]:
            value = _before.pop((session, key))
            if value is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, value)
