"""Look at files on any Hadoop file system. Where Hadoop is out of reach, as on Spark Connect, by queries."""

import os.path
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache, cached_property
from hashlib import sha256
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote, urlsplit

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F

from spark_eval.borrowing import own_setting, preferred
from spark_eval.errors import first_line
from spark_eval.frames import is_connect
from spark_eval.read_errors import MOUNT, explain_read_errors, shown
from spark_eval.text.partitions import partition_of
from spark_eval.threads import concurrently

R = TypeVar("R")
# A folder, and a pattern under it.
Place = tuple[str, str]

_THREADS = 8
_UNITY_CATALOG = "spark.databricks.unityCatalog.enabled"
_HEAD_LINES = 200
# A query can show the end of a file only by reading all of it.
_QUERIED_BYTES = 256 << 20


class Head(NamedTuple):
    content: bytes  # decompressed
    file_size: int


class FileSystem:
    def __init__(self, spark: SparkSession, options: dict[str, str]) -> None:
        self.spark, self.options = spark, options
        # Unity Catalog lends its credentials to queries, and not to Hadoop's own API.
        self.has_hadoop = not is_connect(spark) and own_setting(spark, _UNITY_CATALOG) != "true"
        self._statuses: dict[str, tuple[int, int]] = {}
        self._java: Callable[[str], Any] = cache(lambda name: getattr(spark._jvm, f"org.apache.{name}"))

    def reader(self, **options: Any) -> DataFrameReader:
        return self.spark.read.options(**(self.options | options))

    def matches(self, patterns: str | list[str], **options: Any) -> DataFrame | None:
        """A row per file, or None if there is no such path."""
        return self.load(self.reader(**options).format("binaryFile"), patterns)

    def load(self, reader: DataFrameReader, patterns: str | list[str]) -> DataFrame | None:
        try:
            with listing(self.spark):
                frame = reader.load(patterns)
                _ = frame.schema  # Spark Connect does not look until it is asked
        except AnalysisException as error:
            if "PATH_NOT_FOUND" in str(error):
                return None
            raise
        return frame

    def files_of(self, frame: DataFrame) -> list[str]:
        if not self.has_hadoop:
            return frame.inputFiles()
        # PySpark makes two calls to the JVM for each file.
        joined: str = self._java("hadoop.util.StringUtils").join("\0", frame._jdf.inputFiles())
        return joined.split("\0") if joined else []

    def exists(self, pattern: str) -> bool:
        if not self.has_hadoop:
            return self.matches(pattern) is not None
        # A reader takes several times as long to say no, and lists all that lies below to say yes.
        system, path = self.hadoop(pattern)
        return bool(system.exists(path) if literal(pattern) == pattern else system.globStatus(path))

    def present(self, places: Sequence[Place], *, skip_forbidden: bool = False) -> Iterator[Place]:
        """Those that exist, by halving: a look says only whether any is there, and usually none is."""
        with suppress(*(Py4JJavaError, PySparkException) if skip_forbidden else ()):
            if not places or not self.exists(_pattern_for(places)):
                return
            if len(places) == 1:
                yield places[0]
        if half := len(places) // 2:
            for some in (places[:half], places[half:]):
                yield from self.present(some, skip_forbidden=skip_forbidden)

    def statuses(self, files: Collection[str], listed: DataFrame | None = None) -> dict[str, tuple[int, int]]:
        """The size and the millisecond of writing of those that are not empty. `listed` has rows for them."""
        unknown = [file for file in files if path_of(file) not in self._statuses]
        if unknown and listed is None:
            places = {as_pattern(file.rpartition("/")[0] if partition_of(file) else file) for file in unknown}
            listed = self.matches(sorted(places), recursiveFileLookup=True)
        if unknown and listed is not None:
            found = listed.selectExpr("_metadata.file_path", "length", "unix_millis(modificationTime)")
            for uri, size, written in found.coalesce(_THREADS).collect():
                self._statuses[path_of(uri)] = size, written
        return {file: status for file in files if (status := self._statuses.get(path_of(file)))}

    def heads(self, files: list[str], length: int) -> list[Head]:
        """About the first `length` bytes of each file. The rest is not read."""

        def head(file: str) -> Head:
            with explain_read_errors(shown(file)):
                return (self._head if self.has_hadoop else self._head_by_query)(file, length)

        return self._from_each(head, files)

    def content(self, file: str) -> bytes:
        """Of a small file. Raises OSError."""
        try:
            found = self.matches(literal(file))
            rows = [] if found is None else found.select("content").take(2)
        except (Py4JJavaError, PySparkException) as error:
            raise OSError(0, first_line(getattr(error, "java_exception", error))) from None
        if len(rows) != 1:
            raise OSError(0, "it is a folder" if rows else "it is empty, or there is no such file")
        return bytes(rows[0].content)

    def tails(self, files: list[str], length: int) -> dict[str, bytes]:
        """The last `length` bytes of those that can be read."""
        if not self.has_hadoop:
            return self._tails_by_query(files, length)
        return dict(zip(files, self._from_each(lambda file: self._tail(file, length), files), strict=True))

    def qualified(self, path: str) -> str:
        if not self.has_hadoop or urlsplit(path).scheme:
            return path
        system, relative = self.hadoop(path)
        return str(system.makeQualified(relative).toString())

    def mount(self, path: str) -> str:
        """Spark's readers never open a name like _preds.csv, so show them the file under another."""
        path = self.qualified(path)
        root = MOUNT + sha256(path.encode()).hexdigest()[:16]
        name = "-" + re.sub(r"[^\w.]", "_", path.rsplit("/", 1)[-1].lower())
        self.options[f"fs.viewfs.mounttable.{urlsplit(root).netloc}.link./{name}"] = quote(path, safe="/:@")
        vars(self).pop("_settings", None)
        return f"{root}/{name}"

    def hadoop(self, location: str) -> tuple[Any, Any]:
        """Its file system and its path, as Java objects."""
        path = self._java("hadoop.fs.Path")(location)
        return path.getFileSystem(self._settings), path

    def _from_each(self, read: Callable[[str], R], files: list[str]) -> list[R]:
        return concurrently(self.spark, read, files) if len(files) > _THREADS else list(map(read, files))

    def _head(self, file: str, length: int) -> Head:
        """A query per file would take some twenty times as long."""
        system, path = self.hadoop(unquote(file))
        codec = self._codecs.getCodec(path)
        with (
            closing(system.open(path)) as stored,
            closing(stored if codec is None else codec.createInputStream(stored)) as stream,
        ):
            start = self._java("commons.io.input.BoundedInputStream")(stream, length)
            return Head(bytes(self._java("commons.io.IOUtils").toByteArray(start)), system.getLength(path))

    def _head_by_query(self, file: str, length: int) -> Head:
        lines = self.reader().text(as_pattern(file), lineSep="\n")
        start = F.substring(F.col("value").cast("binary"), 1, length)
        rows = lines.select(start, "_metadata.file_size").head(_HEAD_LINES)
        return Head(b"\n".join(row[0] for row in rows)[:length], rows[0][1] if rows else 0)

    def _tail(self, file: str, length: int) -> bytes:
        system, path = self.hadoop(unquote(file))
        with suppress(Py4JJavaError), closing(system.open(path)) as stream:
            stream.seek(max(0, system.getLength(path) - length))
            return bytes(self._java("commons.io.IOUtils").toByteArray(stream))
        return b""

    def _tails_by_query(self, files: list[str], length: int) -> dict[str, bytes]:
        """Of the first and the last file, and of those between that are small."""
        tails: dict[str, bytes] = {}
        for some in filter(None, (sorted({files[0], files[-1]}), files[1:-1])):
            found = self.reader(recursiveFileLookup=True).load(list(map(as_pattern, some)), "binaryFile")
            small = found.where(F.col("length") <= _QUERIED_BYTES // len(some))
            rows = small.select("_metadata.file_path", F.substring("content", -length, length)).collect()
            tails |= {path_of(uri): bytes(tail) for uri, tail in rows}
        return {file: tails[path_of(file)] for file in files if path_of(file) in tails}

    @cached_property
    def _codecs(self) -> Any:
        return self._java("hadoop.io.compress.CompressionCodecFactory")(self._settings)

    @cached_property
    def _settings(self) -> Any:
        settings = self.spark._jsparkSession.sessionState().newHadoopConf()
        for key, value in self.options.items():
            settings.set(key, value)
        return settings


def literal(path: str) -> str:
    """A pattern that matches `path` alone: Spark's readers take every path for a glob."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


@contextmanager
def listing(spark: SparkSession) -> Iterator[None]:
    """Resolve globs quickly and quietly.

    Spark would start a task for each date's folder, and log a stack trace on finding no streaming log.
    """
    with (
        preferred(spark, "spark.sql.sources.parallelPartitionDiscovery.parallelism", "8"),
        preferred(spark, "spark.sql.streaming.fileStreamSink.ignoreMetadata", "true"),
    ):
        yield


def absolute(spark: SparkSession, path: str) -> str:
    """One spelling for each place."""
    path = FileSystem(spark, {}).qualified(path)
    return os.path.realpath(path.removeprefix("file:")) if path.startswith("file:") else path.rstrip("/")


def path_of(uri: str) -> str:
    """Spark spells one file's URI in several ways."""
    return unquote(urlsplit(uri).path)


def as_pattern(uri: str) -> str:
    return literal(unquote(uri))


def _pattern_for(places: Sequence[Place]) -> str:
    """A pattern for them all. For several it may match more, since Hadoop drops escapes between braces."""
    levels = zip(*(folder.split("/") for folder, _ in places), strict=False)
    root = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    choices = [f"{literal(folder.removeprefix(root))}/{pattern}"[1:] for folder, pattern in places]
    loose = ",".join(re.sub(r"\\.|[,:]", "?", choice) for choice in choices)
    return f"{literal(root)}/" + (choices[0] if len(places) == 1 else f"{{{loose}}}")
