"""Tell the format of an input path from what is in it."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from spark_eval.errors import SparkEvalError, listed
from spark_eval.lake.globs import literal
from spark_eval.lake.read.csv.layout import workbook
from spark_eval.lake.read.listing import Listing, exists, path_of
from spark_eval.read_errors import MOUNT, shown

# By the ending of a file's name, or as `format`.
FILE_FORMATS = {
    **dict.fromkeys(["csv", "tsv", "tab", "psv", "txt"], "csv"),
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json"),
    **dict.fromkeys(["parquet", "parq", "pq"], "parquet"),
    "orc": "orc",
    "avro": "avro",
}
_WORKBOOKS = {"xlsx", "xlsm", "xlsb", "xls", "ods", "numbers", "zip"}
_PYTHON_FILES = {"arrow", "feather", "pkl", "pickle", "npy", "npz", "h5"}
_COMPRESSED = re.compile(r"\.(gz|bz2|deflate|zst|lz4|snappy)$")
_MARKS = {b"PAR1": "parquet", b"ORC": "orc", b"Obj\x01": "avro", b"{": "json", b"[": "json"}
# What marks the folder of a table. Its data files include deleted rows and old versions.
_TABLE_LOGS = {
    "delta": "_delta_log",
    "hudi": ".hoodie",
    "iceberg": "metadata/[v0-9]*.metadata.json*",
}


def table_format(spark: SparkSession, path: str, options: dict[str, str], given: str | None) -> str | None:
    """Delta, Hudi or Iceberg, if `path` is such a table. Refuses to read one as plain files."""
    root = path.rstrip("/")
    kind = _kind_of_table(spark, root, options)
    if kind and (given or _needs_catalog(spark, root, kind, options)):
        raise _not_plain_files(spark, root, kind, options)
    return kind


def refuse_files_of_a_table(spark: SparkSession, files: list[str], options: dict[str, str]) -> None:
    """A pattern, a subfolder or a file's name can lead into a table, past its log."""
    # Of the many partition folders, those of the first and the last file stand for all.
    holding = sorted({file.rpartition("/")[0] for file in files})
    lowest = {re.sub(r"(/[^/=]+=[^/]*)+$", "", folder) for folder in holding} | {*holding[:1], *holding[-1:]}
    folders: dict[str, set[str]] = defaultdict(set)
    for uri in lowest:
        parts, path = urlsplit(uri), PurePosixPath(path_of(uri))
        store = f"{parts.scheme}://{parts.netloc}"
        folders[store] |= {str(folder) for folder in (path, *path.parents) if folder.name} | {""}
    for store, paths in folders.items():
        if not store.startswith(MOUNT):
            _refuse_tables(spark, store, sorted(paths), options)


def _refuse_tables(spark: SparkSession, store: str, paths: list[str], options: dict[str, str]) -> None:
    """Asks about all folders at once, and about each half only if the answer is not a clear no."""
    # The user may not be allowed to look at the folders above their own.
    with suppress(Py4JJavaError, PySparkException):
        if len(paths) == 1:
            if kind := _kind_of_table(spark, store + paths[0], options):
                raise _not_plain_files(spark, store + paths[0], kind, options)
            return
        # Hadoop drops escapes between braces.
        loose = [re.sub(r"[\\*?\[\]{},:]", "?", path) for path in paths]
        marks = ",".join(f"{path}/{log}"[1:] for path in loose for log in _TABLE_LOGS.values())
        if not exists(spark, f"{store}/{{{marks}}}", options):
            return
    if len(paths) > 1:
        _refuse_tables(spark, store, paths[: len(paths) // 2], options)
        _refuse_tables(spark, store, paths[len(paths) // 2 :], options)


def _kind_of_table(spark: SparkSession, folder: str, options: dict[str, str]) -> str | None:
    if not exists(spark, f"{literal(folder)}/{{{','.join(_TABLE_LOGS.values())}}}", options):
        return None
    return next(
        kind for kind, log in _TABLE_LOGS.items() if exists(spark, f"{literal(folder)}/{log}", options)
    )


def _needs_catalog(spark: SparkSession, root: str, kind: str, options: dict[str, str]) -> bool:
    """Unless Iceberg's versions are numbered v1, v2 and so on, only the catalog knows the current one."""
    return kind == "iceberg" and exists(spark, f"{literal(root)}/metadata/[0-9]*.metadata.json*", options)


def _not_plain_files(spark: SparkSession, root: str, kind: str, options: dict[str, str]) -> SparkEvalError:
    step = f'Set `path` to that folder and format = "{kind}"'
    if _needs_catalog(spark, root, kind, options):
        step = "Set `table` to its name in the catalog, in place of `path`"
    return SparkEvalError(
        f"{shown(root)!r} is {'an' if kind == 'iceberg' else 'a'} {kind.title()} table, whose files also "
        f"hold deleted and outdated rows. {step}, and choose rows with `where`."
    )


def format_of_files(listing: Listing) -> str:
    examples = {}
    for file in listing.files:
        if _ending(file) in _WORKBOOKS:
            raise workbook(shown(file))
        if _ending(file) in _PYTHON_FILES:
            raise SparkEvalError(f"Spark cannot read {shown(file)}. Save its rows with to_parquet.")
        if kind := FILE_FORMATS.get(_ending(file)):
            examples[kind] = shown(file).rsplit("/", 1)[-1]
    if len(examples) > 1:
        raise SparkEvalError(
            f"The input holds files of several formats: {listed(examples.values())}. "
            "Name the ones to read with a pattern such as 'folder/*.csv'."
        )
    if examples:
        return next(iter(examples))
    # Hive and some exports give their files no ending.
    start = listing.heads(listing.files[:1], 4)[0].content
    return next((kind for mark, kind in _MARKS.items() if start.startswith(mark)), "csv")


def _ending(file: str) -> str:
    return PurePosixPath(_COMPRESSED.sub("", file.lower())).suffix.removeprefix(".")
