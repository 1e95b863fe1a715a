from collections import defaultdict

import numpy as np
import pytest

from spark_eval import SparkEvalError, evaluate
from spark_eval.measuring import observe
from spark_eval.predictions.canonical import scoring_day
from spark_eval.predictions.scored import Scored


def frame(spark, partitions=1, **columns):
    """A frame from lists, with types as Spark infers them."""
    rows = list(zip(*columns.values(), strict=True))
    made = spark.createDataFrame(rows, list(columns))
    return made.coalesce(1) if partitions == 1 else made.repartition(partitions)


def run(spark, y, s, **options):
    return evaluate(frame(spark, y=y, s=[float(score) for score in s]), label="y", score="s", **options)


def evaluate_dates(df, options, **how):
    """As the job does."""
    return observe(Scored(df, options, scoring_day(df, options)), df, **how)


def refusal(df, **options):
    with pytest.raises(SparkEvalError) as caught:
        evaluate(df, **{"label": "y", "score": "s"} | options)
    message = str(caught.value)
    assert "org.apache" not in message
    assert len(message) < 900
    return message


def rows_of(table, **where):
    return [row for row in table.collect() if all(row[name] == value for name, value in where.items())]


def metric_row(result, name, **where):
    (row,) = rows_of(result.metrics, **{"metric": name, "slice_key": "*", "average": None} | where)
    return row


def figure(result, name, **where):
    return metric_row(result, name, **where).value


def close(expected):
    """Within the promised 1e-9, with NaN standing for NULL."""
    if isinstance(expected, dict):
        return {name: close(value) for name, value in expected.items()}
    if isinstance(expected, tuple | list):
        return type(expected)(map(close, expected))
    return None if expected is None or np.isnan(expected) else pytest.approx(expected, rel=1e-9, abs=1e-9)


def by_curve(table):
    curves = defaultdict(list)
    for row in table.collect():
        curves[row.eval_date, row.model, row.slice_key, row.slice_value, row.class_label].append(row)
    return curves
