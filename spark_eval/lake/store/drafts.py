"""Parquet files by pyarrow, which writes them several times as fast as Spark does.

Only the driver can put one in the output. So they are made of a table that is on the driver, or by workers
that share its disk.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from io import BytesIO
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spark_eval.tables import PARTITION_COLUMNS, STORED_SCHEMAS, arrow_schema


@dataclass(frozen=True)
class Drafts:
    """A table as files in a temporary folder, each with its date."""

    evaluation: str
    files: list[tuple[date, str]]


def write_drafts(folder: str, table: str, parts: Iterable[pa.Table]) -> Iterator[tuple[date, str]]:
    """A file for each stretch of rows of one date."""
    pieces = ((day, _of_date(part, day)) for part in parts for day in part["eval_date"].unique().to_pylist())
    for day, own in groupby(pieces, itemgetter(0)):
        file = f"{folder}/{uuid4()}"
        _write(file, table, (rows for _, rows in own))
        yield day, file


def contents(table: str, rows: "pa.Table | Drafts", day: date) -> Iterator[bytes]:
    """Of a date's files."""
    if isinstance(rows, Drafts):
        yield from (Path(file).read_bytes() for own, file in rows.files if own == day)
    else:
        _write(content := BytesIO(), table, [_of_date(rows, day)])
        yield content.getvalue()


def _of_date(rows: pa.Table, day: date) -> pa.Table:
    return rows.filter(rows["eval_date"].to_numpy() == np.datetime64(day))


def _write(target: str | BytesIO, table: str, parts: Iterable[pa.Table]) -> None:
    """With the types that Spark would write."""
    columns = {name: kind for name, kind in STORED_SCHEMAS[table].items() if name not in PARTITION_COLUMNS}
    as_spark = {"store_schema": False, "use_deprecated_int96_timestamps": True}
    with pq.ParquetWriter(target, arrow_schema(columns), **as_spark) as writer:
        for rows in parts:
            writer.write_table(rows.select(list(columns)))
