"""Parquet files as pandas and pyarrow write them, and folders whose files differ."""

import json
from datetime import date, time
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from spark_eval import SparkEvalError
from spark_eval.borrowing import restoring_settings
from spark_eval.lake.locations import Source
from spark_eval.lake.read.inventory import Inventory
from spark_eval.lake.read.parquet import by_write
from spark_eval.lake.read.probe import Probe
from spark_eval.lake.read.source import read_source
from spark_eval.text.dates import day_column

VECTORIZED = "spark.sql.parquet.enableVectorizedReader"
HALVES = pa.array(np.array([0.75, 0.125], "float16"))
LATE = pd.to_datetime(["2027-01-31 23:59:59.999999999", "1969-12-31 23:59:59.999999999"])


@pytest.fixture
def write(save, tmp_path):
    def write(name, columns, metadata=None, **options):
        pq.write_table(pa.table(columns, metadata=metadata), save("", name), **options)
        return tmp_path / name.split("/")[0]

    return write


def test_what_pandas_and_pyarrow_write(spark, write, read):
    frame = pd.DataFrame(
        {
            "t": LATE,
            "category": pd.Categorical(["a", "b"]),
            "byte": np.array([255, 0], "uint8"),
            "huge": np.array([2**64 - 1, 0], "uint64"),
            "nullable": pd.array([1, None], "Int32"),
            "wait": pd.to_timedelta([1, 2], "ns"),
            "clock": [time(0, 0, 1), None],
            "never": None,
            "month": pd.period_range("2027-01", periods=2, freq="M"),
            "band": pd.IntervalIndex.from_breaks([0, 1, 2]),
            "money": [Decimal("1.5"), None],
        },
        index=pd.Index(["x", "y"], name="id"),
    )
    table = pa.Table.from_pandas(frame)
    columns = dict(zip(table.column_names, table.columns, strict=True)) | {
        "half": HALVES,
        "halves": pa.FixedSizeListArray.from_arrays(HALVES, 1),
        "scores": pa.StructArray.from_arrays([HALVES, pa.array([1, 2])], ["p", "n"]),
        "uuid": pa.array([UUID(int=1).bytes, None], pa.uuid()),
    }
    path = write("preds.parquet", columns)
    assert read(path, ["id", "category", "byte", "huge", "nullable", "wait", "never", "money"]) == [
        ("x", "a", 255, 2**64 - 1, 1, 1, None, Decimal("1.5")),
        ("y", "b", 0, 0, None, 2, None, None),
    ]
    assert spark.conf.get(VECTORIZED) == "true"
    with restoring_settings():
        select = ["id", "half", "halves", "scores.p", "clock", "uuid"]
        assert read(path, select, select=select) == [
            ("x", 0.75, [0.75], 0.75, 1_000_000, UUID(int=1).bytes),
            ("y", 0.125, [0.125], 0.125, None, None),
        ]
    assert spark.conf.get(VECTORIZED) == "true"


def test_every_float16(spark, write):
    halves = np.arange(2**16, dtype="uint16").view("float16")
    frame = read_source(spark, Source(path=str(write("a.parquet", {"s": halves}))), ["s"])
    np.testing.assert_array_equal(frame.toPandas()["s"], halves.astype("float32"))


@pytest.mark.parametrize("int96", [False, True])
def test_nanoseconds_as_the_date(int96, spark, write, session_setting):
    columns = {"local": LATE, "instant": LATE.tz_localize("UTC")}
    path = write("a.parquet", columns, use_deprecated_int96_timestamps=int96)
    with session_setting("spark.sql.session.timeZone", "America/Los_Angeles"):
        frame = read_source(spark, Source(path=str(path)), list(columns))
        days = frame.select([day_column(frame, name, timezone="Asia/Tokyo") for name in columns]).collect()
    in_tokyo = [date(2027, 2, 1), date(1970, 1, 1)]
    assert [row[1] for row in days] == in_tokyo
    assert [row[0] for row in days] == (in_tokyo if int96 else [date(2027, 1, 31), date(1969, 12, 31)])


def test_a_renamed_column(write, read):
    write("t/d=1/a.parquet", {"y": [1], "old": [0.1]})
    write("t/d=2/a.parquet", {"y": [0], "new": [0.2]})
    folder = write("t/d=3/a.parquet", {"y": [1], "old": [0.3]})
    with pytest.raises(SparkEvalError, match=r"d=2/a\.parquet lacks the column 'old'.*its own: 'y', 'new'"):
        read(folder, ["y", "old"])
    assert read(folder, ["y", "new"], where="d = 2") == [(0, 0.2)]
    assert read(folder, ["y", "old"], where="d <> 2") == [(1, 0.1), (1, 0.3)]
    with pytest.raises(SparkEvalError, match=r"d=[13]/a\.parquet lacks the column 'new'"):
        read(folder, ["y"], where="new > 0")


