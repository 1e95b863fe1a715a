"""A figure as the checks see it, and whether it breaks a rule."""

from datetime import date
from typing import NamedTuple

from spark_eval.metrics.catalog import OPTIMA
from spark_eval.monitoring.settings import Check

# A figure that is exactly at its limit must not fail on the last bit of a sum.
_ROUNDING = 1e-12

Slice = tuple[date, str | None, str, str | None]
Setting = float | str | None


class Figure(NamedTuple):
    """A row of the table that is tested."""

    eval_date: date
    model: str | None
    slice_key: str
    slice_value: str | None
    metric: str
    class_label: str | None
    average: str | None
    threshold: float | None
    value: float | None
    reference: float | None = None
    learned: tuple[str, ...] = ()  # the optima that gave its threshold

    @property
    def slice(self) -> Slice:
        return self.eval_date, self.model, self.slice_key, self.slice_value

    @property
    def size(self) -> float | None:
        """Of its slice, if it is the figure `rows`. A slice that has vanished has the reference's."""
        return self.reference if self.reference and not self.value else self.value

    @property
    def series(self) -> tuple[object, ...]:
        """What is the same for this figure on every date, for every model and threshold."""
        return self.slice_key, self.slice_value, self.metric, self.class_label, self.average

    @property
    def setting(self) -> Setting:
        """The threshold that it was given. An optimum's threshold is part of its answer."""
        return None if self.metric in OPTIMA else self.learned[0] if self.learned else self.threshold


def breaks(check: Check, rule: str, value: float, baseline: float) -> bool:
    limit = check.rules[rule]
    if rule == "max_drop":
        excess = (baseline - value if check.entry.better == "higher" else value - baseline) - limit
    else:
        excess = limit - value if rule == "min" else value - limit
    return not excess <= _ROUNDING * abs(value)
