import os
import sys
from pathlib import Path

from pyspark.sql.connect.session import SparkSession as ConnectSession

from tests.platforms.deployment_page import example
from tests.platforms.servers import workers_can_import
from tests.submit.churn import DAYS, assert_stored_aucs, churn_rows, lay_out_daily_job
from tests.submit.machine import outside_environment, run


def test_the_server_lacks_the_package(spark):
    assert isinstance(spark, ConnectSession)
    assert workers_can_import(spark, "numpy")
    assert not workers_can_import(spark, "spark_eval")


def test_the_command_follows_spark_remote_and_needs_no_java(connect_url, tmp_path):
    rows = churn_rows()
    lay_out_daily_job(tmp_path, rows)
    command = example("Spark Connect").replace("sc://localhost:15002", connect_url)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])

    run(command, tmp_path, outside_environment() | {"PATH": path, "JAVA_HOME": str(tmp_path / "no-java")})

    assert_stored_aucs(tmp_path, rows, DAYS)