def test_types_that_drift_as_pandas_infers_them(write, read):
    write("t/store=007/a.parquet", {"y": [1], "s": pa.array([0.5], pa.float32()), "n": ["a"], "idle": [1]})
    write("t/store=1/a.parquet", {"S": [0.1], "y": [0.0], "n": pa.array(["b"]).dictionary_encode()})
    folder = write("t/store=2/a.parquet", {"y": [None], "s": [1], "n": [None], "idle": ["x"]})
    found = read(folder, ["store", "y", "s", "n"], text=["store"])
    assert found == [("007", 1, 0.5, "a"), ("1", 0, 0.1, "b"), ("2", None, 1, None)]


def test_indexes_that_change_their_meaning(write, read):
    def indexed(name, classes):
        field = {"name": "y", "type": "double", "nullable": True, "metadata": {"ml_attr": {"vals": classes}}}
        note = json.dumps({"type": "struct", "fields": [field]})
        return write(name, {"y": [0.0]}, {"org.apache.spark.sql.parquet.row.metadata": note})

    indexed("t/a.parquet", ["Yes", "No"])
    with pytest.raises(SparkEvalError, match=r"indexes 'Yes', 'No'.*indexes 'No', 'Yes'.*one schema"):
        read(indexed("t/b.parquet", ["No", "Yes"]), ["y"])
    assert read(indexed("t/a.parquet", ["No", "Yes"]), ["y"]) == [(0,), (0,)]


def test_a_column_that_pyarrow_added_to_sparks_file(spark, read, tmp_path):
    spark.range(1).write.parquet(str(tmp_path / "t"))
    pq.write_table(pq.read_table(tmp_path / "t").append_column("s", [[0.5]]), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", ["id", "s"]) == [(0, 0.5)]


@pytest.mark.parametrize("writer", ["spark", "pyarrow"])
def test_opening_a_folder_takes_one_job(writer, spark, tmp_path):
    rows, folder = spark.range(8, numPartitions=2).selectExpr("id AS y", "id % 2 AS d"), str(tmp_path / "t")
    if writer == "spark":
        rows.write.parquet(folder, partitionBy="d")
    else:
        pq.write_to_dataset(pa.table({"y": range(8), "d": [0, 1] * 4}), folder, partition_cols=["d"])
    jobs = spark.sparkContext.statusTracker().getJobIdsForGroup
    before = set(jobs())
    probe = Probe(spark, Source(path=folder))
    inventory = Inventory(probe, "d", marked=True)
    frame = read_source(spark, probe.source, ["y", "d"], probe=probe)
    files = inventory.by_date(frame, F.lit(date(2027, 1, 31)), F.lit(True), lambda day: True)
    assert len(set(jobs()) - before) == 1
    assert files.mark(date(2027, 1, 31))
    assert sorted(map(tuple, frame.collect())) == [(y, y % 2) for y in range(8)]


@pytest.mark.parametrize(
    ("where", "is_marked"),
    [
        ("y > 0", True),
        ("y IN (SELECT id FROM chosen)", False),
        ("y IN (TABLE chosen)", False),
        ("y < year(localtimestamp())", False),
    ],
)
def test_files_do_not_vouch_for_a_filter_that_looks_elsewhere(where, is_marked, spark, write):
    path, day = str(write("a.parquet", {"y": [1]})), date(2027, 1, 31)
    inventory = Inventory(Probe(spark, Source(path=path, where=where)), None, marked=True)
    frame = spark.read.schema("y long").parquet(path)
    files = inventory.by_date(frame, F.lit(day), F.lit(True), lambda day: True)
    assert bool(files.mark(day)) == is_marked


def test_text_that_was_stored_as_bytes(write, read, session_setting):
    with session_setting("spark.sql.parquet.binaryAsString", "true"):
        assert read(write("a.parquet", {"y": [b"yes"]}), ["y"]) == [("yes",)]


def test_a_long_footer(write, read):
    assert read(write("a.parquet", {"t": LATE} | {f"c{at}": [1, 2] for at in range(99)}), ["c7"]) == [
        (1,),
        (2,),
    ]


def test_one_footer_stands_for_a_write():
    one, other = (f"part-%s-{UUID(int=at)}.c000.snappy.parquet" for at in (1, 2))
    files = [f"d=1/{one % 0}", f"d=1/{one % 1}", f"d=1/{other % 0}", f"d=2/{one % 0}", "d=2/a.pq", "d=2/b.pq"]
    assert list(map(len, by_write(files))) == [2, 1, 1, 1, 1]
