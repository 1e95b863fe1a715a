"""What a reader can choose: a date, a slice, a model and a class."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from itertools import permutations
from typing import NamedTuple
from urllib.parse import quote

from pyspark.sql import DataFrame

from spark_eval.errors import SparkEvalError, listed, suggestion
from spark_eval.report.fetch import Record, matches
from spark_eval.tables import CROSS_SEPARATOR, WHOLE_TABLE
from spark_eval.text.labels import as_text, folded

VIEW_COLUMNS = ("eval_date", "slice_key", "slice_value", "model", "class_label")


class Slice(NamedTuple):
    slice_key: str
    slice_value: str | None

    @staticmethod
    def of(row: Record) -> "Slice":
        return Slice(row["slice_key"], row["slice_value"])

    @property
    def columns(self) -> dict[str, str | None]:
        # A lone column may have the separator in its name, so the value must look like a cross too.
        if CROSS_SEPARATOR in self.slice_key and self.slice_value:
            with suppress(ValueError, TypeError):
                values = json.loads(self.slice_value)
                if all(isinstance(own, str | None) for own in values):
                    return dict(zip(self.slice_key.split(CROSS_SEPARATOR), values, strict=True))
        return {} if self == WHOLE else {self.slice_key: self.slice_value}

    @property
    def condition(self) -> str:
        return matches(**self._asdict())


WHOLE = Slice(WHOLE_TABLE, WHOLE_TABLE)
Place = tuple[date | None, Slice]  # it has a view for each model and class


class View(NamedTuple):
    """`class_label` is as in the tables: the positive class, one of several, or None for all of those."""

    day: date | None
    slice: Slice
    model: str
    class_label: str | None

    @staticmethod
    def of(row: Record) -> "View":
        return View(row["eval_date"], Slice.of(row), row["model"], row["class_label"])


def of_slices(slices: Iterable[Slice]) -> str:
    """The SQL condition for their rows."""
    values = defaultdict(list)
    for key, value in slices:
        values[key].append(value)
    return (
        f"({' OR '.join(matches(slice_key=key, slice_value=own) for key, own in values.items()) or 'false'})"
    )


def of_places(places: Iterable[Place]) -> str:
    """The SQL condition for their rows. Dates that want the same slices share a term, to keep it short."""
    by_day, days = defaultdict(list), defaultdict(list)
    for day, own in dict.fromkeys(places):
        by_day[day].append(own)
    for day, slices in by_day.items():
        days[frozenset(slices)].append(day)
    terms = (f"{matches(eval_date=own)} AND {of_slices(slices)}" for slices, own in days.items())
    return f"{matches(eval_date=list(by_day))} AND ({' OR '.join(terms) or 'false'})"


def find_slice(tables: Mapping[str, DataFrame], wanted: Mapping[str, object]) -> Slice:
    """The stored slice whose columns have these values, in any order."""
    if not wanted:
        return WHOLE
    frames = [tables[name].where(matches(metric="rows")) for name in ("metrics", "drift") if name in tables]

    def distinct(column: str, condition: str) -> list[str | None]:
        found = (frame.where(condition).select(column).distinct().collect() for frame in frames)
        return sorted({own for rows in found for (own,) in rows}, key=str)

    keys = [str(key) for key in distinct("slice_key", f"NOT {WHOLE.condition}")]
    spellings = [CROSS_SEPARATOR.join(order) for order in permutations(wanted)]
    key = next((key for own in spellings for key in keys if folded(key) == folded(own)), None)
    if key is None:
        advice = suggestion(spellings[0], keys) if keys else "Evaluate with `slices` first."
        raise SparkEvalError(f"There are no slices by {listed(spellings[:1])}. {advice}")
    texts = {folded(name): own if own is None else as_text(own) for name, own in wanted.items()}
    slices = [Slice(key, value) for value in distinct("slice_value", matches(slice_key=key))]
    for own in slices:
        if {folded(name): value for name, value in own.columns.items()} == texts:
            return own
    choices = listed((own.slice_value for own in slices), 20)
    raise SparkEvalError(f"No slice of {key!r} has {listed(texts.values())}. Choose from {choices}.")


def choice_id(choice: date | Slice | str | None) -> str:
    """How the page's address names it. It holds no character that an address or markup would read."""
    if choice is None or choice == WHOLE:
        return "*"
    parts = choice if isinstance(choice, Slice) else [choice]
    return ":".join(quote(str(own), safe="") for own in parts if own is not None)
