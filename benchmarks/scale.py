"""Ten times the rows in a process of its own, to measure time and peak memory with a small driver."""

import os
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.timing import all_tables, command, race, session, within


def _peak_megabytes(process: int) -> float:
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0.0


def _descendants(process: int) -> list[int]:
    tasks = Path(f"/proc/{process}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return [*children, *(more for child in children for more in _descendants(child))]


def main(name: str, *paths: str) -> None:
    """The small input and the large: folders of rows, or configurations of the daily job."""
    spark = session("2g")

    def work(path: str) -> Callable[[], None]:
        if name == "the daily job":
            return command("run", "--config", path)
        rows = spark.read.parquet(path)
        if name == "a month":
            return partial(all_tables, rows, date="day", id="id", period="month")
        if name == "monitoring":
            return partial(all_tables, rows.selectExpr("s * 0.9 AS s"), reference=rows)
        return partial(all_tables, rows)

    small, large = map(work, paths)
    race(small)  # until the driver's memory has settled
    driver_before = _peak_megabytes(os.getpid())
    before, seconds, after = race(small, large, small, rounds=1, warm_up=False)
    base = (before + after) / 2
    workers = [
        p for p in _descendants(os.getpid()) if "pyspark.daemon" in Path(f"/proc/{p}/cmdline").read_text()
    ]
    within(f"10x the rows of {name}, 2 GB driver", seconds, name, base, 11)
    within("Its largest Python worker", max(map(_peak_megabytes, workers)), "1 GB", 1024, 1, "MB")
    # Peaks are compared to the nearest percent: the allocator alone moves them by less.
    within("Its driver's Python", _peak_megabytes(os.getpid()), name, driver_before, 1.01, "MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
