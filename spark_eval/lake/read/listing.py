"""The files under an input path, on any Hadoop file system."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote, urlsplit

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from spark_eval.errors import SparkEvalError, listed
from spark_eval.lake.globs import listing as while_listing
from spark_eval.lake.globs import literal
from spark_eval.read_errors import MOUNT, damaged, explain_read_errors, shown
from spark_eval.text.partitions import partition_of

R = TypeVar("R")

_NOTES = re.compile(r"/(readme[^/]*|[^/]*\.(md|pdf|html|png|log|ya?ml|toml))$", re.IGNORECASE)
_THREADS = 8
_HEAD_LINES = 200
_OWN_COLUMNS = 4  # of Spark's binaryFile format
_NAME_THEM = (
    "To read them all, set options = { recursiveFileLookup = true }; to read some, name them with a pattern "
    "such as 'folder/*.csv'."
)
_STRAY_FIX = "Move the stray ones into a partition folder, or out of the table's folder."


class Head(NamedTuple):
    content: bytes  # decompressed
    file_size: int


@dataclass(frozen=True)
class Listing:
    spark: SparkSession
    pattern: str  # what Spark's reader takes
    options: dict[str, str]
    files: list[str]  # URIs of the data files
    partition_keys: list[str]
    everything: DataFrame  # a row per file that `pattern` matches
    has_notes: bool  # whether that includes files that are not data
    is_streamed: bool  # whether a streaming query's log says which files count

    def reader(self, **options: Any) -> DataFrameReader:
        return self.spark.read.options(**self.options).options(**options)

    def load(
        self, kind: str, files: list[str] | None = None, schema: StructType | None = None, **options: Any
    ) -> DataFrame:
        """Read `files`, by default all of them."""
        files = files or self.files
        reader = self.reader(**options) if schema is None else self.reader(**options).schema(schema)
        with nullcontext() if self.is_streamed else while_listing(self.spark):
            if len(files) == len(self.files) and not self.has_notes:
                return reader.load(self.pattern, kind)
            if self.partition_keys:
                reader = reader.option(
                    "basePath", unquote(files[0].rsplit("/", len(self.partition_keys) + 1)[0])
                )
            return reader.load([literal(unquote(file)) for file in files], kind)

    def load_with(self, partitions: list[StructField], kind: str, **options: Any) -> DataFrame:
        """Read all files with the types that Spark finds, but for those of the `partitions`."""
        frame = self.load(kind, **options)
        given = {field.name: field for field in partitions}
        schema = StructType([given.get(field.name, field) for field in frame.schema])
        is_same = schema.simpleString() == frame.schema.simpleString()
        return frame if is_same else self.load(kind, schema=schema, **options)

    def heads(self, files: list[str], length: int) -> list[Head]:
        """About the first `length` bytes of each file. The rest is not read."""
        read = self._head_by_hadoop() if hasattr(self.spark, "_jvm") else self._head_by_query

        def head(file: str) -> Head:
            with explain_read_errors(shown(file)):
                return read(file, length)

        return from_each(head, files)

    def _head_by_hadoop(self) -> Any:
        """A query per file would take some twenty times as long."""
        java: Any = self.spark._jvm
        settings = hadoop_settings(self.spark, self.options)
        hadoop, commons = java.org.apache.hadoop, java.org.apache.commons.io
        codecs = hadoop.io.compress.CompressionCodecFactory(settings)
        to_path, bounded, to_bytes = (
            hadoop.fs.Path,
            commons.input.BoundedInputStream,
            commons.IOUtils.toByteArray,
        )

        def read(file: str, length: int) -> Head:
            path = to_path(unquote(file))
            system, codec = path.getFileSystem(settings), codecs.getCodec(path)
            stream = system.open(path)
            try:
                stream = stream if codec is None else codec.createInputStream(stream)
                return Head(bytes(to_bytes(bounded(stream, length))), system.getFileStatus(path).getLen())
            finally:
                stream.close()

        return read

    def _head_by_query(self, file: str, length: int) -> Head:
        lines = self.spark.read.options(**self.options).text(literal(unquote(file)), lineSep="\n")
        start = F.substring(F.col("value").cast("binary"), 1, length)
        rows = lines.select(start, "_metadata.file_size").head(_HEAD_LINES)
        return Head(b"\n".join(row[0] for row in rows)[:length], rows[0][1] if rows else 0)


def from_each(read: Callable[[str], R], files: list[str]) -> list[R]:
    if len(files) <= _THREADS:
        return list(map(read, files))
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(read, files))


def hadoop_settings(spark: SparkSession, options: dict[str, str]) -> Any:
    """Not on Spark Connect."""
    settings = spark._jsparkSession.sessionState().newHadoopConf()
    for key, value in options.items():
        settings.set(key, value)
    return settings


def path_of(uri: str) -> str:
    """Spark spells one file's URI in several ways."""
    return unquote(urlsplit(uri).path)


def refuse_empty_files(files: list[str], everything: DataFrame) -> None:
    """Spark skips a file of no bytes, but no Parquet writer that finished leaves one."""
    filled = {path_of(row[0]) for row in everything.select("_metadata.file_path").collect()}
    for file in files:
        if path_of(file) not in filled:
            raise SparkEvalError(damaged(shown(file), " (it is empty)"))


