"""The day of each row, whatever the column's type, and whatever the session's zone and locale."""

import re
from datetime import date
from typing import Literal

from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_eval.errors import SparkEvalError, listed
from spark_eval.text.columns import TEXT_TYPES, find_column, wrong_type
from spark_eval.text.partitions import partition_values

Order = Literal["day first", "month first", "unknown"]

SAMPLE_ROWS = 1000
_SECONDS_PER_DAY = 86_400
_PER_SECOND = {"epoch_seconds": 1, "epoch_millis": 10**3, "epoch_micros": 10**6, "epoch_nanos": 10**9}
_COUNTED = ("excel", *_PER_SECOND)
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
_ABOVE_12 = r"(?:1[3-9]|2\d|3[01])"
_TELLING = rf"^(?:{_ABOVE_12}[/-](?:0?\d|1[0-2])|(?:0?\d|1[0-2])[/-]{_ABOVE_12})[/-]\d{{4}}{_TIME}$"
_SLASHED = r"(\d\d?)[/-](\d\d?)[/-](\d{4})"
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
# Spark's pattern for each form with a month's name. Only text of that form may reach it: under one of the
# session's parser policies Spark reads '31 Jan 27' as the year 27, and under another it raises.
_NAMED = {rf"\d\d?[ -]?{_MONTH}[ ,-]*\d{{4}}": "d MMM yyyy", rf"{_MONTH} \d\d?,? \d{{4}}": "MMM d yyyy"}
# What the groups of each form in digits hold. Sorting them for a cast takes half as long as Spark's patterns.
_IN_DIGITS = {
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)": "ymd",
    r"(\d{4})(\d\d)(\d\d)(?:\.0+)?": "ymd",
    r"(\d\d?)\.(\d\d?)\.(\d{4})": "dmy",
}
_BY_ORDER: dict[Order, dict[str, str]] = {
    "day first": {_SLASHED: "dmy"},
    "month first": {_SLASHED: "mdy"},
    "unknown": {rf"(?=0?(?<same>\d\d?)[/-]0?\k<same>[/-]){_SLASHED}": "-dmy"},
}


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
        if date_format in _COUNTED:
            return _day_by_count(column, date_format, timezone)
        column = F.regexp_replace(column.cast("decimal(38,18)").cast("string"), r"\.0+$", "")
    elif not isinstance(kind, TEXT_TYPES):
        raise wrong_type(name, role, kind, "a date, a timestamp, text or a number such as 20270131")
    text = F.trim(column)
    if date_format and date_format in _COUNTED:
        return _day_by_count(_number(text), date_format, timezone)
    if date_format:
        return _day_by_pattern(frame, text, date_format, timezone)
    fix = "Set `date_format` to 'dd/MM/yyyy' or 'MM/dd/yyyy', or save the dates as 2027-01-31."
    order = find_order(frame, found.field.name, text, f"The {role} column {name!r}", fix)
    return day_of_text(text, order, timezone)


def looks_like_date(text: str) -> bool:
    forms = "|".join([*_IN_DIGITS, _SLASHED, *_NAMED])
    return re.fullmatch(f"(?:{forms}){_TIME}", text, re.IGNORECASE) is not None


def find_order(frame: DataFrame, name: str, text: Column, subject: str, fix: str) -> Order:
    """Whether the column's dates of the form 01/02/2027, if it has any, start with the day or the month."""
    values = partition_values(frame.inputFiles(), name)
    if not values:
        texts = frame.select(text.alias("text")).where(F.col("text").rlike(r"\d"))
        values = [row[0] for row in texts.head(SAMPLE_ROWS)]
        if len(values) == SAMPLE_ROWS and _by_order(values).keys() == {"unknown"}:
            # One day can fill the top of a file. The search stops at the first date that settles it.
            values += [row[0] for row in texts.where(F.col("text").rlike(_TELLING)).head(1)]
    orders = _by_order(values)
    unsure = orders.pop("unknown", [])
    if len(orders) > 1:
        examples = listed(texts[-1] for texts in orders.values())
        raise SparkEvalError(
            f"{subject} mixes dates that start with the day and with the month: {examples}. "
            "Save them all in one form, such as 2027-01-31."
        )
    if unsure and not orders:
        raise SparkEvalError(
            f"{subject} is ambiguous: {listed(unsure, 3)} may start with the day or with the month. {fix}"
        )
    return next(iter(orders), "unknown")


def _by_order(values: list[str]) -> dict[Order, list[str]]:
    """The dates whose order matters, by what they show of it."""
    orders: dict[Order, list[str]] = {}
    for value in dict.fromkeys(values):
        if (found := re.fullmatch(_SLASHED + _TIME, value)) and int(found[1]) != int(found[2]):
            order: Order = "day first" if int(found[1]) > 12 else "month first"
            orders.setdefault(order if re.match(_TELLING, value) else "unknown", []).append(value)
    return orders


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
    # The numbers, and the first three letters of the month.
    words = F.regexp_extract_all(text, F.lit(r"(?i)(\d+|(?<![a-z])[a-z]{3})"))
    fields = F.array_join(F.slice(words, 1, 3), " ")
    day = F.when(text.rlike(_ZONED), _day_of_instant(instant, timezone))
    for form, pattern in _NAMED.items():
        parsed = F.try_to_timestamp(fields, F.lit(pattern)).cast("date")
        day = day.when(text.rlike(f"(?i)^{form}{_TIME}$"), parsed)
    in_digits = _day_of_iso(_rewritten(text, _IN_DIGITS | _BY_ORDER[order]))
    return F.coalesce(in_digits, day, _day_of_any_epoch(_number(text), timezone))


def _rewritten(text: Column, forms: dict[str, str]) -> Column:
    """Year-month-day in one pass: the groups of the forms that do not match are empty."""
    parts = "".join(forms.values())
    fields = ["".join(f"${at}" for at, part in enumerate(parts, 1) if part == wanted) for wanted in "ymd"]
    return F.regexp_replace(text, rf"(?s)^(?:(?:{'|'.join(forms)}){_TIME}|.*)\z", "-".join(fields))


def _day_of_iso(text: Column) -> Column:
    # Spark 3.5 lacks the quicker way.
    return text.try_cast("date") if hasattr(Column, "try_cast") else F.try_to_timestamp(text).cast("date")


def _day_of_instant(instant: Column, timezone: str) -> Column:
    # A cast to DATE would use the session's zone.
    local = instant if timezone == "UTC" else F.from_utc_timestamp(instant, timezone)
    return F.date_from_unix_date(F.floor(F.unix_seconds(local) / _SECONDS_PER_DAY).cast("int"))


def _day_of_number(column: Column) -> Column:
    number = column.cast("int")
    year, month, day = (number / 10_000).cast("int"), (number / 100).cast("int") % 100, number % 100
    # make_date raises on 30 February under ANSI, so count on from the first of the month.
    found = F.date_add(F.make_date(year, month, F.lit(1)), day - 1)
    plausible = column.between(1000_01_01, 9999_12_31) & (column % 1 == 0)
    return F.when(plausible, F.when(month.between(1, 12), F.when(F.dayofmonth(found) == day, found)))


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
            f"counted, choose from {listed(_COUNTED)}."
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
