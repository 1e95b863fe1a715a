"""Untidy files, run through the command line, store the same tables as a clean one."""

import gzip
import json
import re
import shlex
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tomli
from chispa import assert_df_equality

from spark_eval.job.cli import run_command
from spark_eval.lake.locations import Source
from spark_eval.options import Options
from spark_eval.settings import load
from spark_eval.tables import RESULT_TABLES
from spark_eval.text.dates import day_column

PAGE = (Path(__file__).parents[2] / "docs" / "inputs.md").read_text(encoding="utf-8")
CONFIG = """
name = "churn"
[input]
path = {path}
[evaluate]
label = "y"
score = "s"
date = "day"
slices = ["store"]
value = {{ tp = "0.5 * clv - 10", fp = -10 }}
"""
LABELS = '[labels]\npath = {path}\nkeys = ["id"]\n'

CLEAN = """id,day,store,clv,y,s
a,2027-01-31,007,100,1,0.9
b,2027-01-31,007,50.5,0,0.8
c,2027-01-31,NA,200,1,0.4
d,2027-01-31,NA,80,0,0.1
e,2027-01-31,NA,10,,0.3
"""
EXCEL = (
    "\ufeffScores for January;;;;;\r\n;;;;;\r\nID; Day ;Store;CLV;Y;s\r\n"
    "a;31.01.2027;007;100;Yes;90%\r\nb;31 Jan 2027; 007 ;50,5; no;0,8\r\n;;;;;\r\n"
    "c;2027/01/31;NA;200;TRUE;4E-1\r\nd;20270131;NA;80;0.0;0,1\r\ne;2027-01-31T23:00:00Z;NA;10;N/A;30 %"
)
VECTORS = re.sub(r"0\.(\d)$", lambda score: f'"[0.{10 - int(score[1])},{score[0]}]"', CLEAN, flags=re.M)
SCORES_ONLY = re.sub(r",[y01]?(,[^,]*)$", r"\1", CLEAN, flags=re.M)
LABEL_FILE = 'Outcomes\n\n""|"Y"|"ID"|\n1| yes|a|\n2|FALSE|b|\n3|1.0|c|\n4|No|d|\n5|null|e|\n'


def typed_parquet():
    columns = {
        "day": pa.array([datetime(2027, 1, 31, 23, 30, tzinfo=timezone.utc)] * 5, pa.timestamp("ns", "UTC")),
        "store": ["007", "007", "NA", "NA", "NA"],
        "clv": [Decimal(text) for text in ("100", "50.5", "200", "80", "10")],
        "y": [True, False, True, False, None],
        "s": [Decimal(text) for text in ("0.9", "0.8", "0.4", "0.1", "0.3")],
        "a.b": [1] * 5,
    }
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def run(folder, files, *flags):
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    paths = [json.dumps(str(folder / name)) for name in files]
    config = CONFIG.format(path=paths[0]) + "".join(LABELS.format(path=path) for path in paths[1:])
    (folder / "churn.toml").write_text(config)
    return run_command(
        ["run", "--config", str(folder / "churn.toml"), "--output", str(folder / "out"), *flags]
    )


def stored(spark, folder, table):
    return spark.read.parquet(str(folder / "out" / table)).drop("run_id")


def whole_table_metrics(folder):
    rows = pq.read_table(folder / "out" / "metrics").to_pylist()
    return {row["metric"]: row["value"] for row in rows if row["slice_key"] == "*"}


