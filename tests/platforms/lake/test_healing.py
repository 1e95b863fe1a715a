"""Under --as-of, a change to a catalog, Delta or Iceberg table is found, and no change costs no reading."""

import json

import pytest

from spark_eval.borrowing import borrowed
from spark_eval.job.cli import run_command
from tests.job.lake import june, metric_by_date

VECTORS = "TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')"
DELETE_FILES = "TBLPROPERTIES ('format-version' = '2', 'write.delete.mode' = 'merge-on-read')"
TABLES = {
    "healed_parquet": ("date", "USING parquet PARTITIONED BY (d)"),
    "healed_serde": ("date", "STORED AS textfile PARTITIONED BY (d)"),
    "healed_delta": ("string", f"USING delta PARTITIONED BY (d) {VECTORS}"),
    "ice.healed.scores": ("timestamp", f"USING iceberg PARTITIONED BY (days(d)) {DELETE_FILES}"),
}


@pytest.mark.parametrize("table", TABLES)
def test_only_the_date_that_changed_is_evaluated_again(spark, tmp_path, capsys, table):
    kind, layout = TABLES[table]
    spark.sql(f"CREATE TABLE {table} (y int, s double, d {kind}) {layout}")

    def insert(rows, *days):
        values = ", ".join(
            f"({y}, {s}, CAST('{june(day)} 12:00:00Z' AS {kind}))" for day in days for y, s in rows
        )
        spark.sql(f"INSERT INTO {table} VALUES {values}")

    def catch_up(*source):
        """The days that were evaluated, and whether rows were read."""
        flags = ["--label", "y", "--score", "s", "--date-column", "d", "--name", "churn", "--as-of", june(9)]
        flags += [*(source or ["--table", table]), "--output", tmp_path / "out", "--json", tmp_path / "told"]
        status, said = run_command(["run", *map(str, flags)]), capsys.readouterr().err
        assert status == 0, said
        return [
            int(day[-2:]) for day in json.loads((tmp_path / "told").read_text())["dates"]
        ], "Reading" in said

    with borrowed(spark, "hive.exec.dynamic.partition.mode", "nonstrict"):
        insert([(1, 0.9), (0, 0.1)], 1, 5)
        assert catch_up() == ([1, 5], True)
        insert([(1, 0.5), (0, 0.5)], 9)
        # Spark cannot name the files of a table that it reads through a Hive SerDe.
        assert catch_up() == ([], table == "healed_serde")
        insert([(1, 0.2), (0, 0.8)], 5)
    assert catch_up() == ([5], True)
    assert metric_by_date(tmp_path / "out", "roc_auc") == {june(1): 1, june(5): 0.75}

    if "TBLPROPERTIES" in layout:
        spark.sql(f"DELETE FROM {table} WHERE s = 0.8")
        assert catch_up() == ([5], True)
        assert metric_by_date(tmp_path / "out", "roc_auc") == {june(1): 1, june(5): 1}
        described = {row[0]: row[1] for row in spark.sql(f"DESCRIBE EXTENDED {table}").collect()}
        assert catch_up("--input", described["Location"]) == ([], False)
