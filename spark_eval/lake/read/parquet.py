"""Read each Parquet file by its own columns. Spark takes one file's for all, and fills gaps with NULL."""

import json
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce

import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_eval.errors import listed
from spark_eval.lake.read.footers import by_write, read_footers
from spark_eval.lake.read.listing import Listing, refuse_empty_files
from spark_eval.lake.read.parquet_types import reading_of
from spark_eval.lake.read.settings import require_setting
from spark_eval.read_errors import refusal, shown
from spark_eval.text.columns import folded, quoted

_SPARKS_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_NUMBER_TYPE = re.compile(r"\b(?:(?:tiny|small|big)?int|float|double|decimal\(\d+,\d+\))(?![\w:])")


class _Columns:
    """What a footer says. `names` are the folded names of the columns and nested fields in use."""

    def __init__(self, footer: pq.FileMetaData, names: Collection[str]) -> None:
        schema = footer.schema
        int96 = any(schema.column(at).physical_type == "INT96" for at in range(len(schema)))
        self.readings = {one.name: reading_of(one.type, int96=int96) for one in schema.to_arrow_schema()}
        self.fields = [T.StructField(name, reading.stored) for name, reading in self.readings.items()]
        is_plain = not any(reading.decode or reading.settings for reading in self.readings.values())
        note = (footer.metadata or {}).get(_SPARKS_SCHEMA)
        self.is_left_to_spark = is_plain and not note
        with suppress(KeyError, ValueError, ImportError):
            # Spark notes vectors and class names here. pyarrow keeps the note, even as it changes columns.
            noted = T.StructType.fromJson(json.loads(note or ""))
            if is_plain and noted.names == list(self.readings):
                self.fields = noted.fields
        self.used = {top.name for top in self.fields if any(path in names for path, _ in _paths(top))}
        self.key = frozenset(
            (*described, self.readings[top.name].decode is None, self.readings[top.name].settings)
            for top in self.fields
            for described in _paths(top)
            if described[0] in names
        )


@dataclass
class _Group:
    """Files that store the columns in use alike."""

    columns: _Columns  # of the last file
    files: list[str] = field(default_factory=list)


def read_parquet(listing: Listing, names: Collection[str], partitions: list[T.StructField]) -> DataFrame:
    """`names` are the folded names of the columns in use."""
    names = set(names) - {folded(one.name) for one in partitions}
    groups, is_left_to_spark = _group_files(listing, names)
    if is_left_to_spark and len(groups) <= 1:
        return listing.load_with(partitions, "parquet")
    frames = [_load(listing, group, partitions) for group in groups]
    return frames[0] if len(frames) == 1 else _united(groups, frames, names, partitions)


def _group_files(listing: Listing, names: Collection[str]) -> tuple[list[_Group], bool]:
    """The groups in the order of their last files, and whether Spark knows the types of all files."""
    writes = by_write(listing.files)
    with ThreadPoolExecutor(1) as beside:
        reading = beside.submit(read_footers, listing, [files[0] for files in writes])
        # A file with a footer is not empty.
        if len(writes) < len(listing.files) or len(reading.result()) < len(writes):
            refuse_empty_files(listing.files, listing.everything)
        footers = reading.result()
    seen: dict[object, _Columns] = {}
    groups: dict[object, _Group] = {}
    unknown = []
    for files in writes:
        if (footer := footers.get(files[0])) is None:
            unknown += files
            continue
        layout = repr(footer.schema).partition("\n")[2], (footer.metadata or {}).get(_SPARKS_SCHEMA)
        if layout not in seen:
            seen[layout] = _Columns(footer, names)
        columns = seen[layout]
        group = groups.pop(columns.key, None) or _Group(columns)
        group.columns = columns
        group.files += files
        groups[columns.key] = group
    ordered = list(groups.values())
    if ordered:
        ordered[-1].files += unknown
    return ordered, all(columns.is_left_to_spark for columns in seen.values())


def _load(listing: Listing, group: _Group, partitions: list[T.StructField]) -> DataFrame:
    readings, keys = group.columns.readings, {folded(one.name) for one in partitions}
    fields = [one for one in group.columns.fields if folded(one.name) not in keys]
    for name in group.columns.used:
        for key, value in readings[name].settings:
            require_setting(listing.spark, key, value)
    frame = listing.load("parquet", group.files, T.StructType([*fields, *partitions]))
    decoded = {
        one.name: decode(F.col(quoted(one.name))) for one in fields if (decode := readings[one.name].decode)
    }
    return frame.withColumns(decoded) if decoded else frame


def _united(
    groups: list[_Group], frames: list[DataFrame], names: Collection[str], partitions: list[T.StructField]
) -> DataFrame:
    """A file that does not fit the newest ones stops the run when its rows are read, and no sooner."""
    expected: dict[str, tuple[str, T.StructField, str]] = {}
    for group, frame in zip(groups, frames, strict=True):
        for top in frame.schema:
            for path, kind in _paths(top):
                if path in names and (path not in expected or kind != "void"):
                    expected[path] = kind, top, shown(group.files[0])
    keys = [F.col(quoted(one.name)) for one in partitions]
    parts = [
        frame.select(*_fitted(frame, shown(group.files[0]), expected), *keys)
        for group, frame in zip(groups, frames, strict=True)
    ]
    # The other columns are there only for their names, which a message may suggest.
    taken = set(map(folded, parts[-1].columns))
    idle = {name: F.col(quoted(name)) for name in frames[-1].columns if folded(name) not in taken}
    parts.append(frames[-1].select(*keys, *idle.values()).limit(0))
    return reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), parts)


def _fitted(frame: DataFrame, file: str, expected: dict[str, tuple[str, T.StructField, str]]) -> list[Column]:
    found = {path: kind for top in frame.schema for path, kind in _paths(top)}
    spellings = {folded(name): name for name in frame.columns}
    columns: dict[str, Column] = {}
    for path, (kind, top, other) in expected.items():
        name, fault = folded(top.name), None
        if path not in found:
            fault = (
                f"The file {file} lacks the column {path!r}, which {other} has. Write it again with that "
                f"column, or evaluate its dates in a run that names one of its own: "
                f"{listed(frame.columns, 20)}."
            )
        elif found[path] != "void" and _NUMBER_TYPE.sub("", found[path]) != _NUMBER_TYPE.sub("", kind):
            fault = (
                f"In the file {file}, the column {path!r} is {found[path][:200]}, but in {other} it is "
                f"{kind[:200]}. Write them all with one schema."
            )
        if fault:
            columns[name] = refusal(fault).cast(top.dataType).alias(top.name, metadata=top.metadata)
        elif name not in columns:
            columns[name] = F.col(quoted(spellings[name])).alias(top.name, metadata=top.metadata)
    return list(columns.values())


def _paths(one: T.StructField, above: str = "") -> Iterator[tuple[str, str]]:
    """The folded name and the type of a column and of each field in it."""
    # An index means another class wherever StringIndexer was fitted again.
    classes = one.metadata.get("ml_attr", {}).get("vals")
    indexes = f" that indexes {listed(classes, len(classes))}" if classes else ""
    yield folded(above + one.name), one.dataType.simpleString() + indexes
    if isinstance(one.dataType, T.StructType):
        for inner in one.dataType:
            yield from _paths(inner, f"{above}{one.name}.")
