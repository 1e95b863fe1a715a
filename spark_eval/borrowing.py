"""Borrow a session setting for a moment, where Spark has no such option for one operation."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from pyspark.sql import SparkSession

_lock = Lock()
_holders = Counter[tuple[int, str]]()
_originals: dict[tuple[int, str], str | None] = {}


@contextmanager
def borrowed(spark: SparkSession, key: str, value: str) -> Iterator[None]:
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


def own_setting(spark: SparkSession, key: str) -> str | None:
    """The user's value, even while another thread has borrowed the setting."""
    with _lock:
        return _originals.get((id(spark), key), spark.conf.get(key, None))
