"""Every metric, once. An entry with `compute` shows up in the tables, averages, checks and docs by itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spark_eval.arrays import Array, ratio
from spark_eval.metrics.outcomes import OUTCOMES, Counts

Better = Literal["higher", "lower"] | None
Outcomes = tuple[str, ...]


@dataclass(frozen=True)
class Metric:
    description: str
    formula: str
    range: str
    better: Better
    undefined: str = "never"
    compute: Callable[[Counts], Array] | None = None
    base: Outcomes = ()  # of a proportion: the outcomes that it is a share of, for its Wilson interval
    averaged: bool = True  # over classes, as macro and weighted


def _count(outcome: str, description: str, better: Better) -> Metric:
    return Metric(
        description,
        outcome.upper(),
        "0 or more",
        better,
        compute=lambda c: getattr(c, outcome),
        averaged=False,
    )


def _share(part: Outcomes, base: Outcomes, description: str, better: Better, undefined: str) -> Metric:
    top, bottom = (" + ".join(outcomes).upper() for outcomes in (part, base))
    formula = f"({top}) / ({bottom})" if len(part) > 1 else f"{top} / ({bottom})"
    return Metric(
        description,
        formula,
        "0 to 1",
        better,
        undefined,
        lambda c: ratio(c.sum_of(part), c.sum_of(base)),
        base,
    )


def _f_score(beta: float, description: str) -> Metric:
    b = beta**2
    formula = f"{1 + b:g} TP / ({1 + b:g} TP + {f'{b:g} ' if b != 1 else ''}FN + FP)"

    def compute(c: Counts) -> Array:
        return ratio((1 + b) * c.tp, (1 + b) * c.tp + b * c.fn + c.fp)

    return Metric(description, formula, "0 to 1", "higher", "no positives and nothing flagged", compute)


def _balanced_accuracy(c: Counts) -> Array:
    return np.asarray((from_counts("recall", c) + from_counts("specificity", c)) / 2)


def _mcc(c: Counts) -> Array:
    margins = np.sqrt((c.tp + c.fp) * (c.tn + c.fn)) * np.sqrt((c.tp + c.fn) * (c.tn + c.fp))
    return np.clip(ratio(c.tp * c.tn - c.fp * c.fn, margins), -1, 1)


def _kappa(c: Counts) -> Array:
    return ratio(
        2 * (c.tp * c.tn - c.fp * c.fn), (c.tp + c.fp) * (c.fp + c.tn) + (c.tp + c.fn) * (c.fn + c.tn)
    )


_UNIT, _SIGNED, _ANY, _SIZE = "0 to 1", "-1 to 1", "any", "0 or more"
_NO_ROWS, _NO_POSITIVES, _NO_NEGATIVES = "no rows", "no positives", "no negatives"
_ONE_CLASS = "one class only"

COUNT_METRICS: dict[str, Metric] = {
    "tp": _count("tp", "Positives that were flagged", "higher"),
    "fp": _count("fp", "Negatives that were flagged", "lower"),
    "tn": _count("tn", "Negatives that were left alone", "higher"),
    "fn": _count("fn", "Positives that were missed", "lower"),
    "accuracy": _share(("tp", "tn"), OUTCOMES, "Share of rows that were right", "higher", _NO_ROWS),
    "balanced_accuracy": Metric(
        "Mean recall of the classes",
        "(recall + specificity) / 2",
        _UNIT,
        "higher",
        _ONE_CLASS,
        _balanced_accuracy,
    ),
    "precision": _share(
        ("tp",), ("tp", "fp"), "Share of flagged rows that are positive", "higher", "nothing flagged"
    ),
    "recall": _share(("tp",), ("tp", "fn"), "Share of positives that were flagged", "higher", _NO_POSITIVES),
    "specificity": _share(("tn",), ("tn", "fp"), "Share of negatives left alone", "higher", _NO_NEGATIVES),
    "npv": _share(
        ("tn",), ("tn", "fn"), "Share of unflagged rows that are negative", "higher", "all flagged"
    ),
    "miss_rate": _share(("fn",), ("tp", "fn"), "Share of positives that were missed", "lower", _NO_POSITIVES),
    "fall_out": _share(("fp",), ("tn", "fp"), "Share of negatives that were flagged", "lower", _NO_NEGATIVES),
    "f1": _f_score(1, "Harmonic mean of precision and recall"),
    "f2": _f_score(2, "F score that favours recall"),
    "f0_5": _f_score(0.5, "F score that favours precision"),
    "mcc": Metric(
        "Matthews correlation of labels and predictions",
        "(TP TN - FP FN) / sqrt((TP + FP)(TP + FN)(TN + FP)(TN + FN))",
        _SIGNED,
        "higher",
        "labels or predictions all alike",
        _mcc,
    ),
    "kappa": Metric(
        "Cohen's agreement beyond chance",
        "(accuracy - chance) / (1 - chance)",
        _SIGNED,
        "higher",
        "labels and predictions all of one class",
        _kappa,
    ),
}

METRICS: dict[str, Metric] = COUNT_METRICS | {
    "rows": Metric("Rows evaluated, whatever their weight", "a count", _SIZE, "higher"),
    "support": Metric("Positives", "TP + FN", _SIZE, None),
    "prevalence": Metric("Share of rows that are positive", "support / all", _UNIT, None, _NO_ROWS),
    "label_coverage": Metric(
        "Share of rows with a label", "labelled / (labelled + unlabelled)", _UNIT, "higher"
    ),
    "roc_auc": Metric(
        "Area under the ROC curve", "P(positive > negative) + P(tie) / 2", _UNIT, "higher", _ONE_CLASS
    ),
    "gini": Metric("AUC on a scale where chance is 0", "2 AUC - 1", _SIGNED, "higher", _ONE_CLASS),
    "average_precision": Metric(
        "Area under the precision-recall steps",
        "sum of precision x rise in recall",
        _UNIT,
        "higher",
        _NO_POSITIVES,
    ),
    "ks": Metric("Kolmogorov-Smirnov distance", "max abs(TPR - FPR)", _UNIT, "higher", _ONE_CLASS),
    "top_decile_lift": Metric(
        "Lift of the top 10%", "its precision / prevalence", "0 to 10", "higher", _NO_POSITIVES
    ),
    "log_loss": Metric("Cross-entropy", "mean of -ln(score of the true class)", _SIZE, "lower", _NO_ROWS),
    "brier": Metric("Mean squared error of the score", "mean of (score - label)^2", _UNIT, "lower", _NO_ROWS),
    "ece": Metric(
        "Expected calibration error",
        "mean over deciles of abs(score - positive rate)",
        _UNIT,
        "lower",
        _NO_ROWS,
    ),
    "mean_score": Metric("Mean score; compare it with prevalence", "mean of score", _UNIT, None, _NO_ROWS),
    "profit": Metric("What the outcomes are worth", "sum of its four parts", _ANY, "higher"),
    **{
        f"profit_{outcome}": Metric(
            "Part of profit", f"sum of `value.{outcome}` over {outcome.upper()}", _ANY, "higher"
        )
        for outcome in OUTCOMES
    },
    "profit_flag_none": Metric("Baseline", "profit when nobody is flagged", _ANY, "higher"),
    "profit_flag_all": Metric("Baseline", "profit when everybody is flagged", _ANY, "higher"),
    "empc": Metric("Expected maximum profit per customer", "see EMPC", _SIZE, "higher", _NO_ROWS),
    "empc_fraction": Metric("Expected share of customers to contact", "see EMPC", _UNIT, None, _NO_ROWS),
    "best_f1": Metric("The highest F1", "max over thresholds", _UNIT, "higher", _NO_ROWS),
    "best_youden": Metric("The highest Youden's J", "max of TPR - FPR", _UNIT, "higher", _ONE_CLASS),
    "best_profit": Metric("The highest profit", "max over thresholds and flagging nobody", _ANY, "higher"),
    "precision_at_recall": Metric(
        "The highest precision", "max where recall >= `min_recall`", _UNIT, "higher", _NO_POSITIVES
    ),
    "recall_at_precision": Metric(
        "The highest recall",
        "max where precision >= `min_precision`",
        _UNIT,
        "higher",
        "no threshold qualifies",
    ),
}

# Their `threshold` is a finding, not a key: it differs from date to date.
OPTIMA = ("best_f1", "best_youden", "best_profit", "precision_at_recall", "recall_at_precision")

# A multiclass problem has one figure of each. Averaged over the classes, each against the rest, they would
# pass for that figure: ten classes that are always predicted wrong would have an accuracy of 0.8.
WHOLE_MATRIX = ("accuracy", "balanced_accuracy", "mcc", "kappa", "log_loss")


def from_counts(name: str, counts: Counts) -> Array:
    compute = COUNT_METRICS[name].compute
    assert compute is not None
    return compute(counts)
