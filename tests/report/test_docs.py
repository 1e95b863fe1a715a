"""docs/report.md, run as written. The browser tests check its demo screen."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd

from spark_eval.job.cli import run_command
from tests.report.cases import CASES, summary_of

PAGE = (Path(__file__).parents[2] / "docs" / "report.md").read_text(encoding="utf-8")
PREDICTIONS = pd.DataFrame(CASES["churn"][0]).rename(columns={"p": "p_churn"})
FINDING = "The model missed 9 of 10 churners"


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_commands(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PREDICTIONS.to_csv("preds.csv", index=False)
    for command in block("sh").splitlines():
        # The shared JVM keeps the working directory that it started in.
        words = [
            str(tmp_path / word) if word in ("preds.csv", "out") else word for word in shlex.split(command)
        ]
        assert run_command(words[1:]) == 0
    assert json.loads(Path("today.json").read_text())["findings"][0].startswith(FINDING)
    assert all(FINDING in Path(name).read_text(encoding="utf-8") for name in ("today.html", "history.html"))


def test_the_notebook_example(spark, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(block("python"), {"df": spark.createDataFrame(PREDICTIONS)})
    assert FINDING in capsys.readouterr().out
    assert FINDING in Path("report.html").read_text(encoding="utf-8")


def test_every_key_of_the_json_is_listed(spark):
    assert [key for key in summary_of(spark, "churn").to_dict() if f"`{key}`" not in PAGE] == []
