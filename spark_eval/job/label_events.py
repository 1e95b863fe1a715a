"""`[labels]` as a table of events: a row is positive if its key has one within the horizon."""

import logging
from datetime import date, timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_eval.errors import SparkEvalError, listed
from spark_eval.job.labels import Labelled, LabelSource
from spark_eval.predictions.columns import find_column
from spark_eval.predictions.dates import day_column
from spark_eval.predictions.labels import LabelKeys
from spark_eval.result import Result
from spark_eval.tables import WHOLE_TABLE

log = logging.getLogger("spark_eval")

_SPELLINGS_LOOKED_AT = 1000


class EventTable(LabelSource):
    _last_event: date | None = None

    def _find_columns(self) -> None:
        name, role = str(self.labels.event_date), "[labels] event_date"
        self._written = find_column(self.table, name, role).column.cast("string")
        self._event_day = day_column(
            self.table, name, timezone=self.options.timezone, date_format=self.labels.date_format, role=role
        )

    def inspect(self, selected: DataFrame, day: Column) -> dict[date | None, list[str]]:
        is_unread = self._event_day.isNull() & self._written.isNotNull()
        self._last_event, unread = self.table.agg(F.max(self._event_day), F.count_if(is_unread)).collect()[0]
        if unread:
            self._refuse_unreadable(self.table.where(is_unread))
        if self._last_event is None:
            raise self._empty("events")
        return {}

    def _refuse_unreadable(self, rows: DataFrame) -> None:
        """A blank or "NA" means no event. Anything else would count a customer who left as staying."""
        key_of = LabelKeys()
        counts = rows.groupBy(self._written).count().take(_SPELLINGS_LOOKED_AT)
        unreadable = {written: count for written, count in counts if key_of(written) is not None}
        if unreadable:
            at_least = "At least " * (len(counts) == _SPELLINGS_LOOKED_AT)
            raise SparkEvalError(
                f"{at_least}{sum(unreadable.values()):,} event(s) have a {self.labels.event_date!r} that is "
                f"not a date, such as {listed(sorted(unreadable))}. Correct them, or set `date_format` in "
                "[labels]."
            )

    def attach(self, selected: DataFrame, day: Column) -> Labelled:
        events = F.col(self._working("events"))
        if self.labels.keep_prior_events:
            per_key = self._per_key(events=F.collect_set(self._event_day))
            deciding_event, excluded = F.array_min(F.filter(events, lambda event: event > day)), None
        else:
            per_key = self._per_key(events=F.min(self._event_day))
            deciding_event, excluded = events, F.coalesce(events <= day, F.lit(False))
        positive, negative = self._class_names()
        happened = F.datediff(deciding_event, day) <= F.lit(self.labels.horizon_days)
        # A blank key could never have met its event, which is no proof that there was none.
        label = F.when(happened, positive).when(self._has_key, negative)
        return self._joined(selected, per_key, label)._replace(excluded=excluded)

    def shows_a_match(self, result: Result) -> bool:
        if any(audit.rows_excluded for audit in result.audits.values()):
            return True
        positives = (F.col("metric") == "support") & (F.col("class_label") == str(self._class_names()[0]))
        whole_table = F.col("slice_key") == WHOLE_TABLE
        return not result.metrics.where(whole_table & positives & (F.col("value") > 0)).isEmpty()

    def _class_names(self) -> tuple[int, int] | tuple[str, str]:
        """An event is the positive class, whatever the configuration calls that."""
        options = self.options
        if options.positive_label is None:
            return 1, 0
        key_of = LabelKeys()
        others = (*options.negative_labels, *options.classes, *options.class_scores, "0", "1")
        positive = options.positive_label
        return positive, next(other for other in others if key_of(other) != key_of(positive))

    def warn_of_early_end(self, newest: date) -> None:
        horizon = self.labels.horizon_days or 0
        end = newest + timedelta(horizon)
        # A quiet weekend is no cause for alarm.
        if self._last_event and (end - self._last_event).days > max(3, horizon // 5):
            log.warning(
                "The events end on %s, well before the horizon of %s does (%s). If the [labels] table is "
                "behind, customers who left are counted as having stayed: rerun when it is complete.",
                self._last_event,
                newest,
                end,
            )
