"""The keys of `[evaluate]`, which are also the keyword arguments of `evaluate`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, replace
from typing import Any, Literal
from zoneinfo import ZoneInfo

from spark_eval.settings import (
    Parsed,
    Several,
    boolean,
    finite,
    mapping,
    number,
    one_of,
    section,
    setting,
    several,
    text,
    whole,
)
from spark_eval.text.labels import as_text, folded

Label = str | int | float | bool
PERIODS = ("week", "month", "quarter")


def label_value(value: Any) -> str:
    if value is None or isinstance(value, dict | list | tuple) or not str(value).strip():
        raise ValueError(f"must hold labels such as 1 or 'churn', not {value!r}")
    return as_text(value).strip()


def _score_columns(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        raise ValueError("takes column names. For a column per class, pass this mapping as `class_scores`")
    return several(text)(value)


def _class_columns(value: Any) -> dict[str, str]:
    return {label_value(label): text(column) for label, column in mapping(value).items()}


def _value_matrix(value: Any) -> dict[str, dict[str, float]]:
    return {
        label_value(actual): {label_value(predicted): finite(own) for predicted, own in mapping(row).items()}
        for actual, row in mapping(value).items()
    }


def _zone(value: Any) -> str:
    try:
        return ZoneInfo(text(value)).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"must be a time zone such as 'Europe/Paris', not {value!r}") from None


def threshold(value: Any) -> float | str:
    if not isinstance(value, str):
        return number()(value)
    from spark_eval.metrics.catalog import OPTIMA  # not at the top: it loads NumPy and pyarrow

    if value not in OPTIMA:
        raise ValueError(f"must be a number or one of {', '.join(OPTIMA)}, not {value!r}")
    return value


def _number_or_name(word: str) -> float | str:
    try:
        return float(word)
    except ValueError:
        return word


def is_set(value: object) -> bool:
    return value is not False and value not in (None, (), {})


def _amount(value: Any) -> float | str:
    return text(value) if isinstance(value, str) else finite(value)


@dataclass(frozen=True)
class Value:
    """Money per outcome: a number, or a SQL expression over the row. Costs are negative."""

    tp: float | str = setting(_amount, 0.0, help="a positive that is flagged")
    fp: float | str = setting(_amount, 0.0, help="a negative that is flagged")
    fn: float | str = setting(_amount, 0.0, help="a positive that is missed")
    tn: float | str = setting(_amount, 0.0, help="a negative that is left alone")

    @property
    def expressions(self) -> dict[str, str]:
        return {outcome: amount for outcome, amount in vars(self).items() if isinstance(amount, str)}


_positive = number(0, math.inf, strict=True)


@dataclass(frozen=True)
class Empc:
    clv: float = setting(_positive, 200.0, help="the value of a retained customer")
    incentive: float = setting(number(0, 1e300), 10.0, help="the cost of an accepted offer")
    contact: float = setting(number(0, 1e300), 1.0, help="the cost of making an offer")
    alpha: float = setting(_positive, 6.0, help="first shape of the Beta distribution of acceptance")
    beta: float = setting(_positive, 14.0, help="its second shape")

    def conflicts(self) -> Iterator[str]:
        if self.clv <= self.incentive:
            yield "`empc` needs a `clv` above `incentive`: otherwise no offer can pay."


@dataclass(frozen=True)
class Treatment:
    offered: str = setting(text, MISSING, help="column that is true for those who had an offer")
    holdout: str = setting(text, MISSING, help="column that is true for those left out of it at random")
    holdout_rate: float = setting(number(1e-9, 1, strict=True), MISSING, help="the chance of being left out")

    @property
    def columns(self) -> dict[str, str]:
        return {"offered": self.offered, "holdout": self.holdout}


_ONE: dict[str, Any] = {}
_MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}
_INT, _FLOAT = {"type": int}, {"type": float}


@dataclass(frozen=True, kw_only=True)
class Options:
    label: str | None = setting(text, flag=_ONE, help="column with the true class; NULL means not known yet")
    score: Several[str] = setting(
        _score_columns,
        (),
        flag=_MANY,
        help="score column; or one per model, champion first; or one per class",
    )
    score_of: Literal["positive", "prediction"] | None = setting(
        one_of("positive", "prediction"),
        flag=_ONE,
        help="'prediction' if the score is the confidence in the predicted class, else 'positive'",
    )
    class_scores: Parsed[Mapping[Any, str] | None, dict[str, str]] = setting(
        _class_columns, {}, help="the score column of each class"
    )
    classes: Parsed[Sequence[Label] | None, tuple[str, ...]] = setting(
        several(label_value), (), flag=_MANY, help="the classes, in the order of an array or vector's slots"
    )
    prediction: str | None = setting(text, flag=_ONE, help="column with a hard predicted class")
    positive_label: Parsed[Label | None, str | None] = setting(
        label_value, flag=_ONE, help="default: 1, true or yes"
    )
    negative_labels: Parsed[Label | Sequence[Label] | None, tuple[str, ...]] = setting(
        several(label_value), (), flag=_MANY, help="the labels that count as negative, if there are several"
    )
    thresholds: Parsed[float | str | Sequence[float | str] | None, tuple[float | str, ...] | None] = setting(
        several(threshold),
        flag=_MANY | {"type": _number_or_name},
        help="operating thresholds, or optima to learn them from a reference; default 0.5 for binary",
    )
    weight: str | None = setting(text, flag=_ONE, help="column with each row's weight")
    model: str | None = setting(text, flag=_ONE, help="column that tells models apart")
    # --date selects a day, so the column's flag needs another name.
    date: str | None = setting(
        text, flag={"name": "--date-column"}, help="column with the scoring date or timestamp"
    )
    timezone: str = setting(_zone, "UTC", flag=_ONE, help="zone in which a timestamp becomes a day")
    date_format: str | None = setting(text, flag=_ONE, help="pattern of date text, such as dd/MM/yyyy")
    id: Several[str] = setting(
        several(text), (), flag=_MANY, help="key columns; a key seen twice for one date and model is an error"
    )
    period: str | None = setting(
        one_of(*PERIODS, "all"), flag=_ONE, help="pool the dates of each week, month or quarter, or all"
    )
    cluster: Several[str] = setting(
        several(text), (), flag=_MANY, help="columns that dependent rows share; in a period, default: the id"
    )
    slices: Parsed[Sequence[str | Sequence[str]] | None, tuple[tuple[str, ...], ...]] = setting(
        several(several(text)), (), flag=_MANY, help="columns to evaluate by, beside the whole table"
    )
    max_roc_points: int = setting(
        whole(), 1000, flag=_INT, help="points stored per curve; 0 stores every distinct score"
    )
    max_invalid_fraction: float = setting(
        number(0, 1), 0.0, flag=_FLOAT, help="share of invalid rows to leave out rather than refuse"
    )
    max_slice_values: int = setting(whole(1), 10_000, flag=_INT, help="limit per slice key")
    max_classes: int = setting(whole(2), 1000, flag=_INT, help="limit on distinct labels")
    value: Parsed[Mapping[str, float | str] | Value | None, Value | None] = setting(
        section(Value, "evaluate.value"), help="money per outcome"
    )
    value_matrix: Parsed[Mapping[Any, Mapping[Any, float]] | None, dict[str, dict[str, float]]] = setting(
        _value_matrix, {}, help="multiclass money, by actual and then predicted class"
    )
    currency: str | None = setting(text, flag=_ONE, help="written beside money in the summary and the report")
    treatment: Parsed[Mapping[str, float | str] | Treatment | None, Treatment | None] = setting(
        section(Treatment, "evaluate.treatment"), help="offers, and their random holdout"
    )
    top_k: Several[int] = setting(
        several(whole(1)), (), flag=_MANY | _INT, help="find how often the true class is among the first k"
    )
    one_vs_one: bool = setting(
        boolean,
        False,
        flag={"action": "store_const", "const": True},
        help="find the AUC over pairs of classes",
    )
    min_recall: float | None = setting(
        number(0, 1), flag=_FLOAT, help="find the best precision with at least this recall"
    )
    min_precision: float | None = setting(
        number(0, 1), flag=_FLOAT, help="find the best recall with at least this precision"
    )
    max_fpr: float | None = setting(
        number(1e-9, 1), flag=_FLOAT, help="find the partial AUC up to this false positive rate"
    )
    top_counts: Several[int] = setting(
        several(whole(1)),
        (),
        flag=_MANY | _INT,
        help="campaign sizes for the gains table: rows, or weight if set",
    )
    empc: Parsed[Mapping[str, float] | None, Empc | None] = setting(
        section(Empc, "evaluate.empc"), help="expected maximum profit for churn"
    )
    confidence: float = setting(number(0, 1, strict=True), 0.95, flag=_FLOAT, help="level of the intervals")

    @property
    def only_metric(self) -> str | None:
        """The one entry of the catalog that is wanted, with no interval and no other table."""
        return None

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that the options name."""
        named = [self.label, *self.score, *self.class_scores.values(), self.prediction, self.weight]
        named += [self.model, self.date, *self.id, *self.cluster, *self.slice_columns]
        named += self.treatment.columns.values() if self.treatment else ()
        return tuple(dict.fromkeys(name for name in named if name))

    @property
    def clusters(self) -> tuple[str, ...]:
        """The columns that dependent rows share. With the date among them, no customer would recur."""
        recurring = (name for name in self.id if self.period and folded(name) != folded(self.date or ""))
        return self.cluster or tuple(recurring)

    @property
    def has_intervals(self) -> bool:
        return bool(self.clusters or not self.period) and not self.only_metric

    @property
    def is_weighted(self) -> bool:
        return bool(self.weight or self.treatment)

    @property
    def by_date(self) -> "Options":
        """For rows that are monitored or are a reference, which are never pooled and have no intervals."""
        return replace(self, period=None, cluster=())

    @property
    def models(self) -> tuple[str, ...]:
        """The models that are scored side by side in each row."""
        return ("model",) if self.class_scores else self.score or (str(self.prediction),)

    @property
    def declared_classes(self) -> tuple[str, ...]:
        return self.classes or tuple(self.class_scores)

    @property
    def score_columns(self) -> tuple[str, ...]:
        if self.class_scores:
            return tuple(self.class_scores[name] for name in self.declared_classes)
        return self.score

    @property
    def given_thresholds(self) -> tuple[float, ...]:
        return tuple(own for own in self.thresholds or () if not isinstance(own, str))

    @property
    def learned_thresholds(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(own for own in self.thresholds or () if isinstance(own, str)))

    @property
    def money_expressions(self) -> dict[str, str]:
        return self.value.expressions if self.value else {}

    @property
    def priced_classes(self) -> list[str]:
        return list(
            dict.fromkeys(name for actual, row in self.value_matrix.items() for name in (actual, *row))
        )

    @property
    def slice_columns(self) -> list[str]:
        return list(dict.fromkeys(column for key in self.slices for column in key))

    def conflicts(self) -> Iterator[str]:
        scored = self.score or self.class_scores
        if not scored and not self.prediction:
            yield "Nothing to evaluate: set `score`, `class_scores` or `prediction`."
        if self.score and self.class_scores:
            yield "Set `score` or `class_scores`, not both."
        if len(self.class_scores) == 1:
            yield "`class_scores` needs two classes or more. For one column, use `score`."
        if self.class_scores and self.classes and set(self.classes) != set(self.class_scores):
            yield "`classes` and `class_scores` name different classes. Leave `classes` out."
        if len(self.classes) == 1:
            yield "`classes` needs two classes or more. To name the positive one, use `positive_label`."
        if len(set(self.score)) < len(self.score):
            yield "`score` names a column twice. Name each once."
        if self.score_of == "prediction" and len(self.score) != 1:
            yield "`score_of` is about a single `score` column. Name one, or leave `score_of` out."
        if self.max_roc_points == 1:
            yield "`max_roc_points` must be 0 (every point) or at least 2 (the two ends)."
        if not all(self.slices):
            yield "`slices` holds an empty list. Take it out."
        if self.date_format and not self.date:
            yield "`date_format` needs a `date` column. Name one, or leave it out."
        if self.period and not self.date:
            yield "`period` pools dates, so it needs a `date` column. Without one, set `cluster`."
        if not scored:
            names = "thresholds min_recall min_precision max_fpr top_counts empc top_k one_vs_one"
            for name in names.split():
                if is_set(getattr(self, name)):
                    yield f"`{name}` needs scores: set `score` or `class_scores`."


@dataclass(frozen=True, kw_only=True)
class OneMetric(Options):
    """For `ml.Evaluator`. A field of `Options` would be a key of `[evaluate]` too."""

    metric: str | None = None

    @property
    def only_metric(self) -> str | None:
        return self.metric
