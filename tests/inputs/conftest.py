from contextlib import contextmanager

import pytest

from spark_eval.borrowing import restoring_settings
from spark_eval.lake.locations import Source
from spark_eval.lake.read.source import read_source
from spark_eval.read_errors import explain_read_errors


@pytest.fixture(autouse=True)
def _own_settings():
    with restoring_settings():
        yield


@pytest.fixture
def save(tmp_path):
    """Write text or bytes under the test's folder, and return the path."""

    def save(content, name="preds.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(spark):
    """The sorted rows of `columns`, or of the SQL in `select`."""

    def read(path, columns=("id", "y", "s"), *, select=(), text=(), **source):
        source = Source(path=path and str(path), **source)
        frame = read_source(spark, source, columns, expressions=select, text_columns=text)
        with explain_read_errors(str(path)):
            rows = frame.selectExpr(*(select or [f"`{name}`" for name in columns])).collect()
        return sorted(map(tuple, rows), key=repr)

    return read


@pytest.fixture
def session_setting(spark):
    @contextmanager
    def session_setting(key, value):
        before = spark.conf.get(key)
        spark.conf.set(key, value)
        try:
            with restoring_settings():
                yield
        finally:
            spark.conf.set(key, before)

    return session_setting


@pytest.fixture(params=["true", "false"], ids=["ansi", "lenient"])
def either_ansi(request, session_setting):
    with session_setting("spark.sql.ansi.enabled", request.param):
        yield
