"""The summary in plain sentences."""

import math
from collections.abc import Iterator

from spark_eval.arrays import TOLERANCE
from spark_eval.report.costs import cost_findings
from spark_eval.report.early_findings import reference_name
from spark_eval.report.evidence import comparison_outcome, is_weak, is_worse_than_chance
from spark_eval.report.facts import Classes, Facts, Scorecard
from spark_eval.report.wording import (
    amount,
    at,
    counted,
    cutoff,
    difference,
    figure,
    interval,
    labelled,
    measure,
    money,
    p_value,
    percent,
    shown,
    slice_name,
    title,
)


def verdict(facts: Facts) -> tuple[str, str]:
    """The newest dates' status (failed, warned, passed or unchecked), and a line that says so."""
    counts = facts.all_checks.counts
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
        return [
            "No date has been evaluated against labels." if facts.monitored else "No rows were evaluated."
        ]
    if facts.card["rows"].value == 0:
        return [f"No row of {shown(facts.model)} has a label.", *_caveats(facts)]
    mistakes = _multiclass(facts, facts.classes) if facts.classes else _binary(facts)
    return [
        *mistakes,
        *cost_findings(facts),
        *_learned(facts),
        *_money(facts),
        *_offers(facts),
        *(() if facts.slice else (*_weak_slice(facts), *_gap(facts))),
        *_rivals(facts),
        *_caveats(facts),
    ]


def _binary(facts: Facts) -> Iterator[str]:
    card = facts.card
    if facts.counts:
        yield from mistake_findings(facts)
    else:
        cause = "No threshold has been learned for this date" if facts.reference else None
        cause = cause or "The scores are not probabilities and no threshold is set"
        sentence = f"{cause}, so {'the scores' if facts.reference else 'they'} are judged as a ranking."
        if (best := card["best_f1"]).value and best.threshold is not None:
            sentence += f" In hindsight, F1 is highest, {figure('f1', best.value)}, {at(best.threshold)}."
        yield sentence
    for point in facts.other_thresholds:
        where = "With `prediction`" if point["threshold"] is None else at(point["threshold"]).capitalize()
        recall, precision = percent(point.get("recall")), percent(point.get("precision"))
        yield f"{where}, recall is {recall} and precision {precision}."
    auc = card["roc_auc"].value
    if (prevalence := card["prevalence"].value) in (0, 1) and auc is None:
        which = "Every" if prevalence else "No"
        yield f"{which} evaluated row is {labelled(facts)}, so figures that need both classes are undefined."
    advice = "`positive_label` and the score's direction"
    if is_worse_than_chance(facts):
        yield f"The ranking is worse than chance. Check {advice}."
    elif auc is not None and auc < 0.5 - TOLERANCE:
        yield f"ROC AUC is below 0.5 on these rows. If that is no accident, check {advice}."


def mistake_findings(facts: Facts) -> Iterator[str]:
    tp, fp, fn = (facts.counts[outcome] for outcome in ("tp", "fp", "fn"))
    # A period would count a customer once for each date.
    dates = facts.card["dates"].value or 1
    missed, positives, wasted, flagged = (round(count / dates) for count in (fn, tp + fn, fp, tp + fp))
    model = "On an average date, the model" if dates > 1 else "The model"
    about = "about " * bool(facts.holdout_rate)
    if tp + fn:
        share = percent(fn / (tp + fn))
        if facts.is_weighted or not positives:
            whom = _positives(facts)
            yield f"{'By weight, the' if facts.is_weighted else 'The'} model missed {share} of the {whom}."
        else:
            whom = (
                counted(positives, "churner")
                if facts.is_churn
                else f"{counted(positives, 'row')} {labelled(facts)}"
            )
            yield f"{model} missed {about}{amount(missed)} of {whom} ({share})."
    if not tp + fp:
        yield "The model flagged none of the evaluated rows."
        return
    share, each = percent(fp / (tp + fp)), " a date" * (dates > 1)
    if facts.is_weighted or not flagged:
        yield f"{'By weight, ' * facts.is_weighted}{share} of the flagged rows were false alarms."
    elif facts.is_churn:
        offers = counted(flagged, "offer")
        yield f"Of {about}{offers}{each}, {amount(wasted)} would be wasted on customers who stayed ({share})."
    else:
        alarms = counted(wasted, "was a false alarm", "were false alarms")
        yield f"Of {about}{counted(flagged, 'flagged row')}{each}, {alarms} ({share})."


def _positives(facts: Facts) -> str:
    return "churners" if facts.is_churn else f"rows {labelled(facts)}"


def _multiclass(facts: Facts, classes: Classes) -> Iterator[str]:
    subject = "By weight, the model" if facts.is_weighted else "The model"
    sentence = f"{subject} got {percent(facts.card['accuracy'].value)} of rows right"
    yield f"{sentence}, across {counted(classes.occurring, 'class', 'classes')}."
    if absent := classes.total - classes.occurring:
        yield f"{counted(absent, 'more class is', 'more classes are')} the label of no row."
    # Both of these may be one of several that tie.
    if mistake := classes.commonest_mistake:
        actual, predicted, count = shown(mistake["actual"]), shown(mistake["predicted"]), mistake["count"]
        size = f"a weight of {amount(count)}" if facts.is_weighted else counted(count, "row")
        yield f'No mistake is more common than taking "{actual}" for "{predicted}" ({size}).'
    recalled = [row for row in classes.largest if row["recall"] is not None and row["recall"] < 1]
    if worst := min(recalled, key=lambda row: row["recall"], default=None):
        pool = f" of the {len(classes.largest)} largest" * (classes.total > len(classes.largest))
        label, recall = shown(worst["class_label"]), percent(worst["recall"])
        yield f'No class{pool} has a lower recall than "{label}" ({recall}).'
    if "macro_brier" in facts.card and "log_loss" not in facts.card:
        yield "The class scores do not always add up to 1, so there is no log loss for the whole matrix."


