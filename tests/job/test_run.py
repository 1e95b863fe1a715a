"""`run`, `report` and `demo`, from arguments to tables."""

import json
import sys
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import pytest
from pyspark import SparkFiles

from spark_eval.counting.sizes import SIZES
from spark_eval.job import demo_data
from spark_eval.tables import FORMAT_VERSION, RESULT_TABLES, ROW_COUNTS, STORED_TABLES
from spark_eval.version import __version__
from tests.job.lake import (
    by_date,
    daily_config,
    june,
    metric_by_date,
    ranked,
    stored,
    write_config,
    write_day,
    write_rows,
)

COLUMNS = ["--label", "churned", "--score", "p_churn"]


def test_a_run_stores_every_table_and_report_reads_them_back(cli, tmp_path):
    (tmp_path / "preds.csv").write_text("churned,p_churn\n0,.1\n1,.4\n0,.6\n1,.9\n,.5\n")
    out, summary = tmp_path / "out", tmp_path / "new" / "summary.json"
    before = datetime.now(timezone.utc).date()
    ran = cli("run", "--input", tmp_path / "preds.csv", *COLUMNS, "--output", out, "--json", summary)
    assert ran.status == 0, ran.err
    assert str(out) in ran.out
    assert {path.name for path in out.iterdir() if path.name[0] not in "._"} == set(STORED_TABLES)

    (run,) = stored(out, "runs")
    today = run["eval_date"]
    assert before <= today <= datetime.now(timezone.utc).date()
    assert (run["evaluation"], run["status"], run["source"]) == ("preds", "ok", str(tmp_path / "preds.csv"))
    assert [run[count] for count in ROW_COUNTS] == [5, 4, 1, 0, 0]
    assert (run["version"], run["format_version"]) == (__version__, FORMAT_VERSION)
    assert run["started_at"] < run["finished_at"]
    assert json.loads(run["config"])["evaluate"]["score"] == ["p_churn"]
    assert {row["run_id"] for row in stored(out, "metrics")} == {run["run_id"]}
    assert metric_by_date(out, "roc_auc") == {today: 0.75}
    told = json.loads(summary.read_text())
    assert (told["exit_status"], told["dates"], told["problems"]) == (0, [str(today)], [])
    assert told["metrics"]["p_churn"]["roc_auc"]["value"] == 0.75

    (tmp_path / "preds.csv").unlink()
    reported = cli("report", "--output", out, "--html", tmp_path / "report.html")
    assert reported.status == 0, reported.err
    assert reported.out.startswith(ran.out)
    assert "p_churn" in (tmp_path / "report.html").read_text()
    assert "Did you mean 'preds'?" in cli("report", "--output", out, "--name", "pred").err
    assert "holds no complete run" in cli("report", "--output", tmp_path / "empty").err


def test_without_an_output_a_run_prints_and_can_still_report(cli, tmp_path):
    source = write_rows(tmp_path / "preds", **ranked(1))
    ran = cli("run", "--input", source, *COLUMNS, "--stamp", june(1), "--html", tmp_path / "page.html")
    assert ran.status == 0, ran.err
    assert str(june(1)) in ran.out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["page.html", "preds"]


def test_check_names_every_bad_column_and_writes_nothing(cli, tmp_path):
    write_day(tmp_path / "scores", june(1), **ranked(1) | {"p_churn": [None, 0.1, 0.2, 0.3]})
    assert cli("run", "--config", daily_config(tmp_path), "--check").status == 0

    labels = {"path": write_rows(tmp_path / "labels", customer=["A"], churn=[1]), "keys": ["customer_id"]}
    config = daily_config(tmp_path, {"score": "p_churm", "date": "scoredate"}, labels=labels)
    status, _, err = cli("run", "--config", config, "--check")
    assert status == 2
    assert "4 problems" in err
    for nearest in ("p_churn", "score_date", "customer", "churn"):
        assert f"Did you mean {nearest!r}?" in err
    assert not (tmp_path / "out").exists()


def test_bad_rows_refuse_the_whole_run_without_a_trace(cli, tmp_path):
    write_day(tmp_path / "scores", june(1), **ranked(1))
    write_day(tmp_path / "scores", june(2), **ranked(1) | {"p_churn": [None, 0.1, 0.2, 0.3]})
    status, out, err = cli("run", "--config", daily_config(tmp_path), "--json", tmp_path / "summary.json")
    assert (status, out) == (2, "")
    assert "2026-06-02: 1 of 4 rows are invalid" in err
    assert "Traceback" not in err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["churn.toml", "scores"]


