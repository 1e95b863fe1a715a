"""The day of each row, whatever the column's type, and whatever the session's zone and locale."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Literal

from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_eval.errors import SparkEvalError, listed
from spark_eval.text.columns import TEXT_TYPES, find_column
from spark_eval.text.partitions import partition_values

Order = Literal["day first", "month first", "unknown"]

SAMPLE_ROWS = 1000
_SECONDS_PER_DAY = 86_400
_PER_SECOND = {"epoch_seconds": 1, "epoch_millis": 10**3, "epoch_micros": 10**6, "epoch_nanos": 10**9}
_LAST_SECOND = 253_402_214_400  # 9999-12-31
_EXCEL_DAYS = (61, 2_958_465)  # from March 1900, before which Excel counts a day that never was
DATE_FORMAT_FIX = (
    "Set `date_format` to a pattern such as 'dd/MM/yy', to 'excel' for a spreadsheet's serial numbers, "
    "or to 'epoch_seconds' or 'epoch_millis'"
)

# Every pattern here means the same to Java and to Python.
_SECONDS = r"(?::[0-6]\d(?:[.,]\d+)?)?"
_TIME = rf"(?:(?:T|,? +)(?:[01]?\d|2[0-3]):[0-5]\d{_SECONDS}(?: ?[AaPp][Mm])?)?"
_ZONED = rf"^(\d{{4}}-\d\d-\d\d)[T ](\d\d:\d\d){_SECONDS} ?(Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)$"
_EITHER_ORDER = rf"^(\d\d?)[/-](\d\d?)[/-]\d{{4}}{_TIME}$"
_ABOVE_12 = r"(?:1[3-9]|2\d|3[01])"
_TELLING = rf"^(?:{_ABOVE_12}[/-](?:0?\d|1[0-2])|(?:0?\d|1[0-2])[/-]{_ABOVE_12})[/-]\d{{4}}{_TIME}$"
_MONTH_NAMES = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_MONTHS = ",".join(name[:3] for name in _MONTH_NAMES.split("|"))
_MONTH = rf"(?=([a-z]{{3}}))(?:{_MONTH_NAMES})\.?"
_NAMED = rf"(\d\d?)[ -]?{_MONTH}[ ,-]*(\d{{4}})|{_MONTH} (\d\d?),? (\d{{4}})"

# A shape is a pattern with three groups, and what they hold.
_Shape = tuple[str, str]
_CERTAIN: list[_Shape] = [
    (r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", "ymd"),
    (r"(\d{4})(\d\d)(\d\d)(?:\.0+)?", "ymd"),
    (r"(\d\d?)\.(\d\d?)\.(\d{4})", "dmy"),
]
_SLASHED = r"(\d\d?)[/-](\d\d?)[/-](\d{4})"
_BY_ORDER: dict[Order, list[_Shape]] = {
    "day first": [(_SLASHED, "dmy")],
    "month first": [(_SLASHED, "mdy")],
    "unknown": [(rf"(?=0?(?<same>\d\d?)[/-]0?\k<same>[/-]){_SLASHED}", "-dmy")],
}
_ANY_SHAPE = "|".join([*(pattern for pattern, _ in _CERTAIN), _SLASHED, _NAMED])


def day_column(
    frame: DataFrame, name: str, *, timezone: str = "UTC", date_format: str | None = None, role: str = "date"
) -> Column:
    """A DATE that is NULL where the value is unreadable. A filter on it prunes partitions."""
    found = find_column(frame, name, role)
    column, kind = found.column, found.type
    if isinstance(kind, T.DateType):
        return column
    if isinstance(kind, T.TimestampNTZType | T.NullType):
        return column.cast("date")
    if isinstance(kind, T.TimestampType):
        return _day_of_instant(column, timezone)
    if isinstance(kind, T.IntegralType | T.DoubleType | T.DecimalType):
        if not date_format:
            return F.coalesce(_day_of_number(column), _day_of_any_epoch(column, timezone))
        if date_format in ("excel", *_PER_SECOND):
            return _day_by_count(column, date_format, timezone)
        column = F.regexp_replace(column.cast("decimal(38,18)").cast("string"), r"\.0+$", "")
    elif not isinstance(kind, TEXT_TYPES):
        raise SparkEvalError(
            f"The {role} column {name!r} has type {kind.simpleString()[:80]}. It must be a date, a "
            "timestamp, text or a number such as 20270131: name another column, or cast this one."
        )
    text = F.trim(column)
    if date_format and date_format in ("excel", *_PER_SECOND):
        return _day_by_count(_number(text), date_format, timezone)
    if date_format:
        return _day_by_pattern(frame, text, date_format, timezone)
    fix = "Set `date_format` to 'dd/MM/yyyy' or 'MM/dd/yyyy', or save the dates as 2027-01-31."
    order = find_order(frame, found.field.name, text, f"The {role} column {name!r}", fix)
    return day_of_text(text, order, timezone)


def looks_like_date(text: str) -> bool:
    return re.fullmatch(f"(?:{_ANY_SHAPE}){_TIME}", text, re.IGNORECASE) is not None


def find_order(frame: DataFrame, name: str, text: Column, subject: str, fix: str) -> Order:
    """Whether the column's dates of the form 01/02/2027, if it has any, start with the day or the month."""
    values = partition_values(frame.inputFiles(), name)
    if not values:
        texts = frame.select(text.alias("text")).where(F.col("text").rlike(r"\d"))
        values = [row[0] for row in texts.head(SAMPLE_ROWS)]
        if len(values) == SAMPLE_ROWS and _pairs(values) and not _telling(values):
            # One day can fill the top of a file. The search stops at the first date that settles it.
            values += [row[0] for row in texts.where(F.col("text").rlike(_TELLING)).head(1)]
    orders = _telling(values)
    if len(orders) > 1:
        raise SparkEvalError(
            f"{subject} mixes dates that start with the day and with the month: {listed(orders.values())}. "
            "Save them all in one form, such as 2027-01-31."
        )
    unsure = [value for value, (first, second) in _pairs(values).items() if first != second]
    if unsure and not orders:
        raise SparkEvalError(
            f"{subject} is ambiguous: {listed(unsure, 3)} may start with the day or with the month. {fix}"
        )
    return next(iter(orders), "unknown")


