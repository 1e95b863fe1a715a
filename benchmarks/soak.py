"""The daily job again and again in a session with Spark's defaults, whose workers talk over TCP."""

import faulthandler
import os
import sys

from pyspark.sql import SparkSession

from benchmarks.timing import command, race, within

RUNS = 50
_STALLED_SECONDS = 300


def main(configuration: str) -> None:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.driver.host": "127.0.0.1", "spark.ui.showConsoleProgress": "false"}
    spark = SparkSession.builder.master("local[2]").config(map=dict(settings)).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    job, times = command("run", "--config", configuration), []
    for _ in range(RUNS):
        faulthandler.dump_traceback_later(_STALLED_SECONDS, exit=True)
        times += race(job, rounds=1, warm_up=False)
    median = sorted(times)[RUNS // 2]
    within(
        f"The slowest of {RUNS} daily jobs in a row, but the first",
        max(times[1:]),
        "their median",
        median,
        None,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