def test_secrets_reach_neither_runs_nor_errors(cli, tmp_path, monkeypatch):
    source = write_rows(tmp_path / "preds", **ranked(1))
    flags = ["run", "--input", source, *COLUMNS, "--option", "password=hunter2!"]
    decrypted = "length(aes_encrypt(customer_id, 'hunter2hunter2ok'))"
    config = write_config(tmp_path / "money.toml", evaluate={"value": {"tp": decrypted}})
    ran = cli(*flags, "--where", f"{decrypted} > 0", "--config", config, "--output", tmp_path / "out")
    assert ran.status == 0, ran.err
    assert "hunter2" not in str(stored(tmp_path / "out", "runs")) + ran.out + ran.err

    # No driver takes this URL, so nothing is contacted; Spark's complaint may quote it.
    jdbc = ["--format", "jdbc", "--option", "url=jdbc:none:db;password=hunter2!", "--option", "dbtable=t"]
    refused = cli("run", *jdbc, *COLUMNS, "--verbose")
    assert "No suitable driver" in refused.err
    assert "hunter2" not in refused.err

    def crash(*_, **__):
        raise OSError("login with hunter2! failed\n\tat org.example.Driver.connect(Driver.java:1)")

    monkeypatch.setattr("spark_eval.job.tracks.observe", crash)
    brief, verbose = cli(*flags), cli(*flags, "--verbose")
    for crashed in (brief, verbose):
        assert crashed.status == 1
        assert "login with *** failed" in crashed.err
        assert "hunter2" not in crashed.err
    assert "Driver.java" not in brief.err
    assert "Traceback" in verbose.err


@pytest.fixture
def short_demo(monkeypatch):
    monkeypatch.setattr(demo_data, "DAYS", 2)


@pytest.mark.usefixtures("short_demo")
def test_the_demo_runs_without_the_report_extra_and_again_with_it(cli, tmp_path, monkeypatch):
    with monkeypatch.context() as bare:
        bare.setitem(sys.modules, "plotly", None)
        first = cli("demo", "--output", tmp_path)
        assert "`report` extra" in cli("report", "--output", tmp_path / "tables", "--html", "page.html").err
    assert first.status == 0, first.err
    assert "`report` extra" in first.err
    assert not (tmp_path / "report.html").exists()

    again = cli("demo", "--output", tmp_path)
    assert again.out == f"{first.out}Report: {tmp_path / 'report.html'}\n"
    assert (tmp_path / "report.html").exists()
    assert list(by_date(tmp_path / "tables", "runs", "rows_read").values()) == [10_000, 10_000]


def test_the_demo_does_not_overwrite_what_it_did_not_make(without_spark, tmp_path):
    precious = write_rows(tmp_path / "predictions", **ranked(1))
    status, _, err = without_spark("demo", "--output", tmp_path)
    assert status == 2
    assert "the demo did not make it" in err
    assert (precious / "part-0.parquet").exists()


def test_a_large_result_is_stored_as_a_small_one_is(cli, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    for day in (1, 2, 3):
        columns = {"p_churn": random.random(300), "plan": random.integers(5, size=300)}
        write_day(tmp_path / "scores", june(day), churned=random.integers(2, size=300), **columns)
    command = ["run", tmp_path / "scores", *COLUMNS, "--date-column", "score_date", "--slices", "plan"]
    assert cli(*command, "--output", tmp_path / "small").status == 0
    monkeypatch.setattr(SIZES, "local_rows", 0)
    monkeypatch.setattr(SIZES, "block_rows", 2000)  # so that dates begin within blocks
    assert cli(*command, "--output", tmp_path / "large").status == 0

    (run_id,) = set(by_date(tmp_path / "large", "runs", "run_id").values())
    for table in RESULT_TABLES:
        small, large = (stored(tmp_path / name, table) for name in ("small", "large"))
        assert sorted(map(repr, large)) == sorted(repr(row | {"run_id": run_id}) for row in small)
        assert large or table == "comparisons"
    assert not list(Path(SparkFiles.getRootDirectory()).glob("tmp*"))
