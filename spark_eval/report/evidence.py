"""Which differences the rows prove. A sentence that gives a verdict asks here first."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from statistics import NormalDist

import numpy as np

from spark_eval.options import Options
from spark_eval.report.facts import Facts
from spark_eval.report.fetch import Record

# DeLong's test is for large samples. With fewer rows of a class it finds differences that are not there.
FEWEST_OF_A_CLASS = 10
GAP_METRICS = ("flag_rate", "recall", "fall_out")
_MOST_COMPARED_SLICES = 1000  # of one key, the largest


def comparison_outcome(row: Record, facts: Facts) -> str:
    """How a challenger did in a row of `comparisons`: better, worse, unclear or untested."""
    rows, positives = facts.card["rows"].value, _support(facts, row["class_label"])
    if None in (row["ci_low"], row["p_value"]) or _too_few(facts, rows, positives):
        return "untested"
    # Bonferroni: of many challengers or classes, one is bound to look better.
    if row["p_value"] * facts.comparison_count >= risk_of(facts.confidence):
        return "unclear"
    return "better" if row["difference"] > 0 else "worse"


def is_worse_than_chance(facts: Facts) -> bool:
    high, rows = facts.card["roc_auc"].ci_high, facts.card["rows"].value
    return high is not None and high < 0.5 and not _too_few(facts, rows, _support(facts, None))


def is_weak(row: Record, facts: Facts) -> bool:
    """Some slice is always last. It is news only if chance does not explain the last of so many."""
    overall = facts.card[facts.slices.metric].value
    if overall is None or row["ci_high"] is None or row["small"]:
        return False
    if facts.slices.metric == "roc_auc" and _too_few(facts, row["rows"], row["rows"] * row["prevalence"]):
        return False
    widening = _widening(risk_of(facts.confidence), facts.slices.total)
    return bool(row["value"] + widening * (row["ci_high"] - row["value"]) < overall)


def widest_gap(slices: Sequence[Record], confidence: float | None) -> Record | None:
    """Between two slices of one key. Its Newcombe interval, widened for all pairs, must leave out 0."""
    by_size = sorted(
        (row for row in slices if not row["small"]), key=lambda row: (row["slice_key"], -row["rows"])
    )
    keys = [list(own)[:_MOST_COMPARED_SLICES] for _, own in groupby(by_size, itemgetter("slice_key"))]
    pairs = len(GAP_METRICS) * sum(len(own) * (len(own) - 1) // 2 for own in keys)
    widening, widest = _widening(risk_of(confidence), max(pairs, 1)), []
    for own, metric in ((own, metric) for own in keys for metric in GAP_METRICS):
        value, low, high = (
            np.array([row.get(metric + end) for row in own], float) for end in ("", "_low", "_high")
        )
        # A hypotenuse is at least 0.7 of the two sides, which rules out most keys without trying every pair.
        if np.fmax.reduce(value - 0.7 * widening * (value - low)) <= np.fmin.reduce(
            value + 0.7 * widening * (high - value)
        ):
            continue
        gaps = value[:, None] - value
        gaps = np.where(gaps > widening * np.hypot((value - low)[:, None], high - value), gaps, 0)
        if gaps.any():
            ends = (own[at] for at in divmod(int(gaps.argmax()), len(own)))
            above, below = (
                {"value": row[metric]} | {key: row[key] for key in ("slice_key", "slice_value")}
                for row in ends
            )
            widest.append({"metric": metric, "gap": float(gaps.max()), "high": above, "low": below})
    return max(widest, key=itemgetter("gap"), default=None)


def _widening(risk: float, tests: int) -> float:
    """Bonferroni's, of an interval's half."""
    return NormalDist().inv_cdf(risk / 2 / tests) / NormalDist().inv_cdf(risk / 2)


def risk_of(confidence: float | None) -> float:
    """Of a false alarm. Tables that come without their settings have the default."""
    return 1 - (confidence or Options.confidence)


def _support(facts: Facts, class_label: str | None) -> float | None:
    """For a class too small to be in the summary, the most that it can be."""
    if not facts.classes:
        return facts.card["support"].value
    supports: dict[str | None, float] = {
        row["class_label"]: row["support"] or 0.0 for row in facts.classes.largest
    }
    return supports.get(class_label, min(supports.values()))


def _too_few(facts: Facts, rows: float | None, positives: float | None) -> bool:
    if rows is None or positives is None:
        return True
    # Weights hide how the rows divide, but the smaller class has half of them at most.
    fewest = rows // 2 if facts.is_weighted else round(min(positives, rows - positives))
    return fewest * facts.independent_share < FEWEST_OF_A_CLASS
