from datetime import date, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from spark_eval import SparkEvalError
from spark_eval.lake.locations import Source
from spark_eval.lake.read.source import read_source
from spark_eval.text.dates import SAMPLE_ROWS, day_column

JAN_31, FEB_1, FEB_2 = date(2027, 1, 31), date(2027, 2, 1), date(2027, 2, 2)


@pytest.fixture(
    params=[("Pacific/Kiritimati", "true"), ("America/Los_Angeles", "false")], ids=["east", "west"]
)
def any_session(request, session_setting):
    zone, ansi = request.param
    with session_setting("spark.sql.session.timeZone", zone), session_setting("spark.sql.ansi.enabled", ansi):
        yield


@pytest.fixture
def days(spark):
    def days(values, kind="string", **options):
        frame = spark.range(1).select(F.explode(F.lit(list(values))).alias("v"))
        frame = frame.select(F.col("v").cast(kind).alias("a.b` c"))
        return [row[0] for row in frame.select(day_column(frame, "a.b` c", **options)).collect()]

    return days


TEXTS = {
    JAN_31: [
        *["2027-01-31", " 2027-1-31 ", "2027/01/31", "2027.01.31", "20270131", "20270131.0", "31.01.2027"],
        *["31 Jan 2027", "31-JAN-2027", "31JAN2027", "31 January 2027", "Jan 31, 2027", "31.1.2027 23:59"],
        *[
            "2027-01-31T23:59:59.999999",
            "2027-01-31 00:00",
            "2027-01-31T23:30:00Z",
            "2027-01-31 23:30:00 UTC",
        ],
        *["2027-02-01T00:30+01:00", "2027-02-01 08:59:59.5+09", "2027-01-30T19:00:00-0500"],
    ],
    FEB_1: ["01.02.2027", "1 feb 2027", "2027-01-31T23:30:00-01:00"],
    FEB_2: ["02/02/2027", "2/02/2027"],
    None: [
        *["", "NA", "2027", "2027-01", "2027-02-30", "20271301", "31 Feb 2027", "1 Mayhem 2027", "46418"],
        *["31 Jan 27", "31 Jan 2027 or so"],
        *["2027-01-31 junk", "2027-1 -31", "31/01/27", "2027-01-31 25:00", "2027-02-30T00:00:00Z", "12:30"],
        *["2027-01-31\n2027-02-01", "today", "01.31.2027"],
    ],
}


@pytest.mark.usefixtures("any_session")
@pytest.mark.parametrize("policy", ["CORRECTED", "EXCEPTION", "LEGACY"])
def test_text(policy, days, session_setting):
    expected = {text: day for day, texts in TEXTS.items() for text in texts}
    with session_setting("spark.sql.legacy.timeParserPolicy", policy):
        assert dict(zip(expected, days(expected), strict=True)) == expected


def test_every_months_name(days):
    firsts = [date(2027, month, 1) for month in range(1, 13)]
    texts = [f"{day:{form}}" for form in ("%d %b %Y", "%B %d, %Y") for day in firsts]
    assert days([*texts, "1 Sept. 2027 10:00"]) == [*firsts, *firsts, date(2027, 9, 1)]


@pytest.mark.usefixtures("any_session")
def test_instants_fall_on_the_day_of_the_configured_zone(days):
    instants = ["2027-01-31T14:59:59.9Z", "2027-01-31T15:00:00Z", "1969-12-31T23:59:59.5Z"]
    assert days(instants, "timestamp") == [JAN_31, JAN_31, date(1969, 12, 31)]
    for kind in ("timestamp", "string"):
        assert days(instants, kind, timezone="Asia/Tokyo") == [JAN_31, FEB_1, date(1970, 1, 1)]
    summer = ["2027-07-01T03:59:00Z", "2027-07-01T04:00:00Z"]
    assert days(summer, "timestamp", timezone="America/New_York") == [date(2027, 6, 30), date(2027, 7, 1)]


@pytest.mark.usefixtures("any_session")
@pytest.mark.parametrize("kind", ["timestamp_ntz", "date", "string"])
def test_wall_clock_times_keep_their_day(kind, days):
    assert days(["2027-01-31 00:00:00", "2027-01-31 23:59:59"], kind, timezone="Asia/Tokyo") == [JAN_31] * 2


@pytest.mark.usefixtures("any_session")
def test_numbers(days):
    wrong = ["20270230", "20270229", "20271301", "20270100", "20270001", "0", "-1", "46418", "9" * 18]
    assert days(["20270131", "20280229", *wrong], "long") == [JAN_31, date(2028, 2, 29), *[None] * 9]
    assert days(["20270131", "20270131.5", "NaN", "1e300"], "double") == [JAN_31, None, None, None]
    assert days(["20270131"], "decimal(8,0)") == [JAN_31]


@pytest.mark.usefixtures("any_session")
def test_counted_dates(days):
    midnight = 1_801_440_000  # the start of 1 February 2027
    counts = [str(midnight * 1000**power - 1) for power in range(4)]
    for kind in ("long", "string"):
        assert days([*counts, "2027013123", "202701312359"], kind) == [JAN_31] * 4 + [None] * 2
    assert days([counts[1]], "double", timezone="Asia/Tokyo") == [FEB_1]
    assert days(["86400", "-1", counts[3]], "long", date_format="epoch_seconds") == [
        date(1970, 1, 2),
        None,
        None,
    ]
    assert days(["46418", "46418,99", "60", "9" * 19, "x"], date_format="excel") == [JAN_31] * 2 + [None] * 3