@pytest.fixture(scope="module")
def clean(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    assert run(folder, {"preds.csv": CLEAN}) == 0
    return folder


def test_the_clean_file(clean):
    found = whole_table_metrics(clean)
    expected = {"roc_auc": 0.75, "profit": 30, "best_profit": 120, "label_coverage": 0.8}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


FORMS = {
    "Excel": {"_preds[1].csv": EXCEL},
    "vectors as text": {"preds.csv.gz": gzip.compress(VECTORS.encode())},
    "labels in a file of their own": {"preds.csv": SCORES_ONLY, "labels.csv": LABEL_FILE},
    "typed Parquet": {"preds.parquet": typed_parquet()},
}


@pytest.mark.parametrize("form", FORMS)
def test_same_tables_as_the_clean_file(form, spark, clean, tmp_path):
    assert run(tmp_path, FORMS[form]) == 0
    assert_df_equality(
        stored(spark, tmp_path, "metrics"), stored(spark, clean, "metrics"), ignore_row_order=True
    )
    for table in RESULT_TABLES.keys() - {"metrics", "comparisons"}:
        found, expected = (
            pq.read_table(folder / "out" / table).drop("run_id") for folder in (tmp_path, clean)
        )
        assert sorted(map(repr, found.to_pylist())) == sorted(map(repr, expected.to_pylist())), table


def test_a_cluster_is_named_as_it_is_written(tmp_path):
    rows = "day;store;clv;y;s;home\n" + "".join(
        f"2027-01-31;a;10;{at % 2};0,{at + 1};{home}\n" for at, home in enumerate(["007", "7", "12.345", "7"])
    )
    assert run(tmp_path, {"preds.csv": rows}, "--cluster", "home") == 0
    assert whole_table_metrics(tmp_path)["clusters"] == 3


REFUSED = {
    "ambiguous dates": (CLEAN.replace("2027-01-31", "01/02/2027"), "ambiguous.*date_format"),
    "Latin-1": (CLEAN.replace("NA", "Zürich").encode("latin-1"), "preds.csv is not UTF-8.*encoding"),
    "late extra field": (CLEAN + CLEAN.partition("\n")[2] * 500 + "f,2027-01-31,NA,1,1,0,5\n", "more fields"),
    "missing column": (
        "Title\n" + CLEAN.replace("store", "stores"),
        "'store' does not exist. Did you mean 'stores'",
    ),
    "no rows": (CLEAN.partition("\n")[0], "no rows"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_refused_with_a_message(form, spark, tmp_path, capsys):
    content, message = REFUSED[form]
    assert run(tmp_path, {"preds.csv": content}) == 2
    said = " ".join(capsys.readouterr().err.split())
    assert re.search(message, said)
    assert "org.apache" not in said
    assert not (tmp_path / "out").exists()


def test_a_spreadsheets_serial_dates(spark, clean, tmp_path, capsys):
    files = {"preds.csv": CLEAN.replace("2027-01-31", "46418")}
    assert run(tmp_path, files) == 2
    assert re.search("'46418'.*`date_format`.*'excel'", " ".join(capsys.readouterr().err.split()))
    assert run(tmp_path, files, "--date-format", "excel") == 0
    assert whole_table_metrics(tmp_path) == whole_table_metrics(clean)
    assert [path.name for path in tmp_path.glob("out/metrics/*/eval_date=*")] == ["eval_date=2027-01-31"]


def test_a_score_that_was_renamed_from_one_day_on(spark, save, tmp_path, capsys):
    for day, name in [("2027-01-30", "old"), ("2027-01-31", "new")]:
        scores = pa.array(np.array([0.9, 0.8, 0.4, 0.1], "float16"))
        pq.write_table(pa.table({"y": [1, 0, 1, 0], name: scores}), save("", f"t/d={day}/a.parquet"))
    command = f"run --input {tmp_path}/t --output {tmp_path}/out --label y --date-column d".split()
    assert run_command([*command, "--score", "old"]) == 2
    assert re.search(
        "2027-01-31/a.parquet lacks the column 'old'.*'new'", " ".join(capsys.readouterr().err.split())
    )
    assert run_command([*command, "--score", "new", "--date", "2027-01-31"]) == 0
    assert whole_table_metrics(tmp_path)["roc_auc"] == 0.75
    assert spark.conf.get("spark.sql.parquet.enableVectorizedReader") == "true"


def test_the_manuals_example(spark, tmp_path, monkeypatch):
    export, command = (re.search(rf"```{kind}\n(.*?)```", PAGE, re.S)[1] for kind in ("csv", "sh"))
    monkeypatch.chdir(tmp_path)
    Path("export.csv").write_text(export)
    words = [str(tmp_path / word) if word in ("export.csv", "out") else word for word in shlex.split(command)]
    assert run_command(words[1:]) == 0
    found = whole_table_metrics(tmp_path)
    assert (found["rows"], found["roc_auc"]) == (4, 0.75)
    keys = stored(spark, tmp_path, "metrics").select("eval_date", "slice_value").distinct().collect()
    assert set(map(tuple, keys)) == {(date(2027, 1, 31), value) for value in ("*", "007", "NA")}


def test_the_manuals_dates(spark):
    rows = re.findall(r"^\| (.*) \| 2027-01-31 \|$", PAGE, re.M)
    texts = re.findall(r"`([^`]*2027[^`]*)`", " ".join(rows))
    frame = spark.createDataFrame([(text,) for text in texts], "d string")
    assert [row[0] for row in frame.select(day_column(frame, "d")).collect()] == [date(2027, 1, 31)] * 11


def test_the_manuals_options_and_limits():
    snippets = re.findall(r"`(options = \{.*?\})`", PAGE)
    assert len([load(Source, {"path": "x", **tomli.loads(snippet)}) for snippet in snippets]) == 5
    limits = dict(re.findall(r"^\| `(max_\w+)` \| ([\d,]+)", PAGE, re.M))
    assert limits == {name: f"{getattr(Options, name):,}" for name in ("max_slice_values", "max_classes")}