def _learned(facts: Facts) -> Iterator[str]:
    for name, threshold in facts.reference.thresholds.items() if facts.reference else ():
        yield (
            f"The threshold {cutoff(threshold)} is no hindsight: it was learned for `{name}` on "
            f"{reference_name(facts.reference)}, and is judged here on other rows."
        )


def _money(facts: Facts) -> Iterator[str]:
    now, best = facts.card["profit"].value, facts.card["best_profit"]
    each = " a date" * bool(facts.period)
    if best.value is not None and best.threshold is not None:
        if math.isfinite(best.threshold):
            sentence = f"The best threshold in hindsight, {cutoff(best.threshold)}, would have earned"
        else:
            sentence = "In hindsight, no threshold beats flagging nobody, which earns"
        where = "as predicted" if facts.threshold is None else at(facts.threshold)
        against = "" if now is None else f", against {money(now, facts.currency)} {where}"
        yield f"{sentence} {money(best.value, facts.currency)}{each}{against}."
    elif now is not None:
        yield f"Acting on these predictions would have earned {money(now, facts.currency)}{each}."


def _offers(facts: Facts) -> Iterator[str]:
    if not facts.holdout_rate or facts.classes:
        return
    saved, whom = facts.card["save_rate"], _positives(facts)
    ends = interval("save_rate", saved.ci_low, saved.ci_high)
    if saved.value is None:
        yield "These rows give no save rate: that takes some offers, and a positive among those held out."
    elif saved.ci_low is not None and saved.ci_low > 0:
        yield f"Against the holdout, offers prevented {percent(saved.value)} of the {whom} ({ends})."
    elif saved.ci_high is not None and saved.ci_high < 0:
        yield f"Offers did harm: against the holdout, there were {percent(-saved.value)} more {whom}."
    else:
        rate = percent(saved.value) + f" ({ends})" * bool(ends)
        yield f"These rows do not show whether offers work: the save rate is {rate}."


def _gap(facts: Facts) -> Iterator[str]:
    if gap := facts.slices.widest_gap:
        high, low = (f"{percent(gap[end]['value'])} where {slice_name(gap[end])}" for end in ("high", "low"))
        name = title(gap["metric"]).lower().replace("fall out", "fall-out")
        yield f"The widest gap between groups is in {name}: {high}, and {low}."


def _weak_slice(facts: Facts) -> Iterator[str]:
    metric, weakest = facts.slices.metric, facts.slices.weakest
    if weakest and is_weak(row := weakest[0], facts):
        values = f"{figure(metric, row['value'])}, against {figure(metric, facts.card[metric].value)} overall"
        yield f"{title(metric)} is lower where {slice_name(row)}: {values}."


def _rivals(facts: Facts) -> Iterator[str]:
    tests = [row for row in facts.comparisons if row["difference"] is not None]
    if not tests or facts.classes:
        return
    best = tests[0]
    gap = f"{title(best['metric'])} {difference(best)}"
    rival, champion = shown(best["model"]), shown(best["champion"])
    if (outcome := comparison_outcome(best, facts)) == "untested":
        yield f"These rows allow no test of the challenger {rival} against {champion} ({gap})."
    elif outcome == "unclear":
        yield f"The challenger {rival} cannot be told apart from {champion} on these rows ({gap})."
    else:
        gap += f", p-value {p_value(best['p_value'])}"
        yield f"The challenger {rival} ranks {outcome} than {champion} ({gap})."
    lead = facts.metrics.get(best["model"], Scorecard())["profit_difference"]
    if lead.value is not None and (ends := interval("profit", lead.ci_low, lead.ci_high, facts.currency)):
        way = ("more" if lead.value >= 0 else "less") + " a date" * bool(facts.period)
        yield f"It would have earned {money(abs(lead.value), facts.currency)} {way} (a difference of {ends})."


def _caveats(facts: Facts) -> Iterator[str]:
    if facts.is_weighted and (rows := facts.card["rows"].value):
        yield f"Counts are sums of the weights of {counted(rows, 'row')}."
    if facts.holdout_rate:
        yield f"Rows with an offer are excluded, and a held-out row counts for {1 / facts.holdout_rate:.3g}."
    if facts.period and not facts.cluster:
        yield "There are no intervals, since rows of a period may repeat a customer. Set `cluster` or `id`."
    kinds = ("unlabelled", "invalid", "excluded")
    left_out = [f"{number:,} {kind}" for kind in kinds if (number := facts.row_counts.get(f"rows_{kind}"))]
    if left_out:
        yield f"Rows not evaluated, of {facts.row_counts['rows_read']:,} read: {', '.join(left_out)}."
    elif (coverage := facts.card["label_coverage"].value) and coverage < 1:
        yield f"The figures cover the {percent(coverage)} of {measure(facts)} with a label."
    if undated := facts.row_counts.get("rows_undated"):
        yield f"Left out of every date: {counted(undated, 'row')} of the input with no readable date."
    if failed := facts.checks.earlier_failed_dates:
        yield f"Checks failed on {counted(len(failed), 'earlier date')}, most recently on {failed[-1]}."
