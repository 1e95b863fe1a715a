"""What each way of keeping the tables provides, and what they share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol, TypeAlias

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.errors import SparkEvalError
from spark_eval.frames import Rows, empty_frame
from spark_eval.lake.store.drafts import Drafts
from spark_eval.tables import ADDED_COLUMNS, PARTITION_COLUMNS, STORED_SCHEMAS, STORED_TABLES, Schema

Storable: TypeAlias = "Rows | Drafts"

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

    names: Sequence[str] = tuple(STORED_TABLES)  # those that this output has, or is to have

    @property
    def format(self) -> str: ...

    def has(self, table: str) -> bool: ...

    def verify(self) -> None:
        """Refuse what is in the way and is not ours. Writes nothing."""

    def require_writable(self) -> None:
        """Refuse a place that could be read, but should not be written to."""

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

    def takes_drafts(self) -> bool:
        return False

    def withdraw(self, ledger: str, scope: Scope) -> None:
        """Remove the scope's rows from a ledger."""

    def replace(self, table: str, scope: Scope, rows: Storable, filled: Sequence[date]) -> None:
        """Leave exactly `rows` in the scope. `filled` are the dates that have any."""


def not_ours(place: str, reason: str) -> SparkEvalError:
    return SparkEvalError(
        f"Refusing to use {place}: {reason}. Nothing was changed. "
        "Choose another output, or move that data away."
    )


def require_our_columns(frame: DataFrame, table: str, place: str) -> None:
    if differing := set(frame.dtypes) ^ (STORED_SCHEMAS[table].items() - lacking(frame, table).items()):
        raise not_ours(
            place,
            f"it is not a `{table}` table of this version of spark_eval "
            f"(the column {min(differing)[0]!r} differs)",
        )


def lacking(frame: DataFrame | None, table: str) -> Schema:
    """The columns that an upgrade has yet to add."""
    if frame is None or table not in ADDED_COLUMNS:
        return {}
    columns = frame.columns
    return {name: kind for name, kind in ADDED_COLUMNS[table].items() if name not in columns}


def with_all_columns(frame: DataFrame, table: str) -> DataFrame:
    nulls = {name: F.lit(None).cast(kind) for name, kind in lacking(frame, table).items()}
    return frame.withColumns(nulls) if nulls else frame


def no_rows(spark: SparkSession, table: str) -> DataFrame:
    return empty_frame(spark, STORED_SCHEMAS[table])
