"""What every way of keeping the tables must do. Each function starts from an empty output."""

from concurrent.futures import ThreadPoolExecutor

from chispa import assert_df_equality

from spark_eval.lake.store import Store
from spark_eval.tables import STORED_TABLES
from tests.store.sample import all_contents, contents, days, sample_table, write


def session_settings(spark):
    settings = dict(spark.sql("SET").collect())
    # Delta reports each commit through this key.
    settings.pop("spark.databricks.delta.lastCommitVersionInSession", None)
    return settings


def a_rerun_replaces_its_own_name_and_dates(spark, output):
    settings = session_settings(spark)
    store = Store(spark, output)
    assert store.names() == []
    write(store, spark, "churn", days(1, 2, 3, 4), "old", comparisons=[])
    write(store, spark, "churn-2", days(2), "other", comparisons=[])
    fewer = {"gains": days(2, 4), "checks": days(3), "calibration": [], "comparisons": []}
    write(Store(spark, output), spark, "churn", days(2, 3, 4), "new", **fewer)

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
    assert session_settings(spark) == settings


def runs_on_other_dates_may_overlap(spark, output):
    """They also race to create the tables."""
    shares = {"early": days(1, 2), "late": days(3, 4)}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda run: write(Store(spark, output), spark, "churn", shares[run], run), shares))

    expected = [("churn", day.day, run) for run, dates in shares.items() for day in dates]
    assert all_contents(spark, output) == dict.fromkeys(STORED_TABLES, expected)
