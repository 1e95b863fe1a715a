"""The session that the job makes for itself. Starting a JVM is slow, so only two tests do."""

import json
import os
import subprocess
import sys

import pyspark

from spark_eval.job.java_options import java_options
from tests.job.lake import ranked, write_rows

# Runs the command line inside a session of the job's making, and saves how that session was set up.
SCRIPT = """
import json, os, sys
from spark_eval.job.cli import run_command
from spark_eval.job.console import Console
from spark_eval.job.java_options import java_options
from spark_eval.job.session import spark_session
from spark_eval.lake.locations import Source

console = Console()
console.verbose = "--verbose" in sys.argv
console.sources = [Source(path="p", options={"password": "hunter2!"})]
with spark_session(console, [], uses_catalog=console.verbose, options=lambda: java_options([])) as spark:
    spark._jvm.org.apache.log4j.Logger.getLogger("driver").warn("login with hunter2!")
    settings = dict(spark.sparkContext.getConf().getAll())
    settings |= {"heap": spark._jvm.Runtime.getRuntime().maxMemory() / 2**30}
    settings |= {"python": spark.sparkContext.pythonExec, "status": run_command(sys.argv[1:])}
    settings |= {"java": spark._jvm.System.getenv("SPARK_SUBMIT_OPTS")}
    settings |= {"left running": spark.range(0).columns == ["id"]}
settings |= {"stopped": spark.sparkContext._jsc is None}
with open("settings.json", "w") as file:
    json.dump(settings, file)
"""


def launch(folder, *argv, **environment):
    inherited = {key: value for key, value in os.environ.items() if "SPARK" not in key}
    finished = subprocess.run(
        [sys.executable, "-c", SCRIPT, *argv],
        cwd=folder,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads((folder / "settings.json").read_text()), finished.stderr


def test_a_local_session_is_private_and_silent_even_with_a_damaged_archive(tmp_path):
    archive = tmp_path / "spark_eval" / f"spark-{pyspark.__version__}.jsa"
    archive.parent.mkdir()
    archive.write_bytes(b"damaged" * 1000)
    write_rows(tmp_path / "preds", **ranked(1))
    settings, err = launch(
        tmp_path,
        "run",
        "--input",
        "preds",
        "--label",
        "churned",
        "--score",
        "absent",
        XDG_CACHE_HOME=str(tmp_path),
    )
    assert str(archive) in settings["java"]
    assert settings["spark.driver.bindAddress"] == settings["spark.driver.host"] == "127.0.0.1"
    assert (settings["spark.master"], settings["spark.ui.enabled"]) == ("local[*]", "false")
    assert settings["python"] == sys.executable
    assert 3.5 < settings["heap"] <= 4
    assert (settings["status"], settings["left running"], settings["stopped"]) == (2, True, True)
    assert [line.split()[0] for line in err.splitlines()] == ["Starting", "Opening", "Error:"]


def test_the_users_settings_win_and_verbose_shows_a_log_without_secrets(tmp_path):
    (tmp_path / "spark-defaults.conf").write_text("spark.master local[1]\nspark.driver.memory 1g\n")
    submit = "--conf spark.sql.shuffle.partitions=7 pyspark-shell"
    settings, err = launch(
        tmp_path, "run", "--verbose", PYSPARK_SUBMIT_ARGS=submit, SPARK_CONF_DIR=str(tmp_path)
    )
    assert (settings["spark.master"], settings["spark.sql.shuffle.partitions"]) == ("local[1]", "7")
    assert settings["heap"] <= 1
    assert settings["spark.sql.catalogImplementation"] == "hive"
    assert "WARN driver: login with ***" in err


def test_a_cache_that_cannot_be_made_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert "Archive" not in java_options([str(tmp_path)])
