import pytest

from spark_eval.errors import SparkEvalError
from spark_eval.lake.packages import session_settings


def test_built_in_formats_need_nothing():
    assert session_settings(["parquet", "csv", "jdbc"], "9.9.9") == {}


@pytest.mark.parametrize(
    ("version", "delta", "iceberg"),
    [
        ("3.5.1", "delta-spark_2.12:3.2.0", "runtime-3.5_2.12"),
        ("3.5.10", "delta-spark_2.12:3.3.2", "runtime-3.5_2.12"),
        ("4.1.4", "delta-spark_4.1_2.13", "runtime-4.1_2.13"),
    ],
)
def test_packages_match_the_version_of_spark(version, delta, iceberg):
    packages = session_settings(["iceberg", "Delta", "delta"], version)["spark.jars.packages"]
    first, second = packages.split(",")
    assert delta in first
    assert iceberg in second


def test_a_spark_with_no_build_is_refused_before_anything_is_fetched():
    with pytest.raises(SparkEvalError, match=r"No build of delta is known for PySpark 9\.0\.0.*--packages"):
        session_settings(["delta"], "9.0.0.dev1")
