"""A real Delta table as input."""

from datetime import date

import pytest

from spark_eval import SparkEvalError
from spark_eval.lake.locations import Source
from spark_eval.lake.reading import explain_read_errors, read_source
from spark_eval.predictions.dates import day_column


def test_a_delta_folder_is_found_pruned_and_never_skipped(spark, tmp_path):
    rows = spark.sql("VALUES (1, '31/01/2027'), (2, '31/01/2027'), (3, '01/02/2027') AS t(y, d)")
    rows.write.save(str(tmp_path), "delta", partitionBy="d")
    spark.sql(f"DELETE FROM delta.`{tmp_path}` WHERE y = 2")
    for file in tmp_path.glob("d=01*/*.parquet"):
        file.write_bytes(bytes(file.stat().st_size))

    frame = read_source(spark, Source(path=str(tmp_path)), ["y", "d"])
    day = day_column(frame, "d")
    assert [row.y for row in frame.where(day.isin(date(2027, 1, 31)) | day.isNull()).collect()] == [1]
    with pytest.raises(SparkEvalError, match=r"d=01.*\.parquet is damaged"), explain_read_errors():
        frame.collect()
