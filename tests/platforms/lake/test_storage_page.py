"""The examples of docs/storage.md, as the page has them."""

import re
import shlex
from pathlib import Path

from spark_eval.job.cli import run_command
from spark_eval.lake.locations import Output
from tests.platforms.lake.command import ROWS, arguments, assert_aucs, assert_succeeds, started

PAGE = (Path(__file__).parents[3] / "docs/storage.md").read_text()


def example(language):
    (block,) = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    return block


def test_the_delta_command(spark, tmp_path):
    ROWS.to_parquet(tmp_path / "preds.parquet")
    program, *argv = shlex.split(example("sh"))
    argv = [str(tmp_path / word) if word in ("preds.parquet", "out") else word for word in argv]
    assert (program, run_command(argv)) == ("spark-eval", 0)
    assert spark.read.load(str(tmp_path / "out/runs"), "delta").first().rows_evaluated == len(ROWS)


def test_the_iceberg_catalog(spark, tmp_path):
    settings = dict(
        line.split() for line in example("properties").replace("/data/", f"{tmp_path}/").splitlines()
    )
    argv = arguments(tmp_path, Output(database="lake.ml_eval", format="iceberg"))
    with started(argv, tmp_path, settings) as process:
        assert_succeeds(process, tmp_path)
    assert_aucs(spark.read.load(str(tmp_path / "warehouse/ml_eval/metrics"), "iceberg"))


def test_the_query_for_complete_runs(spark, tmp_path):
    assert run_command(arguments(tmp_path, Output(path=str(tmp_path / "out")))) == 0
    names = {"spark": spark}
    exec(example("python").replace('"out/', f'"{tmp_path}/out/'), names)
    assert_aucs(names["complete"])
