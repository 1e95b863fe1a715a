"""Figures published by yardstick and pROC, through the command line and the stored tables."""

import numpy as np
import pandas as pd
import pytest

from spark_eval.job.cli import run_command
from tests.core.helpers import close

Z_95 = 1.959963984540054


@pytest.fixture
def job(spark, reference, tmp_path):
    def run(file, settings):
        config = tmp_path / "published.toml"
        config.write_text(f"[evaluate]\n{settings}")
        arguments = [
            "--config",
            config,
            "--name",
            "published",
            "--input",
            reference / file,
            "--output",
            tmp_path / "out",
        ]
        assert run_command(["run", *map(str, arguments)]) == 0
        return lambda table: spark.read.parquet(str(tmp_path / "out" / table)).collect()

    return run


def assert_published(rows, expected, **where):
    chosen = [row for row in rows if row.threshold is None and all(row[k] == v for k, v in where.items())]
    assert {row.metric: row.value for row in chosen if row.metric in expected} == close(expected)


TWO_CLASS = 'label = "truth"\nscore = "Class1"\nprediction = "predicted"\npositive_label = "Class1"\n'
HPC = 'label = "obs"\nprediction = "pred"\nclass_scores = {VF = "VF", F = "F", M = "M", L = "L"}\n'
WEIGHT = 'weight = "weight"\n'


@pytest.mark.parametrize("weighted", [False, True])
def test_two_class_example(job, reference, weighted):
    table = job("two_class_example.csv", TWO_CLASS + WEIGHT * weighted + "max_roc_points = 0")
    plain = {
        "roc_auc": 0.9393138573899673,
        "average_precision": 0.9465570239988341,
        "precision": 0.8194945848375451,
        "recall": 0.8798449612403101,
        "f1": 0.8485981308411216,
        "accuracy": 0.838,
        "mcc": 0.6768475603492129,
        "kappa": 0.674876372744204,
    }
    with_weights = {"average_precision": 0.9422031682413736, "f1": 0.8468549389732611}
    assert_published(table("metrics"), with_weights if weighted else plain)

    curve = pd.read_csv(reference / "two_class_example_roc_curve_expected.csv", float_precision="round_trip")
    curve = curve[(curve.weighted == weighted) & (curve.threshold > -np.inf)].drop(columns="weighted")
    points = sorted((row.threshold, 1 - row.fpr, row.tpr) for row in table("roc_points"))
    np.testing.assert_allclose(points, curve, rtol=0, atol=1e-12)


def test_hpc_cv(job):
    rows = job("hpc_cv.csv", HPC)("metrics")
    published = {
        "roc_auc": (0.8692636277122696, 0.8683178673528015),
        "average_precision": (0.6235660786074309, 0.738895737174229),
        "precision": (0.6314220024637845, 0.6910084073425566),
        "recall": (0.5603396425279665, 0.7086818575137006),
        "f1": (0.5704512090730992, 0.6857986836396771),
    }
    for at, average in enumerate(("macro", "weighted")):
        assert_published(rows, {name: pair[at] for name, pair in published.items()}, average=average)
    whole = {"accuracy": 0.7086818575137006, "mcc": 0.5153081350747803, "kappa": 0.5082484284444567}
    assert_published(rows, whole, average=None, class_label=None)


def test_hpc_cv_with_weights(job):
    rows = job("hpc_cv.csv", HPC + WEIGHT)("metrics")
    assert_published(
        rows, {"average_precision": 0.6326043567462275, "f1": 0.5709155871368574}, average="macro"
    )
    assert_published(
        rows, {"average_precision": 0.7315239700945376, "f1": 0.6780644232932465}, average="weighted"
    )


def test_pathology(job):
    table = job("pathology.csv", 'label = "pathology"\nprediction = "scan"\npositive_label = "abnorm"')
    assert_published(table("metrics"), {"tp": 231, "fn": 27, "fp": 32, "tn": 54})


def test_delong_as_proc_publishes(job):
    table = job("asah.csv", 'label = "outcome"\npositive_label = "Poor"\nscore = ["wfns", "s100b", "ndka"]')
    aucs = [row for row in table("metrics") if row.metric == "roc_auc"]
    assert {row.model: (row.value, ((row.value - row.ci_low) / Z_95) ** 2) for row in aucs} == close(
        {
            "wfns": (0.823678861788618, 0.00146991470882363),
            "s100b": (0.73136856368563685, 0.00266868245717244),
            "ndka": (0.611957994579946, 0.0031908105493913),
        }
    )
    # pROC takes the challenger from the champion; the table does the reverse.
    assert {
        row.model: (-row.z, row.p_value, -row.ci_high, -row.ci_low) for row in table("comparisons")
    } == close(
        {
            "s100b": (2.20898359144091, 0.0271757822291882, 0.0104061769564846, 0.174214419249478),
            "ndka": (2.79777591868904, 0.00514557970691098, 0.0634011709339876, 0.3600405634833566),
        }
    )
