"""Class scores as other programs save them, and dates that differ in their classes."""

import json
from datetime import date

import numpy as np
import pytest
from pyspark.sql import functions as F
from sklearn import metrics as sk

from spark_eval import evaluate
from spark_eval.job.cli import run_command
from spark_eval.options import Options
from spark_eval.settings import load
from tests.core.helpers import close, evaluate_dates, figure, frame, refusal, rows_of

Y, P = [1, 0, 1, 0, 1], [0.875, 0.25, 0.375, 0.5, 0.75]
AUC = sk.roc_auc_score(Y, P)
ANIMALS = ["cat", "dog", "eel", "cat", "eel"]
SCORES = [[0.5, 0.25, 0.25], [0.25, 0.75, 0.0], [0.0, 0.0, 1.0], [0.25, 0.25, 0.5], [0.625, 0.25, 0.125]]
MACRO_AUC = sk.roc_auc_score(ANIMALS, SCORES, multi_class="ovr")

AS_JSON = {
    "BigQuery ML": lambda p: [{"label": 1, "prob": p}, {"label": 0, "prob": 1 - p}],
    "Hugging Face": lambda p: [
        sorted([{"label": "1", "score": p}, {"label": "0", "score": 1 - p}], key=lambda one: -one["score"])
    ],
    "zero-shot": lambda p: {"sequence": "a: b", "labels": ["yes", "no"], "scores": [p, 1 - p]},
    "object": lambda p: {"1": p, "0": 1 - p},
    "vector": lambda p: {"type": 1, "values": [1 - p, p]},
    "sparse vector": lambda p: {"type": 0, "size": 2, "indices": [1], "values": [p]},
}
AS_TEXT = {
    "DenseVector": lambda p: f"DenseVector([{1 - p}, {p}])",
    "one slot": lambda p: f"[{p}]",
    "NumPy scalars": lambda p: f"[np.float64({1 - p}), np.float64({p})]",
    "NumPy array": lambda p: f"array([[{1 - p} {p}]], dtype=float32)",
    "Python dict": lambda p: str({0: 1 - p, 1: p}),
    "float keys": lambda p: str({0.0: 1 - p, 1.0: p}),
    "NumPy array of dicts": lambda p: str(
        np.array([{"label": True, "prob": p}, {"label": False, "prob": 1 - p}])
    ),
    "BigQuery's console": lambda p: json.dumps({"predicted_y_probs": AS_JSON["BigQuery ML"](p)}, indent=2),
    "unnamed classes": lambda p: str(
        [{"label": "LABEL_1", "score": p}, {"label": "LABEL_0", "score": 1 - p}]
    ),
    "Python dicts": lambda p: str(AS_JSON["Hugging Face"](p)[0]),
}


def from_json_lines(spark, tmp_path, rows):
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return spark.read.json(str(tmp_path / "rows.jsonl"))


@pytest.mark.parametrize("form", AS_JSON)
def test_json_as_structs_and_as_text(spark, tmp_path, form):
    rows = [
        {"y": y, "s": AS_JSON[form](p), "t": json.dumps(AS_JSON[form](p))} for y, p in zip(Y, P, strict=True)
    ]
    df = from_json_lines(spark, tmp_path, rows)
    assert [figure(evaluate(df, label="y", score=name), "roc_auc") for name in "st"] == close([AUC, AUC])


@pytest.mark.parametrize("form", AS_TEXT)
def test_printed_scores(spark, form):
    df = frame(spark, y=Y, s=[AS_TEXT[form](p) for p in P])
    assert figure(evaluate(df, label="y", score="s"), "log_loss") == close(sk.log_loss(Y, P))


def test_classes_that_end_like_the_fields_of_a_pair(spark):
    df = frame(spark, y=Y, s=[json.dumps({"top class": p, "low value": 1 - p}) for p in P])
    df = df.withColumn("y", F.when(df.y == 1, "top class").otherwise("low value"))
    assert figure(evaluate(df, label="y", score="s", positive_label="top class"), "roc_auc") == close(AUC)


