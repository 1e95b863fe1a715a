"""The output folder, on any Hadoop file system. Only Spark's side can reach it."""

from collections.abc import Collection
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from spark_eval.errors import SparkEvalError
from spark_eval.lake.file_system import FileSystem, listing, literal
from spark_eval.lake.store.format import Tables, not_ours

# Completion is recorded in `runs`, so a marker file in each folder would only cost time.
NO_SUCCESS_FILE = {"mapreduce.fileoutputcommitter.marksuccessfuljobs": "false"}


def any_of(names: Collection[str]) -> str:
    return "{" + ",".join(names) + "}"


def _other_than(prefix: str) -> str:
    """A pattern for the visible names that do not start with `prefix`. Globs have no negation of words."""
    choices = [f"[!{prefix[0]}_.]*"]
    for length in range(1, len(prefix)):
        choices += [prefix[:length], f"{prefix[:length]}[!{prefix[length]}]*"]
    return any_of(choices)


class Folder:
    def __init__(self, spark: SparkSession, root: str) -> None:
        self.spark = spark
        self._root = root
        self._files = FileSystem(spark, {})
        self.has_hadoop = self._files.has_hadoop

    def path(self, relative: str) -> str:
        return f"{self._root.removesuffix('/')}/{relative}"

    def files(self, pattern: str) -> list[str]:
        """The files in and below whatever matches `pattern`, a glob under the root. Opens none of them."""
        reader = self.spark.read.options(recursiveFileLookup=True, ignoreMissingFiles=True)
        with listing(self.spark):
            found = self.load(reader.format("binaryFile"), pattern)
            return [] if found is None else sorted(map(unquote, found.inputFiles()))

    def load(self, reader: DataFrameReader, pattern: str) -> DataFrame | None:
        """What matches `pattern`, a glob under the root, if anything does."""
        return self._files.load(reader, literal(self.path("")) + pattern)

    def is_known_absent(self, relative: str = "") -> bool:
        """A short cut, after which there is nothing to search."""
        if not self.has_hadoop:
            return False
        system, path = self._files.hadoop(self.path(relative))
        return not system.exists(path)

    @cached_property
    def on_disk(self) -> Path | None:
        """The root, if it is on this machine's disk."""
        if not self.has_hadoop:
            return None
        system, path = self._files.hadoop(self._root)
        uri = system.makeQualified(path).toUri()
        return Path(uri.getPath()) if uri.getScheme() == "file" else None

    def clear(self, relative: str) -> None:
        """Delete a folder. Spark Connect can only empty it, by writing no partitions over it."""
        if self.has_hadoop:
            system, path = self._files.hadoop(self.path(relative))
            if not system.delete(path, True) and system.exists(path):
                raise OSError(f"Could not delete {self.path(relative)}")
        else:
            writer = self.spark.sql("SELECT 0 AS id, '' AS line WHERE false").write.partitionBy("id")
            writer = writer.options(partitionOverwriteMode="static", **NO_SUCCESS_FILE)
            writer.mode("overwrite").text(self.path(relative))

    def create(self, relative: str, content: bytes) -> None:
        """Write a file that is there whole or not at all. Needs Hadoop."""
        name = f"{relative.rpartition('/')[0]}/.draft"
        if self.on_disk:  # where Hadoop would start a process to set the permissions of each file and folder
            (self.on_disk / name).parent.mkdir(parents=True, exist_ok=True)
            (self.on_disk / name).write_bytes(content)
            (self.on_disk / name).replace(self.on_disk / relative)
            return
        system, draft = self._write(name, content)
        if not system.rename(draft, self._files.hadoop(self.path(relative))[1]):
            raise OSError(f"Could not write {self.path(relative)}")

    def touch(self, relative: str) -> None:
        """Write a file in this folder, so that `touched` reports the time."""
        if self.has_hadoop:
            self._write(f"{relative}/part-0", b"\n")
        else:
            writer = self.spark.sql("SELECT '' AS line").write.options(**NO_SUCCESS_FILE)
            writer.mode("append").text(self.path(relative))

    def touched(self, relative: str) -> dict[str, float]:
        """When each folder in `relative` was last touched, in seconds on the file system's clock."""
        pattern = f"{literal(self.path(relative))}/*/part-*"
        if self.has_hadoop:
            system, path = self._files.hadoop(pattern)
            found = system.globStatus(path) or []
            files = [(file.getModificationTime(), file.getPath().toString()) for file in found]
        else:
            frame = self._files.matches(pattern, ignoreMissingFiles=True)
            columns = "unix_millis(modificationTime)", "path"
            files = [] if frame is None else [tuple(row) for row in frame.selectExpr(*columns).collect()]
        return {file.split("/")[-2]: milliseconds / 1000 for milliseconds, file in sorted(files)}

    def require_our_layout(self, tables: str) -> None:
        """The folders that match `tables` may hold only `evaluation=*/eval_date=*`."""
        for level in (_other_than("evaluation="), f"evaluation=*/{_other_than('eval_date=')}"):
            self.refuse_any(f"{tables}/{level}", "spark_eval did not write {}")

    def require_room(self, tables: Collection[str]) -> None:
        """Before the first run: no file may stand where a folder goes, and the root must not be a table."""
        files = [file for file in self.files(any_of(tables)) if file.rpartition("/")[2] in tables]
        if self.has_hadoop:
            system, path = self._files.hadoop(self._root)
            files += [self._root] * system.isFile(path)
        if files:
            raise SparkEvalError(f"{files[0]} is a file, but the output needs a folder. Choose another path.")
        # Folders added to a table would make it unreadable.
        self.refuse_any("{*=*,part-*,*.parquet,*.orc,_delta_log}", "it holds other data, such as {}")

    def refuse_any(self, pattern: str, reason: str) -> None:
        found = self.files(pattern)
        if found:
            raise not_ours(self._root, reason.format(found[0]))

    def _write(self, relative: str, content: bytes) -> tuple[Any, Any]:
        system, path = self._files.hadoop(self.path(relative))
        with closing(system.create(path, True)) as stream:
            stream.write(content)
        return system, path


class FolderTables(Tables):
    """Tables in a folder, one subfolder each."""

    def __init__(self, spark: SparkSession, root: str) -> None:
        self._spark = spark
        self._folder = Folder(spark, root)

    def has(self, table: str) -> bool:
        return not self._folder.is_known_absent(table) and self.read(table, None) is not None

    def require_writable(self) -> None:
        """The user chose the folder."""

    def create_runs(self) -> None:
        """Writing creates a table."""

    def runs_location(self) -> str:
        return self._folder.path("runs")
