"""StringIndexer numbers the commonest class 0. Its metadata, not the numbers, says which class is which."""

import numpy as np
import pytest
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import StringIndexer
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F
from sklearn import metrics as sk

from spark_eval import evaluate
from spark_eval.job.cli import run_command
from tests.core.helpers import close, figure, frame, refusal, rows_of

IS_COMMON = [True] * 7 + [False] * 3
FEATURE = [3.0, 2.5, 2.0, 1.5, 0.2, 1.0, -1.0, 0.5, -0.5, -2.0]
AUC = sk.roc_auc_score(IS_COMMON, FEATURE)
ML = {"score": "probability", "prediction": "prediction"}


@pytest.fixture(scope="module")
def scored(spark, tmp_path_factory):
    """Seven Yes and three No, after a round trip through Parquet. A feature is indexed the other way."""
    df = frame(
        spark,
        id=range(10),
        churn=["Yes" if is_common else "No" for is_common in IS_COMMON],
        partner=["Yes", "No", "No"] * 3 + ["No"],
        features=[Vectors.dense(value) for value in FEATURE],
    )
    indexed = StringIndexer(inputCols=["churn", "partner"], outputCols=["label", "x"]).fit(df).transform(df)
    path = str(tmp_path_factory.mktemp("indexed") / "scored")
    LogisticRegression(maxIter=3).fit(indexed).transform(indexed).write.parquet(path)
    return spark.read.parquet(path)


@pytest.fixture(scope="module")
def found(scored):
    """The Yes rows that the model found."""
    return scored.where("churn = 'Yes' AND prediction = 0").count()


def renamed(scored, *names):
    """As if the indexer had met these labels."""
    attribute = {"type": "nominal", "name": "label", "vals": list(names)}
    original = F.when(F.col("label") == 0, names[0]).otherwise(names[1])
    return scored.withMetadata("label", {"ml_attr": attribute}).withColumn("churn", original)


def figures(result):
    rows = {row.metric: row.value for row in rows_of(result.metrics, threshold=None)}
    return rows["support"], rows["tp"], rows["roc_auc"]


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["Yes", "No"], {"label": "label", "positive_label": "Yes"}),
        (["Yes", "No"], {"label": "churn", "positive_label": "Yes"}),
        (["1", "0"], {"label": "label"}),
        (["1", "0"], {"label": "churn"}),
        (["true", "false", "__unknown"], {"label": "label"}),
    ],
)
def test_the_metadata_names_classes_and_slots(scored, found, names, options):
    assert figures(evaluate(renamed(scored, *names), **ML, **options)) == close((7, found, AUC))


def test_the_stored_class_is_1_and_the_word_is_kept(scored):
    result = evaluate(scored.withColumn("s", vector_to_array("probability")), label="label", score="s")
    assert (figure(result, "support", class_label="1"), result.positive_labels) == (7, {None: "Yes"})


@pytest.mark.parametrize("label", ["label", "churn"])
def test_a_prediction_alone(scored, found, label):
    assert figure(evaluate(scored, label=label, prediction="prediction"), "tp") == found


@pytest.mark.parametrize(
    ("change", "options", "words", "step"),
    [
        (lambda df: renamed(df, "gone", "here"), {}, "Set `positive_label`", {"positive_label": "gone"}),
        (lambda df: df, {"classes": ["No", "Yes"]}, "Leave `classes` out", {"classes": None}),
        (lambda df: df.drop("label"), {"label": "churn"}, "Set `classes`", {"classes": ["Yes", "No"]}),
        (
            lambda df: renamed(df, "1", "0").withColumn("churn", F.col("churn").cast("int")),
            {"label": "churn"},
            "Set `label` to the indexed column",
            {"label": "label"},
        ),
        (
            lambda df: df.withMetadata("label", {}),
            {"positive_label": "Yes"},
            "give `positive_label` as one",
            {"positive_label": 0},
        ),
    ],
)
def test_slots_in_doubt(scored, found, change, options, words, step):
    df, options = change(scored), ML | {"label": "label"} | options
    assert words in refusal(df, **options)
    assert figures(evaluate(df, **options | step)) == close((7, found, AUC))


def test_predictions_in_doubt(scored, found):
    df, options = scored.drop("label"), {"label": "churn", "prediction": "prediction", "score": None}
    assert "the indexer's labels in `classes`" in refusal(df, **options)
    assert figure(evaluate(df, **options, classes=["Yes", "No"]), "tp") == found


def test_indexes_that_lost_their_metadata_are_not_taken_for_yes_and_no(scored):
    df, options = scored.withMetadata("label", {}), {"label": "label", "score": "probability"}
    assert "all as numbers" in refusal(df, **options, classes=["Yes", "No"])
    assert figure(evaluate(df, **options, classes=[0, 1], positive_label=0), "support") == 7


def test_scores_taken_out_of_the_vector(scored):
    df = scored.withColumns({f"p{slot}": vector_to_array("probability")[slot] for slot in (0, 1)})
    assert "the class that the score is for" in refusal(df, label="label", score="p1")
    assert figure(evaluate(df, label="label", score="p1", positive_label="No"), "roc_auc") == close(AUC)
    options = {"label": "label", "score": None, "class_scores": {0: "p0", 1: "p1"}}
    assert "cast this one to an integer" in refusal(df, **options)
    assert figure(evaluate(df.withColumn("label", df.label.cast("int")), **options), "roc_auc") == close(AUC)


def test_many_classes_and_labels_not_known(spark):
    random = np.random.default_rng(0)
    y = random.choice(3, 60, p=[0.2, 0.3, 0.5])
    names = [["NA", "EU", "AS"][at] for at in y]
    features = [Vectors.dense(x) for x in random.normal([*y, 0])]
    df = frame(spark, y=[*names, None], features=features)
    indexed = StringIndexer(inputCol="y", outputCol="label", handleInvalid="keep").fit(df).transform(df)
    scored = LogisticRegression(maxIter=3).fit(indexed.dropna()).transform(indexed)
    rows = scored.dropna().collect()
    auc = sk.roc_auc_score([row.y == "NA" for row in rows], [row.probability[2] for row in rows])
    accuracy = sk.accuracy_score([row.label for row in rows], [row.prediction for row in rows])
    for label in ("label", "y"):
        result = evaluate(scored, label=label, **ML)
        assert figure(result, "roc_auc", class_label="NA") == close(auc)
        assert figure(result, "accuracy", class_label=None) == close(accuracy)
        assert result.audits[None].rows_unlabelled == 1


@pytest.mark.parametrize(("beside_scores", "joined"), [([], "label"), (["label"], "churn = 'Yes'")])
def test_the_label_join_keeps_the_metadata(scored, tmp_path, beside_scores, joined):
    indexed = renamed(scored, "true", "false")
    indexed.select("id", "probability", *beside_scores).write.parquet(f"{tmp_path}/scores")
    scored.selectExpr("id", f"{joined} AS label").write.parquet(f"{tmp_path}/labels")
    (tmp_path / "job.toml").write_text(
        f'input.path = "{tmp_path}/scores"\nlabels = {{ path = "{tmp_path}/labels", keys = ["id"] }}\n'
        'evaluate = { label = "label", score = "probability" }\n'
        'checks = [{ metric = "support", min = 7, max = 7 }, { metric = "roc_auc", min = 0.8 }]'
    )
    assert run_command(["run", "--config", str(tmp_path / "job.toml")]) == 0
