"""Single figures out of a result's tables."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from spark_eval.errors import SparkEvalError, listed, suggestion
from spark_eval.frames import Rows, as_dicts, columns_of
from spark_eval.metrics.catalog import BY_TABLE, OPTIMA, entry_name
from spark_eval.options import Options, label_value
from spark_eval.tables import CROSS_SEPARATOR, WHOLE_TABLE
from spark_eval.text.labels import LabelKeys, as_text, folded

Figure = dict[str, Any]


@dataclass(frozen=True)
class Choice:
    """None leaves a choice open, but for the slice: that is then the whole table."""

    date: object = None
    model: str | None = None
    slice: Mapping[str, object] | None = None
    class_label: object = None
    average: str | None = None
    threshold: float | None = None


def figures(rows: Rows, options: Options, choice: Choice, metric: str | None = None) -> list[Figure]:
    """The chosen rows of `metrics`, `estimates` or `drift`."""
    columns, given = _slicing(options, choice.slice)
    column = columns_of(rows)
    own = rows.filter(column("slice_key") == (CROSS_SEPARATOR.join(columns) or WHOLE_TABLE))
    found = as_dicts(own.filter(column("metric") == metric) if metric else own)
    for row in found:
        values = json.loads(row["slice_value"]) if len(columns) > 1 else [row["slice_value"]]
        row["slice"] = dict(zip(columns, values, strict=False))
        row.setdefault("average", None)
    key = LabelKeys({row["class_label"] for row in found} - {None})
    wanted: list[tuple[str, Any, Any]] = [
        (
            "slice",
            given or None,
            lambda own: [None if value is None else as_text(value) for value in own.values()],
        ),
        ("eval_date", choice.date, lambda own: str(own)[:10]),
        ("model", choice.model, str),
        ("class_label", choice.class_label, lambda own: key(label_value(own))),
        ("average", choice.average, str),
        ("threshold", choice.threshold, lambda own: own),
    ]
    for name, value, spelt in wanted:
        if value is not None and found:
            kept = [row for row in found if row[name] is not None and spelt(row[name]) == spelt(value)]
            if not kept:
                keyword, choices = name.removeprefix("eval_"), _choices(found, name)
                step = f"Choose from {choices}." if choices else f"Leave `{keyword}` out."
                raise SparkEvalError(f"No figure has {keyword}={value!r}. {step}")
            found = kept
    return found


def one_value(found: Sequence[Figure], metric: str, unchosen: Mapping[str, Sequence[object]]) -> float:
    """`unchosen` are the dates and models that the caller left open, though some may lack this figure.

    A figure of the whole matrix comes before those of its classes, as do predicted classes' figures.
    """
    for columns in (("class_label", "average"), ("threshold",)):
        found = [row for row in found if all(row[name] is None for name in columns)] or found
    choices = {keyword: listed(values, 20) for keyword, values in unchosen.items() if len(values) > 1}
    for name in ("class_label", "average", *["threshold"] * (metric not in OPTIMA)):
        if len({row[name] for row in found}) > 1:
            choices[name] = _choices(found, name)
    if choices:
        steps = "; ".join(f"`{keyword}` from {values}" for keyword, values in choices.items())
        raise SparkEvalError(f"There are several figures for {metric!r}. Choose {steps}.")
    return math.nan if found[0]["value"] is None else float(found[0]["value"])


def why_no_figure(metric: str, table: str, options: Options, present: Iterable[str]) -> SparkEvalError:
    entry = BY_TABLE[table].get(entry_name(metric))
    if entry and (needs := entry.missing(options)):
        return SparkEvalError(f"{metric!r} needs {' and '.join(needs)}: pass that to `evaluate`.")
    return SparkEvalError(f"This result has no {metric!r} in `{table}`. {suggestion(metric, present)}")


def flat(tables: Mapping[str, Sequence[Figure]]) -> dict[str, float]:
    """A name holds a date, model or threshold only where there are several. Undefined figures go."""
    every = [row for rows in tables.values() for row in rows]
    keys = [name for name in ("eval_date", "model") if len({row[name] for row in every}) > 1]
    thresholds = {row["threshold"] for row in every if row["metric"] not in OPTIMA} - {None}
    has_predictions = any(row["metric"] == "tp" and row["threshold"] is None for row in every)
    is_binary = len({row["class_label"] for row in every} - {None}) < 2
    named: dict[str, float] = {}

    def add(parts: list[object], value: float | None) -> None:
        if value is not None and math.isfinite(value):
            # What MLflow allows in a name.
            name = plain = re.sub(r"[^\w\-. ]", "_", ".".join(str(part) for part in parts if part))
            copies = 1
            while name in named:
                name = f"{plain}_{(copies := copies + 1)}"
            named[name] = value

    for table, rows in tables.items():
        for row in rows:
            of_class = not is_binary and row["class_label"] is not None and f"class_{row['class_label']}"
            parts = [table != "metrics" and table, *(row[name] for name in keys), row["metric"]]
            parts += [of_class, row["average"]]
            if row["metric"] in OPTIMA:
                add([*parts, "threshold"], row["threshold"])
            elif row["threshold"] is not None and len(thresholds) + has_predictions > 1:
                parts.append(f"at_{row['threshold']}")
            add(parts, row["value"])
    return named


def _slicing(
    options: Options, given: Mapping[str, object] | None
) -> tuple[tuple[str, ...], dict[str, object]]:
    """The columns of the slice key, and the given values in their order."""
    if not given:
        return (), {}
    by_column = {folded(name): value for name, value in given.items()} if isinstance(given, Mapping) else {}
    for columns in options.slices:
        if {*map(folded, columns)} == by_column.keys():
            return columns, {name: by_column[folded(name)] for name in columns}
    if not options.slices:
        raise SparkEvalError("This result has no slices. Pass `slices` to `evaluate`.")
    forms = " or ".join(str(dict.fromkeys(columns, "...")) for columns in options.slices)
    raise SparkEvalError(f"Write `slice` as {forms}.")


def _choices(found: Sequence[Figure], name: str) -> str:
    values = (row[name] for row in found if row[name] is not None)
    if name in ("threshold", "slice"):
        shown = list(dict.fromkeys(map(repr, values)))
        return ", ".join(shown[:20] + ["..."] * (len(shown) > 20))
    return listed(dict.fromkeys(values), 20)
