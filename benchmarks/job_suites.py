"""The job, through its command line: what is timed, against what, and the targets."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
from pyspark.sql import functions as F

from benchmarks import daily, rivals
from benchmarks.engine_suites import EngineSuites
from benchmarks.timing import all_tables, command, faster, race, within

_BARE_SCRIPT = """
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[2]").config("spark.driver.host", "127.0.0.1").getOrCreate()
spark.read.parquet(sys.argv[1]).groupBy().count().write.mode("overwrite").parquet(sys.argv[2])
"""


class Suites(EngineSuites):
    def __init__(self, folder: Path, rows: int) -> None:
        super().__init__(folder, rows)
        self.scratch = folder / "written"
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)

    def _command(self, *arguments: str) -> Callable[[], None]:
        assert self.spark
        return command(*arguments)

    def _job(self, path: str, *arguments: str) -> Callable[[], None]:
        return self._command("run", "--input", path, "--label", "y", "--score", "s", *arguments)

    def _daily(self, rows: int) -> tuple[str, str]:
        """The daily job's input, and its configuration file."""
        path = self.inputs.once(f"scheduled {rows}", partial(daily.write_input, rows=rows))
        config = self.scratch / f"daily_{rows}.toml"
        config.write_text(daily.configuration(path, f"{self.scratch}/daily_{rows}"))
        return path, str(config)

    def scheduled(self) -> None:
        path, config = self._daily(self.rows)
        job = self._command("run", "--config", config)
        others = partial(daily.by_hand, self.spark, path), partial(daily.in_duckdb, path)
        job()
        ours = daily.stored_aucs(self.spark, f"{self.scratch}/daily_{self.rows}")
        for theirs in (other() for other in others):
            np.testing.assert_allclose([theirs[key] for key in ours], list(ours.values()), rtol=0, atol=1e-9)
        seconds, by_hand, duckdb = race(job, *others, warm_up=False)
        faster("The daily job, written", seconds, "Spark join, `toPandas`, scikit-learn", by_hand, 5)
        faster("The daily job, written", seconds, "DuckDB windows", duckdb, 1.5)

    def scale(self) -> None:
        sizes = self.rows, self.rows * 10
        plain, jobs = [self.inputs.parquet("plain", n) for n in sizes], [self._daily(n)[1] for n in sizes]
        for arguments in (["plain", *plain], ["monitoring", *plain], ["the daily job", *jobs]):
            subprocess.run([sys.executable, "-m", "benchmarks.scale", *arguments], check=True)

    def soak(self) -> None:
        subprocess.run([sys.executable, "-m", "benchmarks.soak", self._daily(self.rows)[1]], check=True)

    def backfill(self) -> None:
        paths = self.inputs.daily(30, self.rows * 3 // 100), self.inputs.daily(1, self.rows * 9 // 10)
        month, day = race(*(partial(all_tables, self.spark.read.parquet(path), date="day") for path in paths))
        within("30 days, computed", month, "the same rows as one day", day, 2)
        jobs = (
            self._job(p, "--date-column", "day", "--output", f"{self.scratch}/{n}")
            for n, p in enumerate(paths)
        )
        month, day = race(*jobs)
        within("30 days through the job, written", month, "the same rows as one day", day, 4)

    def csv(self) -> None:
        rows = self.rows // 2
        path = self.inputs.csv(rows)

        def scan() -> None:
            rivals.scan(self.spark.read.csv(path, schema="y int, s double", header=True, multiLine=True))

        text, parquet, scanned = race(self._job(path), self._job(self.inputs.parquet("plain", rows)), scan)
        within(
            "Half the rows as CSV, through the job",
            text,
            "1.5x Parquet + 2 CSV scans",
            1.5 * parquet + 2 * scanned,
            1,
        )

    def cold(self) -> None:
        def start(*words: str) -> Callable[[], object]:
            return partial(subprocess.run, words, check=True, capture_output=True)

        def job(rows: int) -> list[str]:
            return [
                "--input",
                self.inputs.parquet("plain", rows),
                "--label",
                "y",
                "--score",
                "s",
                "--output",
                f"{self.scratch}/cold",
            ]

        submit = [
            "env",
            f"PYSPARK_PYTHON={sys.executable}",
            f"PATH={Path(sys.executable).parent}:{os.environ['PATH']}",
        ]
        submit += [
            "spark-submit",
            "--master",
            "local[2]",
            "--conf",
            "spark.driver.host=127.0.0.1",
            "jobs/evaluate.py",
        ]
        for rows, limit in ((1000, 2), (self.rows, None)):
            path = self.inputs.parquet("plain", rows)
            bare, cli, submitted = race(
                start(sys.executable, "-c", _BARE_SCRIPT, path, f"{self.scratch}/bare"),
                start(sys.executable, "-m", "spark_eval", "run", *job(rows)),
                start(*submit, *job(rows)),
                warm_up=False,
            )
            within(f"{rows:,} rows, cold CLI, written", cli, "bare PySpark script", bare, limit)
            within(f"{rows:,} rows, cold spark-submit, written", submitted, "bare PySpark script", bare, None)

    def limits(self) -> None:
        job = [
            sys.executable,
            "-m",
            "spark_eval",
            "run",
            "--input",
            self.inputs.parquet("rich", self.rows),
            "--score",
            "s",
        ]

        def cold(status: int, *arguments: str) -> None:
            small_driver = os.environ | {"SPARK_DRIVER_MEMORY": "1g"}
            done = subprocess.run([*job, *arguments], env=small_driver, capture_output=True, text=True)
            assert done.returncode == status, done.stderr

        good, by_id, continuous = race(
            partial(cold, 0, "--label", "y"),
            partial(cold, 2, "--label", "y", "--slices", "id"),
            partial(cold, 2, "--label", "challenger"),
            rounds=1,
            warm_up=False,
        )
        within("Refusing to slice by an id, cold, 1 GB driver", by_id, "a run that succeeds", good, 1)
        within("Refusing a continuous label, likewise", continuous, "a run that succeeds", good, 1)

    def labels(self) -> None:
        path, config = self.inputs.parquet("rich", self.rows), self.scratch / "late.toml"
        events = self._frame("rich").where("y = 1").select("id", F.expr("date'2026-01-10' AS left"))
        events.write.parquet(f"{self.scratch}/events")
        settings = "keys = ['id']\nevent_date = 'left'\nhorizon_days = 10\ndelay_days = 0"
        config.write_text(f"[labels]\npath = '{self.scratch}/events'\n{settings}")
        joined, plain = race(
            self._job(path, "--config", str(config), "--stamp", "2026-01-01"), self._job(path), rounds=2
        )
        within("Labels from a table of events, through the job", joined, "labels in the table", plain, 1.5)

    def refresh(self) -> None:
        days = [date(2026, 1, 1) + timedelta(offset) for offset in range(45)]
        scores, table = self.scratch / "watched", self.inputs.parquet("plain", self.rows)
        for day in days:
            shutil.copytree(table, scores / f"day={day}", copy_function=os.link)
        job = partial(self._job, str(scores), "--date-column", "day", "--output", f"{self.scratch}/refreshed")
        catch_up = job("--as-of", str(days[-1] + timedelta(1)))
        catch_up()
        unchanged, one = race(catch_up, job("--date", str(days[-1])))
        within("Finding that none of 45 dates has changed", unchanged, "evaluating one of them", one, 0.5)

    def report(self) -> None:
        scores, tables, page = (f"{self.scratch}/year_{name}" for name in ("scores", "tables", "page.html"))
        day, store = "date_add(date'2026-01-01', int(id div 20000)) day", "id % 200 store"
        year = self.spark.range(365 * 20_000).selectExpr(day, store, "rand(1) s", "int(rand(2) < rand(1)) y")
        year.write.parquet(scores)
        written, built = race(
            self._job(scores, "--date-column", "day", "--slices", "store", "--output", tables),
            self._command("report", "--output", tables, "--html", page),
            rounds=1,
            warm_up=False,
        )
        print(f"| 365 dates x 200 slices through the job, written | {written:.2f} s | | | | | |")
        within("Their report", built, "the limit", 30, 1)
        within("Its size", Path(page).stat().st_size / 1000, "the limit", 10_000, 1, "kB")
