"""What each way of keeping the tables provides, and what they share."""

import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from typing import Protocol, TypeVar

from pyspark.sql import DataFrame, SparkSession

from spark_eval.errors import SparkEvalError
from spark_eval.frames import empty_frame
from spark_eval.tables import ADDED_TO_RUNS, PARTITION_COLUMNS, STORED_TABLES

T = TypeVar("T")
R = TypeVar("R")

RUN_KEY = [*PARTITION_COLUMNS, "run_id"]
_NAME = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class Scope:
    """The partitions that a run replaces."""

    name: str
    dates: Sequence[date]

    def __post_init__(self) -> None:
        # The name goes into paths and SQL as it is.
        if not _NAME.fullmatch(self.name):
            raise SparkEvalError(f"The name {self.name!r} may hold only letters, digits, _ and -.")

    @property
    def condition(self) -> str:
        days = ", ".join(f"DATE '{day}'" for day in self.dates)
        return f"evaluation = '{self.name}' AND eval_date IN ({days})"


class Tables(Protocol):
    """One way of keeping the tables."""

    def verify(self) -> None:
        """Refuse what is in the way and is not ours. Writes nothing."""

    def read(self, table: str, name: str | None) -> DataFrame | None:
        """Every row, of complete runs or not; None if there is no such table yet. `name` narrows listing."""

    def create_runs(self) -> None:
        """Create `runs`, where it has no folder until then: the locks are kept in that folder."""

    def runs_location(self) -> str | None:
        """The folder of `runs`. A catalog has none before the table is created."""

    def is_outdated(self) -> bool:
        """Whether `upgrade` is due."""

    def nested_dates(self) -> set[tuple[str, date]]:
        """The names and dates with a date's folder inside their own, as overlapping runs leave them."""
        return set()

    def upgrade(self) -> None:
        """Add the tables and columns that writing does not create. No stored row is rewritten."""

    def withdraw_runs(self, scope: Scope) -> None:
        """Remove the scope's rows from `runs`."""

    def replace(self, table: str, scope: Scope, rows: DataFrame, filled: Sequence[date]) -> None:
        """Leave exactly `rows` in the scope. `filled` are the dates that have any."""


def not_ours(place: str, reason: str) -> SparkEvalError:
    return SparkEvalError(
        f"Refusing to use {place}: {reason}. Nothing was changed. "
        "Choose another output, or move that data away."
    )


def require_our_columns(frame: DataFrame, table: str, place: str) -> None:
    differing = set(frame.dtypes) ^ set(STORED_TABLES[table].items())
    if differing and differing != set(ADDED_TO_RUNS.items() if table == "runs" else ()):
        raise not_ours(
            place,
            f"it is not a `{table}` table of this version of spark_eval "
            f"(the column {min(differing)[0]!r} differs)",
        )


def lacks_columns(runs: DataFrame | None) -> bool:
    return runs is not None and not ADDED_TO_RUNS.keys() <= set(runs.columns)


def no_rows(spark: SparkSession, table: str) -> DataFrame:
    return empty_frame(spark, STORED_TABLES[table])


def concurrently(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Small Spark jobs mostly wait. All calls have ended by the time this returns or raises."""
    with ThreadPoolExecutor(len(STORED_TABLES)) as pool:
        return list(pool.map(work, items))
