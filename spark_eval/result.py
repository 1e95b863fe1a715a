"""What an evaluation returns."""

from collections.abc import Iterator, Mapping
from datetime import date
from functools import partial, reduce
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from spark_eval.counting.counted import Counted
from spark_eval.frames import Rows, local_frame
from spark_eval.metrics.recipes import build, statistics_for
from spark_eval.options import Options
from spark_eval.predictions.audit import Verdict
from spark_eval.tables import JOB_TABLES, RESULT_TABLES, arrow_schema

if TYPE_CHECKING:
    from spark_eval.report.summary import Summary


class _Tables(Mapping[str, DataFrame]):
    def __init__(self, spark: SparkSession, counted: list[Counted]) -> None:
        self._spark, self._counted = spark, counted
        self._built: dict[str, DataFrame] = {}
        self._small: dict[str, pa.Table] = {}

    def __getitem__(self, name: str) -> DataFrame:
        if name not in self._built:
            self._built[name] = self._as_frame(name, self.rows(name))
        return self._built[name]

    def rows(self, name: str, *, whole_tables: bool = False) -> Rows:
        """A table as it is held: by Arrow on the driver if it is small, else by Spark.

        With `whole_tables`, the rows of slices may be left out.
        """
        if name in self._small:
            return self._small[name]
        schema, make = RESULT_TABLES[name], partial(build, name)
        parts = [
            own.table(schema, statistics_for(own.options, name), make, whole_tables=whole_tables)
            for own in self._counted
        ]
        if all(isinstance(part, pa.Table) for part in parts):
            return self._small.setdefault(
                name, pa.concat_tables([arrow_schema(schema).empty_table(), *parts])
            )
        return reduce(lambda a, b: a.union(b), (self._as_frame(name, part) for part in parts))

    def _as_frame(self, name: str, rows: Rows) -> DataFrame:
        return local_frame(self._spark, rows, RESULT_TABLES[name]) if isinstance(rows, pa.Table) else rows

    def __iter__(self) -> Iterator[str]:
        return iter(RESULT_TABLES)

    def __len__(self) -> int:
        return len(RESULT_TABLES)


class Result:
    """The tables of one evaluation, as Spark DataFrames. Using them does not read the input again."""

    metrics: DataFrame
    threshold_counts: DataFrame
    roc_points: DataFrame
    confusion_matrix: DataFrame
    gains: DataFrame
    calibration: DataFrame
    comparisons: DataFrame

    def __init__(
        self,
        spark: SparkSession,
        counted: list[Counted],
        verdict: Verdict,
        models: list[str],
        options: Options,
    ) -> None:
        self._counted, self.tables = counted, _Tables(spark, counted)
        self.audits = verdict.audits
        self.refused = verdict.refused
        self.fingerprints = verdict.fingerprints
        self.rows_undated = verdict.rows_undated
        self.positive_labels = {
            day: found.positive_spelling
            for (day, _), found in verdict.accepted.items()
            if found.positive_spelling
        }
        self.dates: list[date | None] = list(dict.fromkeys(day for day, _ in verdict.accepted))
        self.models = models
        self.options = options
        self.outcomes: list[dict[str, Any]] = []  # the rows of `checks`

    @property
    def checks(self) -> DataFrame:
        """A row for each rule of `checks` and each figure that it tests."""
        schema = JOB_TABLES["checks"]
        rows = pa.Table.from_pylist(self.outcomes, arrow_schema(schema))
        return local_frame(self.metrics.sparkSession, rows, schema)

    def __getattr__(self, name: str) -> DataFrame:
        if name not in RESULT_TABLES:
            raise AttributeError(f"A result has no {name!r}. Its tables are {', '.join(RESULT_TABLES)}.")
        return self.tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *RESULT_TABLES]

    def release(self) -> None:
        """Free the cache that a large result's tables are built from."""
        for part in self._counted:
            part.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def summary(self) -> "Summary":
        from spark_eval.report.summary import summarise

        return summarise(
            self.tables, models=self.models, options=self.options, positive_labels=self.positive_labels
        )

    def __repr__(self) -> str:
        from spark_eval.report.terminal import summary_text

        return summary_text(self.summary())

    def _repr_html_(self) -> str:
        from spark_eval.report.terminal import summary_html

        return summary_html(self.summary())

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the report as one self-contained page. Needs the `report` extra."""
        from spark_eval.report.page import write_report

        write_report(self.tables, path, self.summary())
