"""What the page's menus offer, and which views come first when not all of them fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce
from itertools import chain, zip_longest

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_eval.report.fetch import Fetched, Record, matches
from spark_eval.report.summary import MOST_MODELS, Summary
from spark_eval.report.views import WHOLE, Place, Slice, View

MOST_DATES = 400
MOST_OFFERED_SLICES = 500


@dataclass(frozen=True)
class Contents:
    observed: list[date | None]  # the newest first
    monitored: list[date | None]
    slices: list[Slice]  # the one that the page opens on, and then the others by interest
    has_every_slice: bool
    models: list[str]
    classes: list[str | None]  # as in a View; the page opens on the first
    troubled: list[Place]  # where the checks that the summary lists have failed or warned

    @property
    def is_binary(self) -> bool:
        return self.classes[0] is not None

    @property
    def dates(self) -> set[date | None]:
        return {*self.observed, *self.monitored}

    @property
    def has_history(self) -> bool:
        return len(self.dates) > 1

    @property
    def views_per_place(self) -> int:
        return len(self.models) * len(self.classes)

    def views(self, places: Sequence[Place]) -> Iterator[View]:
        return (View(*own, model, label) for own in places for model in self.models for label in self.classes)

    def places(self, days: Sequence[date | None], opening: date | None, most: int) -> list[Place]:
        """The likeliest to be wanted: those that are one click from the opening view come first."""
        if opening not in days:
            return []
        first, wanted_days, offered = self.slices[0], set(days), set(self.slices)
        troubled = [own for own in self.troubled if own[0] in wanted_days and own[1] in offered]
        near = zip_longest(((day, first) for day in days), ((opening, own) for own in self.slices))
        rest = ((day, own) for day in days for own in self.slices)
        every = chain([(opening, first)], troubled, filter(None, chain.from_iterable(near)), rest)
        found: dict[Place, None] = {}
        for place in every:
            found[place] = None
            if len(found) >= most:
                break
        return list(found)


@dataclass(frozen=True)
class Index:
    """All that the tables have, as far as `Fetched` holds it."""

    observed: list[date | None]
    monitored: list[date | None]
    slices: list[Slice]  # those of the newest dates first, and of them the largest
    slice_count: int
    models: list[str]


def read_index(tables: Mapping[str, DataFrame]) -> Index:
    """One pass finds all three: each row stands once for its date, its slice and its model."""

    def entries(table: str) -> DataFrame:
        kinds = f"'{table}', NULL, string(eval_date), 'slice', slice_key, slice_value, 'model', NULL, model"
        sizes = tables[table].where(matches(metric="rows"))
        return sizes.selectExpr(f"stack(3, {kinds}) AS (kind, slice_key, slice_value)", "eval_date", "value")

    frames = [entries(table) for table in ("metrics", "drift") if table in tables]
    stacked = reduce(lambda left, right: left.union(right), frames).groupBy("kind", *Slice._fields)
    latest = stacked.agg(F.max("eval_date").alias("day"), F.max("value").alias("size"))
    found = Fetched(latest, ["kind", "-day", "-size", *Slice._fields])

    def of(kind: str) -> list[Record]:
        return [row for row in found.rows if row["kind"] == kind]

    return Index(
        observed=[row["day"] for row in of("metrics")],
        monitored=[row["day"] for row in of("drift")],
        slices=[Slice.of(row) for row in of("slice")],
        slice_count=max(found.tally("kind")["slice",] - 1, 0),
        models=[row["slice_value"] for row in of("model")],
    )


def contents_of(index: Index, summary: Summary) -> Contents:
    early = summary.monitored
    opening = summary.slice or (early and early.slice)
    missed = [row for row in summary.all_checks.rows if row["status"] in ("failed", "warned")]
    named = [*missed, *summary.slices.weakest, *((*early.slices, *early.vanished) if early else ())]
    known = set(index.slices)
    is_complete = len(known) > index.slice_count
    slices = [Slice.of(opening) if opening else WHOLE, WHOLE]
    slices += [
        own
        for row in named
        if row.get("rule") != "max_gap" and ((own := Slice.of(row)) in known or not is_complete)
    ]
    models = [*summary.metrics, *([early.model] if early else ()), *index.models]
    classes: list[str | None] = [summary.positive_label]
    if summary.classes:
        classes += [row["class_label"] for row in summary.classes.largest]
    elif early and summary.model is None:
        classes = [*[None] * (early.class_label is not None), *early.classes]

    def newest(days: list[date | None], opening: date | None) -> list[date | None]:
        """A slice that has vanished opens on its own last date, however old that is."""
        start = max(days.index(opening) + 1 - MOST_DATES, 0)
        return days[start : start + MOST_DATES]

    return Contents(
        observed=newest(index.observed, summary.eval_date) if summary.model is not None else [],
        monitored=newest(index.monitored, early.eval_date) if early else [],
        slices=list(dict.fromkeys([*slices, *index.slices]))[: MOST_OFFERED_SLICES + 1],
        has_every_slice=index.slice_count <= MOST_OFFERED_SLICES,
        models=list(dict.fromkeys(models))[:MOST_MODELS],
        classes=classes or [None],
        troubled=[(row["eval_date"], Slice.of(row)) for row in missed],
    )
