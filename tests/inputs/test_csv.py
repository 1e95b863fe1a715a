"""CSV files as people save them give the clean file's cells, or a message."""

import bz2
import csv
import gzip
import io
import random

import pytest

from spark_eval import SparkEvalError
from spark_eval.lake.locations import Source
from spark_eval.lake.read.csv import files as csv_files
from spark_eval.lake.read.csv.layout import find_layout
from spark_eval.lake.read.source import read_source

CLEAN = "id,y,s\n007,1,0.9\nNA,0,0.2\nc,,0.5\n"
ROWS = [("007", "1", "0.9"), ("NA", "0", "0.2"), ("c", None, "0.5")]
QUOTED = '"id","y","s"\r\n"007","1","0.9"\r\n"NA","0","0.2"\r\n"c","","0.5"\r\n'

SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "mark, quotes and CRLF": "\ufeff" + QUOTED,
    "mark and title": "\ufeffChurn scores\n" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF, then LF": CLEAN.replace("\n", "\r\n", 2),
    "LF, then CRLF": CLEAN.replace("9\n", "9\r\n"),
    "CR among LF": CLEAN.replace("9\n", "9\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "titles": 'Scores; y, by "model", v2, final, really\n\nscore,s\n,,\n' + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "long preamble": "".join(f"# note {at} {'x' * 90}\n" for at in range(60)) + CLEAN,
    "empty rows": CLEAN.replace("9\n", "9\n\n,,\n   \n") + ",,,,,,\n,\n\n",
    "index column": ",id,y,s\n0,007,1,0.9\n1,NA,0,0.2\n2,c,,0.5\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": "id,y,s\n007,1,0.9,\nNA,0,0.2,,\nc,,0.5\n",
    "trailing separator on header": "id,y,s,\n007,1,0.9\nNA,0,0.2,\nc,,0.5\n",
    "case and spaces": ' ID , Y ," S "\n 007 , 1 , 0.9 \n" NA ", "0" ,0.2\t\nc, ,0.5\n',
    "Orange": CLEAN.replace("s\n", "s\nstring,0 1,continuous\nmeta,class,\n"),
    "Orange without roles": CLEAN.replace("s\n", "s\nd,discrete,c\n,,\n").replace(",", "\t"),
    "repeated header": CLEAN.replace("c,", "id,y,s\nc,"),
    "idle columns named alike": "x,id,x,y,s\n1,007,2,1,0.9\n1,NA,2,0,0.2\n1,c,2,,0.5\n",
    "other separators in a name": '"a;b;c;d|e",id,y,s\n,007,1,0.9\n,NA,0,0.2\n,c,,0.5\n',
}


@pytest.mark.parametrize("form", SAME)
def test_saved_form(form, save, read):
    assert read(save(SAME[form])) == ROWS


@pytest.mark.parametrize(
    "name",
    ["_preds.csv", "preds[1].csv", "_Preds [2]%20.CSV", "a {b}/é 活%41/preds.txt", "preds"],
)
def test_file_name(name, save, read):
    save("id,y,s\nother,1,1\n", "preds1.csv")
    assert read(save(CLEAN, name)) == ROWS


@pytest.mark.parametrize(("ending", "codec"), [("gz", gzip), ("bz2", bz2)])
def test_compressed(ending, codec, save, read):
    assert read(save(codec.compress(SAME["titles"].encode()), f"preds.csv.{ending}")) == ROWS


def test_quoted_fields_and_backslashes(save, read):
    text = 'y,s,id\n1,0.9,"a,b"\n0,0.8,"say ""hi"""\n1,0.7,"two\nlines, or, three"\n'
    text += '0,0.6,C:\\\n1,0.5,"D:\\"\n0,0.4,5" disk\n'
    ids = {"a,b", 'say "hi"', "two\nlines, or, three", "C:\\", "D:\\", '5" disk'}
    assert {row[0] for row in read(save(text))} == ids


@pytest.mark.parametrize(("seed", "breaks"), [(1, True), (2, False)])
def test_agrees_with_pythons_csv_module(seed, breaks, save, read, monkeypatch, session_setting):
    """Also where a large file is shared among tasks, which only one without inner line breaks may be."""
    monkeypatch.setattr(csv_files, "SPLIT_BYTES", 0)
    chance = random.Random(seed)
    pieces = ["a", "é", "活", ",", ";", '"', "\\", " ", "'", "#", *(["\n"] * breaks)]
    rows = [(f"<{''.join(chance.choices(pieces, k=6))}>", str(at % 2), f"0.{at}") for at in range(4000)]
    text = io.StringIO()
    csv.writer(text).writerows([("Title",), ("id", "y", "s"), *rows])
    # Rows with spare separators take the careful path, wherever they fall in Spark's buffers.
    content = text.getvalue().replace("7\r\n", "7,,\r\n")
    with session_setting("spark.sql.files.maxPartitionBytes", "30000"):
        assert read(save(content)) == sorted(rows, key=repr)


