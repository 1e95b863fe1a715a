"""What every way of keeping the tables must do. Each function starts from an empty output."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from chispa import assert_df_equality

from spark_eval.errors import SparkEvalError
from spark_eval.lake.store import Store, lock
from spark_eval.tables import STORED_TABLES
from tests.store.sample import all_contents, contents, days, plain_read, sample_table, write


def session_settings(spark):
    settings = dict(spark.sql("SET").collect())
    # Delta reports each commit through this key.
    settings.pop("spark.databricks.delta.lastCommitVersionInSession", None)
    return settings


def a_rerun_replaces_its_own_name_and_dates(spark, output):
    settings = session_settings(spark)
    store = Store(spark, output)
    assert store.names() == []
    write(store, "churn", days(1, 2, 3, 4), "old", comparisons=[])
    write(store, "churn-2", days(2), "other", comparisons=[])
    fewer = {"gains": days(2, 4), "checks": days(3), "calibration": [], "comparisons": []}
    write(Store(spark, output), "churn", days(2, 3, 4), "new", **fewer)

    kept = [("churn", 1, "old"), ("churn-2", 2, "other")]
    expected = {
        table: sorted(kept + [("churn", day.day, "new") for day in fewer.get(table, days(2, 3, 4))])
        for table in STORED_TABLES
    }
    assert all_contents(spark, output) == expected | {"comparisons": []}
    assert store.names() == ["churn", "churn-2"]
    for table in ("metrics", "runs"):
        written = sample_table(spark, table, "churn-2", days(2), "other")
        assert_df_equality(store.read(table, "churn-2"), written, ignore_nullable=True)
    assert contents(store.read("metrics", "unknown")) == []

    checks = sample_table(spark, "checks", "churn", days(2), "new")
    store.amend("churn", days(2, 3), {"runs": amended_runs(spark, days(2, 3), "new"), "checks": checks})
    assert provenances(plain_read(spark, output, "runs")) == ["x", "amended", "amended", "x"]
    assert contents(plain_read(spark, output, "checks")) == sorted([*kept, ("churn", 2, "new")])
    monitored_dates_share_only_their_checks(spark, output)
    assert session_settings(spark) == settings


def monitored_dates_share_only_their_checks(spark, output):
    write(Store(spark, output, monitors=True), "churn", days(2, 5), "early", ledger="monitor_runs")
    store = Store(spark, output)  # which is not told of them
    write(store, "churn", days(5), "late")
    expected = [(1, "old"), (2, "early"), (2, "new"), (5, "early"), (5, "late")]
    for checks in (store.read("checks"), plain_read(spark, output, "checks")):
        assert [row[1:] for row in contents(checks) if row[0] == "churn"] == expected
    assert contents(store.read("drift")) == [("churn", 2, "early"), ("churn", 5, "early")]


def other_names_write_at_once(spark, output):
    """They also race to create the tables."""
    names = ["churn", "fraud"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: write(Store(spark, output), name, days(1, 2), "run"), names))

    expected = [(name, day, "run") for name in names for day in (1, 2)]
    assert all_contents(spark, output) == dict.fromkeys(STORED_TABLES, expected)
    a_name_has_one_writer(spark, output, output)


def a_name_has_one_writer(spark, output, same_output):
    with pytest.MonkeyPatch.context() as patch, Store(spark, output).writing("churn"):
        patch.setattr(lock, "PATIENCE_SECONDS", 0)
        second = Store(spark, same_output)
        with pytest.raises(SparkEvalError, match="still writing 'churn'"), second.writing("churn"):
            pass
        with second.writing("fraud"):
            pass


def amended_runs(spark, dates, run_id):
    return sample_table(spark, "runs", "churn", dates, run_id, provenance="'amended'")


def provenances(runs):
    return [row.provenance for row in runs.where("evaluation = 'churn'").orderBy("eval_date").collect()]
