"""What an evaluation returns."""

from collections.abc import Iterator, Mapping
from datetime import date
from functools import reduce
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa
from pyspark.sql import DataFrame

from spark_eval.counting.engine import Pieces
from spark_eval.frames import Rows, local_frame
from spark_eval.options import Options
from spark_eval.predictions.audit import Verdict
from spark_eval.tables import JOB_TABLES, RESULT_TABLES, arrow_schema

if TYPE_CHECKING:
    from spark_eval.report.summary import Summary


class _Tables(Mapping[str, DataFrame]):
    def __init__(self, pieces: list[Pieces]) -> None:
        self._pieces = pieces
        self._built: dict[str, DataFrame] = {}

    def __getitem__(self, name: str) -> DataFrame:
        if name not in self._built:
            self._built[name] = reduce(lambda a, b: a.union(b), (part.table(name) for part in self._pieces))
        return self._built[name]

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

    def __init__(self, pieces: list[Pieces], verdict: Verdict, models: list[str], options: Options) -> None:
        self._pieces = pieces
        self.tables: Mapping[str, DataFrame] = _Tables(pieces)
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

    def rows(self, table: str) -> Rows:
        """A table as it is held: by Arrow on the driver if it is small, else by Spark."""
        parts = [part.rows(table) for part in self._pieces]
        is_small = all(isinstance(part, pa.Table) for part in parts)
        return pa.concat_tables(parts) if is_small else self.tables[table]

    def release(self) -> None:
        """Free the cache that a large result's tables are built from."""
        for part in self._pieces:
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