def _pairs(values: Sequence[str]) -> dict[str, tuple[int, int]]:
    matches = (re.match(_EITHER_ORDER, value) for value in values)
    return {match[0]: (int(match[1]), int(match[2])) for match in matches if match}


def _telling(values: Sequence[str]) -> dict[Order, str]:
    pairs = _pairs([value for value in values if re.match(_TELLING, value)])
    return {"day first" if first > second else "month first": text for text, (first, second) in pairs.items()}


def day_of_text(text: Column, order: Order, timezone: str = "UTC") -> Column:
    """Text without a zone names its day itself. Text with a zone is an instant."""
    is_iso = (F.octet_length(text) == len("2027-01-31")) & (F.substring(text, 5, 1) == "-")
    # Inside a lambda, the rarer forms stay out of Spark's generated code. With them in it, the JVM
    # finds the method too long to compile, and every row takes several times as long.
    other = F.transform(F.array(text), lambda value: _day_of_any_form(value, order, timezone))[0]
    return F.when(is_iso, _day_of_iso(text)).otherwise(other)


def _day_of_any_form(text: Column, order: Order, timezone: str) -> Column:
    zoned = F.regexp_replace(text, _ZONED, "$1 $2:00$3")
    # Unlike a cast, try_to_timestamp never raises; but the session decides which type it returns.
    instant = F.when(F.try_to_timestamp(zoned).isNotNull(), zoned.cast("timestamp"))
    named = f"(?i)^(?:{_NAMED}){_TIME}$"
    year, month, day = (F.regexp_replace(text, named, groups) for groups in ("$3$6-", "$2$4", "-$1$5"))
    from_names = F.concat(year, F.find_in_set(F.lower(month), F.lit(_MONTHS)).cast("string"), day)
    return F.coalesce(
        _day_of_iso(_rewritten(text, _CERTAIN + _BY_ORDER[order])),
        F.when(text.rlike(_ZONED), _day_of_instant(instant, timezone)),
        F.when(text.rlike(named), _day_of_iso(from_names)),
        _day_of_any_epoch(_number(text), timezone),
    )


def _day_of_iso(text: Column) -> Column:
    # Spark 3.5 lacks the quicker way.
    return text.try_cast("date") if hasattr(Column, "try_cast") else F.try_to_timestamp(text).cast("date")


