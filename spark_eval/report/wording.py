"""How numbers, metrics and the user's own text are written, the same in the terminal and on the page."""

import json
import math
import re
from contextlib import suppress

from spark_eval.predictions.labels import LabelKeys
from spark_eval.report.facts import Facts
from spark_eval.report.fetch import Record
from spark_eval.tables import CROSS_SEPARATOR, WHOLE_TABLE

UNDEFINED = "undefined"
_LONGEST_TEXT = 60
# Control characters, line separators and direction overrides would rewrite what stands around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_ACRONYMS = {"roc", "auc", "f1", "f2", "ks", "mcc", "npv", "ece", "empc", "tp", "fp", "tn", "fn"}
# Any other word may turn the meaning round, as in `wont_churn` or `churn_prevented`.
_HARMLESS = "is|has|did|will|y|label|target|actual|true|flag|status|value|customer|user"
_HARMLESS += "|on|at|date|in|within|next|d|days?|m|months?"
_CHURN = re.compile(f"({_HARMLESS})*churn(s|ed|ers?|ing)?({_HARMLESS})*")
_AVERAGE = re.compile("^(macro|weighted|micro)_")
_SHARES = {"accuracy", "balanced_accuracy", "precision", "recall", "specificity", "npv", "miss_rate"}
_SHARES |= {"fall_out", "prevalence", "label_coverage", "empc_fraction"}
_SHARES |= {"precision_at_recall", "recall_at_precision"}
_AMOUNTS = {"tp", "fp", "tn", "fn", "rows", "support"}


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def shown(text: str | None, longest: int = _LONGEST_TEXT) -> str:
    """A label, slice value or name, short and safe to print."""
    if not text:
        return "NULL" if text is None else "(empty)"
    return printable(text if len(text) <= longest else f"{text[: longest - 1]}…")


def amount(value: float | None) -> str:
    """A count, which weights can make fractional, or money."""
    if value is None:
        return UNDEFINED
    if 0 < abs(value) < 1:
        return f"{value:.3g}"
    return f"{value + 0:,.0f}" if abs(value) >= 1000 or value % 1 == 0 else f"{value:,.2f}"


def percent(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    # Rounding must not turn "a few" into none, or "nearly all" into all.
    if 0 < value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}"


def figure(metric: str, value: float | None) -> str:
    kind = _AVERAGE.sub("", metric)
    if kind in _SHARES:
        return percent(value)
    if kind in _AMOUNTS or "profit" in kind:
        return amount(value)
    return UNDEFINED if value is None else f"{value:.3f}"


def interval(metric: str, low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{figure(metric, low)} to {figure(metric, high)}"


def interval_title(facts: Facts) -> str:
    return f"{facts.confidence * 100:g}% interval" if facts.confidence else "Interval"


def cutoff(threshold: float, digits: int = 6) -> str:
    return f"{threshold:.{digits}g}".replace("inf", "Infinity")


def p_value(value: float | None) -> str:
    return UNDEFINED if value is None else "< 0.001" if value < 0.001 else f"{value:.3f}"


def title(metric: str) -> str:
    words = " ".join(word.upper() if word in _ACRONYMS else word for word in metric.split("_"))
    return words[:1].upper() + words[1:]


def title_at(metric: str, threshold: float | None) -> str:
    if threshold == math.inf:
        return f"{title(metric)}, flagging nobody"
    return title(metric) if threshold is None else f"{title(metric)} at {cutoff(threshold)}"


def counted(number: float, one: str, many: str = "") -> str:
    return f"{amount(number)} {one if number == 1 else many or one + 's'}"


def slice_name(row: Record) -> str:
    key, value = row["slice_key"], row["slice_value"]
    if key == WHOLE_TABLE:
        return "all rows"
    # A lone column may have the separator in its name, so the value must look like a cross too.
    if CROSS_SEPARATOR in key and value:
        with suppress(ValueError, TypeError):
            pairs = zip(key.split(CROSS_SEPARATOR), json.loads(value), strict=True)
            return ", ".join(f"{shown(column)} = {shown(part)}" for column, part in pairs)
    return f"{shown(key)} = {shown(value)}"


def check_subject(row: Record, facts: Facts) -> str:
    """What a row of `checks` tested, beyond its slice."""
    parts = [title("_".join(filter(None, [row["average"], row["metric"]])))]
    if row["class_label"] not in (None, facts.positive_label):
        parts.append(f"of class {shown(row['class_label'])}")
    if row["threshold"] is not None:
        parts.append(f"at {cutoff(row['threshold'])}")
    if row["model"] not in (None, facts.model):
        parts.append(f"of {shown(row['model'])}")
    return " ".join(parts)


def check_value(row: Record) -> str:
    """The value that was tested, in full where rounding would make a miss look like the limit itself."""
    value, limit = (figure(row["metric"], row[part]) for part in ("value", "limit"))
    if value != limit or row["status"] == "passed":
        return value
    return f"{row['value'] * 100:.12g}%" if value.endswith("%") else f"{row['value']:,.12g}"


def check_rule(row: Record) -> str:
    limit = figure(row["metric"], row["limit"])
    if row["rule"] != "max_drop":
        return f"{'at least' if row['rule'] == 'min' else 'at most'} {limit}"
    past = (
        "recent dates" if row["baseline"] is None else f"the recent {figure(row['metric'], row['baseline'])}"
    )
    return f"at most {limit} worse than {past}"


def means_churn(positive: str | None, label_column: str | None) -> bool:
    """Whether a positive is a churner: the label says so, or it is a plain yes and its column's name does."""
    text = (label_column if LabelKeys()(positive) == "1" else positive) or ""
    return _CHURN.fullmatch("".join(filter(str.isalpha, text.casefold()))) is not None


def labelled(facts: Facts) -> str:
    """What the positive rows are, in the user's own word if there is one."""
    return f'labelled "{shown(facts.positive_name)}"' if facts.positive_name else "labelled positive"


def outcome_names(facts: Facts) -> dict[str, str]:
    """The headings and cells of a binary confusion matrix."""
    names = {
        "flagged": "Flagged",
        "spared": "Not flagged",
        "tp": "caught",
        "fn": "missed",
        "tn": "left alone",
    }
    if facts.is_churn:
        return names | {"positive": "Churned", "negative": "Stayed", "fp": "wasted offers"}
    positive = f'Label "{shown(facts.positive_name, 24)}"' if facts.positive_name else "Positive"
    positive = "This class" if facts.classes else positive
    return names | {"positive": positive, "negative": "The rest", "fp": "false alarms"}


def comparison_outcome(row: Record) -> str:
    """How a challenger did, in a row of `comparisons`."""
    if row["ci_low"] is None or row["ci_low"] <= 0 <= row["ci_high"]:
        return "unclear"
    return "better" if row["ci_low"] > 0 else "worse"


def operating_point(facts: Facts) -> str:
    return "As predicted" if facts.threshold is None else f"At threshold {cutoff(facts.threshold)}"


def scope(facts: Facts) -> list[str]:
    """Which date, model and rows the figures are of."""
    parts = []
    if facts.eval_date:
        among = f" (newest of {facts.date_count:,} dates)" if facts.date_count > 1 else ""
        parts.append(f"{facts.eval_date}{among}")
    if facts.model_count > 1:
        parts.append(f"model {shown(facts.model)} (1 of {facts.model_count:,})")
    elif facts.model not in (None, "model"):
        parts.append(f"model {shown(facts.model)}")
    if rows := facts.card["rows"].value:
        parts.append(counted(rows, "row"))
    return parts
