"""Tell the format of an input path from what is in it."""

import re
from pathlib import PurePosixPath

from pyspark.sql import SparkSession

from spark_eval.errors import SparkEvalError, listed
from spark_eval.lake.csv_layout import workbook
from spark_eval.lake.read_errors import shown
from spark_eval.lake.read_listing import Listing, exists
from spark_eval.lake.store_folder import literal

# By the ending of a file's name, or as `format`.
FILE_FORMATS = {
    **dict.fromkeys(["csv", "tsv", "tab", "psv", "txt"], "csv"),
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json"),
    **dict.fromkeys(["parquet", "parq", "pq"], "parquet"),
    "orc": "orc",
    "avro": "avro",
}
_WORKBOOKS = {"xlsx", "xlsm", "xlsb", "xls", "ods", "numbers", "zip"}
_COMPRESSED = re.compile(r"\.(gz|bz2|deflate|zst|lz4|snappy)$")
_MARKS = {b"PAR1": "parquet", b"ORC": "orc", b"Obj\x01": "avro", b"{": "json", b"[": "json"}
# The folder by which each is known. Its data files include deleted rows and old versions.
_TABLE_LOGS = {"delta": "_delta_log", "hudi": ".hoodie", "iceberg": "metadata/version-hint.text"}


def table_format(spark: SparkSession, path: str, options: dict[str, str], given: str | None) -> str | None:
    """Delta, Hudi or Iceberg, if `path` is such a table. Refuses to read one as plain files."""
    path = path.rstrip("/")
    root = re.sub(r"(/[^/=]+=[^/]*|/[^/]*\*[^/]*)+$", "", path)
    logs = {kind: f"{literal(root)}/{log}" for kind, log in _TABLE_LOGS.items()}
    if not exists(spark, f"{literal(root)}/{{{','.join(_TABLE_LOGS.values())}}}", options):
        return None
    kind = next(kind for kind, log in logs.items() if exists(spark, log, options))
    if given or root != path:
        raise SparkEvalError(
            f"{root!r} is a {kind.title()} table, whose files also hold deleted and outdated rows. "
            f'Set `path` to that folder and format = "{kind}", and choose rows with `where`.'
        )
    return kind


def format_of_files(listing: Listing) -> str:
    examples = {}
    for file in listing.files:
        if _ending(file) in _WORKBOOKS:
            raise workbook(shown(file))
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
