"""Formats other than CSV, folders, and damaged files."""

import gzip
import json

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from spark_eval import SparkEvalError
from spark_eval.lake.locations import Source
from spark_eval.lake.read.source import read_source
from spark_eval.read_errors import explain_read_errors

RECORDS = [{"id": "007", "y": 1, "s": 0.9}, {"id": "NA", "y": 0, "s": 0.2}]
ROWS = [("007", 1, 0.9), ("NA", 0, 0.2)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def encoded(write, records=RECORDS, **options):
    sink = pa.BufferOutputStream()
    write(pa.Table.from_pylist(records), sink, **options)
    return sink.getvalue().to_pybytes()


PARQUET, ORC = encoded(pq.write_table), encoded(pyarrow.orc.write_table)
FILES = {
    "preds.jsonl": LINES,
    "preds.ndjson.gz": gzip.compress(LINES.encode()),
    "windows.json": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "array.json": json.dumps(RECORDS, indent=2),
    "records.json": json.dumps([record | {"note": "}{ ]["} for record in RECORDS]),
    "_preds.jsonl": LINES,
    "preds[1].PARQUET": PARQUET,
    "_preds.parquet": PARQUET,
    "preds.orc": ORC,
    "folder/part-0.snappy.parquet": PARQUET,
    "misnamed.csv/000000_0": PARQUET,
    "hive/000000_0": ORC,
}


@pytest.mark.parametrize("name", FILES)
def test_format_from_name_or_content(name, save, read, tmp_path):
    save(FILES[name], name)
    assert read(tmp_path / name.split("/")[0]) == ROWS


def test_format_can_be_given(save, read):
    assert read(save(LINES, "preds.txt"), format="jsonl") == ROWS


def test_catalog_table_and_other_sources(spark, save, read):
    path = save(PARQUET, "preds.parquet")
    spark.read.parquet(str(path)).createOrReplaceTempView("inputs_preds")
    assert read(None, table="inputs_preds", where="s > 0.5") == ROWS[:1]
    assert read(save("a\n", "notes.txt"), ["value"], format="text") == [("a",)]


def test_partition_values_keep_their_spelling(save, read, tmp_path):
    for store, model in [("007", "1.10"), ("7", "1.1"), ("12", "2")]:
        save(PARQUET, f"t/store={store}/model={model}/a.parquet")
    names = ["store", "model"]
    found = read(tmp_path / "t", names, text=names, where="y = 1 AND store < 10 AND model > 1")
    assert found == [("007", "1.10"), ("7", "1.1")]


DAMAGED = {
    "first": ("a bad.parquet", PARQUET[:-20]),
    "later": ("z bad.parquet", PARQUET[:-20]),
    "empty": ("z bad.parquet", b""),
    "zeroed page": ("z bad.parquet", PARQUET[:4] + bytes(60) + PARQUET[64:]),
    "ORC": ("z bad.orc", ORC[:-20]),
    "first ORC": ("a bad.orc", ORC[:-20]),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_damaged_file_is_named_and_never_skipped(damage, save, read, session_setting):
    name, content = DAMAGED[damage]
    save(*((ORC, "t/good.orc") if name.endswith("orc") else (PARQUET, "t/good.parquet")))
    path = save(content, f"t/{name}")
    with (
        session_setting("spark.sql.files.ignoreCorruptFiles", "true"),
        pytest.raises(SparkEvalError) as raised,
    ):
        read(path.parent)
    assert f"{path} is damaged" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_one_flipped_byte_is_noticed(spark, save, read, tmp_path):
    scores = spark.range(5000, numPartitions=1).selectExpr("rand(0) AS s")
    scores.write.parquet(str(tmp_path / "whole"), compression="none")
    content = bytearray(next(tmp_path.glob("whole/*.parquet")).read_bytes())
    content[20_000] ^= 0xFF
    with pytest.raises(SparkEvalError, match=r"bad\.parquet is damaged"):
        read(save(content, "bad.parquet"), ["s"])


@pytest.mark.parametrize("content", [b"PAR1 and no more", b""])
def test_damaged_file_of_a_catalog_table(content, spark, save, read, session_setting):
    save(PARQUET, "t/good.parquet")
    folder = save(content, "t/bad.parquet").parent
    spark.sql(f"CREATE TABLE inputs_damaged (id STRING, y LONG, s DOUBLE) USING parquet LOCATION '{folder}'")
    try:
        with (
            session_setting("spark.sql.files.ignoreCorruptFiles", "true"),
            pytest.raises(SparkEvalError, match=r"bad\.parquet is damaged"),
        ):
            read(None, table="inputs_damaged")
        (folder / "bad.parquet").unlink()
        spark.catalog.refreshTable("inputs_damaged")
        assert read(None, table="inputs_damaged") == ROWS
    finally:
        spark.sql("DROP TABLE inputs_damaged")


def test_file_that_disappears(spark, save, session_setting):
    save(PARQUET, "t/a.parquet")
    path = save(PARQUET, "t/b.parquet")
    with session_setting("spark.sql.files.ignoreMissingFiles", "true"):
        frame = read_source(spark, Source(path=str(path.parent)), ["y"])
        path.unlink()
        with pytest.raises(SparkEvalError, match=r"b\.parquet disappeared"), explain_read_errors():
            frame.collect()


OTHER_TYPES = encoded(pq.write_table, [{"id": "a", "y": "yes", "s": 0.5}])
DELTA = {"t/_delta_log/0.json": "{}", "t/d=1/a.parquet": PARQUET}
HUDI = {"t/.hoodie/hoodie.properties": "hoodie.table.name=t", "t/2027/01/a.parquet": PARQUET}
REFUSED = {
    "missing path": ({}, "t", {}, "does not exist"),
    "only hidden files": ({"t/_SUCCESS": ""}, "t", {}, "no rows.*holds no data files"),
    "workbook": ({"t.xlsx": b"PK\x03\x04"}, "t.xlsx", {}, "workbook.*CSV"),
    "Feather": ({"t.feather": b"ARROW1"}, "t.feather", {}, "cannot read.*to_parquet"),
    "several formats": ({"t/a.csv": "y\n1\n", "t/b.parquet": PARQUET}, "t", {}, "several formats"),
    "stray file": ({"t/a.parquet": PARQUET, "t/d=1/b.parquet": PARQUET}, "t", {}, "partition folders"),
    "types differ": ({"t/a.pq": PARQUET, "t/b.pq": OTHER_TYPES}, "t", {}, r"a\.pq, the column 'y'.*b\.pq"),
    "empty Parquet": ({"t.parquet": b""}, "t.parquet", {}, r"t\.parquet is damaged"),
    "broken JSON": (
        {"t.jsonl": LINES + '{"id": "c", "y"\n'},
        "t.jsonl",
        {},
        r"t\.jsonl is not a JSON object",
    ),
    "Latin-1 JSON": ({"t.jsonl": b'{"id": "Z\xfcrich", "y": 1, "s": 1}'}, "t.jsonl", {}, "UTF-8"),
    "empty JSON": ({"t.jsonl": ""}, "t.jsonl", {}, "no rows"),
    "Delta without its package": (DELTA, "t", {}, "'delta'.*--packages"),
    "Delta as Parquet": (DELTA, "t", {"format": "parquet"}, "Delta table"),
    "part of a Delta table": (DELTA, "t/d=1", {}, "Delta table"),
    "a Delta table per day": (
        {"t/d=1/_delta_log/0.json": "{}", "t/d=1/a.pq": PARQUET},
        "t",
        {},
        "d=1' is a Delta",
    ),
    "odd name": ({"t, [1]/_delta_log/0.json": "{}", "t, [1]/a.pq": PARQUET}, "t*/a.pq", {}, "Delta table"),
    "part of a Hudi table": (HUDI, "t/2027/01", {}, 'Hudi table.*format = "hudi"'),
    "pattern for a Hudi table": (HUDI, "t*", {}, 'Hudi table.*format = "hudi"'),
    "unknown format": ({"t": PARQUET}, "t", {"format": "parket"}, "no reader for the format 'parket'"),
    "skipping": ({"t": PARQUET}, "t", {"options": {"ignorecorruptfiles": "true"}}, "leave rows out"),
    "missing table": ({}, None, {"table": "nowhere"}, "table 'nowhere' does not exist"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(case, save, read, tmp_path):
    files, path, source, message = REFUSED[case]
    for name, content in files.items():
        save(content, name)
    with pytest.raises(SparkEvalError, match=message) as raised:
        read(path and tmp_path / path, **source)
    assert "\n" not in str(raised.value)


def test_other_errors_pass_through():
    with pytest.raises(ZeroDivisionError), explain_read_errors():
        raise ZeroDivisionError


def test_only_committed_files_of_a_streaming_query_count(spark, save, read, tmp_path):
    source = save(LINES, "in/a.json").parent
    stream = spark.readStream.json(str(source), "id string, y long, s double").writeStream
    query = stream.trigger(availableNow=True).start(
        str(tmp_path / "t"), checkpointLocation=str(tmp_path / "c")
    )
    query.awaitTermination()
    assert read(save(PARQUET, "t/left-by-a-failed-batch.parquet").parent) == ROWS
