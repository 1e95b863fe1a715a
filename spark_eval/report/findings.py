"""The summary in plain sentences."""

import math
from collections.abc import Iterator
from statistics import NormalDist

from spark_eval.options import Options
from spark_eval.report.facts import Classes, Facts
from spark_eval.report.wording import (
    amount,
    comparison_outcome,
    counted,
    cutoff,
    figure,
    labelled,
    percent,
    shown,
    slice_name,
    title,
)


def verdict(facts: Facts) -> tuple[str, str]:
    """The newest date's status (failed, warned, passed or unchecked), and a line that says so."""
    counts = facts.checks.counts
    tally = ", ".join(f"{number:,} {status}" for status, number in counts.items())
    if "failed" in counts:
        return "failed", f"Checks failed: {tally}"
    if "warned" in counts:
        return "warned", f"Passed with {'a warning' if counts['warned'] == 1 else 'warnings'}: {tally}"
    if "passed" in counts:
        return "passed", f"Checks passed: {tally}"
    return "unchecked", f"No check applied: {tally}" if counts else "No checks were run"


def findings(facts: Facts) -> list[str]:
    if facts.model is None:
        return ["No rows were evaluated."]
    mistakes = _multiclass(facts, facts.classes) if facts.classes else _binary(facts)
    return [*mistakes, *_money(facts), *_weak_slice(facts), *_rivals(facts), *_caveats(facts)]


def _binary(facts: Facts) -> Iterator[str]:
    card = facts.card
    if facts.counts:
        yield from _mistakes(facts)
    else:
        sentence = (
            "The scores are not probabilities and no threshold is set, so they are judged as a ranking."
        )
        if (best := card["best_f1"]).value is not None and best.threshold is not None:
            sentence += f" F1 is highest, {best.value:.3f}, at {cutoff(best.threshold)}."
        yield sentence
    for point in facts.other_thresholds:
        where = "With `prediction`" if point["threshold"] is None else f"At {cutoff(point['threshold'])}"
        recall, precision = percent(point.get("recall")), percent(point.get("precision"))
        yield f"{where}, recall is {recall} and precision {precision}."
    if (prevalence := card["prevalence"].value) in (0, 1):
        which = "Every" if prevalence else "No"
        yield f"{which} row is {labelled(facts)}, so figures that need both classes are undefined."
    if (auc := card["roc_auc"].value) is not None and auc < 0.5:
        yield "The ranking is worse than chance. Check `positive_label` and the score's direction."


def _mistakes(facts: Facts) -> Iterator[str]:
    tp, fp, fn = (facts.counts[outcome] for outcome in ("tp", "fp", "fn"))
    if tp + fn:
        positives = (
            counted(tp + fn, "churner") if facts.is_churn else f"{counted(tp + fn, 'row')} {labelled(facts)}"
        )
        yield f"The model missed {amount(fn)} of {positives} ({percent(fn / (tp + fn))})."
    if not tp + fp:
        yield f"The model flagged {'nobody' if facts.is_churn else 'no row'}."
    elif facts.is_churn:
        offers, share = counted(tp + fp, "offer"), percent(fp / (tp + fp))
        yield f"Of {offers}, {amount(fp)} would be wasted on customers who stayed ({share})."
    else:
        flagged, alarms = (
            counted(tp + fp, "flagged row"),
            counted(fp, "was a false alarm", "were false alarms"),
        )
        yield f"Of {flagged}, {alarms} ({percent(fp / (tp + fp))})."


def _multiclass(facts: Facts, classes: Classes) -> Iterator[str]:
    sentence = f"The model got {percent(facts.card['accuracy'].value)} of rows right"
    yield f"{sentence}, across {counted(classes.total, 'class', 'classes')}."
    if mistake := classes.commonest_mistake:
        actual, predicted = shown(mistake["actual"]), shown(mistake["predicted"])
        rows = counted(mistake["count"], "row")
        yield f'Its commonest mistake is to take "{actual}" for "{predicted}" ({rows}).'
    recalled = [row for row in classes.largest if row["recall"] is not None and row["recall"] < 1]
    if worst := min(recalled, key=lambda row: row["recall"], default=None):
        pool = f" of the {len(classes.largest)} largest" * (classes.total > len(classes.largest))
        label = shown(worst["class_label"])
        yield f'The class most often missed{pool} is "{label}", with a recall of {percent(worst["recall"])}.'


def _money(facts: Facts) -> Iterator[str]:
    now, best = facts.card["profit"].value, facts.card["best_profit"]
    if best.value is not None and best.threshold is not None:
        if math.isfinite(best.threshold):
            sentence = f"The best threshold, {cutoff(best.threshold)}, would earn {amount(best.value)}"
        else:
            sentence = f"No threshold beats flagging nobody, which earns {amount(best.value)}"
        where = "as predicted" if facts.threshold is None else f"at {cutoff(facts.threshold)}"
        yield f"{sentence}." if now is None else f"{sentence}, against {amount(now)} {where}."
    elif now is not None:
        yield f"Acting on these predictions would earn {amount(now)}."


def _weak_slice(facts: Facts) -> Iterator[str]:
    """Some slice is always last. It is news only if chance does not explain the last of so many."""
    metric = facts.slices.metric
    overall = facts.card[metric].value
    row = facts.slices.weakest[0] if facts.slices.weakest else None
    if row is None or overall is None or row["ci_high"] is None or row["small"]:
        return
    tail, quantile = (1 - (facts.confidence or Options.confidence)) / 2, NormalDist().inv_cdf
    bonferroni = quantile(tail / facts.slices.total) / quantile(tail)
    if row["value"] + bonferroni * (row["ci_high"] - row["value"]) < overall:
        values = f"{figure(metric, row['value'])}, against {figure(metric, overall)} overall"
        yield f"The model is weakest where {slice_name(row)}. {title(metric)} there is {values}."


def _rivals(facts: Facts) -> Iterator[str]:
    tests = [row for row in facts.comparisons if row["difference"] is not None]
    if not tests or facts.classes:
        return
    best = tests[0]
    gap = f"{title(best['metric'])} {best['difference']:+.3f}"
    rival, champion = shown(best["model"]), shown(best["champion"])
    if (outcome := comparison_outcome(best)) == "unclear":
        yield f"The challenger {rival} cannot be told apart from {champion} on these rows ({gap})."
    else:
        yield f"The challenger {rival} ranks {outcome} than {champion}, and not by chance ({gap})."


def _caveats(facts: Facts) -> Iterator[str]:
    rows = facts.card["rows"].value
    total = sum(facts.counts.values())
    if facts.classes and facts.classes.total == len(facts.classes.largest):
        total = sum(map(sum, facts.classes.matrix))
    if total and rows and not math.isclose(total, rows):
        yield f"Counts are weighted: {counted(rows, 'row')} weigh {amount(total)} in all."
    kinds = ("unlabelled", "invalid", "excluded")
    left_out = [f"{number:,} {kind}" for kind in kinds if (number := facts.row_counts.get(f"rows_{kind}"))]
    if left_out:
        yield f"Rows not evaluated, of {facts.row_counts['rows_read']:,} read: {', '.join(left_out)}."
    if failed := facts.checks.earlier_failed_dates:
        yield f"Checks failed on {counted(len(failed), 'earlier date')}, most recently on {failed[-1]}."
