"""Brings rows of the result tables to the driver, never more than a stated number."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from operator import itemgetter
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_eval.tables import WHOLE_TABLE

Record = dict[str, Any]


class Fetched:
    """The first `most` rows of a frame in the given order. A `-` before a name means falling; NULLs go last.

    Rows that fit are sorted here, because Spark answers a filter and a limit on a small result without a job.
    """

    def __init__(self, frame: DataFrame, order: Sequence[str], most: int) -> None:
        keys = [(name.lstrip("-"), name.startswith("-")) for name in order]
        found = frame.limit(most + 1).collect()
        self._frame = frame
        self.complete = len(found) <= most
        if not self.complete:
            columns = [F.desc_nulls_last(name) if falls else F.asc_nulls_last(name) for name, falls in keys]
            found = frame.orderBy(*columns).limit(most).collect()
        self.rows: list[Record] = [row.asDict() for row in found]
        for name, falls in reversed(keys):
            known = sorted(
                (row for row in self.rows if row[name] is not None), key=itemgetter(name), reverse=falls
            )
            self.rows = known + [row for row in self.rows if row[name] is None]

    def total(self) -> int:
        """How many rows the frame has, fetched or not."""
        return len(self.rows) if self.complete else self._frame.count()

    def tally(self, *names: str) -> Counter[tuple[Any, ...]]:
        """Rows of the whole frame by the values of some columns, which must have few."""
        if self.complete:
            return Counter(tuple(row[name] for name in names) for row in self.rows)
        return Counter({tuple(row[:-1]): row[-1] for row in self._frame.groupBy(*names).count().collect()})


def equals(name: str, value: str | float | date | None) -> Column:
    return F.col(name).isNull() if value is None else F.col(name) == F.lit(value)


def among(name: str, values: Sequence[str | None]) -> Column:
    is_named = F.col(name).isin([value for value in values if value is not None])
    return is_named | F.col(name).isNull() if None in values else is_named


def whole_table() -> Column:
    return equals("slice_key", WHOLE_TABLE)