def _rewritten(text: Column, shapes: list[_Shape]) -> Column:
    """Year-month-day in one pass: the groups of the shapes that do not match are empty."""
    parts = "".join(held for _, held in shapes)
    fields = ["".join(f"${at}" for at, part in enumerate(parts, 1) if part == wanted) for wanted in "ymd"]
    any_shape = "|".join(pattern for pattern, _ in shapes)
    return F.regexp_replace(text, rf"(?s)^(?:(?:{any_shape}){_TIME}|.*)\z", "-".join(fields))


def _day_of_instant(instant: Column, timezone: str) -> Column:
    # A cast to DATE would use the session's zone.
    local = instant if timezone == "UTC" else F.from_utc_timestamp(instant, timezone)
    return F.date_from_unix_date(F.floor(F.unix_seconds(local) / _SECONDS_PER_DAY).cast("int"))


def _day_of_number(column: Column) -> Column:
    number = column.cast("int")
    year, month, day = (number / 10_000).cast("int"), (number / 100).cast("int") % 100, number % 100
    # make_date raises on 30 February under ANSI, so count on from the first of the month.
    date = F.date_add(F.make_date(year, month, F.lit(1)), day - 1)
    plausible = column.between(1000_01_01, 9999_12_31) & (column % 1 == 0)
    return F.when(plausible, F.when(month.between(1, 12), F.when(F.dayofmonth(date) == day, date)))


def _number(text: Column) -> Column:
    is_number = text.rlike(r"^-?\d{1,19}(?:[.,]\d+)?\z")
    return F.when(is_number, F.translate(text, ",", ".").cast("decimal(38,18)"))


def _day_of_any_epoch(number: Column, timezone: str) -> Column:
    """From September 2001 on, the size tells the unit. Seconds end in 2033, short of yyyyMMddHH."""
    spans = {
        unit: (10**9 * size, (2 if size == 1 else 9) * 10**9 * size) for unit, size in _PER_SECOND.items()
    }
    seconds = [F.when(number.between(*span), _seconds(number, unit)) for unit, span in spans.items()]
    return _day_of_instant(F.timestamp_seconds(F.coalesce(*seconds)), timezone)


def _day_by_count(number: Column, unit: str, timezone: str) -> Column:
    if unit == "excel":
        days = F.when(number.between(*_EXCEL_DAYS), F.floor(number).cast("int"))
        return F.date_add(F.lit(date(1899, 12, 30)), days)
    is_real = (number / _PER_SECOND[unit]).between(0, _LAST_SECOND)
    return _day_of_instant(F.timestamp_seconds(F.when(is_real, _seconds(number, unit))), timezone)


def _seconds(number: Column, unit: str) -> Column:
    # With `/`, the last nanosecond of a day would round up to the next day.
    return F.call_function("div", F.floor(number), F.lit(_PER_SECOND[unit]))


def _day_by_pattern(frame: DataFrame, text: Column, date_format: str, timezone: str) -> Column:
    letters = set(re.sub("'[^']*'", "", date_format))
    # Spark takes dd/mm/yyyy without complaint, and reads the month as minutes.
    is_complete = "y" in letters and bool(letters & set("ML")) != ("D" in letters) and "%" not in letters
    # Spark's dd needs two digits, while its d takes one or two.
    pattern = F.lit(re.sub(r"(?<![A-Za-z])(d|M|H|h)\1(?![A-Za-z])", r"\1", date_format))
    if not is_complete or not _is_valid(frame, pattern):
        raise SparkEvalError(
            f"`date_format` {date_format!r} is not a pattern for dates. Write yyyy for the year, MM for "
            "the month, dd for the day and HH:mm:ss for a time, as in 'dd/MM/yyyy'. For dates that are "
            f"counted, choose from {listed(['excel', *_PER_SECOND])}."
        )
    if not letters & set("HhKk"):
        text = F.regexp_replace(text, f"{_TIME}$", "")
    parsed = F.try_to_timestamp(text, pattern)
    if letters & set("VzOXxZ"):
        return F.when(parsed.isNotNull(), _day_of_instant(F.to_timestamp_ltz(text, pattern), timezone))
    return parsed.cast("date")


def _is_valid(frame: DataFrame, pattern: Column) -> bool:
    try:
        frame.sparkSession.sql("VALUES ('')").select(F.try_to_timestamp("col1", pattern)).collect()
    except PySparkException:
        return False
    return True
