"""Which differences the rows prove. A sentence that gives a verdict asks here first."""

from statistics import NormalDist

from spark_eval.options import Options
from spark_eval.report.facts import Facts
from spark_eval.report.fetch import Record

# DeLong's test is for large samples. With fewer rows of a class it finds differences that are not there.
FEWEST_OF_A_CLASS = 10


def comparison_outcome(row: Record, facts: Facts) -> str:
    """How a challenger did in a row of `comparisons`: better, worse, unclear or untested."""
    rows, positives = facts.card["rows"].value, _support(facts, row["class_label"])
    if None in (row["ci_low"], row["p_value"]) or _too_few(facts, rows, positives):
        return "untested"
    # Bonferroni: of many challengers or classes, one is bound to look better.
    if row["p_value"] * facts.comparison_count >= _risk(facts):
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
    tail, quantile = _risk(facts) / 2, NormalDist().inv_cdf
    bonferroni = quantile(tail / facts.slices.total) / quantile(tail)
    return bool(row["value"] + bonferroni * (row["ci_high"] - row["value"]) < overall)


def _risk(facts: Facts) -> float:
    return 1 - (facts.confidence or Options.confidence)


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
    return fewest < FEWEST_OF_A_CLASS