def test_a_score_for_the_predicted_class_only(spark):
    top = [json.dumps({"label": "good" if p > 0.5 else "bad", "score": max(p, 1 - p)}) for p in P]
    df = frame(spark, y=["good" if y else "bad" for y in Y], s=top)
    assert '`score_of` to "prediction"' in refusal(df, positive_label="good")
    result = evaluate(df, label="y", score="s", positive_label="good", score_of="prediction")
    assert figure(result, "roc_auc") == close(AUC)


def test_a_sparse_vector_that_makes_no_sense(spark):
    odd = [{"indices": [2], "values": [0.5]}, {"indices": [0], "values": [0.5, 0.5]}]
    vectors = [json.dumps({"type": 0, "size": 2} | fields) for fields in odd]
    message = refusal(frame(spark, y=[1, 0], s=vectors))
    assert "1 with an index outside the vector ('2'), 1 with more or fewer indices" in message


@pytest.mark.parametrize(
    ("pattern", "scale", "options"),
    [
        ("{}", 10, {}),
        ("prediction_score_{}", 1, {"prediction": "p"}),
        ("confidence({})", 1, {"classes": ["eel", "dog", "cat"]}),
    ],
)
def test_columns_named_for_the_labels(spark, pattern, scale, options):
    columns = {
        pattern.format(name): [row[at] * scale for row in SCORES] for at, name in enumerate(ANIMALS[:3])
    }
    result = evaluate(
        frame(spark, y=ANIMALS, p=ANIMALS, **columns), label="y", score=list(columns), **options
    )
    assert (figure(result, "roc_auc", average="macro"), result.models) == (close(MACRO_AUC), ["model"])


@pytest.mark.parametrize(("no", "yes"), [("0", "1"), ("No", "Yes")])
def test_two_columns_named_for_the_labels(spark, no, yes):
    columns = {f"p{no}": [1 - p for p in P], f"p{yes}": P}
    df = frame(spark, y=[yes if y else no for y in Y], **columns)
    assert figure(evaluate(df, label="y", score=list(columns)), "roc_auc", class_label="1") == close(AUC)


def test_numbered_models_stay_models(spark):
    df = frame(spark, y=Y, p=Y, v0=P, v1=P[::-1], v2=[1 - p for p in P])
    assert evaluate(df, label="y", score=["v0", "v1"]).models == ["v0", "v1"]
    assert evaluate(frame(spark, y=[1], v1=[0.4], v2=[0.6]), label="y", score=["v1", "v2"]).models == [
        "v1",
        "v2",
    ]
    assert "`class_scores`" in refusal(df, score=["v2", "v0"], prediction="p")
    result = evaluate(df, label="y", class_scores={0: "v2", 1: "v0"}, prediction="p")
    assert figure(result, "roc_auc") == close(AUC)


def test_scores_that_are_no_distribution(spark, tmp_path, capsys):
    rows = [f'{at},"{[0.95 if slot == at else 0.8 for slot in range(3)]}"' for at in range(3)]
    (tmp_path / "preds.csv").write_text("\n".join(["y,p", *rows]))
    flags = ["--label", "y", "--score", "p", "--json", str(tmp_path / "summary.json")]
    assert run_command(["run", "--input", str(tmp_path / "preds.csv"), *flags]) == 0
    assert "do not add up to 1 in every row, so there is no log loss" in capsys.readouterr().err
    result = evaluate(spark.read.csv(str(tmp_path / "preds.csv"), header=True), label="y", score="p")
    assert rows_of(result.metrics, metric="log_loss", class_label=None, average=None) == []
    assert figure(result, "log_loss", class_label="0") == close(sk.log_loss([1, 0, 0], [0.95, 0.8, 0.8]))


def by_name(*names):
    return [dict(zip(names, row, strict=False)) for row in SCORES]


