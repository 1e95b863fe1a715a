"""All that is read for a page or a plot, and each view's charts. A part is read when it is first needed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pyspark.sql import DataFrame, SparkSession

from spark_eval.arrays import Columns
from spark_eval.report import charts, series
from spark_eval.report.breakdowns import SLICE_ORDER, slices_of
from spark_eval.report.contents import Contents
from spark_eval.report.facts import Facts, Monitored, Slices
from spark_eval.report.fetch import matches, ordered
from spark_eval.report.figures import read_early, read_facts
from spark_eval.report.history import History, hindsight_of, read_early_history, read_history
from spark_eval.report.monitored import SHIFT_ORDER, with_slices
from spark_eval.report.plotting import PALETTE, Chart
from spark_eval.report.series import CURVES, Series
from spark_eval.report.summary import Summary
from spark_eval.report.trend_charts import Timeline, Trends
from spark_eval.report.views import WHOLE, Place, Slice, View, of_places
from spark_eval.report.wording import shown
from spark_eval.threads import concurrently

MOST_CURVES = len(PALETTE)


@dataclass
class Book:
    tables: Mapping[str, DataFrame]
    summary: Summary
    contents: Contents
    places: Sequence[Place]  # whose observed figures are read
    drawn: Sequence[Place]  # those of them whose curves are read; the first's are read in detail
    early_places: Sequence[Place]  # whose drift and estimates, known before the labels, are read
    followed: Sequence[Slice]  # over every date

    @cached_property
    def facts(self) -> dict[View, Facts]:
        return read_facts(self.tables, self.summary.ledgers["runs"], self.contents, self.places, self.summary)

    @cached_property
    def early(self) -> dict[View, Monitored]:
        return read_early(self.tables, self.summary.ledgers["monitor_runs"], self.contents, self.early_places)

    @cached_property
    def history(self) -> History:
        if not self.contents.observed:
            return History()
        return read_history(self.tables["metrics"], self.contents, self.followed, self.facts, self._hindsight)

    @cached_property
    def early_history(self) -> tuple[History, History]:
        """Of drift, and of the estimates."""
        return read_early_history(self.tables, self.contents, self.followed, self.early)

    @cached_property
    def curves(self) -> dict[str, dict[View, Columns]]:
        """By table."""
        if not self.has_scores:
            return {"roc_points": {}}
        facts = {view: self.facts[view] for view in self.contents.views(self.drawn) if view in self.facts}
        own = matches(model=self.contents.models, class_label=self.contents.classes)

        def read(table: str) -> dict[View, Columns]:
            rows = self.tables[table].where(f"{of_places(self.drawn)} AND {own}")
            if table == "roc_points":
                rows = series.thinned(rows, of_places(self.drawn[:1]), facts)
            return series.read_curves(rows, table)

        return dict(zip(CURVES, concurrently(self.spark, read, CURVES), strict=True))

    @property
    def spark(self) -> SparkSession:
        return next(iter(self.tables.values())).sparkSession

    @property
    def has_scores(self) -> bool:
        return bool(self.drawn and {"roc_auc", "macro_roc_auc"} & self.summary.card.keys())

    @property
    def _hindsight(self) -> str:
        return hindsight_of(self.summary.ledgers["runs"], self.summary.eval_date)

    def colour(self, model: str) -> str:
        return PALETTE[self.contents.models.index(model)]

    def series(self, view: View) -> list[Series]:
        """The largest classes, or else the view's class under each model."""
        if view.class_label is None:
            labels = zip(self.contents.classes[1:], PALETTE, strict=False)
            lines = [(view._replace(class_label=own), shown(own), colour) for own, colour in labels]
        else:
            lines = [(view._replace(model=own), shown(own), self.colour(own)) for own in self.contents.models]
        return [
            Series(
                name,
                colour,
                own.model != view.model,
                self.facts[own],
                **{table: self.curves[table].get(own) or series.no_rows(table) for table in CURVES},
            )
            for own, name, colour in lines
            if own in self.curves["roc_points"] and own in self.facts
        ]

    def curve_charts(self, view: View) -> list[Chart]:
        facts, lines = self.facts[view], self.series(view)
        profit = charts.profit_chart(facts, lines)
        return [*filter(None, [profit]), *charts.curve_charts(facts, lines)]

    def trend_charts(self, view: View) -> list[Chart]:
        """The view's date does not matter."""
        if not self.contents.has_history:
            return []
        drift, estimates = self.early_history

        def timeline(model: str) -> Timeline:
            parts = (own.dates(view._replace(model=model)) for own in (self.history, estimates, drift))
            return Timeline(model, self.colour(model), *parts)

        chosen = timeline(view.model)
        if not (chosen.observed or chosen.drift):
            return []
        rivals = [
            own for own in map(timeline, self.contents.models) if own.observed and own.model != view.model
        ]
        summary = self.summary
        is_learned = any(isinstance(own, str) for own in summary.ledgers["runs"].asked(summary.eval_date)[:1])
        return Trends(
            chosen, rivals, view.class_label, self._hindsight, is_learned, summary.currency
        ).charts()

    @property
    def follows_every_slice(self) -> bool:
        return len(self.followed) == len(self.contents.slices) and self.contents.has_every_slice

    def slices(self, view: View, most: int) -> Slices:
        """Of the view's date, model and class."""
        summary = self.summary
        if (view.day, view.model, view.class_label) == (
            summary.eval_date,
            summary.model,
            summary.positive_label,
        ):
            return summary.slices
        rows = ordered(self.history.slices(view), SLICE_ORDER) if len(self.contents.slices) > 1 else []
        if not rows:
            return Slices()
        found = slices_of(rows, len(rows), self.history.described[view.class_label is None], most)
        return found if self.follows_every_slice else replace(found, widest_gap=None, is_partial=True)

    def monitored(self, view: View) -> Monitored:
        """With the slices that moved."""
        own, newest = self.early[view], self.summary.monitored
        if newest and (view.day, view.model) == (newest.eval_date, newest.model):
            if (own.slice, view.class_label) == (newest.slice, self.contents.classes[0]):
                return newest
            own = replace(own, date_count=newest.date_count)
        if view.slice != WHOLE or len(self.followed) < 2 or not self.follows_every_slice:
            return own
        rows = ordered(self.early_history[0].slices(view), SHIFT_ORDER)
        return with_slices(own, rows, Counter((row["kind"],) for row in rows))
