from functools import partial

import pytest
from pyspark.sql import functions as F
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score

from spark_eval.job.demo_data import NEW_CUSTOMERS, demo_frame


@pytest.fixture(scope="module")
def ends(spark):
    """The first day and the last."""
    rows = demo_frame(spark).where(F.dayofmonth("score_date").isin(1, 30)).toPandas()
    return [day for _, day in rows.groupby("score_date")]


def test_high_accuracy_hides_nine_missed_churners_in_ten(ends):
    churned, flagged = ends[1].churned, ends[1].p_churn >= 0.5
    assert round(accuracy_score(churned, flagged), 2) == 0.91
    assert round(recall_score(churned, flagged), 2) == 0.10


def test_the_champion_declines_and_is_weak_on_new_customers(ends):
    first, last = ends
    new = last[last.tenure == NEW_CUSTOMERS]
    champion = roc_auc_score(last.churned, last.p_churn)
    assert roc_auc_score(first.churned, first.p_churn) > champion + 0.04
    assert roc_auc_score(last.churned, last.p_churn_v2) > champion + 0.04
    assert roc_auc_score(new.churned, new.p_churn) < champion - 0.1


def test_the_rows_do_not_depend_on_the_partitioning(spark, ends, monkeypatch):
    monkeypatch.setattr(spark, "range", partial(spark.range, numPartitions=7))
    last_day = demo_frame(spark).where(F.dayofmonth("score_date") == 30)
    assert last_day.select(F.spark_partition_id()).first()[0] == 6
    assert last_day.toPandas().equals(ends[1].reset_index(drop=True))
