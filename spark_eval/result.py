"""What an evaluation returns."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from functools import partial, reduce
from os import PathLike
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from spark_eval.counting.counted import Counted, Found
from spark_eval.errors import Problems, SparkEvalError, listed
from spark_eval.frames import Rows, local_frame
from spark_eval.lookup import Choice, figures, flat, one_value, why_no_figure
from spark_eval.metrics.catalog import BY_TABLE, entry_name
from spark_eval.metrics.recipes import build, statistics_for
from spark_eval.monitoring.used import UsedReferences
from spark_eval.options import Label, Options
from spark_eval.predictions.audit import Verdict
from spark_eval.statistics.statistic import Block
from spark_eval.tables import JOB_TABLES, MONITORED_TABLES, RESULT_TABLES, TABLES, arrow_schema

if TYPE_CHECKING:
    from plotly.graph_objects import Figure
    from typing_extensions import Self

    from spark_eval.report.summary import Summary


class _Tables(Mapping[str, DataFrame]):
    def __init__(self, spark: SparkSession, names: Iterable[str]) -> None:
        self._spark = spark
        self.counted: dict[str, list[Counted]] = {name: [] for name in names}
        self._built: dict[str, DataFrame] = {}
        self._small: dict[str, pa.Table] = {}

    def add(self, counted: Counted, *names: str) -> None:
        for name in names:
            self.counted[name].append(counted)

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
        schema, make = TABLES[name], partial(build, name)
        parts = [
            own.table(schema, statistics_for(own.options, name), make, whole_tables=whole_tables)
            for own in self.counted[name]
        ]
        if all(isinstance(part, pa.Table) for part in parts):
            return self._small.setdefault(
                name, pa.concat_tables([arrow_schema(schema).empty_table(), *parts])
            )
        return reduce(lambda a, b: a.union(b), (self._as_frame(name, part) for part in parts))

    def is_small(self, name: str) -> bool:
        return all(own.is_small for own in self.counted[name])

    def gather(self, name: str, read: Callable[[Iterator[pa.RecordBatch]], Iterable[Found]]) -> list[Found]:
        """What `read` makes of a table's rows where they are built, which spares them the trip to Java."""

        def of_blocks(blocks: Iterator[Block]) -> Iterable[Found]:
            return read(rows for block in blocks for rows in build(name, block))

        counts = self.counted[name]
        return [found for own in counts for found in own.gather(statistics_for(own.options, name), of_blocks)]

    def _as_frame(self, name: str, rows: Rows) -> DataFrame:
        return local_frame(self._spark, rows, TABLES[name]) if isinstance(rows, pa.Table) else rows

    def __iter__(self) -> Iterator[str]:
        return iter(self.counted)

    def __len__(self) -> int:
        return len(self.counted)

    def __contains__(self, name: object) -> bool:
        return name in self.counted