def described(spark: SparkSession, table: str) -> dict[str, str]:
    """Spark must have parsed `table` as a name. Parameters fail under Iceberg's and Delta's parsers."""
    try:
        return {row[0]: row[1] for row in spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()}
    except AnalysisException:
        return {}  # such as parquet.`folder`


def refuse_empty_files_of_table(frame: DataFrame, table: str) -> None:
    """Delta, Hudi and Iceberg know each file's size, and notice by themselves."""
    spark = frame.sparkSession
    stored_as = [
        value.lower() for key, value in described(spark, table).items() if key in ("Provider", "InputFormat")
    ]
    is_parquet = any("parquet" in name for name in stored_as)
    if (stored_as and not is_parquet) or {"delta", "hudi", "iceberg"}.intersection(stored_as):
        return
    # A view does not say how its files are stored.
    files = [file for file in frame.inputFiles() if is_parquet or file.endswith(".parquet")]
    if folders := sorted({literal(unquote(file.rpartition("/")[0])) for file in files}):
        with while_listing(spark):
            everything = spark.read.load(folders, "binaryFile", recursiveFileLookup=True)
        refuse_empty_files(files, everything)


def exists(spark: SparkSession, pattern: str, options: dict[str, str]) -> bool:
    if not hasattr(spark, "_jvm"):
        return _list(spark, pattern, options) is not None
    # A reader takes several times as long to say no, and lists all that lies below to say yes.
    java: Any = spark._jvm
    path = java.org.apache.hadoop.fs.Path(pattern)
    system = path.getFileSystem(hadoop_settings(spark, options))
    return bool(system.exists(path) if literal(pattern) == pattern else system.globStatus(path))


def list_files(spark: SparkSession, path: str, options: dict[str, str]) -> Listing:
    """`path` names a file or a folder. Only if there is none by that name is it a glob."""
    pattern = literal(path)
    everything = _list(spark, pattern, options)
    if everything is None and pattern != path:
        pattern, everything = path, _list(spark, path, options)
    if everything is None:
        raise SparkEvalError(f"The path {path!r} does not exist. Check its spelling and the working folder.")
    found = everything.inputFiles()
    is_streamed = len(found) > 1 and exists(spark, f"{pattern}/_spark_metadata", options)
    if is_streamed:
        everything = spark.read.options(**options).load(pattern, "binaryFile")
        found = everything.inputFiles()
    if not found and re.search(r"(^|/)[_.][^/]*\.\w+$", path):
        return list_files(spark, *_mounted(spark, path, options))
    files = sorted(file for file in found if len(found) == 1 or not _NOTES.search(file))
    columns = everything.columns
    is_one_file = len(found) == 1 and path_of(found[0]).endswith("/" + path.rsplit("/", 1)[-1])
    # Spark's listing shows all subfolders if there are partitions, and otherwise none.
    if not (is_one_file or is_streamed or len(columns) > _OWN_COLUMNS):
        _refuse_subfolders(spark, path, pattern, options, found)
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
    has_notes = len(files) < len(found)
    return Listing(spark, pattern, options, files, list(*by_keys), everything, has_notes, is_streamed)


def files_below(spark: SparkSession, pattern: str, options: dict[str, str]) -> list[str]:
    """The data files at any depth."""
    below = _list(spark, pattern, options | {"recursiveFileLookup": "true"})
    return [] if below is None else [file for file in below.inputFiles() if not _NOTES.search(file)]


def _refuse_subfolders(
    spark: SparkSession, path: str, pattern: str, options: dict[str, str], found: list[str]
) -> None:
    """A subfolder may hold more rows, or an old copy of the same ones."""
    if skipped := set(files_below(spark, pattern, options)) - set(found):
        raise SparkEvalError(
            f"{path!r} has files in subfolders that are not named like date=2027-01-31, such as "
            f"{shown(min(skipped))}, and Spark would skip them. {_NAME_THEM}"
        )


def _list(spark: SparkSession, pattern: str, options: dict[str, str]) -> DataFrame | None:
    try:
        with while_listing(spark):
            frame = spark.read.options(**options).load(pattern, "binaryFile")
            _ = frame.schema  # Spark Connect does not look until it is asked
    except Exception as error:
        if "PATH_NOT_FOUND" in str(error):
            return None
        if re.search("Conflicting (directory structures|partition column names)", str(error)):
            raise SparkEvalError(
                f"The files in {pattern!r} do not all lie in partition folders of one table. {_STRAY_FIX}"
            ) from None
        raise
    return frame


def _mounted(spark: SparkSession, path: str, options: dict[str, str]) -> tuple[str, dict[str, str]]:
    """Spark's readers never open a name like _preds.csv, so show them the file under another, in place."""
    if hasattr(spark, "_jvm"):
        java: Any = spark._jvm
        relative = java.org.apache.hadoop.fs.Path(path)
        system = relative.getFileSystem(hadoop_settings(spark, options))
        path = system.makeQualified(relative).toString()
    root = MOUNT + sha256(path.encode()).hexdigest()[:16]
    name = "-" + re.sub(r"[^\w.]", "_", path.rsplit("/", 1)[-1].lower())
    link = f"fs.viewfs.mounttable.{urlsplit(root).netloc}.link./{name}"
    return f"{root}/{name}", options | {link: quote(path, safe="/:@")}