def test_large_file_is_shared_among_tasks(spark, save, monkeypatch, session_setting):
    monkeypatch.setattr(csv_files, "SPLIT_BYTES", 1000)
    path = save("id,y,s\n" + '"a",1,0.5\n' * 300)
    with session_setting("spark.sql.files.maxPartitionBytes", "2000"):
        frame = read_source(spark, Source(path=str(path)), ["y", "s"])
        assert frame.selectExpr("spark_partition_id()").distinct().count() == 2


def test_folder_with_different_layouts(save, read):
    save("Monday\nid,y,s\n007,1,0.9\n", "day/a.csv")
    save("S;extra;ID;Y\r\n0.2;x;NA;0\r\n", "day/b[1].csv")
    save(gzip.compress(b"Tuesday\nid,y,s\nc,,0.5\n"), "day/c.csv.gz")
    save("id,y,s\n", "day/d.csv")
    save("", "day/e.csv")
    save("", "day/_SUCCESS")
    folder = save("What these files are.", "day/README.txt").parent
    assert read(folder) == ROWS
    assert read(folder / "[ac].csv*") == [ROWS[0], ROWS[2]]


def test_many_files(save, read):
    for at in range(12):
        path = save(f"id,y,s\n{at},1,0\n" if at % 2 else f"s,y,id\n0,1,{at}\n", f"many/{at}.csv")
    assert set(read(path.parent)) == {(str(at), "1", "0") for at in range(12)}


def test_partitioned_folder(save, read):
    save("y,s\n1,0.9\n", "t/id=007/a.csv")
    save("s,y\n0.2,0\n", "t/id=NA/a.csv")
    folder = save("y,s\n,0.5\n", "t/id=c%2Fd/a.csv").parents[1]
    assert read(folder) == [*ROWS[:2], ("c/d", None, "0.5")]


@pytest.mark.parametrize(
    ("content", "options", "first"),
    [
        ("id,y,s\n€ é,1,0.9\n".encode("cp1252"), {"encoding": "windows-1252"}, "€ é"),
        ("id\ty\ts\r\n活\t1\t0.9\r\n".encode("utf-16"), {"encoding": "UTF-16"}, "活"),
        ("id,y,s,note\na,1,0.9,\ufffd\n", {"encoding": "UTF-8"}, "a"),
        ("id::y::s\na:b::1::0.9::\n", {"delimiter": "::", "header": "true", "inferSchema": "true"}, "a:b"),
        ('id,y,s\n"a\\",b",1,0.9\n', {"escape": "\\"}, 'a",b'),
        ('id,y,s\n"{\\"a\\":1,\\"b\\":2}",1,0.9\n', {}, '{"a":1,"b":2}'),
        ('id,y,s\n"a\\""b\\",1,0.9\n', {}, 'a\\"b\\'),
        ("id,y,s\n#a,0,0.1\n'b,c',1,0.9\n", {"comment": "#", "quote": "'"}, "b,c"),
        ('id,y,s\n"a\nb,0,0.1\nc",1,0.9\n', {"multiLine": "true"}, "a\nb,0,0.1\nc"),
    ],
)
def test_reader_options(content, options, first, save, read):
    assert read(save(content), options=options) == [(first, "1", "0.9")]


def test_no_header(save, read):
    path = save("a;1\nb;0\n")
    assert read(path, ["_c0", "_c1"], options={"header": "false"}) == [("a", "1"), ("b", "0")]


def test_names_are_data(spark, save):
    names = ["is churn", "model.v2", "a`b", "it's", "_ragged", "_cell_0", "_metadata", "s"]
    frame = read_source(spark, Source(path=str(save(",".join(names) + "\n1,2,3,4,5,6,7,8\n"))), names[:2])
    assert frame.first().asDict() == dict(zip(names, "12345678", strict=True))


@pytest.mark.parametrize(
    ("text", "lost"),
    [
        ("y,score\n1,0.9\n0,0.2\ny,p\n1,0.7\n", ("1", "0.9")),
        ("yes,0.9\ny,p\nno,0.7\n", ("yes", "0.9")),
        ("y,guess\ncat,dog\ny,p\nant,cat\n", ("cat", "dog")),
        ("y,guess\ncat,dog\nbee,cow\ny,p\nant,ant\n", ("cat", "dog")),
        ("id;truth;s\na;1;0,9\n\ny,p\n1,0.7\n", ("a;1;0", "9")),
        ("Churn model, January\nRows,2\nExported,2027-01-31\ny,p\n1,0.7\n0,0.1\n", None),
        ("Report 2027\n# 1,2\ny,p\ncat,dog\n", None),
    ],
)
def test_data_above_the_header_is_told_from_titles(text, lost):
    assert find_layout(text, {"y", "p"}, {}).lost_row == lost


