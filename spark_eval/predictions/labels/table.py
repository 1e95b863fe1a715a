"""`[labels]` as a table with the label of each key."""

from collections.abc import Iterable
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType, FractionalType, StringType

from spark_eval.errors import SparkEvalError, listed
from spark_eval.predictions.audit import Audit
from spark_eval.predictions.census import SPELLINGS_PER_CLASS
from spark_eval.predictions.classes import label_keys
from spark_eval.predictions.labels.source import Labelled, LabelSource
from spark_eval.text.columns import find_column


class LabelTable(LabelSource):
    def _find_columns(self) -> None:
        self._found = find_column(self.table, str(self.options.label), "[labels] label")
        self._label = self._found.column
        if not isinstance(self._found.type, AtomicType):
            raise SparkEvalError(
                f"The label column {self.options.label!r} of [labels] is {self._found.type.simpleString()}. "
                "It must be text, a number or a boolean."
            )
        if isinstance(self._found.type, FractionalType):
            self._label = F.when(~F.isnan(self._label), self._label)

    def stand_in(self) -> Column:
        return F.lit(None).cast(self._found.type).alias("label", metadata=self._found.field.metadata)

    def inspect(self, selected: DataFrame, day: Column) -> dict[date | None, list[str]]:
        if isinstance(self._found.type, StringType):
            self._label = self._one_spelling_per_label()
        label, size = self._label, F.sum(self._row_bytes(self._found.column))
        figures = {"lowest": F.min(label), "highest": F.max(label), "rows": F.count("*"), "size": size}
        per_key = self._per_key(**figures)
        lowest, highest, rows, size = (F.col(self._working(name)) for name in figures)
        totals = per_key.agg(F.max(rows), F.count_if(lowest != highest), F.sum(size))
        most, conflicts, self._bytes = totals.collect()[0]
        if not most:
            raise self._empty("rows")
        self._keys_repeat = most > 1
        if not conflicts:
            return {}
        example = F.struct(self._key_text(selected), lowest.cast("string"), highest.cast("string"))
        conflicting = selected.join(per_key.where(lowest != highest), self._matches)
        by_date = conflicting.groupBy(day).agg(F.count(F.lit(1)), F.min(example))
        return {
            eval_date: [
                f"{rows:,} scored row(s) of {eval_date or 'no date'} have conflicting labels in [labels]: "
                f"the key {listed([key])} has {listed(labels)} in {self.options.label!r}. Correct the table, "
                "filter it with `where`, or add the date to `keys` if labels change over time."
            ]
            for eval_date, rows, (key, *labels) in by_date.collect()
        }

    def _one_spelling_per_label(self) -> Column:
        """So that "Yes" and " yes" do not conflict, and "NA" gives way to a known label."""
        options, written = self.options, self._found.column
        most = options.max_classes * SPELLINGS_PER_CLASS
        spellings = [row[0] for row in self.table.select(written).distinct().take(most + 1)]
        if len(spellings) > most:
            raise SparkEvalError(
                f"The label column {options.label!r} of [labels] has over {most:,} distinct values, such as "
                f"{listed(spellings)}. Is it the right column? If so, raise `max_classes`."
            )
        key_of = label_keys(options)
        by_key: dict[str | None, list[str]] = {}
        for spelling in sorted(spelling for spelling in spellings if spelling is not None):
            by_key.setdefault(key_of(spelling), []).append(spelling)
        label = F.when(written.isin(by_key.pop(None, [])), F.lit(None).cast("string"))
        for first, *others in by_key.values():
            if others:
                label = label.when(written.isin(others), first)
        return label.otherwise(written)

    def attach(self, selected: DataFrame, day: Column) -> Labelled:
        label = self._value.alias("label", metadata=self._found.field.metadata)
        # As written, since the evaluation decides whether NA is a class, or 'a' another one than 'A'.
        written = self._found.column if isinstance(self._found.type, StringType) else self._label
        chosen = F.coalesce(F.min(F.when(self._label.isNotNull(), written)), F.min(written))
        return self._joined(selected, written, chosen, label)

    def _shows_a_match(self, audits: Iterable[Audit], metrics: DataFrame) -> bool:
        return any(audit.rows_evaluated for audit in audits)
