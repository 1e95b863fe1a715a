"""Tell the format of an input path from what is in it."""

import re
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from spark_eval.errors import SparkEvalError, listed
from spark_eval.lake.file_system import FileSystem, literal, path_of
from spark_eval.lake.locations import COMPRESSED
from spark_eval.lake.read.csv.layout import workbook
from spark_eval.lake.read.listing import Listing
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
_MARKS = {b"PAR1": "parquet", b"ORC": "orc", b"Obj\x01": "avro", b"{": "json", b"[": "json"}
# What marks the folder of a table. Its data files include deleted rows and old versions.
_TABLE_LOGS = {"_delta_log": "delta", ".hoodie": "hudi", "metadata/[v0-9]*.metadata.json*": "iceberg"}


def table_format(system: FileSystem, path: str, given: str | None) -> str | None:
    """Delta, Hudi or Iceberg, if `path` is such a table. Refuses to read one as plain files."""
    for root, log in system.present([(path.rstrip("/"), log) for log in _TABLE_LOGS]):
        if given or _needs_catalog(system, root, _TABLE_LOGS[log]):
            raise _not_plain_files(system, root, _TABLE_LOGS[log])
        return _TABLE_LOGS[log]
    return None


def refuse_files_of_a_table(system: FileSystem, files: list[str]) -> None:
    """A pattern, a subfolder or a file's name can lead into a table, past its log."""
    # Of the many partition folders, those of the first and the last file stand for all.
    holding = sorted({file.rpartition("/")[0] for file in files if not file.startswith(MOUNT)})
    lowest = {re.sub(r"(/[^/=]+=[^/]*)+$", "", folder) for folder in holding} | {*holding[:1], *holding[-1:]}
    folders = set()
    for uri in lowest:
        store, names = urlsplit(uri), path_of(uri).split("/")
        folders |= {f"{store.scheme}://{store.netloc}{'/'.join(names[: at + 1])}" for at in range(len(names))}
    places = [(folder, log) for folder in sorted(folders) for log in _TABLE_LOGS]
    # The user may not be allowed to look at the folders above their own.
    for root, log in system.present(places, skip_forbidden=True):
        raise _not_plain_files(system, root, _TABLE_LOGS[log])


def _needs_catalog(system: FileSystem, root: str, kind: str) -> bool:
    """Unless Iceberg's versions are numbered v1, v2 and so on, only the catalog knows the current one."""
    return kind == "iceberg" and system.exists(f"{literal(root)}/metadata/[0-9]*.metadata.json*")


def _not_plain_files(system: FileSystem, root: str, kind: str) -> SparkEvalError:
    step = f'Set `path` to that folder and format = "{kind}"'
    if _needs_catalog(system, root, kind):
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
    start = listing.system.heads(listing.files[:1], 4)[0].content
    return next((kind for mark, kind in _MARKS.items() if start.startswith(mark)), "csv")


def _ending(file: str) -> str:
    return PurePosixPath(COMPRESSED.sub("", file.lower())).suffix.removeprefix(".")
