"""SQL over a CSV file sees numbers, booleans and dates, although the file holds only text."""

import pyarrow as pa
import pytest

from spark_eval import SparkEvalError
from spark_eval.text.numbers import read_numbers

TABLE = """id;margin;cost;Got Offer;flag;zip;day;never
a;0,5;9;TRUE;1;007;31.01.2027;
b;10;9,5;no;0;7;01.02.2027;NA
c;NA;1.200,5;;;K1A;02.02.2027;
"""


@pytest.mark.usefixtures("either_ansi")
@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("margin > 0", "ab"),
        ("MARGIN > cost OR margin IS NULL", "bc"),
        ("`got offer` IS NOT TRUE AND never IS NOT TRUE", "bc"),
        ("`Got Offer` = 0 OR (flag AND zip = '007')", "ab"),
        ("day >= '2027-02-01' AND zip NOT LIKE 'K%' -- don't mind cost", "b"),
    ],
)
def test_where(where, ids, save, read):
    assert read(save(TABLE), ["id"], where=where) == [(one,) for one in ids]


@pytest.mark.usefixtures("either_ansi")
def test_value_expressions(save, read):
    select = ["margin * 2 - cost", "if(`got offer`, 1, 0)", "flag + 1"]
    assert read(save(TABLE), ["id"], select=select) == [(-8.0, 1, 2.0), (10.5, 0, 1.0), (None, 0, None)]


def test_slices_stay_text(save, read):
    path = save("store,rate\n007,0.50\n010,0.25\n011,0\n")
    found = read(
        path, ["store"], where="store > 7 AND rate > 0", select=["store", "rate"], text=["store", "rate"]
    )
    assert found == [("010", "0.25")]
    with pytest.raises(SparkEvalError, match=r"CAST\(`rate` AS DOUBLE\)"):
        read(path, ["store"], select=["1 - rate"], text=["rate"])


def test_numbers_are_read_as_scores_are(save, read):
    texts = [
        "0.45",
        "0,45",
        "70.1%",
        "45 %",
        "4.5E-1",
        "1,234.5",
        "1.234,5",
        "\N{MINUS SIGN}3",
        "+.5",
        "-inf",
        *[f"1{mark}250,5" for mark in " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"],
        "-1'250'000.5",
    ]
    path = save("id;x\n" + "".join(f"{at:02};{text}\n" for at, text in enumerate(texts)))
    expected = [0.45, 0.45, 0.701, 0.45, 0.45, 1234.5, 1234.5, -3, 0.5, float("-inf")]
    expected += [1250.5, 1250.5, 1250.5, -1_250_000.5]
    assert [row[1] for row in read(path, ["id"], select=["id", "x"], text=["id"])] == expected
    assert list(read_numbers(pa.array(texts)).values) == expected


def test_asking_for_null_parses_nothing(save, read):
    assert read(save("id,code\na,1\nb,2\nc,K1A\nd,NA\n"), ["id"], where="code IS NULL") == [("d",)]


def test_json_numbers_among_text(save, read):
    path = save('{"id": "a", "x": 0.5}\n{"id": "b", "x": "n/a"}\n{"id": "c", "x": "0"}\n', "preds.jsonl")
    assert read(path, ["id"], where="x > 0") == [("a",)]


def test_sql_never_meets_the_header(save, read, session_setting):
    where = "to_date(d, 'd/M/yyyy') < '2027-01-15' OR to_date(d, 'd/M/yyyy') > '2027-02-15'"
    with session_setting("spark.sql.ansi.enabled", "true"):
        assert read(save("id,d\na,2/1/2027\nb,1/2/2027\n"), ["id"], where=where) == [("a",)]


def test_long_ids_keep_their_digits(save, read):
    path = save("id,y\n9007199254740992,0\n9007199254740993,1\n")
    assert read(path, ["y"], where="id = 9007199254740993") == [("1",)]


def test_type_is_found_below_empty_cells(save, read):
    path = save("id,a,b\n" + "x,,\n" * 1500 + "y,10,9\n")
    assert read(path, ["id"], where="a > b") == [("y",)]


@pytest.mark.parametrize(
    ("content", "where", "message"),
    [
        ("id;x\n" + "a;1\n" * 1500 + "b;about 5\n", "x > 0", "column 'x' to be a number.*'about 5'"),
        ("id;x\na;2.5\nb;1,234\n", "x > 0", "thousands separator.*'1,234'"),
        ("id;x\na;1\n", "x <> 'NA' AND x > 0", "both as text and as a number"),
        ("id;x\na;01/02/2027\n", "x > '2027-01-15'", r"ambiguous.*to_date\(`x`"),
        ("id;x\na;2027-01-31 10:00\nb;2027-02-01\nc;9:30\n", "x > '2027-01-15'", "cannot compare '9:30'"),
        ("id;x\na;1\n", "x >", "`where` is not a valid SQL condition.*Syntax error"),
        ("id;region\na;b\n", "regoin = 'b'", "`where` is not a valid.*regoin.*region"),
        ("id;x\na;b\n", "length(x)", "`where` is not a valid"),
    ],
    ids=range(8),
)
def test_refusals(content, where, message, save, read):
    with pytest.raises(SparkEvalError, match=message) as raised:
        read(save(content), ["id"], where=where)
    assert "\n" not in str(raised.value)


def test_a_row_that_sql_cannot_work_out(save, read, session_setting):
    with session_setting("spark.sql.ansi.enabled", "true"), pytest.raises(SparkEvalError, match="by zero"):
        read(save("id,x\na,0\n"), ["id"], where="1 / x > 0")
