"""The keys of `[[checks]]`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, Any

from spark_eval.errors import Problems, SparkEvalError, suggestion
from spark_eval.options import Options, label_value
from spark_eval.settings import calendar_day, finite, load, number, one_of, setting, several, text, whole
from spark_eval.tables import CROSS_SEPARATOR, WHOLE_TABLE

if TYPE_CHECKING:
    from spark_eval.metrics.metric import AtThreshold, OfCurve

EVERY_MODEL = "*"


def _catalog_entry(name: str) -> "AtThreshold | OfCurve":
    from spark_eval.metrics.catalog import METRICS  # not at the top: it loads NumPy and pyarrow

    if name not in METRICS:
        raise ValueError(f"names no metric: {name!r}. {suggestion(name, METRICS).removesuffix('.')}")
    return METRICS[name]


def _metric(value: Any) -> str:
    _catalog_entry(text(value))
    return str(value)


def _slice_key(value: Any) -> str:
    return CROSS_SEPARATOR.join(several(text)(value))


@dataclass(frozen=True, kw_only=True)
class Check:
    metric: str = setting(_metric, MISSING, help="the metric to test")
    name: str | None = setting(text, help="what the checks table calls it")
    min: float | None = setting(finite, help="the lowest value that passes")
    max: float | None = setting(finite, help="the highest value that passes")
    max_drop: float | None = setting(number(0, 1e300), help="the most it may worsen against its baseline")
    window: int = setting(whole(1), 7, help="how many consecutive dates make the baseline")
    baseline_from: date | None = setting(calendar_day, help="earlier dates are no part of the baseline")
    slice_key: str = setting(_slice_key, WHOLE_TABLE, help="test each slice of this key")
    slice_value: str | None = setting(label_value, help="test only this slice")
    model: str | None = setting(label_value, help="default: the champion")
    class_label: str | None = setting(label_value, help="test only this class")
    average: str | None = setting(one_of("macro", "weighted", "micro"), help="test only this average")
    threshold: float | None = setting(number(), help="test only this threshold")
    min_rows: int = setting(whole(), 0, help="smaller slices are skipped")
    severity: str = setting(one_of("error", "warn"), "error", help="whether a miss fails the run")

    @property
    def rules(self) -> dict[str, float]:
        limits = {"min": self.min, "max": self.max, "max_drop": self.max_drop}
        return {rule: limit for rule, limit in limits.items() if limit is not None}

    def conflicts(self) -> Iterator[str]:
        metric, subject = _catalog_entry(self.metric), f"The check on {self.metric}"
        if not self.rules:
            yield f"{subject} tests nothing: set `min`, `max` or `max_drop`."
        if self.min is not None and self.max is not None and self.min > self.max:
            yield f"{subject} can never pass: its `min` is above its `max`."
        if self.max_drop is not None and metric.better is None:
            yield f"{subject} cannot have `max_drop`, as neither direction is worse. Use `min` and `max`."
        if self.baseline_from and self.max_drop is None:
            yield f"{subject} has `baseline_from`, which needs `max_drop`."
        if self.slice_value is not None and self.slice_key == WHOLE_TABLE:
            yield f"{subject} has a `slice_value`, which needs a `slice_key`."
        if self.class_label is not None and self.average:
            yield f"{subject} can have `class_label` or `average`, not both."
        if self.average and metric.whole_matrix:
            yield f"{subject} cannot have `average`: it is a figure of the whole matrix. Leave `average` out."
        elif self.average and self.average not in metric.averages:
            yield f"{subject} cannot have `average`: it has no {self.average} average. Leave `average` out."


def load_checks(value: Any) -> tuple[Check, ...]:
    problems = Problems()
    checks = []
    for position, given in enumerate(value if isinstance(value, list | tuple) else [value], 1):
        if not isinstance(given, Mapping):
            raise SparkEvalError("Each of `checks` must be a table of keys and values.")
        with problems.caught():
            checks.append(load(Check, given, f"checks #{position}"))
    problems.raise_any()
    names = [check.name or check.metric for check in checks]
    return tuple(
        replace(check, name=name if names.count(name) == 1 else f"{name} #{position}")
        for position, (check, name) in enumerate(zip(checks, names, strict=True), 1)
    )


def misfits(checks: Iterable[Check], options: Options) -> Iterator[str]:
    """What the checks ask for that the options cannot give."""
    keys = [WHOLE_TABLE, *map(CROSS_SEPARATOR.join, options.slices)]
    for check in checks:
        if missing := _catalog_entry(check.metric).missing(options):
            needs = " and ".join(f"`{name}`" for name in missing)
            yield f"The check on {check.metric} needs {needs}. Set that too, or take the check out."
        if check.slice_key not in keys:
            yield (
                f"The check on {check.metric} has the slice_key {check.slice_key!r}, which is not in "
                f"`slices`. {suggestion(check.slice_key, keys)}"
            )
        models = [*options.score, EVERY_MODEL]
        if check.model and options.score and not options.model and check.model not in models:
            yield (
                f"The check on {check.metric} has the model {check.model!r}, which is not in `score`. "
                f"{suggestion(check.model, models)}"
            )
