"""Which files hold each date of a source, so that a change shows without reading a row."""

import logging
import re
import time
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, TimestampType

from spark_eval.digests import digest
from spark_eval.errors import first_line
from spark_eval.frames import local_frame, refresh_table
from spark_eval.lake.read.probe import Probe
from spark_eval.lake.read.table_logs import File, iceberg_files, last_change_within_files
from spark_eval.lake.read.unfinished import unfinished_folders
from spark_eval.text.columns import quoted
from spark_eval.text.labels import folded
from spark_eval.text.partitions import partition_of

# With a subquery or the clock in `where`, the same files can give other rows.
_LOOKS_ELSEWHERE = re.compile(
    r"\b(select|current_\w+|curdate|getdate|now|localtimestamp|unix_timestamp)\b|\(\s*(table|from)\s",
    re.IGNORECASE,
)


class Span(NamedTuple):
    """The days whose rows a file may hold."""

    first: date = date.min
    last: date = date.max

    def holds(self, day: date) -> bool:
        return self.first <= day <= self.last


class DatedFiles(NamedTuple):
    marks: dict[Span, str | None]
    unfinished: dict[Span, str]  # the folder in which a writer is at work

    def mark(self, day: date) -> str | None:
        """Stays the same only while the day's rows do. None where the files cannot tell."""
        marks = [mark for span, mark in sorted(self.marks.items()) if span.holds(day)]
        return digest(marks) if marks and None not in marks else None


class Inventory:
    """Make it before the source is opened: it must never describe newer rows than those that are read."""

    def __init__(self, probe: Probe, date_column: str | None, *, marked: bool) -> None:
        self._probe, self._marked = probe, marked
        self._date_column = folded(date_column or "")
        self._opened_at = time.time()
        self._are_plain = False
        self._delta_version: str | None = None
        self._iceberg_files: Sequence[File] = ()
        spark, source = probe.spark, probe.source
        try:
            if source.table:
                # A long-lived session remembers a table's files. This also proves that the text is a name.
                refresh_table(spark, source.table)
            self._are_plain, kind = probe.is_plain_files, (probe.format or "").lower()
            if marked and kind == "delta":
                self._delta_version = last_change_within_files(spark, source)
            # Options can choose a branch or a snapshot.
            if marked and kind == "iceberg" and not source.options:
                self._iceberg_files = list(iceberg_files(spark, source, date_column))
        except Exception as error:
            # Opening the source says what is wrong with it. If nothing is, its rows are compared instead.
            logging.getLogger("spark_eval").debug("A source's files cannot be listed: %s", first_line(error))

    def by_date(
        self, frame: DataFrame, day: Column, wanted: Column, is_wanted: Callable[[date], bool]
    ) -> DatedFiles:
        """`wanted` and `is_wanted` choose the same days. The files of the others are left out."""
        field = next((one for one in frame.schema if folded(one.name) == self._date_column), None)
        files, are_plain = self._iceberg_files, self._are_plain
        if are_plain or self._delta_version is not None:
            # Delta would also skip files by their statistics, and a day's mark would depend on `wanted`.
            chosen = frame.where(wanted) if field and are_plain else frame
            files = list(map(File, self._probe.system.files_of(chosen)))
        uris = {
            span: group for span, group in self._by_span(files, field, day).items() if _meets(span, is_wanted)
        }
        columns = set(map(folded, frame.columns))
        unfinished = unfinished_folders(self._probe, columns, self._date_column, uris) if are_plain else {}
        if not self._marked or _LOOKS_ELSEWHERE.search(self._probe.source.where or ""):
            return DatedFiles({}, unfinished)
        states = self._states([uri for group in uris.values() for uri in group])
        marks: dict[Span, str | None] = {}
        for span, group in uris.items():
            found = {uri: states.get(uri, "empty") for uri in sorted(group)}
            # Spark lists no empty file, nor the folder that a Hive SerDe table gives as its file.
            is_known = None not in found.values() and set(found.values()) != {"empty"}
            witnesses = [frame.schema.simpleString(), self._delta_version or "", found]
            marks[span] = digest(witnesses) if is_known else None
        return DatedFiles(marks, unfinished)

    def _by_span(
        self, files: Sequence[File], field: StructField | None, day: Column
    ) -> dict[Span, list[str]]:
        groups: dict[tuple[str, ...], list[str]] = {}
        for uri, bounds in files:
            values = [text for key, text in partition_of(uri).items() if folded(key) == self._date_column]
            groups.setdefault(bounds or tuple(values), []).append(uri)
        texts = sorted({text for ends in groups for text in ends})
        days = self._days_of(texts, field, day) if field and texts else {}
        # A timestamp that was written as text has lost its zone.
        slack = timedelta(1 if field and isinstance(field.dataType, TimestampType) else 0)
        spans: dict[Span, list[str]] = {}
        for ends, uris in groups.items():
            span = Span()
            if ends and set(ends) <= days.keys():
                first, last = days[ends[0]], days[ends[-1]]
                span = Span(first - min(slack, first - date.min), last + min(slack, date.max - last))
            spans.setdefault(span, []).extend(uris)
        return spans

    def _days_of(self, texts: list[str], field: StructField, day: Column) -> dict[str, date]:
        values = local_frame(self._probe.spark, pa.table({"text": texts}), {"text": "string"})
        typed = F.expr(f"try_cast(text AS {field.dataType.simpleString()})").alias(field.name)
        written = f"{field.name} as written"
        rows = values.select(F.col("text").alias(written), typed).select(quoted(written), day).collect()
        return {text: found for text, found in rows if found}

    def _states(self, uris: list[str]) -> dict[str, str | None]:
        """What changes when a file is written again under its name."""
        if not self._are_plain:
            return dict.fromkeys(uris, "")  # A table's log never uses a name twice.
        # A file that was written since the source was opened may be read as it was before.
        return {
            uri: f"{size} {written}" if written <= self._opened_at * 1000 else None
            for uri, (size, written) in self._probe.system.statuses(uris).items()
        }


def _meets(span: Span, is_wanted: Callable[[date], bool]) -> bool:
    length = (span.last - span.first).days + 1
    return length > 3 or any(is_wanted(span.first + timedelta(offset)) for offset in range(length))
