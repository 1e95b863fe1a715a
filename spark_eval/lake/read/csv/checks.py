"""Tell a CSV file's rows from its titles, header and blank lines, and stop at any row that is misread.

The tests run inside the one scan of the file. An ordinary row passes a cheap one and skips the rest.
"""

import re
from collections.abc import Mapping, Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_eval.lake.read.csv.layout import ENCODING_FIX, UNDECODED, Layout
from spark_eval.read_errors import QUOTE_FIX, refusal
from spark_eval.text.numbers import NUMBER_FIX, ambiguous_with, looks_like_number

RAGGED = "_ragged"  # the raw text of a row whose number of fields is not the layout's width
TABLES_FIX = "Save each table as a file of its own, with its header on top."
_DECORATION = '[\\x00-\\x20"\ufeff]'


def cell(position: int) -> str:
    return f"_cell_{position}"


def is_row(layout: Layout, files: Sequence[str], used: Sequence[int], options: Mapping[str, str]) -> Column:
    """A filter for the data rows. `used` are the positions of the columns that the evaluation needs."""
    cells = range(layout.width)
    # Once the encoding is vouched for, a replacement character in an idle column is just a character.
    garbled = _holds(used if "encoding" in options else cells, UNDECODED)
    ordinary = F.col(RAGGED).isNull() & _is_plainly_data(layout, used) & ~garbled
    if layout.line_end:
        ordinary &= ~_holds(cells, layout.line_end)
    if len(layout.names) < layout.width:
        ordinary &= ~_spills(layout)
    # Spark copies the file's name into every row, so ask for it only where it is not known.
    file = files[0] if len(files) == 1 else F.col("_metadata.file_path")
    # Inside a lambda, the careful tests stay out of Spark's generated code. With them in it, the JVM
    # finds the method too long to compile, and every row takes several times as long.
    lines = F.array(_joined(cells, "chr(31)"))
    careful = F.exists(lines, lambda line: _examine(line, garbled, file, layout, used, options))
    return F.when(ordinary, True).otherwise(careful)


def _examine(
    line: Column,
    garbled: Column,
    file: str | Column,
    layout: Layout,
    used: Sequence[int],
    options: Mapping[str, str],
) -> Column:
    raw = F.col(RAGGED)
    field, separator = _field_pattern(layout.separator, options), re.escape(layout.separator)
    fields = rf"\A\s*?{field}(?:{separator}{field})"
    too_short = ~raw.rlike(f"{fields}{{{layout.named - 1}}}")
    too_long = _spills(layout) | ~raw.rlike(rf"{fields}{{0,{len(layout.names) - 1}}}(?:{separator}|\s)*+\z")
    # An open quote runs to the end of the file, taking the later rows into one field.
    swallows = too_short & line.rlike(r"[\r\n]")
    if "multiline" not in options:
        swallows |= line.rlike(_row_pattern(layout))
    bare = F.regexp_replace(line, _DECORATION, "")
    is_blank = (bare == "") & ~too_long.eqNullSafe(True)
    above_data = {re.sub(_DECORATION, "", "".join(row[: layout.width])) for row in layout.above_data}
    needed = F.array(*(F.lit(layout.names[position]) for position in used)).cast("array<string>")
    is_other_header = F.lit(len(used) > 1) & (F.size(F.array_except(needed, F.split(line, "\x1f"))) == 0)

    def refuse(fault: str) -> Column:
        text = F.coalesce(raw, F.translate(line, "\x1f", layout.separator[0]))
        return refusal("A row of ", file, f" {fault}", value=text)

    header = f"its header, which has {layout.named}."
    quote_them = f"Put quotes around values that hold the separator {layout.separator!r}, or name the column."
    complete_it = "Complete the row or delete it, and check that the file was not cut off."
    return (
        F.when(swallows, refuse(f"has a quote that is never closed. {QUOTE_FIX}"))
        .when(bare.isin(*above_data - {""}) | is_blank, False)
        .when(is_other_header, refuse(f"is a second header, with other columns. {TABLES_FIX}"))
        .when(garbled, refuse(f"is not {options.get('encoding', 'UTF-8')} text. {ENCODING_FIX}"))
        .when(too_long, refuse(f"has more fields than {header} {quote_them}"))
        .when(too_short, refuse(f"has fewer fields than {header} {complete_it}"))
        .otherwise(True)
    )


def _joined(positions: Sequence[int], between: str) -> Column:
    return F.expr(f"concat_ws({', '.join([between, *map(cell, positions)])})")


def _holds(positions: Sequence[int], text: str) -> Column:
    tests = [f"contains({cell(position)}, string(X'{text.encode().hex()}'))" for position in positions]
    return F.expr(f"(true IN ({', '.join(['false', *tests])})) IS TRUE")


def _spills(layout: Layout) -> Column:
    """Whether something stands after the trailing separator that the rows have and the header lacks."""
    return F.trim(_joined(range(len(layout.names), layout.width), "''")) != ""


def _is_plainly_data(layout: Layout, used: Sequence[int]) -> Column:
    """One filled cell that no title or header has there. Not the first, which a byte-order mark can spoil."""
    position = max([*used, 1])
    if position >= layout.width:
        return F.lit(False)
    above = {row[position].strip() for row in layout.above_data if position < len(row)}
    return ~F.trim(cell(position)).isin("", *above, *layout.names)


def unless_ambiguous(text: Column, name: str) -> Column:
    """For a column of numbers in a file with decimal commas."""
    fault = refusal(
        f"The column {name!r} holds a number that may be a thousand or a fraction, since its file is written "
        f"with decimal commas or semicolons. {NUMBER_FIX}",
        value=text,
    )
    return F.when(text.contains(".") & text.rlike(ambiguous_with(".")), fault).otherwise(text)


def _field_pattern(separator: str, options: Mapping[str, str]) -> str:
    quote = re.escape(options.get("quote", '"') or "\0")
    escape = re.escape(options.get("escape", ""))
    inside = f"[^{quote}]*+" if escape in ("", quote) else f"(?:[^{quote}{escape}]++|{escape}.?)*+"
    mark = re.escape(separator)
    plain = f"[^{mark}]*+" if len(separator) == 1 else f"(?:(?!{mark})(?s:.))*+"
    # A quote that is never closed takes all that follows.
    return rf"(?> *+(?:{quote}{inside}(?:{quote}|\z))*+{plain})"


def _row_pattern(layout: Layout) -> str:
    """A line inside a field that has the fields of a row, with numbers where the first row has them."""
    separator = re.escape(layout.separator)
    text = rf"[^{separator}\r\n\x1f]*+"
    comma = "" if layout.separator == "," else ","
    number = rf" *+(?:[-+\d.%Ee{comma}]*+|NA) *+"
    row = (*layout.first_row, *[""] * layout.width)[: layout.width]
    fields = [number if looks_like_number(value) else text for value in row]
    return rf"[\r\n]{separator.join(fields)}(?:[\r\n\x1f]|\z)"