@pytest.mark.parametrize(
    "rows", ["time,string\ntext,time", "first class,c\nd,m", "1,0.5\nclass,meta", "d,d\nc,m"]
)
def test_data_is_not_taken_for_oranges_header(rows):
    assert find_layout(f"y,p\n{rows}\n", {"y", "p"}, {}).above_data == {("y", "p")}


@pytest.mark.parametrize(
    ("text", "unsure"),
    [("p;w\n0,9;1.200", True), ("p;w\na;1.200", True), ("p;w\n0.9;1.200", False), ("p,w\na,1.200", False)],
)
def test_where_a_point_may_mark_thousands(text, unsure):
    assert (1 in find_layout(text, {"p", "w"}, {}).unsure_points) == unsure


MANY = "x,1,0.5\n" * 3000
REFUSED = {
    "Latin-1": ((CLEAN + MANY + "Zürich,1,0.3\n").encode("latin-1"), r"not UTF-8.*encoding.*Z.rich"),
    "Latin-1 in an idle column": ("y,s,id,n\n1,0.3,a,é\n".encode("latin-1"), "not UTF-8.*encoding"),
    "Latin-1 header": ("id,y,s,é\na,1,0.3,b\n".encode("latin-1"), "not UTF-8.*encoding"),
    "UTF-16": (CLEAN.encode("utf-16"), "not UTF-8.*encoding"),
    "extra field": (CLEAN + MANY + "d,1,0,45\n", r"more fields than its header, which has 3.*'d,1,0,45'"),
    "extra field in each row": ("id,y,s\na,1,0,9\nb,0,0,2\n", "more fields"),
    "extra field, far out": (CLEAN + "d,1,0.4,,,,,,,x\n", "more fields"),
    "extra field among trailing separators": ("id,y,s\na,1,0.9,\nb,0,0,2\n", "more fields"),
    "cut off": (CLEAN + "d,1", r"fewer fields.*'d,1'"),
    "open quote": (CLEAN + '"d,1,0.4\ne,0,0.1\n', "quote.* is never closed"),
    "open quote in the last row": (CLEAN + '"d,1,0.4\n', "quote.* is never closed"),
    "open quote in an idle last column": ('id,y,s,n\na,1,0.9,"x\nb,0,0.2,y', "quote.* is never closed"),
    "open quote before a quoted field": (CLEAN + '"d,1,0.4\n"e",0,0.1\n', "quote.* is never closed"),
    "two stray quotes": (CLEAN + '"d,1,0.4\ne,0,0.1\nf",0,0.1\n', "quote.* is never closed"),
    "renamed workbook": (b"PK\x03\x04\x14\x00", "workbook.*CSV"),
    "empty": ("\n \n", "no rows"),
    "column twice": ("id,y,s,S\na,1,0.9,0.1\n", "column 's' twice"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_refused_form(form, save, read):
    content, message = REFUSED[form]
    path = save(content, "my preds.csv")
    with pytest.raises(SparkEvalError, match=message) as raised:
        read(path)
    assert str(path) in str(raised.value)
    assert "\n" not in str(raised.value)


def test_only_multiline_true_vouches_for_a_row_inside_a_field(save, read):
    with pytest.raises(SparkEvalError, match="never closed"):
        read(save(REFUSED["two stray quotes"][0]), options={"multiLine": "false"})


def test_a_filter_hides_no_fault(save, read):
    with pytest.raises(SparkEvalError, match="never closed"):
        read(save('id,y,s\nb,1,0.5\na,"1,0.9\nb,0,0.2\n'), where="id = 'b'")


def test_fault_in_a_hidden_name_names_it(save, read):
    with pytest.raises(SparkEvalError, match=r"of \S*_preds.csv has more fields"):
        read(save(CLEAN + "d,1,0,45\n", "_preds.csv"))


def test_file_that_lacks_a_column_is_named(save, read):
    save(CLEAN, "t/a.csv")
    with pytest.raises(SparkEvalError, match=r"b\.csv lacks the column 'id'.*Did you mean 'ids'"):
        read(save("ids,y,s\na,1,0.9\n", "t/b.csv").parent)


def test_cut_off_gzip_is_named(save, read):
    whole = gzip.compress((CLEAN + "".join(f"{at},1,0.5\n" for at in range(90_000))).encode())
    with pytest.raises(SparkEvalError, match=r"preds\.csv\.gz is damaged"):
        read(save(whole[:-5000], "preds.csv.gz"))
