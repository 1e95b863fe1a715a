"""Evaluate the churn model every morning. Copy this file to Airflow's DAG folder.

It needs Airflow 3, apache-airflow-providers-apache-spark, and a Spark connection in client mode.
"""

import os
from datetime import UTC, datetime, timedelta

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG

# The folder on the Airflow workers that holds dist/, jobs/ and conf/.
RELEASE = os.environ.get("SPARK_EVAL_RELEASE", "/opt/spark_eval")

with DAG(
    "churn_evaluation",
    schedule="0 6 * * *",
    start_date=datetime(2027, 1, 1, tzinfo=UTC),
    # --as-of evaluates every date that is due, so Airflow need not replay the days it missed.
    catchup=False,
    max_active_runs=1,
):
    SparkSubmitOperator(
        task_id="evaluate",
        name="churn_evaluation",
        conn_id="spark_default",
        application=f"{RELEASE}/jobs/evaluate.py",
        py_files=f"{RELEASE}/dist/spark_eval.zip",
        application_args=[
            "--config",
            f"{RELEASE}/conf/churn_daily.toml",
            "--as-of",
            "{{ dag_run.run_after | ds }}",
        ],
        # A retry heals a run that was killed. It never turns a failed check green.
        retries=1,
        retry_delay=timedelta(minutes=10),
    )