def test_one_telling_date_settles_the_order(spark, days):
    assert days(["01/02/2027", "31/01/2027", "2-2-2027"]) == [FEB_1, JAN_31, FEB_2]
    assert days(["2/1/2027 1:30 PM", "1/31/2027 11:30 PM"]) == [FEB_1, JAN_31]
    late = spark.range(3 * SAMPLE_ROWS).selectExpr("if(id = 2900, '31/01/2027', '01/02/2027') AS d")
    assert late.select(day_column(late, "d")).first()[0] == FEB_1


@pytest.mark.parametrize(
    ("values", "kind", "message"),
    [
        (["01/02/2027", "03/03/2027"], "string", "ambiguous: '01/02/2027'.*`date_format`"),
        (["31/01/2027", "01/31/2027"], "string", "mixes dates"),
        (["true"], "boolean", "has type boolean"),
        (["20270131"], "float", "has type float"),
    ],
)
def test_refusals(values, kind, message, days):
    with pytest.raises(SparkEvalError, match=message):
        days(values, kind)


@pytest.mark.usefixtures("any_session")
def test_date_format(days):
    texts = ["01/02/2027", "1/2/2027", "01/02/2027 23:59", "01/13/2027", "soon"]
    assert days(texts, date_format="dd/MM/yyyy") == [FEB_1, FEB_1, FEB_1, None, None]
    assert days(["1/31/27"], date_format="MM/dd/yy") == [JAN_31]
    assert days(["31012027"], "int", date_format="ddMMyyyy") == [JAN_31]
    assert days(["01/02/2027 00:30 +0100", "x"], date_format="dd/MM/yyyy HH:mm Z") == [JAN_31, None]


@pytest.mark.parametrize("pattern", ["dd/mm/yyyy", "DD/MM/yyyy", "dd/MM/YYYY", "%d/%m/%y %M", "dd/MM/yyyy b"])
def test_bad_date_format(pattern, days):
    with pytest.raises(SparkEvalError, match="is not a pattern for dates"):
        days(["01/02/2027"], date_format=pattern)


@pytest.mark.parametrize(
    ("spelling", "ending"),
    [
        ("%Y-%m-%d", "parquet"),
        ("%Y%m%d", "parquet"),
        ("%Y-%m-%d 23%%3A30%%3A00", "parquet"),
        ("%d%%2F%m%%2F%Y", "parquet"),
        ("%Y-%m-%d", "csv"),
    ],
)
def test_one_day_reads_only_its_own_partition(spelling, ending, spark, save, tmp_path, session_setting):
    """The other days' files would fail if they were read, be it only to find the order of day and month."""
    wanted = FEB_1 if "%d%%" in spelling else JAN_31  # first by name, since Spark takes the schema from it
    for day in (JAN_31 + timedelta(offset) for offset in range(3)):
        path = save("y,s\n1,0.5\n" if day == wanted else "y,s\n1,0,5\n", f"t/d={day:{spelling}}/a.{ending}")
        if day == wanted and ending == "parquet":
            pq.write_table(pa.table({"y": [1], "s": [0.5]}), path)
    with session_setting("spark.sql.session.timeZone", "America/Los_Angeles"):
        frame = read_source(spark, Source(path=str(tmp_path / "t")), ["y", "s", "d"])
        day = day_column(frame, "d")
        assert [row[0] for row in frame.where(day.isin(wanted) | day.isNull()).select(day).collect()] == [
            wanted
        ]


@pytest.mark.parametrize("kind", ["TIMESTAMP", "TIMESTAMP_NTZ", "STRING"])
def test_catalog_partitions_are_pruned(kind, spark, save, tmp_path):
    pq.write_table(pa.table({"y": [1]}), save("", "t/d=2027-01-31 12%3A00%3A00/a.parquet"))
    save("damaged", "t/d=2027-01-20 12%3A00%3A00/a.parquet")
    folder = tmp_path / "t"
    spark.sql(
        f"CREATE TABLE inputs_days (y LONG, d {kind}) USING parquet PARTITIONED BY (d) LOCATION '{folder}'"
    )
    try:
        spark.catalog.recoverPartitions("inputs_days")
        frame = read_source(spark, Source(table="inputs_days"), ["y", "d"])
        day = day_column(frame, "d")
        assert [row.y for row in frame.where((day > date(2027, 1, 25)) | day.isNull()).collect()] == [1]
    finally:
        spark.sql("DROP TABLE inputs_days")


def test_where_keeps_csv_partitions_pruned(save, read):
    save("y,s\n1,0,5\n", "t/d=20270130/a.csv")
    folder = save("y,s\n1,0.5\n0,0.1\n", "t/d=20270131/a.csv").parents[1]
    assert read(folder, ["y", "s"], where="y = '1' AND d >= '2027-01-31'") == [("1", "0.5")]
