from typing import NamedTuple

import pytest

from spark_eval.job.cli import run_command


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def without_spark(capsys):
    """Runs a command in this process. Use it directly only where the command must end before Spark."""

    def run(*argv):
        status = run_command([str(word) for word in argv])
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture
def cli(spark, without_spark):
    return without_spark
