"""Faults in the input that only show while Spark reads it, reworded for the user.

They are told by their messages. Spark 3.5 wraps them in a failed job, with no class, state or parameters,
and the errors of the Parquet, ORC and CSV libraries have none in any version.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_eval.errors import SHOWN_CHARACTERS, SparkEvalError, listed

# Starts the other name under which `FileSystem.mount` shows Spark a file that it would skip.
MOUNT = "viewfs://spark-eval-"
QUOTE_FIX = (
    'Close the quote, and write a quote inside a quoted field as "". '
    r"""If the file writes it as \", set escape = '\' in `options`."""
)
JSON_FIX = (
    'Save one complete object per line, as UTF-8, as pandas does with to_json(orient="records", lines=True).'
)

_START, _VALUE, _END = "<spark_eval>", "<value>", "</spark_eval>"
_SCHEME = r"[a-z][a-z0-9+.-]*:/"
# Spark's versions differ in what follows the name, and in whether its spaces are escaped.
_FILE = rf"({_SCHEME}.*?)(?:; isDirectory|\.? +SQLSTATE|\. +[A-Z]| does not exist|\.?$)"
_UNREADABLE = re.compile(
    r"(?:while reading (?:\w+ )?file|read footer for file|be converted in file|Malformed ORC file):? "
    rf"(?:\w+\{{path=)?{_FILE}",
    re.MULTILINE,
)
_MISSING = re.compile(rf"FileNotFoundException: (?:File |No such file or directory: )?{_FILE}", re.MULTILINE)
_NOT_PARQUET = re.compile(rf"RuntimeException: ({_SCHEME}.*?) is not a Parquet file")
# Spark 3.5's Parquet library trips over any type that is younger than itself.
_UNKNOWN_TYPE = re.compile(
    r"(?:Illegal|Unsupported) Parquet type: ([\w (,)]*\))|NullPointerException.*\n.*getLogicalTypeAnnotation"
)
_BAD_QUOTE = re.compile(r"Unescaped quote character.*?line=(\d+)", re.DOTALL)
_BAD_JSON = re.compile(r"MALFORMED_RECORD_IN_PARSING|Malformed records are detected|INVALID_JSON_RECORD_TYPE")
_BAD_VALUE = re.compile(
    r"\[(?:CAST_INVALID_INPUT|CAST_OVERFLOW|(?:DIVIDE|REMAINDER)_BY_ZERO|ARITHMETIC_OVERFLOW|CANNOT_PARSE_TIMESTAMP"
    r"|INCONSISTENT_BEHAVIOR_CROSS_VERSION.PARSE_DATETIME_BY_NEW_PARSER|INVALID_ARRAY_INDEX\w*)\] "
    r"(?:You may get a different result.*\n)?(.*?)(?:\. |\.?$)",
    re.MULTILINE,
)


def shown(uri: str) -> str:
    """A file's name as the user knows it."""
    return unquote(re.sub(rf"file:(//)?(?=/)|{MOUNT}\w+/-", "", uri))


def refusal(*parts: str | Column, value: Column | None = None) -> Column:
    """An expression that stops the scan with a message, which quotes the start of `value` at its end."""
    quoted = () if value is None else (_VALUE, F.substring(value, 1, SHOWN_CHARACTERS))
    pieces = (_START, *parts, *quoted, _END)
    return F.raise_error(F.concat_ws("", *(F.lit(piece) for piece in pieces)))


@contextmanager
def explain_read_errors(source: str = "given as input") -> Iterator[None]:
    """Wrap Spark actions in this, and a fault of the input becomes a SparkEvalError.

    `source` stands in for the file's name where Spark does not give it, as 3.5 does not for some faults.
    """
    try:
        yield
    except SparkEvalError:
        raise
    except Exception as error:
        # Py4J, PySpark and Connect each have their own classes, but all of them quote the JVM's message.
        explanation = _explain(f"{type(error).__name__}: {error}", source)
        if explanation is None:
            raise
        raise SparkEvalError(explanation) from None


def _explain(message: str, source: str) -> str | None:
    # A printed query plan holds the marks too, but with commas between the pieces.
    if ours := re.search(f"{_START}(?!,)(.*?)(?:{_VALUE}(.*?))?{_END}", message, re.DOTALL):
        value = "" if ours[2] is None else f" It reads {listed([ours[2].strip()])}."
        return re.sub(rf"{_SCHEME}\S+", lambda uri: shown(uri[0]), ours[1]) + value
    if "UnicodeDecodeError: 'utf-8'" in message:
        return (
            f"A label, model or slice in {source} is not UTF-8 text. Decode it from its real encoding first."
        )
    named = _UNREADABLE.search(message) or _NOT_PARQUET.search(message) or _MISSING.search(message)
    file = shown(named[1]) if named else source
    if quote := _BAD_QUOTE.search(message):
        return (
            f"A quote is never closed in the file {file}, in or above line {int(quote[1]) + 1}. {QUOTE_FIX}"
        )
    if _BAD_JSON.search(message):
        return f"A line of the file {file} is not a JSON object{_reason(message)}. {JSON_FIX}"
    if unknown := _UNKNOWN_TYPE.search(message):
        return (
            f"This Spark cannot read a type in the file {file} ({unknown[1] or 'probably float16'}). Write "
            "the column with another type, such as float32 or timestamps in microseconds."
        )
    if "FILE_NOT_EXIST" in message or (named and _MISSING.search(message)):
        return f"The file {file} disappeared during the run. Run again when the input is no longer changing."
    if re.search("PARQUET_COLUMN_DATA_TYPE_MISMATCH|Parquet column cannot be converted", message):
        column = re.search(r"[Cc]olumn:? \[(.*?)\]", message)
        return (
            f"In the file {file}, the column {listed([column[1] if column else '?'])} has another type "
            "than in the other files. Write them all with one schema."
        )
    if named or re.search("Error reading from input|Unexpected end of input stream", message):
        return damaged(file, _reason(message))
    if bad := _BAD_VALUE.search(message):
        return (
            f"A row cannot be worked out: {_printable(bad[1])}. Correct the row, or allow for it in "
            "`where`, `value` or `date_format`; try_cast and try_divide give NULL instead of failing."
        )
    return None


def damaged(file: str, reason: str) -> str:
    return f"The file {file} is damaged or unreadable{reason}. Restore it, write it again, or delete it."


def _reason(message: str) -> str:
    """What the innermost exception says."""
    causes = re.findall(r"Caused by: [\w.$]+: (.+)", message)
    return f" ({_printable(shown(causes[-1]))})" if causes else ""


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text[:300])).rstrip(". ")