class Result:
    """The tables of one evaluation, as Spark DataFrames. They all come from one count of the rows."""

    metrics: DataFrame
    threshold_counts: DataFrame
    roc_points: DataFrame
    confusion_matrix: DataFrame
    gains: DataFrame
    calibration: DataFrame
    comparisons: DataFrame
    drift: DataFrame
    estimates: DataFrame

    def __init__(
        self,
        spark: SparkSession,
        tables: Iterable[str],
        verdict: Verdict,
        models: list[str],
        options: Options,
    ) -> None:
        self._spark, self.tables = spark, _Tables(spark, tables)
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
        self.references: dict[date | None, UsedReferences] = {}
        self.monitored: Result | None = None  # the same rows, held against a reference

    @classmethod
    def empty(cls, spark: SparkSession, options: Options) -> "Self":
        return cls(spark, RESULT_TABLES, Verdict(), list(options.models), options)

    def add(self, monitored: "Result") -> None:
        self.tables.counted |= monitored.tables.counted
        self.references |= monitored.references
        self.monitored = monitored if monitored.dates else None
        if not self.dates:
            self.models, self.options = monitored.models, monitored.options

    @property
    def checks(self) -> DataFrame:
        """A row for each rule of `checks` and each figure that it tests."""
        schema = JOB_TABLES["checks"]
        rows = pa.Table.from_pylist(self.outcomes, arrow_schema(schema))
        return local_frame(self._spark, rows, schema)

    def __getattr__(self, name: str) -> DataFrame:
        if name in MONITORED_TABLES and name not in self.tables:
            raise AttributeError(f"A result has {name!r} only if `evaluate` is given a `reference`.")
        if name not in RESULT_TABLES | MONITORED_TABLES:
            raise AttributeError(f"A result has no {name!r}. Its tables are {', '.join(RESULT_TABLES)}.")
        return self.tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def value(
        self,
        metric: str,
        *,
        model: str | None = None,
        slice: Mapping[str, object] | None = None,
        class_label: Label | None = None,
        average: str | None = None,
        threshold: float | None = None,
        date: date | str | None = None,
        table: str | None = None,
    ) -> float:
        """One figure, such as `value("recall", slice={"region": "north"})`. NaN if it is undefined.

        It is of the whole table unless `slice` says otherwise. If the keywords leave several figures, the
        error lists the choices. `table` may be "estimates" or "drift".
        """
        tables = [name for name in BY_TABLE if name in self.tables and (name != "metrics" or self.dates)]
        if table is None:
            table = next((name for name in tables if entry_name(metric) in BY_TABLE[name]), tables[0])
            if table == "estimates":
                raise SparkEvalError('No row has a label yet. For the estimate, pass table="estimates".')
        elif table not in tables:
            raise SparkEvalError(f"This result has no figures in {table!r}. Choose from {listed(tables)}.")
        rows, choice = self.tables.rows(table), Choice(date, model, slice, class_label, average, threshold)
        if found := figures(rows, self.options, choice, metric):
            own = self if table == "metrics" else self.monitored or self
            unchosen: dict[str, Any] = {
                "date": [] if date else own.dates,
                "model": [] if model else own.models,
            }
            return one_value(found, metric, unchosen)
        present = (row["metric"] for row in figures(rows, self.options, Choice()))
        raise why_no_figure(metric, table, self.options, present)

    def to_dict(
        self,
        *,
        model: str | None = None,
        slice: Mapping[str, object] | None = None,
        date: date | str | None = None,
    ) -> dict[str, float]:
        """The figures of the whole table, or of one slice, under names that `mlflow.log_metrics` takes."""
        found, problems = {}, Problems()
        for name in (name for name in BY_TABLE if name in self.tables):
            with problems.caught():  # A date may be monitored and not yet evaluated, or the reverse.
                found[name] = figures(self.tables.rows(name), self.options, Choice(date, model, slice))
        if not any(found.values()):
            problems.raise_any()
        return flat(found)

    def plot(
        self,
        chart: str,
        *,
        model: str | None = None,
        slice: Mapping[str, object] | None = None,
        class_label: Label | None = None,
        date: date | str | None = None,
    ) -> "Figure":
        """One of the report's charts, such as "roc", as a Plotly figure. Needs the `report` extra."""
        from spark_eval.report.plot import plot

        chosen: dict[str, Any] = {"model": model, "slice": slice, "class_label": class_label, "date": date}
        return plot(self.tables, self.summary(), chart, **chosen)

    def release(self) -> None:
        """Free the cache that a large result's tables are built from."""
        for part in {part for parts in self.tables.counted.values() for part in parts}:
            part.release()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @property
    def _with_checks(self) -> Mapping[str, DataFrame]:
        return ChainMap({"checks": self.checks} if self.outcomes else {}, self.tables)  # type: ignore[arg-type]

    def summary(self) -> "Summary":
        from spark_eval.report.summary import summarise

        return summarise(
            self._with_checks,
            models=self.models,
            options=self.options,
            positive_labels=self.positive_labels,
            references=self.references,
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

        write_report(self._with_checks, path, self.summary())
