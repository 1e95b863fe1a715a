"""Where labels or scores have two readings, the run is refused, and the step it names gives the answer."""

import re

import numpy as np
import pytest
from sklearn import metrics as sk

from spark_eval import evaluate
from spark_eval.job.cli import run_command
from tests.core.helpers import close, figure, frame, refusal, rows_of

HARD = {"score": None, "prediction": "p"}


def accuracy(df, **options):
    result = evaluate(df, label="y", prediction="p", **options)
    (row, *_) = rows_of(result.metrics, metric="accuracy", class_label=None, average=None) or rows_of(
        result.metrics, metric="accuracy"
    )
    return row.value


def pairs(spark, labels, predictions):
    return frame(spark, y=labels.split(), p=predictions.split())


@pytest.mark.parametrize(
    ("labels", "predictions", "right"),
    [
        ("2.1 2.10 2.2 2.1 2.10", "2.10 2.1 2.2 2.1 2.10", 3 / 5),
        ("7 07 007 7", "07 07 007 7", 3 / 4),
        ("1 2.0 3.00 1.0", "1.0 2 3 2", 3 / 4),
        ("0.50 1.00 1.50 0.50", "0.5 1 1.5 1.5", 3 / 4),
        ("1 2 10 1", "01 02 10 02", 3 / 4),
        ("0 1 2 NA ?", "0 1 1 2 2", 2 / 3),
        ("yes no NA no", "yes no yes yes", 2 / 3),
        ("Cat cat dog eel", "cat cat dog dog", 3 / 4),
        ("0 1 0 1", "0 1 2 1", 3 / 4),
        ("0 1 2 1", "LABEL_0 LABEL_1 LABEL_2 LABEL_2", 3 / 4),
    ],
)
def test_spellings_with_one_reading(spark, labels, predictions, right):
    assert accuracy(pairs(spark, labels, predictions)) == close(right)


@pytest.mark.parametrize(
    ("labels", "predictions", "words", "readings"),
    [
        ("NA EU AS SA", "EU EU AS SA", "'NA' beside", {"NA EU AS SA": 3 / 4, "EU AS SA": 1}),
        ("NA EU AS SA", "NA EU AS AS", "missing ('NA')", {"NA EU AS SA": 3 / 4}),
        ("? . , !", ". . , !", "'?' beside", {"? . , !": 3 / 4}),
        ("a A b c", "A a b c", "'A', 'a' may be", {"a A b c": 1 / 2, "a b c": 1}),
        (
            "2.10 2.2 2.3",
            "2.1 2.2 2.3",
            "'2.1', '2.10' may be",
            {"2.1 2.10 2.2 2.3": 2 / 3, "2.1 2.2 2.3": 1},
        ),
        ("0 1 1 0", "-1 1 1 1", "in two ways", {"-1 0 1": 1 / 2}),
        ("1 2 3 3", "0 1 2 2", "in two ways", {"0 1 2 3": 0}),
        ("1 2 3", "1 2.5 3", "look like scores", {"1 2 2.5 3": 2 / 3}),
    ],
)
def test_classes_settles_two_readings(spark, labels, predictions, words, readings):
    df = pairs(spark, labels, predictions)
    message = refusal(df, **HARD)
    assert words in message
    assert "`classes`" in message
    assert {classes: accuracy(df, classes=classes.split()) for classes in readings} == close(readings)


@pytest.mark.parametrize(
    ("labels", "predictions", "options", "recoded"),
    [
        ("1 1 0 0", "-1 -1 1 -1", {"positive_label": 1}, {"-1": "1", "1": "0"}),
        ("no yes maybe no", "1 2 0 0", {}, {"0": "maybe", "1": "no", "2": "yes"}),
    ],
)
def test_two_codings(spark, labels, predictions, options, recoded):
    df = pairs(spark, labels, predictions)
    assert "Recode one column" in refusal(df, **HARD, **options)
    assert accuracy(df.replace(recoded, subset="p"), **options) == 3 / 4


@pytest.mark.parametrize(
    ("scores", "options"),
    [
        ([0.9, 0.5, 0.4, 0.0], {}),
        (["90%", "50%", "40%", "0%"], {"positive_label": 1}),
        ([90, 50, 40, 0], {}),
        ([0.9, 0.5, 0.4, 0.1], {"classes": [0, 1]}),
    ],
)
def test_scores_given_as_predictions(spark, scores, options):
    df = frame(spark, y=[1, 0, 1, 0], p=scores)
    assert "that column as `score`" in refusal(df, **HARD, **options).replace("Give", "give")
    assert figure(evaluate(df, label="y", score="p", **options), "roc_auc") == 0.75


def test_a_question_mark_is_a_label_not_known(spark):
    df = frame(spark, y=["Yes", "No", "Yes", "No", "?"], s=[0.9, 0.6, 0.4, 0.2, 0.5])
    result = evaluate(df, label="y", score="s")
    assert (figure(result, "roc_auc"), result.audits[None].rows_unlabelled) == (0.75, 1)


def test_a_third_label_is_not_taken_for_a_negative(spark):
    df = frame(spark, y=["Yes", "No", "Yes", "No", "pending"], s=[0.9, 0.6, 0.4, 0.2, 0.5])
    message = refusal(df)
    assert message.index("not known, make it NULL") < message.index("`negative_labels`")
    assert figure(evaluate(df.replace("pending", None), label="y", score="s"), "roc_auc") == 0.75