NUMBERS = [0, 1, 2, 0, 2]
# Each date's labels and scores. The first date cannot be evaluated.
HISTORIES = {
    "arrays": [(ANIMALS, [[0.2] * 5] * 5), (Y, [[1 - p, p] for p in P]), (NUMBERS, SCORES)],
    "maps": [
        (ANIMALS, by_name("cat")),
        (Y, [{"0": 1 - p, "1": p} for p in P]),
        (ANIMALS, by_name("cat", "dog", "eel")),
        (ANIMALS, [row | {"ant": 0.0} for row in by_name("Cat", "dog", "eel")]),
    ],
    "text": [(Y, ["{'a': 1}"] * 5), (Y, list(map(str, P))), (NUMBERS, list(map(str, SCORES)))],
}


@pytest.mark.parametrize("form", HISTORIES)
def test_a_backfill_gives_what_the_single_dates_give(spark, form):
    rows = [
        (date(2027, 3, day), str(label), scores)
        for day, columns in enumerate(HISTORIES[form], 1)
        for label, scores in zip(*columns, strict=True)
    ]
    df = spark.createDataFrame([*rows, (None, *rows[-1][1:])], ["d", "y", "s"]).coalesce(1)
    options = load(Options, {"label": "y", "score": "s", "date": "d", "max_invalid_fraction": 0.1})
    together = evaluate_dates(df, options, skip_refused=True)
    first, *others = sorted({row[0] for row in rows})
    assert (list(together.refused), together.dates, together.rows_undated) == ([first], others, 1)
    for day in others:
        alone = evaluate_dates(df.where(F.col("d") == day), options)
        assert (together.audits[day], together.fingerprints[day]) == (
            alone.audits[day],
            alone.fingerprints[day],
        )
        for name in ("metrics", "confusion_matrix"):
            assert rows_of(together.tables[name], eval_date=day) == alone.tables[name].collect()


def test_declared_classes_refuse_only_the_dates_of_another_length(spark):
    days = [date(2027, 3, 1)] * 6 + [date(2027, 3, 2)] * 5
    df = frame(spark, d=days, y=["cat"] * 6 + ANIMALS, s=[[0.5, 0.5]] * 6 + SCORES)
    options = {"label": "y", "score": "s", "date": "d", "classes": ANIMALS[:3]}
    assert refusal(df, **options).startswith("2027-03-01: The score column 's' holds 2 scores per row")
    result = evaluate_dates(df, load(Options, options), skip_refused=True)
    assert (list(result.refused), figure(result, "roc_auc", average="macro")) == (days[:1], close(MACRO_AUC))


def test_a_fingerprint_follows_the_classes_of_the_slots(spark):
    df = frame(spark, y=ANIMALS, s=SCORES)
    orders = (["cat", "dog", "eel"], ["dog", "cat", "eel"])
    assert (
        len({evaluate(df, label="y", score="s", classes=order).fingerprints[None] for order in orders}) == 2
    )


def test_booleans_as_text_beside_a_list(spark):
    df = frame(spark, y=[str(bool(y)) for y in Y], s=[str([1 - p, p]) for p in P])
    assert figure(evaluate(df, label="y", score="s"), "roc_auc") == close(AUC)


def test_numbered_class_columns_beside_named_labels(spark):
    df = frame(spark, y=["churn" if y else "stay" for y in Y], p0=[1 - p for p in P], p1=P)
    assert "add up to 1" in refusal(df, score=["p0", "p1"], positive_label="churn")
    result = evaluate(df, label="y", class_scores={"stay": "p0", "churn": "p1"}, positive_label="churn")
    assert figure(result, "roc_auc") == close(AUC)


def test_a_pair_of_logits_is_refused_and_its_difference_is_not(spark):
    margins = [float(np.log(p / (1 - p))) for p in P]
    logits = [
        [shift, shift + margin] for shift, margin in zip([-4.0, 3.0, 1.0, -2.0, -1.0], margins, strict=True)
    ]
    df = frame(spark, y=Y, s=logits, raw=[[-margin, margin] for margin in margins])
    assert "the positive logit less the other" in refusal(df)
    df = df.withColumn("s", F.col("s")[1] - F.col("s")[0])
    for score in ("s", "raw"):
        assert figure(evaluate(df, label="y", score=score), "roc_auc") == close(AUC)
