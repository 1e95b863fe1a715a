"""The footers of Parquet files, which say what columns each file has."""

import re
from collections import defaultdict
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyspark.sql import functions as F

from spark_eval.lake.globs import literal
from spark_eval.lake.read.listing import Listing, from_each, hadoop_settings, path_of

_WRITE_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_TAIL_BYTES = (4 << 10, 256 << 10, 64 << 20)
# Spark Connect can show the end of a file only by reading all of it.
_CONNECT_BYTES = 256 << 20


def by_write(files: list[str]) -> list[list[str]]:
    """Spark and pyarrow put one id in the names of the files that they write together, with one schema."""
    writes = defaultdict(list)
    for file in files:
        folder, _, name = file.rpartition("/")
        found = _WRITE_ID.search(name)
        writes[folder, found[0] if found else name].append(file)
    return list(writes.values())


def read_footers(listing: Listing, files: list[str]) -> dict[str, pq.FileMetaData]:
    """A file whose footer cannot be read is left out. Spark's scan reports it, if the run needs the file."""
    tails = _tails_by_hadoop if hasattr(listing.spark, "_jvm") else _tails_by_query
    footers = {}
    for length in _TAIL_BYTES:
        longer = []
        for file, tail in tails(listing, files, length).items():
            try:
                footers[file] = pq.read_metadata(pa.BufferReader(tail))
            except (pa.ArrowException, OSError):
                if len(tail) == length and tail.endswith(b"PAR1"):
                    longer.append(file)
        if not (files := longer):
            break
    return footers


def _tails_by_hadoop(listing: Listing, files: list[str], length: int) -> dict[str, bytes]:
    java: Any = listing.spark._jvm
    to_path, to_bytes = java.org.apache.hadoop.fs.Path, java.org.apache.commons.io.IOUtils.toByteArray
    system = to_path(unquote(files[0])).getFileSystem(hadoop_settings(listing.spark, listing.options))

    def tail(file: str) -> bytes:
        try:
            path = to_path(unquote(file))
            size, stream = system.getLength(path), system.open(path)
            try:
                stream.seek(max(0, size - length))
                return bytes(to_bytes(stream))
            finally:
                stream.close()
        except Py4JJavaError:
            return b""

    return dict(zip(files, from_each(tail, files), strict=True))


def _tails_by_query(listing: Listing, files: list[str], length: int) -> dict[str, bytes]:
    """Of the first and the last file, and of those between that are small."""
    tails: dict[str, bytes] = {}
    reader = listing.reader(recursiveFileLookup=True)
    for some in filter(None, (sorted({files[0], files[-1]}), files[1:-1])):
        found = reader.load([literal(unquote(file)) for file in some], "binaryFile")
        small = found.where(F.col("length") <= _CONNECT_BYTES // len(some))
        rows = small.select("_metadata.file_path", F.substring("content", -length, length)).collect()
        tails |= {path_of(uri): bytes(tail) for uri, tail in rows}
    return {file: tails[path_of(file)] for file in files if path_of(file) in tails}
