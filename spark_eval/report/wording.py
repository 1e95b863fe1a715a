"""How numbers, metrics and the user's own text are written, the same in the terminal and on the page."""

import json
import math
import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import cache, partial

from spark_eval.metrics.catalog import OPTIMA, entry_name
from spark_eval.report.facts import Facts, Figure
from spark_eval.report.fetch import Record
from spark_eval.report.views import Slice
from spark_eval.tables import WHOLE_TABLE
from spark_eval.text.labels import LabelKeys

UNDEFINED = "undefined"
_LONGEST_TEXT, _LONGEST_CURRENCY = 60, 12
_MOST_PLACES = 12  # beyond them a rate holds only rounding
# Control characters, line separators and direction overrides would rewrite what stands around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_ACRONYMS = {
    "roc",
    "auc",
    "f1",
    "f2",
    "ks",
    "mcc",
    "npv",
    "ece",
    "empc",
    "psi",
    "ovo",
    "tp",
    "fp",
    "tn",
    "fn",
}
# Any other word may turn the meaning round, as in `wont_churn` or `churn_prevented`.
_HARMLESS = "is|has|did|will|y|label|target|actual|true|flag|status|value|customer|user"
_HARMLESS += "|on|at|date|in|within|next|d|days?|m|months?"
_CHURN = re.compile(f"({_HARMLESS})*churn(s|ed|ers?|ing)?({_HARMLESS})*")
_AVERAGE = re.compile("^(macro|weighted|micro)_")
_SHARES = {"accuracy", "balanced_accuracy", "precision", "recall", "specificity", "npv", "miss_rate"}
_SHARES |= {"fall_out", "prevalence", "label_coverage", "empc_fraction"}
_SHARES |= {"precision_at_recall", "recall_at_precision", "flag_rate", "save_rate", "top_k_accuracy"}
_AMOUNTS = {"tp", "fp", "tn", "fn", "rows", "support", "dates", "clusters"}


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def shown(text: str | None, longest: int = _LONGEST_TEXT) -> str:
    """A label, slice value or name, short and safe to print."""
    if not text:
        return "(no value)" if text is None else "(empty)"
    return printable(text if len(text) <= longest else f"{text[: longest - 1]}…")


def amount(value: float | None) -> str:
    """A count, which weights can make fractional, or money."""
    if value is None:
        return UNDEFINED
    if 0 < abs(value) < 1:
        return f"{value:.3g}"
    return f"{value + 0:,.0f}" if abs(value) >= 1000 or value % 1 == 0 else f"{value:,.2f}"


def money(value: float | None, currency: str | None) -> str:
    return _with_currency(amount(value), currency) if value is not None else UNDEFINED


def _with_currency(number: str, currency: str | None) -> str:
    """A sign such as $ goes before the digits, and a word such as CHF after them."""
    if not currency:
        return number
    unit = shown(currency.strip(), _LONGEST_CURRENCY)
    if unit[-1].isalnum() or unit[-1] in ".…":
        return f"{number} {unit}"
    return f"{'-' * number.startswith('-')}{unit}{number.lstrip('-')}"


def percent(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    # Rounding must not turn "a few" into none, or "nearly all" into all.
    if 0 < value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}"


def decimal(value: float) -> str:
    """To three places, or as many more as keep a figure from looking like 0 or 1 when it is not."""
    places = next((n for n in range(3, _MOST_PLACES) if abs(round(value, n)) not in (0, 1)), 3)
    return f"{round(value, places) + 0:.{places}f}"


@cache
def is_share(metric: str) -> bool:
    return entry_name(_AVERAGE.sub("", metric)) in _SHARES


def is_money(metric: str) -> bool:
    return "profit" in metric


@cache
def writer(metric: str, currency: str | None = None) -> Callable[[float | None], str]:
    if is_share(metric):
        return percent
    if is_money(metric):
        return partial(money, currency=currency)
    if _AVERAGE.sub("", metric) in _AMOUNTS:
        return amount
    return lambda value: UNDEFINED if value is None else decimal(value)


def figure(metric: str, value: float | None, currency: str | None = None) -> str:
    return writer(metric, currency)(value)


def _in_full(metric: str, value: float) -> str:
    return f"{value * 100:.12g}%" if is_share(metric) else f"{value:,.12g}"


def distinctly(metric: str, values: Sequence[float], currency: str | None = None) -> list[str]:
    """All with as many places as keep the first two apart."""
    texts = list(map(writer(metric, currency), values))
    if texts[0] != texts[1] or not (gap := abs(values[0] - values[1])):
        return texts
    places = max(math.ceil(-math.log10(gap)), 2 if is_money(metric) else 4)
    form = f".{places - 2}%" if is_share(metric) else f",.{places}f"
    return [_with_currency(format(own, form), currency if is_money(metric) else None) for own in values]


def with_interval(metric: str, found: Figure, currency: str | None = None) -> tuple[str, str]:
    """A figure and its interval. One that has no width says nothing."""
    value, low, high = found.value, found.ci_low, found.ci_high
    if low is None or high is None or high - low < 10**-_MOST_PLACES:
        return figure(metric, value, currency), ""
    start, end, *own = distinctly(metric, [low, high] if value is None else [low, high, value], currency)
    return own[0] if own else UNDEFINED, f"{start} to {end}"


def interval(metric: str, low: float | None, high: float | None, currency: str | None = None) -> str:
    return with_interval(metric, Figure(None, low, high), currency)[1]


