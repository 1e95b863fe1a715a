"""Which dates are evaluated, and how much is read to do it."""

import json
import os
import shutil
from datetime import date
from uuid import uuid4

import pyarrow as pa
import pytest

from tests.job.lake import by_date, daily_config, june, metric_by_date, ranked, write_day, write_rows

UNLABELLED = ranked(1) | {"churned": pa.array([None] * 4, pa.int64())}
HALF_LABELLED = ranked(1) | {"churned": [0, None, None, 1]}


def damage(table, days):
    """Opening one of these files fails the run. Spare the first day's: Spark takes the schema from it."""
    for day in days:
        file = table / f"score_date={day}" / "part-0.parquet"
        before = file.stat()
        file.write_bytes(bytes(before.st_size))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_range_skips_the_dates_that_are_an_error_by_name(cli, tmp_path):
    scores, out, config = tmp_path / "scores", tmp_path / "out", daily_config(tmp_path)
    for day in (1, 2, 3, 5):
        write_day(scores, june(day), **ranked(1))
    assert cli("run", "--config", config).status == 0

    shutil.rmtree(scores / f"score_date={june(2)}")
    write_day(scores, june(3), **UNLABELLED)
    for day in (1, 4, 5):
        write_day(scores, june(day), **ranked(0.5))
    ran = cli("run", "--config", config, "--from", june(2), "--to", june(4))
    assert ran.status == 0
    assert "Skipped 2026-06-02: no rows" in ran.err
    assert "Skipped 2026-06-03: no labels yet" in ran.err

    for selection, message in (
        (["--date", june(2)], "2026-06-02 has no rows"),
        (["--date", june(3)], "2026-06-03 has no labels yet"),
        (["--from", june(6)], "Nothing to evaluate"),
    ):
        status, _, err = cli("run", "--config", config, *selection)
        assert status == 2
        assert message in err
    assert metric_by_date(out, "roc_auc") == {june(1): 1, june(2): 1, june(3): 1, june(4): 0.5, june(5): 1}


def test_one_day_of_a_year_reads_that_days_files_only(cli, tmp_path):
    scores, config = tmp_path / "scores", daily_config(tmp_path)
    for day in range(1, 366):
        write_day(scores, june(day), **ranked(0.75))
    damage(scores, [june(day) for day in range(2, 366) if day != 200])
    ran = cli("run", "--config", config, "--date", june(200))
    assert ran.status == 0, ran.err
    assert metric_by_date(tmp_path / "out", "roc_auc") == {june(200): 0.75}
    assert cli("run", "--config", config, "--date", june(201)).status == 2


def test_catching_up_opens_neither_done_dates_nor_those_not_due(cli, tmp_path):
    scores, config = tmp_path / "scores", daily_config(tmp_path, schedule={"max_lag_days": 1})
    for day in range(1, 11):
        write_day(scores, june(day), **ranked(1))
    assert cli("run", "--config", config, "--to", june(8)).status == 0
    damage(scores, map(june, range(2, 9)))
    ran = cli("run", "--config", config, "--as-of", june(10))
    assert ran.status == 0, ran.err
    assert list(by_date(tmp_path / "out", "runs", "status")) == [june(day) for day in range(1, 10)]


def test_a_backfill_takes_as_many_spark_jobs_as_one_day(cli, spark, tmp_path):
    for day in range(1, 21):
        write_day(tmp_path / "scores", june(day), **ranked(1))
    config = daily_config(tmp_path, output=None, checks=[{"metric": "roc_auc", "max_drop": 0.1}])

    def jobs(*selection):
        group = uuid4().hex
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", group)
        try:
            assert cli("run", "--config", config, *selection).status == 0
        finally:
            spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        return len(spark.sparkContext.statusTracker().getJobIdsForGroup(group))

    assert 0 < jobs("--from", june(1), "--to", june(20)) == jobs("--date", june(1))


