"""Installs as a user makes them: a new environment outside the checkout, with the versions that pip picks."""

import json
import shutil
import sys
import venv
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.platforms.deployment_page import example
from tests.submit.churn import DAYS, assert_stored_aucs, churn_rows, lay_out_daily_job
from tests.submit.machine import ROOT, outside_environment, run

TASK = json.loads(example("As a wheel task"))
# What a platform does with a wheel task: it has a session, calls the entry point, and carries on.
TASK_RUNNER = """
from importlib.metadata import distribution
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate()
distribution({package_name!r}).entry_points[{entry_point!r}].load()()
print("still counting:", spark.range(3).count())
"""


@contextmanager
def installed(folder, requirement):
    """Yields the environment's bin folder. It is not activated: the command must find its own Python."""
    venv.create(folder, symlinks=True, with_pip=True)
    run([folder / "bin/pip", "install", "--no-compile", requirement], folder, outside_environment())
    yield folder / "bin"
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", dist], ROOT, None)
    wheel = dist / Path(TASK["libraries"][0]["whl"]).name
    with installed(tmp_path_factory.mktemp("wheel"), f"{wheel}[local,report]") as programs:
        yield programs


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    # The pip that comes with Python 3.11 refuses a URL without a host.
    requirement = "spark-eval[local,report] @ git+" + ROOT.as_uri().replace("://", "://localhost", 1)
    with installed(tmp_path_factory.mktemp("git"), requirement) as programs:
        yield programs


@pytest.mark.parametrize("install", ["from_wheel", "from_git"])
def test_the_demo_runs(request, tmp_path, install):
    printed = run([request.getfixturevalue(install) / "spark-eval", "demo"], tmp_path, outside_environment())

    assert "AUC" in printed
    assert "Traceback" not in printed
    [page] = tmp_path.rglob("*.html")
    assert "Plotly" in page.read_text(encoding="utf-8")


def test_a_local_delta_run_works_with_the_pyspark_that_pip_picks(from_wheel, tmp_path):
    config = lay_out_daily_job(tmp_path, churn_rows())
    config.write_text(config.read_text().replace("[output]", '[output]\nformat = "delta"'))

    run([from_wheel / "spark-eval", "run", "--config", config], tmp_path, outside_environment())

    assert list(tmp_path.glob("lake/evaluation/metrics/_delta_log/*.json"))


def test_the_wheel_task_returns_and_leaves_the_platforms_session_running(from_wheel, tmp_path):
    rows = churn_rows()
    lay_out_daily_job(tmp_path, rows)
    task = TASK["python_wheel_task"]
    parameters = [part.replace("/Volumes/ml/tools", str(tmp_path)) for part in task["parameters"]]
    python = from_wheel / "python"
    environment = outside_environment() | {"PYSPARK_PYTHON": str(python)}

    printed = run([python, "-c", TASK_RUNNER.format(**task), *parameters], tmp_path, environment)

    assert "still counting: 3" in printed
    assert_stored_aucs(tmp_path, rows, DAYS[:1])
