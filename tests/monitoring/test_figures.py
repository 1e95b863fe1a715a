"""Drift, estimates and learned thresholds in Python, against SciPy and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F
from sklearn import metrics as sk

from spark_eval import evaluate
from tests.core.helpers import close, figure, rows_of
from tests.monitoring import oracle

VALUE = {"tp": "clv - 10", "fp": -10}
TINY = {"chunk_scores": 700, "range_scores": 150, "block_rows": 700, "local_rows": 0}


def customers(seed, rows, shift=0.0, regions="NSE"):
    random = np.random.default_rng(seed)
    risk = random.normal(shift, 1, rows)
    return pd.DataFrame(
        {
            "y": (random.random(rows) < 1 / (1 + np.exp(1.5 - 1.5 * risk))).astype(int),
            # One model is not calibrated, and a third of its scores tie. The other has few values.
            "a": np.where(random.random(rows) < 0.3, 0.25, 1 / (1 + np.exp(-risk))),
            "b": np.round(1 / (1 + np.exp(-risk - random.normal(0, 1, rows))), 1),
            "w": random.uniform(0.1, 3, rows),
            "clv": random.uniform(20, 60, rows),
            "region": random.choice(list(regions), rows),
        }
    )


def slices(rows, values):
    return {("*", "*"): rows} | {("region", value): rows[rows.region == value] for value in values}


def found_in(table, *columns, **where):
    rows = [row for row in table if all(row[name] == value for name, value in where.items())]
    values = {(row.metric, row.threshold): tuple(row[name] for name in columns) for row in rows}
    assert len(values) == len(rows)
    return values if len(columns) > 1 else {key: value for key, (value,) in values.items()}


@pytest.mark.parametrize(("weight", "shrunk"), [(None, {}), (None, TINY), ("w", TINY)])
def test_two_models_in_slices_that_come_and_go(spark, sizes, weight, shrunk):
    sizes(**shrunk)
    then, now = customers(1, 1200), customers(2, 900, shift=0.4, regions="NSW")
    options = {"label": "y", "score": ["a", "b"], "slices": "region", "weight": weight, "value": VALUE}
    today, reference = (spark.createDataFrame(rows).repartition(2) for rows in (now.drop(columns="y"), then))
    with evaluate(today, reference=reference, thresholds=[0.5, "best_profit"], **options) as result:
        drift, estimates = result.drift.collect(), result.estimates.collect()
        assert result.metrics.isEmpty()
        early = result.summary().monitored
    assert [[row["slice_value"] for row in rows] for rows in (early.vanished, early.appeared)] == [
        ["E"],
        ["W"],
    ]
    assert {(row.ci_low, row.ci_high) for row in estimates} == {(None, None)}
    for model in "ab":
        learned = oracle.best_profit(then[model], then.y, then.clv - 10, -10, oracle.weights(then, weight))
        assert result.references[None][model].thresholds == {"best_profit": learned}
        flagged = {at: lambda rows, at=at, model=model: rows[model] >= at for at in (0.5, learned)}
        scored = now.assign(chance=oracle.chances(then, now, model, then.y, weight))
        for (key, value), rows in slices(scored, "NSEW").items():
            where = {"model": model, "slice_key": key, "slice_value": value}
            expected = oracle.drift(slices(then, "NSEW")[key, value], rows, model, flagged, weight)
            assert found_in(drift, "value", "reference", **where) == close(expected)
            found = found_in(estimates, "value", **where)
            if not len(rows):
                assert found == {}
                continue
            flags = {at: of(rows) for at, of in flagged.items()}
            weights = oracle.weights(rows, weight)
            expected = oracle.estimates(rows[model], rows.chance, weights, flags, rows.clv - 10, -10)
            assert {name: found[name] for name in expected} == close(expected)


def test_classes_are_calibrated_one_by_one_and_then_add_up_to_1(spark, sizes):
    sizes(**TINY | {"local_rows": 400_000})
    names = ["ant", "bee", "cat"]

    def animals(seed, rows):
        random = np.random.default_rng(seed)
        y = random.integers(3, size=rows)
        raw = np.exp(random.normal((1 + seed / 4) * (y[:, None] == np.arange(3))))
        table = pd.DataFrame(raw / raw.sum(axis=1, keepdims=True), columns=names)
        return table.assign(y=np.array(names)[y], w=random.uniform(0.5, 2, rows))

    then, now = animals(1, 600), animals(2, 500)
    # Only the reference's labels tell that the three columns are classes, and not models.
    today = spark.createDataFrame(now.drop(columns="y"))
    result = evaluate(today, label="y", score=names, weight="w", reference=spark.createDataFrame(then))
    drift, estimates = result.drift.collect(), result.estimates.collect()
    chances = np.column_stack([oracle.chances(then, now, name, then.y == name, "w") for name in names])
    chances /= chances.sum(axis=1, keepdims=True)
    aucs, right = [], 0
    for name, chance in zip(names, chances.T, strict=True):
        flagged = {None: lambda rows, name=name: rows[names].idxmax(axis=1) == name}
        expected = oracle.drift(then, now, name, flagged, "w")
        assert found_in(drift, "value", "reference", class_label=None) == {
            ("rows", None): expected.pop(("rows", None))
        }
        assert found_in(drift, "value", "reference", class_label=name) == close(expected)
        expected = oracle.estimates(now[name], chance, now.w, {None: flagged[None](now)})
        del expected["profit", None]
        found = found_in(estimates, "value", class_label=name)
        assert {key: found[key] for key in expected} == close(expected)
        aucs.append(expected["roc_auc", None])
        right += expected["tp", None]
    assert found_in(estimates, "value", average="macro")["roc_auc", None] == close(np.mean(aucs))
    assert found_in(estimates, "value", class_label=None, average=None)["accuracy", None] == close(
        right / now.w.sum()
    )
    assert "which moved most" in repr(result)


def test_an_indexer_may_have_ordered_the_references_classes_otherwise(spark):
    rows = [("x", [0.6, 0.3, 0.1]), ("y", [0.2, 0.5, 0.3]), ("z", [0.1, 0.2, 0.7]), ("x", [0.3, 0.4, 0.3])]

    def indexed(order):
        data = [(float(order.index(y)), [s["xyz".index(name)] for name in order]) for y, s in rows]
        names = {"ml_attr": {"type": "nominal", "vals": list(order)}}
        return spark.createDataFrame(data, "y double, s array<double>").withMetadata("y", names).coalesce(1)

    result = evaluate(indexed("xyz"), label="y", score="s", reference=indexed("zxy"))
    assert {row.value for row in rows_of(result.drift, metric="wasserstein")} == {0}
    assert {row.class_label: row.value for row in rows_of(result.estimates, metric="support")} == close(
        {"x": 2, "y": 1, "z": 1}
    )


def test_a_learned_threshold_is_judged_on_the_later_rows_and_drift_counts_unlabelled_ones(spark):
    then, now = customers(3, 500), customers(4, 400)
    reference = spark.createDataFrame(then).withColumn("y", F.when(F.col("w") > 1, F.col("y")))
    known = then[then.w > 1]
    checks = [
        {"metric": "recall", "threshold": "best_profit", "min": 0.99},
        {"metric": "roc_auc", "table": "estimates", "min": 0.5},
        {"metric": "psi", "max": 0.1},
    ]
    today = spark.createDataFrame(now.assign(guess=(now.b > 0.5).astype(int)))
    reference = reference.withColumn("guess", (F.col("b") > 0.5).cast("int"))
    options = {"label": "y", "score": "a", "prediction": "guess", "value": VALUE, "thresholds": "best_profit"}
    result = evaluate(today, reference=reference, checks=checks, **options)

    learned = oracle.best_profit(known.a, known.y, known.clv - 10, -10)
    assert learned != figure(result, "best_profit")
    assert figure(result, "recall", threshold=learned) == close(sk.recall_score(now.y, now.a >= learned))
    flagged = {learned: lambda rows: rows.a >= learned, None: lambda rows: rows.b > 0.5}
    assert found_in(result.drift.collect(), "value", "reference") == close(
        oracle.drift(then, now, "a", flagged)
    )
    chance, flags = oracle.chances(known, now, "a", known.y), {at: of(now) for at, of in flagged.items()}
    expected = oracle.estimates(now.a, chance, np.ones(len(now)), flags, now.clv - 10, -10)
    found = found_in(result.estimates.collect(), "value")
    assert {key: found[key] for key in expected} == close(expected)
    assert [(row.table, row.check, row.threshold, row.status) for row in result.checks.collect()] == [
        ("metrics", "recall", learned, "failed"),
        ("estimates", "estimated roc_auc", None, "passed"),
        ("drift", "psi", None, "passed"),
    ]
    told = result.summary().to_dict()
    assert (told["status"], told["threshold"], told["monitored"]["threshold"]) == ("failed", learned, learned)
    assert "is no hindsight" in " ".join(told["findings"])