def test_as_of_catches_up_refreshes_waits_and_reports(cli, tmp_path):
    scores, out, told = tmp_path / "scores", tmp_path / "out", tmp_path / "told.json"
    config = daily_config(tmp_path, schedule={"refresh_days": 5, "max_lag_days": 3})

    def catch_up(day):
        ran = cli("run", "--config", config, "--as-of", june(day), "--json", told)
        summary = json.loads(told.read_text())
        assert summary["exit_status"] == ran.status
        return ran, [int(day[-2:]) for day in summary["dates"]]

    write_day(scores, june(1), **HALF_LABELLED)
    write_day(scores, june(2), **HALF_LABELLED)
    write_day(scores, june(3), **ranked(1))
    write_day(scores, june(4), **ranked(1) | {"p_churn": [None, 0.1, 0.2, 0.3]})
    write_day(scores, june(5), **UNLABELLED)
    write_day(scores, june(6), **ranked(1))
    ran, days = catch_up(6)
    assert (ran.status, days) == (2, [1, 2, 3])
    assert "2026-06-04: 1 of 4 rows are invalid" in ran.err
    assert "Skipped 2026-06-05: no labels yet" in ran.err

    for day in range(1, 7):
        write_day(scores, june(day), **ranked(0.5))
    ran, days = catch_up(7)
    # The 1st is six days old.
    assert (ran.status, days) == (0, [2, 3, 4, 5, 6])
    assert list(metric_by_date(out, "roc_auc").values()) == [1, 0.5, 0.5, 0.5, 0.5, 0.5]

    run_ids = by_date(out, "runs", "run_id")
    ran, days = catch_up(9)
    assert (ran.status, days) == (0, [])
    assert "Nothing is due" in ran.err
    write_day(scores, date.max, **ranked(1))
    ran, days = catch_up(10)
    assert (ran.status, days) == (2, [])
    assert "The scores are stale" in ran.err
    assert by_date(out, "runs", "run_id") == run_ids


def test_an_unreadable_date_is_never_filtered_away(cli, tmp_path):
    rows = {name: [*values, values[0]] for name, values in ranked(1).items()}
    write_rows(tmp_path / "scores", **rows, score_date=["2026-06-01"] * 4 + ["soon"])
    status, _, err = cli("run", "--config", daily_config(tmp_path), "--date", june(1))
    assert status == 2
    assert "'soon'" in err

    tolerant = daily_config(tmp_path, {"max_invalid_fraction": 0.2})
    for _ in range(2):
        status, _, err = cli("run", "--config", tolerant, "--as-of", june(2))
        assert status == 0
        assert "no readable date" in err


@pytest.mark.parametrize(("allowed", "status"), [(0.01, 0), (0.0009, 2)])
def test_undated_rows_get_one_verdict_in_a_backfill_and_on_one_day(cli, tmp_path, allowed, status):
    days = [str(june(1 + row // 100)) for row in range(3000)] + ["soon"] * 3
    write_rows(tmp_path / "scores", churned=[0, 1, 1] * 1001, p_churn=[0.2, 0.8, 0.1] * 1001, score_date=days)
    config = daily_config(tmp_path, {"max_invalid_fraction": allowed})
    assert cli("run", "--config", config, "--as-of", june(2)).status == status
    assert cli("run", "--config", config, "--no-output").status == status
    if not status:
        assert by_date(tmp_path / "out", "runs", "rows_undated") == {june(1): 3}


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--date", "The horizon of 2999-01-01 is still open"),
        ("--from", "The horizon of 2999-01-01 is still open"),
        ("--as-of", "--as-of 2999-01-01 lies in the future"),
    ],
)
def test_an_open_horizon_is_refused_before_spark_starts(without_spark, tmp_path, flag, message):
    events = {"path": "e", "keys": "customer_id", "event_date": "on", "horizon_days": 30, "delay_days": 3}
    status, _, err = without_spark(
        "run", "--config", daily_config(tmp_path, labels=events), flag, "2999-01-01"
    )
    assert status == 2
    assert message in err


def test_day_first_dates_are_recognised_from_the_whole_table_not_the_chosen_day(cli, tmp_path):
    write_rows(tmp_path / "scores", **ranked(1), score_date=["01/06/2026"] * 3 + ["13/06/2026"])
    ran = cli("run", "--config", daily_config(tmp_path), "--date", june(1), "--check")
    assert ran.status == 0, ran.err
