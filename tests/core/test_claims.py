"""No figure claims more than the rows show, or depends on the unit of weights and money."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from spark_eval import evaluate
from spark_eval.job.cli import run_command
from spark_eval.metrics.catalog import OPTIMA
from tests.core.helpers import close, frame, metric_row, rows_of

Z_SQUARED = stats.norm.ppf(0.975) ** 2


@pytest.mark.parametrize("weights", [[1.0] * 5, [0.1, 0.1, 0.7, 0.7, 0.7]])
def test_a_ranking_without_spread_gets_a_wide_interval_and_no_test(spark, weights):
    perfect = [0.9, 0.8, 0.3, 0.2, 0.1]
    scores = {"perfect": perfect, "twin": perfect, "reversed": [1 - s for s in perfect], "flat": [0.5] * 5}
    df = frame(spark, y=[1, 1, 0, 0, 0], w=weights, **scores)
    result = evaluate(df, label="y", score=list(scores), weight="w")
    # Wilson's interval on the two positives.
    reach = Z_SQUARED / (2 + Z_SQUARED)
    expected = {"perfect": (1 - reach, 1), "twin": (1 - reach, 1), "reversed": (0, reach)}
    expected["flat"] = (0.5 - reach**0.5 / 2, 0.5 + reach**0.5 / 2)
    rows = result.metrics.collect()
    assert {row.model: (row.ci_low, row.ci_high) for row in rows if row.metric == "roc_auc"} == close(
        expected
    )
    assert min(row.ci_high - row.ci_low for row in rows if row.ci_low is not None) > 0.3
    tests = {r.model: (r.difference, r.ci_low, r.ci_high, r.p_value) for r in result.comparisons.collect()}
    assert tests == close(
        {"twin": (0, None, None, 1), "reversed": (-1, None, None, None), "flat": (-0.5, None, None, None)}
    )


def test_a_row_of_next_to_no_weight_does_not_narrow_the_interval(spark):
    df = frame(spark, y=[1, 1, 0, 0, 0], s=[0.9, 0.8, 0.2, 0.1, 0.95], w=[1.0] * 4 + [1e-9])
    auc = metric_row(evaluate(df, label="y", score="s", weight="w"), "roc_auc")
    assert auc.ci_low == pytest.approx(2 / (2 + Z_SQUARED), abs=1e-8)


def test_figures_of_the_whole_matrix_have_no_averages(spark):
    # Ten classes, each taken for the next.
    scores = [[0.55 if slot == (y + 1) % 10 else 0.05 for slot in range(10)] for y in range(10)]
    df = frame(spark, y=list(range(10)), s=scores)
    result = evaluate(df, label="y", score="s", classes=list(range(10)), thresholds=[0.5])
    expected = {"accuracy": 0, "balanced_accuracy": 0, "mcc": -1 / 9, "kappa": -1 / 9, "log_loss": np.log(20)}
    rows = [row for row in rows_of(result.metrics, class_label=None) if row.metric in expected]
    assert [row.average for row in rows] == [None] * len(expected)
    assert {row.metric: row.value for row in rows} == close(expected)


def test_a_check_on_an_averaged_accuracy_is_refused(spark, tmp_path, capsys):
    (tmp_path / "wrong.csv").write_text("y,p\n" + "".join(f"{y},{(y + 1) % 10}\n" for y in range(10)))
    config = tmp_path / "check.toml"
    flags = [
        "--config",
        str(config),
        "--input",
        str(tmp_path / "wrong.csv"),
        "--label",
        "y",
        "--prediction",
        "p",
    ]
    check = '[[checks]]\nmetric = "accuracy"\nmin = 0.7\n'
    config.write_text(check + 'average = "macro"')
    assert run_command(["run", *flags]) == 2
    assert "Leave `average` out" in capsys.readouterr().err
    config.write_text(check)
    assert run_command(["run", *flags]) == 3
    assert "accuracy is 0 " in capsys.readouterr().err


def optima(result):
    return {(r.slice_value, r.metric): r.threshold for r in result.metrics.collect() if r.metric in OPTIMA}


@pytest.mark.parametrize(("range_scores", "money"), [(8, 1), (1 << 21, 1e-14)])
def test_best_thresholds_ignore_scale_and_ranges(spark, sizes, range_scores, money):
    sizes(range_scores=range_scores, chunk_scores=50)
    scores = np.arange(60, 0, -1) / 64
    # Profit and Youden's J peak at the 20th row, and ten times more after it.
    y = [0] * 5 + [1] * 15 + [0, 1] * 10 + [0] * 15 + [1] * 5
    scales = [1e-90, 1e-13, 0.1, 1.0, 1e13]
    table = pd.concat(pd.DataFrame({"y": y, "s": scores, "w": w, "scale": f"{w:g}"}) for w in scales)
    options = {"value": {"tp": money, "fp": -money}, "min_recall": 0.5, "min_precision": 0.75}
    df = spark.createDataFrame(table).coalesce(1)
    found = optima(evaluate(df, label="y", score="s", weight="w", slices=["scale"], **options))
    expected = dict.fromkeys(OPTIMA, scores[19]) | {"best_f1": scores[39]}
    for scale in ["*", *table.scale.unique()]:
        assert {name: found[scale, name] for name in OPTIMA} == expected


def test_a_tie_survives_a_long_sum_of_weights(spark):
    # Profit and Youden's J peak at row 200,000 and every second row after it, up to row 400,000.
    y = "cast(id < 200000 or (id < 400000 and id % 2 = 1) as int) y"
    df = spark.range(600_000, numPartitions=1).selectExpr(y, "-id s", "0.1D w")
    options = {"value": {"tp": 0.7, "fp": -0.7}, "min_recall": 2 / 3}
    found = optima(evaluate(df, label="y", score="s", weight="w", **options))
    assert [found["*", name] for name in ("best_profit", "best_youden", "precision_at_recall")] == [
        -199_999
    ] * 3


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"tp": 1, "fp": -1e15}, (3, 0.4)),
        ({"tp": 1, "tn": 1e13}, (1e13 + 3, 0.4)),
        ({"tp": "worth"}, (0, float("inf"))),
    ],
)
def test_a_gain_is_told_from_rounding_whatever_else_is_at_stake(spark, value, expected):
    df = frame(spark, y=[1, 1, 1, 0], s=[0.8, 0.6, 0.4, 0.2], worth=[-0.3, 0.1, 0.2, 0.0])
    best = metric_row(evaluate(df, label="y", score="s", value=value), "best_profit")
    assert (best.value, best.threshold) == expected
