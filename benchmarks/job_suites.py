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

from benchmarks import daily
from benchmarks.elsewhere import LAST_RELEASE, last_release, one_machine_rivals
from benchmarks.engine_suites import EngineSuites
from benchmarks.interfaces import cold_cli, cold_python, cold_submit, time_features
from benchmarks.timing import all_tables, command, faster, race, within

_BARE_SCRIPT = """
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[2]").config("spark.driver.host", "127.0.0.1").getOrCreate()
spark.read.csv(sys.argv[1]).groupBy().count().write.mode("overwrite").parquet(sys.argv[2])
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
        with one_machine_rivals() as call:
            rival_ways = {
                "Spark join, `toPandas`, scikit-learn": (partial(daily.by_hand, self.spark, path), 5),
                "DuckDB windows, no Spark": (partial(daily.in_duckdb, path), 1),
                "Polars and rapidstats, no Spark": (partial(daily.in_rapidstats, call, path), None),
            }
            job()
            ours = daily.stored_aucs(self.spark, f"{self.scratch}/daily_{self.rows}")
            for theirs in (way() for way, _ in rival_ways.values()):
                np.testing.assert_allclose([theirs[key] for key in ours], [*ours.values()], rtol=0, atol=1e-9)
            seconds, *times = race(job, *(way for way, _ in rival_ways.values()), warm_up=False)
        for (rival, (_, target)), own in zip(rival_ways.items(), times, strict=True):
            faster("The daily job, written", seconds, rival, own, target)

    def scale(self) -> None:
        sizes = self.rows, self.rows * 10
        plain, jobs = [self.inputs.parquet("plain", n) for n in sizes], [self._daily(n)[1] for n in sizes]
        self._scale("plain", *plain)
        self._scale("monitoring", *plain)
        self._scale("the daily job", *jobs)
        self._scale("a month", *(self.inputs.panel(30, self.rows // share) for share in (100, 10)))

    def _scale(self, *arguments: str) -> None:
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

    def cold(self) -> None:
        path = self.inputs.csv(1000)
        job = path, "--label", "y", "--score", "s", "--output", f"{self.scratch}/cold"
        script = cold_python("-c", _BARE_SCRIPT, path, f"{self.scratch}/bare")
        cold_cli(*job)()  # which leaves the archive of Java's classes
        bare, cli, submitted = race(script, cold_cli(*job), cold_submit(*job), warm_up=False)
        within("A 1,000-row CSV, cold CLI, written", cli, "bare PySpark script", bare, 1)
        within("A 1,000-row CSV, cold spark-submit, written", submitted, "bare PySpark script", bare, None)

    def interfaces(self) -> None:
        time_features(self.inputs, self.scratch, (4000, self.rows // 5))

    def limits(self) -> None:
        job = (
            sys.executable,
            "-m",
            "spark_eval",
            "run",
            self.inputs.parquet("rich", self.rows),
            "--score",
            "s",
        )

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

    def year(self) -> None:
        scores, tables, page = (f"{self.scratch}/year_{name}" for name in ("scores", "tables", "page.html"))
        day, store = "date_add(date'2026-01-01', int(id div 20000)) day", "id % 200 store"
        year = self.spark.range(365 * 20_000).selectExpr(day, store, "rand(1) s", "int(rand(2) < rand(1)) y")
        year.write.parquet(scores)
        job = (
            "run",
            "--input",
            scores,
            "--label",
            "y",
            "--score",
            "s",
            "--date-column",
            "day",
            "--slices",
            "store",
        )
        with last_release(self.inputs.folder) as call:
            call("evaluate_files", self.inputs.parquet("plain", self.rows), {})
            written, before = race(
                self._command(*job, "--output", tables),
                partial(call, "run_job", *job, "--output", f"{tables}_before"),
                rounds=1,
                warm_up=False,
            )
        within("365 dates x 200 slices, written", written, LAST_RELEASE, before, 1 / 3)
        (built,) = race(self._command("report", "--output", tables, "--html", page), warm_up=False)
        within("Their report", built, "the limit", 15, 1)
        within("Its size", Path(page).stat().st_size / 1000, "the limit", 10_000, 1, "kB")
