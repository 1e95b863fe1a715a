"""Find the folders that a Spark or Hadoop job has begun to write and has not committed."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession

from spark_eval.lake.globs import literal
from spark_eval.lake.locations import Source
from spark_eval.lake.read.listing import exists
from spark_eval.read_errors import shown
from spark_eval.text.columns import folded
from spark_eval.text.partitions import partition_of

K = TypeVar("K")

_SCRATCH = "_temporary"
# Where the tasks of a job that writes many partitions keep them: when done, and while running.
_TASK_FOLDERS = ("*/*", f"*/{_SCRATCH}/*")


class _Sign(NamedTuple):
    folder: str
    pattern: str  # under it


def unfinished_folders(
    frame: DataFrame, source: Source, date_column: str, files: Mapping[K, Sequence[str]]
) -> dict[K, str]:
    """For each group of the frame's files that may be incomplete, the scratch folder that shows it."""
    columns = set(map(folded, frame.columns))
    # A file that is named by itself has nothing to do with its neighbours.
    by_itself = "/" + (source.path or "").rpartition("/")[2]
    owners: dict[_Sign, list[K]] = {}
    for key, uris in files.items():
        one_per_folder = {uri.rpartition("/")[0]: uri for uri in uris if not shown(uri).endswith(by_itself)}
        for uri in one_per_folder.values():
            for sign in _signs(uri, columns, date_column):
                owners.setdefault(sign, []).append(key)
    found = _present(frame.sparkSession, source, list(owners))
    return {key: shown(f"{sign.folder}/{_SCRATCH}") for sign in found for key in owners[sign]}


def _signs(uri: str, columns: set[str], date_column: str) -> Iterator[_Sign]:
    """A job that writes above the date's folder concerns the date only if it has rows for it."""
    parts = unquote(uri).split("/")[:-1]
    keys = [key for key in map(folded, partition_of(uri)) if key in columns]
    root = len(parts) - len(keys)
    own = root + keys.index(date_column) + 1 if date_column in keys else root
    for end in range(root, len(parts) + 1):
        below = _escaped("/".join(parts[end:own]))
        for pattern in [f"{_SCRATCH}/{task}/{below}" for task in _TASK_FOLDERS] if below else [_SCRATCH]:
            yield _Sign("/".join(parts[:end]), pattern)


def _present(spark: SparkSession, source: Source, signs: Sequence[_Sign]) -> Sequence[_Sign]:
    """By halving, since a look says only whether any is there. Usually none is."""
    if not signs:
        return []
    levels = zip(*(sign.folder.split("/") for sign in signs), strict=False)
    root = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    choices = (f"{_escaped(sign.folder.removeprefix(root))}/{sign.pattern}".lstrip("/") for sign in signs)
    if not exists(spark, f"{literal(root)}/{{{','.join(choices)}}}", source.options):
        return []
    half = len(signs) // 2
    return [*_present(spark, source, signs[:half]), *_present(spark, source, signs[half:])] if half else signs


def _escaped(path: str) -> str:
    return literal(path).replace(",", r"\,")