def test_the_label_join_leaves_spellings_as_they_are(spark, tmp_path, capsys):
    (tmp_path / "p.csv").write_text("id,p\n1,EU\n2,EU\n3,4.1\n4,4.10\n")
    (tmp_path / "y.csv").write_text("id,y\n1,NA\n2,EU\n3,4.10\n4,4.10\n")
    (tmp_path / "job.toml").write_text(
        f'input.path = "{tmp_path}/p.csv"\nlabels = {{ path = "{tmp_path}/y.csv", keys = ["id"] }}\n'
        'evaluate = { label = "y", prediction = "p" }'
    )
    command = ["run", "--config", str(tmp_path / "job.toml")]
    assert run_command(command) == 2
    assert "'NA' beside" in capsys.readouterr().err
    assert run_command([*command, "--classes", "NA", "EU", "4.1", "4.10"]) == 0
    assert re.search(r"Accuracy +50.0%", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"prediction": "Y"}, "both the label and the prediction"),
        ({"score": " y"}, "both the label and the score"),
        ({"weight": "S"}, "both the score and the weight"),
        ({"model": "y"}, "both the label and the model"),
        ({"score": ["s", "S"]}, "the score twice"),
        ({"score": None, "class_scores": {0: "s", 1: "s"}}, "the score twice"),
    ],
)
def test_one_column_in_two_roles(spark, options, words):
    assert f"{words}. Name a different column" in refusal(frame(spark, y=[1, 0], s=[0.9, 0.1]), **options)


Y = [1, 1, 1, 0, 0, 0, 1, 0] * 4
HONEST = [0.96, 0.81, 0.35, 0.12, 0.62, 0.04, 0.74, 0.45] * 4


@pytest.mark.parametrize("threshold", [0.5, 0.3])
def test_the_confidence_in_the_predicted_class(spark, threshold):
    flagged = [score >= threshold for score in HONEST]
    confidence = [
        score if is_flagged else 1 - score for score, is_flagged in zip(HONEST, flagged, strict=True)
    ]
    df = frame(spark, 2, y=Y, p=flagged, s=confidence)
    assert '`score_of` to "prediction"' in refusal(df, prediction="p")
    result = evaluate(df, label="y", score="s", prediction="p", score_of="prediction")
    assert figure(result, "roc_auc") == close(sk.roc_auc_score(Y, HONEST))
    assert figure(result, "log_loss") == close(sk.log_loss(Y, HONEST))


def test_a_confidence_without_its_prediction(spark):
    df = frame(spark, y=[1, 0, 1, 0], p=[1, 0, 0, 1], prediction_score=[0.9, 0.8, 0.6, 0.6])
    options = {"score": "prediction_score"}
    assert "set `prediction`" in refusal(df, **options)
    assert "needs `prediction`" in refusal(df, **options, score_of="prediction")
    assert (
        figure(evaluate(df, label="y", **options, prediction="p", score_of="prediction"), "roc_auc") == 0.75
    )
    assert figure(evaluate(df, label="y", **options, score_of="positive"), "roc_auc") == 0.625


@pytest.mark.parametrize(("name", "scores"), [("s", [90, 80, 60, 70]), ("Confidence", [0.9, 0.7, 0.6, 0.8])])
def test_a_confidence_as_a_percentage_or_by_its_name(spark, name, scores):
    df = frame(spark, y=[1, 0, 1, 0], p=[1, 0, 0, 1], **{name: scores})
    assert "looks like the confidence" in refusal(df, score=name, prediction="p")


def test_a_confidence_among_three_classes(spark):
    df = frame(spark, y=list("abcc"), p=list("abca"), s=[0.9, 0.8, 0.4, 0.6])
    assert "leave `score` out" in refusal(df, prediction="p")
    assert "leave out `score` and `score_of`" in refusal(df, prediction="p", score_of="prediction")
    assert accuracy(df) == 0.75


@pytest.mark.parametrize(
    ("scores", "predictions"),
    [
        ([0.95, 0.8, 0.7, 0.55], [1, 1, 0, 0]),  # a high threshold
        ([0.95, 0.7, 0.7, 0.55], [1, 1, 0, 0]),  # and rounding
        ([0.95, 0.8, 0.7, 0.55], [1, 1, 1, 1]),
        ([0.9, 0.8, 0.6, 0.1], [1, 0, 1, 0]),  # a rule overrode the model
    ],
)
def test_honest_scores_are_not_taken_for_a_confidence(spark, scores, predictions):
    result = evaluate(
        frame(spark, y=[1, 0, 1, 0], s=scores, p=predictions), label="y", score="s", prediction="p"
    )
    assert figure(result, "roc_auc") == close(sk.roc_auc_score([1, 0, 1, 0], scores))


@pytest.mark.parametrize("thresholds", [(0.75, 0.9), (1, 1)], ids=["one per segment", "nobody flagged"])
def test_the_labels_tell_high_scores_from_a_confidence(spark, thresholds):
    random = np.random.default_rng(0)
    scores = random.uniform(0.5, 1, 400)
    y, flagged = random.random(400) < scores, scores > np.resize(thresholds, 400)
    df = frame(spark, 2, y=y.tolist(), p=flagged.tolist(), s=scores.tolist())
    result = evaluate(df, label="y", score="s", prediction="p")
    assert figure(result, "roc_auc") == close(sk.roc_auc_score(y, scores))
    # Where the prediction is negative, a confidence is high for the negatives.
    assert "looks like the confidence" in refusal(df.withColumn("y", df.y == df.p), prediction="p")


def test_a_small_day_is_no_reason_for_doubt(spark):
    df = frame(spark, y=["stay", "stay", "NA"], p=["stay"] * 3, s=[0.6, 0.7, 0.1])
    result = evaluate(df, label="y", score="s", prediction="p", positive_label="churn")
    assert (figure(result, "mean_score"), result.audits[None].rows_unlabelled) == (close(0.65), 1)
