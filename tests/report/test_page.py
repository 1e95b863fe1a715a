"""What needs no browser. The page itself is tested in tests/platforms/browser."""

import sys
from datetime import date
from itertools import pairwise

import pytest
from pyspark.sql import functions as F

from spark_eval import SparkEvalError
from spark_eval.report import series
from spark_eval.report.page import require_report_extra, write_report
from spark_eval.report.series import Drawing
from spark_eval.report.trend_charts import bands
from tests.report.cases import result_of, summary_of


def test_a_result_writes_its_report_into_a_new_folder(spark, tmp_path):
    path = tmp_path / "new" / "report.html"
    result_of(spark, "churn").to_html(path)
    assert "The model missed 9 of 10 churners (90.0%)." in path.read_text(encoding="utf-8")


def test_a_path_that_cannot_be_written_is_explained(spark, tmp_path):
    tables = result_of(spark, "hard").tables
    with pytest.raises(SparkEvalError, match="Cannot write the report"):
        write_report(tables, tmp_path)
    with pytest.raises(SparkEvalError, match="local path"):
        write_report(tables, "s3a://bucket/report.html")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    with pytest.raises(SparkEvalError, match=r"needs plotly.*`report` extra"):
        require_report_extra()


def test_a_curve_of_every_score_is_thinned_to_stored_points(spark):
    tables, size = dict(result_of(spark, "churn").tables), 200_000
    share = F.col("id") / size
    curve = {"threshold": 1 - share, "tpr": F.sqrt(share), "fpr": share}
    tables["roc_points"] = spark.range(size + 1).crossJoin(tables["roc_points"].limit(1)).withColumns(curve)
    drawing = Drawing(tables, summary_of(spark, "churn"))
    points = [(row["fpr"], row["tpr"]) for row in drawing.series[0].roc_points]
    assert len(points) <= series.MOST_STEPS + 1
    assert (points[0], points[-1]) == ((0, 0), (1, 1))
    assert all(tpr**2 == pytest.approx(fpr) for fpr, tpr in points)
    assert max(after[1] - before[1] for before, after in pairwise(points)) < 0.005
    assert drawing.left_out == [
        f"The curves are drawn through {len(points):,} of their 200,001 stored points."
    ]


def test_a_band_has_a_gap_where_the_interval_is_undefined():
    lows = [0.1, None, 0.3]
    rows = [
        {"eval_date": date(2027, 1, day), "ci_low": low, "ci_high": 0.9} for day, low in enumerate(lows, 1)
    ]
    assert bands(rows, "blue")[0]["y"] == (0.9, 0.1, None, 0.9, 0.3, None)
