"""The data files under an input path."""

import re
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame
from pyspark.sql.types import StructField, StructType

from spark_eval.errors import SparkEvalError, listed
from spark_eval.lake.file_system import FileSystem, as_pattern, listing, literal, path_of
from spark_eval.read_errors import damaged, shown
from spark_eval.text.partitions import partition_of

_NOTES = re.compile(r"/(readme[^/]*|[^/]*\.(md|pdf|html|png|log|ya?ml|toml))$", re.IGNORECASE)
_OWN_COLUMNS = 4  # of Spark's binaryFile format
_STRAY_FIX = "Move the stray ones into a partition folder, or out of the table's folder."


@dataclass(frozen=True)
class Listing:
    system: FileSystem
    pattern: str  # what Spark's reader takes
    files: list[str]  # URIs of the data files
    partition_keys: list[str]
    everything: DataFrame  # a row per file that `pattern` matches
    has_notes: bool  # whether that includes files that are not data
    is_streamed: bool  # whether a streaming query's log says which files count

    def load(
        self, kind: str, files: list[str] | None = None, schema: StructType | None = None, **options: Any
    ) -> DataFrame:
        """Read `files`, by default all of them."""
        files = files or self.files
        reader = self.system.reader().options(**options)
        with nullcontext() if self.is_streamed else listing(self.system.spark):
            if len(files) == len(self.files) and not self.has_notes:
                return reader.load(self.pattern, kind, schema)
            if self.partition_keys:
                reader.option("basePath", unquote(files[0].rsplit("/", len(self.partition_keys) + 1)[0]))
            return reader.load(list(map(as_pattern, files)), kind, schema)

    def load_with(self, partitions: list[StructField], kind: str, **options: Any) -> DataFrame:
        """Read all files with the types that Spark finds, but for those of the `partitions`."""
        frame = self.load(kind, **options)
        given = {field.name: field for field in partitions}
        schema = StructType([given.get(field.name, field) for field in frame.schema])
        is_same = schema.simpleString() == frame.schema.simpleString()
        return frame if is_same else self.load(kind, schema=schema, **options)


def list_files(system: FileSystem, path: str) -> Listing:
    """`path` names a file or a folder. Only if there is none by that name is it a glob."""
    pattern, everything = _first_match(system, path)
    found = system.files_of(everything)
    is_streamed = len(found) > 1 and system.exists(f"{pattern}/_spark_metadata")
    if is_streamed:
        everything = system.reader().load(pattern, "binaryFile")
        found = system.files_of(everything)
    if not found and re.search(r"(^|/)[_.][^/]*\.\w+$", path):
        return list_files(system, system.mount(path))
    files = sorted(file for file in found if len(found) == 1 or not _NOTES.search(file))
    columns = everything.columns
    is_one_file = len(found) == 1 and path_of(found[0]).endswith("/" + path.rsplit("/", 1)[-1])
    # Spark's listing shows all subfolders if there are partitions, and otherwise none.
    may_hide_files = not (is_one_file or is_streamed or len(columns) > _OWN_COLUMNS)
    # A subfolder may hold more rows, or an old copy of the same ones.
    if may_hide_files and (skipped := set(files_below(system, pattern)) - set(found)):
        raise SparkEvalError(
            f"{path!r} has files in subfolders that are not named like date=2027-01-31, such as "
            f"{shown(min(skipped))}, and Spark would skip them. To read them all, set options = "
            "{ recursiveFileLookup = true }; to read some, name them with a pattern such as 'folder/*.csv'."
        )
    if not files:
        raise SparkEvalError(
            f"There are no rows to read: {path!r} holds no data files. In a folder, Spark skips names that "
            "start with _ or a dot. Rename such a file, or name it by itself in `path`."
        )
    by_keys = {tuple(key for key in partition_of(file) if key in columns): file for file in files}
    if len(by_keys) > 1:
        raise SparkEvalError(
            f"The files in {path!r} do not all lie in partition folders, so Spark would skip some: "
            f"{listed(map(shown, by_keys.values()))}. {_STRAY_FIX}"
        )
    return Listing(system, pattern, files, list(*by_keys), everything, len(files) < len(found), is_streamed)


def _first_match(system: FileSystem, path: str) -> tuple[str, DataFrame]:
    for pattern in dict.fromkeys([literal(path), path]):
        try:
            if (everything := system.matches(pattern)) is not None:
                return pattern, everything
        except Exception as error:
            # Spark 3.5 gives these no error class.
            if not re.search("Conflicting (directory structures|partition column names)", str(error)):
                raise
            raise SparkEvalError(
                f"The files in {path!r} do not all lie in partition folders of one table. {_STRAY_FIX}"
            ) from None
    raise SparkEvalError(f"The path {path!r} does not exist. Check its spelling and the working folder.")


def files_below(system: FileSystem, pattern: str) -> list[str]:
    """The data files at any depth."""
    below = system.matches(pattern, recursiveFileLookup=True)
    return [] if below is None else [file for file in system.files_of(below) if not _NOTES.search(file)]


def refuse_empty_files(system: FileSystem, files: list[str], everything: DataFrame | None) -> None:
    """Spark skips a file of no bytes, but no Parquet writer that finished leaves one."""
    if empty := set(files) - system.statuses(files, everything).keys():
        raise SparkEvalError(damaged(shown(min(empty)), " (it is empty)"))