def difference(row: Record) -> str:
    """Of a row of `comparisons`."""
    text = figure(row["metric"], row["difference"])
    return f"+{text}" if (row["difference"] or 0) > 0 else text


def interval_title(facts: Facts) -> str:
    return f"{facts.confidence * 100:g}% interval" if facts.confidence else "Interval"


def cutoff(threshold: float) -> str:
    """Never rounded: a threshold that is a hair higher flags other rows."""
    if math.isinf(threshold):
        return f"{'above' if threshold > 0 else 'below'} every score"
    return repr(float(threshold)).removesuffix(".0")


def at(threshold: float) -> str:
    if math.isinf(threshold):
        return f"when {'nobody' if threshold > 0 else 'everybody'} is flagged"
    return f"at {cutoff(threshold)}"


def p_value(value: float | None) -> str:
    return UNDEFINED if value is None else "< 0.001" if value < 0.001 else f"{value:.3f}"


@cache
def metric_name(metric: str) -> str:
    words = " ".join(word.upper() if word in _ACRONYMS else word for word in metric.split("_"))
    return (words[:1].upper() + words[1:]).replace("youden", "Youden's J")


def title(metric: str) -> str:
    return metric_name(metric) + " in hindsight" * (metric in OPTIMA)


def title_at(metric: str, threshold: float | None) -> str:
    return title(metric) if threshold is None else f"{title(metric)} {at(threshold)}"


def counted(number: float, one: str, many: str = "") -> str:
    return f"{amount(number)} {one if number == 1 else many or one + 's'}"


def slice_name(row: Record) -> str:
    key, value = row["slice_key"], row["slice_value"]
    if key == WHOLE_TABLE:
        return "all rows"
    if row.get("rule") == "max_gap":
        ends = [] if value == WHOLE_TABLE else json.loads(value)
        names = (slice_name({"slice_key": key, "slice_value": own}) for own in ends)
        return " and ".join(names) or f"the slices of {shown(key)}"
    return ", ".join(f"{shown(name)} = {shown(own)}" for name, own in Slice(key, value).columns.items())


def check_subject(row: Record, facts: Facts) -> str:
    """What a row of `checks` tested, beyond its slice."""
    parts = [title("_".join(filter(None, [row["average"], row["metric"]])))]
    parts = ["Estimated", parts[0]] if row["table"] == "estimates" else parts
    parts += ["gap"] * (row["rule"] == "max_gap")
    is_binary = facts.monitored and facts.monitored.class_label is None
    if row["class_label"] not in (None, facts.positive_label) and not is_binary:
        parts.append(f"of class {shown(row['class_label'])}")
    if row["threshold"] is not None:
        parts.append(at(row["threshold"]))
    if row["model"] not in (None, facts.model or (facts.monitored and facts.monitored.model)):
        parts.append(f"of {shown(row['model'])}")
    return " ".join(parts)


def check_date(row: Record, facts: Facts) -> date | None:
    """The date of a row of `checks`, unless it goes without saying."""
    day: date | None = row["eval_date"]
    return day if facts.monitored or day != facts.eval_date else None


def check_value(row: Record) -> str:
    """The value that was tested, in full where rounding would make a miss look like the limit itself."""
    value, limit = (figure(row["metric"], row[part]) for part in ("value", "limit"))
    return value if value != limit or row["status"] == "passed" else _in_full(row["metric"], row["value"])


def check_rule(row: Record) -> str:
    metric = row["metric"]
    limit, exact = figure(metric, row["limit"]), _in_full(metric, row["limit"])
    if limit.rstrip("0.%") != exact.rstrip("0.%"):
        limit = exact
    if row["rule"] != "max_drop":
        return f"{'at least' if row['rule'] == 'min' else 'at most'} {limit}"
    baseline = "" if row["baseline"] is None else f" of {figure(metric, row['baseline'])}"
    return f"at most {limit.replace('%', ' points')} worse than the baseline{baseline}"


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
    return names | {"positive": positive, "negative": "The rest", "fp": "false alarms"}


def measure(facts: Facts) -> str:
    """What counts are counted in."""
    return "weight" if facts.is_weighted else "rows"


def operating_point(facts: Facts) -> str:
    return "As predicted" if facts.threshold is None else f"At threshold {cutoff(facts.threshold)}"


def scope(facts: Facts) -> list[str]:
    """Which date, model and rows the figures are of."""
    parts = []
    if facts.eval_date:
        among = f" (newest of {facts.date_count:,} {facts.period or 'date'}s)" * (facts.date_count > 1)
        period = {None: "", "all": "from "}.get(facts.period, f"the {facts.period} from ")
        parts.append(f"{period}{facts.eval_date}{among}")
    parts += [slice_name(facts.slice)] if facts.slice else []
    if facts.model and facts.model_count > 1:
        place = list(facts.metrics).index(facts.model) + 1
        parts.append(f"model {shown(facts.model)} ({place} of {facts.model_count:,})")
    elif facts.model not in (None, "model"):
        parts.append(f"model {shown(facts.model)}")
    parts += [counted(number, name) for name in ("date", "row") if (number := facts.card[f"{name}s"].value)]
    if clusters := facts.card["clusters"].value:
        named = f"distinct {shown(facts.cluster)}"
        parts.append(
            counted(clusters, "distinct customer") if facts.is_churn else f"{amount(clusters)} {named}"
        )
    return parts
