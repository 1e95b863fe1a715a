"""The jars that a local run fetches for its format, beside those that the user names."""

import re

import pytest

from spark_eval.lake.locations import Output
from spark_eval.lake.packages import session_settings
from tests.platforms.lake.command import arguments, assert_succeeds, started


@pytest.mark.parametrize(
    ("users", "launches"),
    [("iceberg", [{"org.apache.iceberg"}, {"org.apache.iceberg", "io.delta"}]), ("delta", [{"io.delta"}])],
)
def test_a_formats_jars_join_the_users_own(tmp_path, users, launches):
    settings = {"spark.jars.packages": session_settings([users])["spark.jars.packages"]}
    argv = arguments(tmp_path, Output(path=str(tmp_path / "out"), format="delta"))
    with started([*argv, "--check", "--verbose"], tmp_path, settings) as process:
        assert_succeeds(process, tmp_path)
    resolutions = (tmp_path / "log").read_text().split("Ivy Default Cache set to")[1:]
    assert [set(re.findall(r"(\S+)#\S+ added as a dependency", text)) for text in resolutions] == launches
