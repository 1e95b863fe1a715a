"""A verdict needs a test, enough rows for it, and allowance for the number of tests."""

import pytest

from spark_eval.report.facts import Facts, Figure, Scorecard, Slices
from spark_eval.report.findings import findings


def told(rows=1000, positives=100, auc=(0.9,), **more):
    card = Scorecard(rows=Figure(rows), support=Figure(positives), roc_auc=Figure(*auc))
    return " ".join(findings(Facts(model="old", metrics={"old": card}, **more)))


@pytest.mark.parametrize(
    ("situation", "expected"),
    [
        ({}, "new ranks better than old (ROC AUC +0.0004, p-value 0.020)"),
        ({"comparison_count": 3}, "cannot be told apart"),
        ({"confidence": 0.99}, "cannot be told apart"),
        ({"positives": 3}, "allow no test"),
        ({"positives": 997}, "allow no test"),
        ({"positives": 1e-13, "is_weighted": True}, "ranks better"),
        ({"rows": 4, "is_weighted": True}, "allow no test"),
    ],
)
def test_a_challenger(situation, expected):
    test = {"model": "new", "champion": "old", "class_label": "1", "metric": "roc_auc"}
    test |= {"difference": 0.0004, "ci_low": 0.0001, "ci_high": 0.0007, "p_value": 0.02}
    assert expected in told(comparisons=[test], **{"comparison_count": 1} | situation)


@pytest.mark.parametrize(
    ("high", "positives", "proven"), [(0.45, 100, True), (0.55, 100, False), (0.45, 2, False)]
)
def test_worse_than_chance(high, positives, proven):
    text = told(positives=positives, auc=(0.4, 0.8 - high, high))
    assert ("worse than chance" in text, "below 0.5 on these rows" in text) == (proven, not proven)


@pytest.mark.parametrize(
    ("slices", "prevalence", "named"), [(2, 0.1, True), (200, 0.1, False), (2, 0.004, False)]
)
def test_the_last_slice(slices, prevalence, named):
    # 2.5 standard errors under the overall 0.9: one slice in 160 falls so low by chance.
    row = {"slice_key": "shop", "slice_value": "7", "value": 0.8, "ci_high": 0.8 + 1.96 * 0.04}
    row |= {"rows": 500, "prevalence": prevalence, "small": False}
    assert ("lower where shop = 7" in told(slices=Slices("roc_auc", slices, [row]))) is named
