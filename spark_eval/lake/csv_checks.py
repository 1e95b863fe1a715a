"""Tell a CSV file's rows from its titles, header and blank lines, and stop at any row that is misread.

The tests run inside the one scan of the file. An ordinary row passes a cheap one and skips the rest.
"""

import re
from collections.abc import Mapping, Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_eval.lake.csv_layout import ENCODING_FIX, UNDECODED, Layout
from spark_eval.lake.read_errors import QUOTE_FIX, refusal

RAGGED = "_ragged"  # the raw text of a row whose number of fields is not the layout's width
_DECORATION = '[\\x00-\\x20"\ufeff]'
_NUMBER = re.compile(r"[+-]?[\d.,]*\d(e[+-]?\d+)?%?", re.IGNORECASE)


def cell(position: int) -> str:
    return f"_cell_{position}"


def is_row(layout: Layout, used: Sequence[int], options: Mapping[str, str]) -> Column:
    """A filter for the data rows. `used` are the positions of the columns that the evaluation needs."""
    raw, line = F.col(RAGGED), _joined(range(layout.width))
    # Once the encoding is vouched for, a replacement character in an idle column is just a character.
    garbled = F.contains(_joined(used) if "encoding" in options else line, F.lit(UNDECODED))
    breaks = F.contains(line, F.lit(layout.line_end or "\n"))
    ordinary = raw.isNull() & _is_plainly_data(layout, used) & ~breaks & ~garbled

    field, separator = _field_pattern(layout.separator, options), re.escape(layout.separator)
    fields = rf"\A\s*?{field}(?:{separator}{field})"
    too_short = ~raw.rlike(f"{fields}{{{layout.named - 1}}}")
    too_long = ~raw.rlike(rf"{fields}{{0,{len(layout.names) - 1}}}(?:{separator}|\s)*+\z")
    if len(layout.names) < layout.width:
        spills = F.trim(_joined(range(len(layout.names), layout.width), between="''")) != ""
        ordinary, too_long = ordinary & ~spills, too_long | spills
    # An open quote runs to the end of the file, taking the later rows into one field.
    swallows = too_short if "multiline" in options else too_short | line.rlike(_row_pattern(layout))
    ignored = {re.sub(_DECORATION, "", "".join(row[: layout.width])) for row in layout.above_data}

    def refuse(fault: str) -> Column:
        text = F.coalesce(raw, F.translate(line, "\x1f", layout.separator[0]))
        return refusal("A row of ", F.col("_metadata.file_path"), f" {fault}", value=text)

    header = f"its header, which has {layout.named}."
    quote_them = f"Put quotes around values that hold the separator {layout.separator!r}, or name the column."
    complete_it = "Complete the row or delete it, and check that the file was not cut off."
    encoding = options.get("encoding", "UTF-8")
    is_blank = (_bare(line) == "") & ~F.coalesce(too_long, F.lit(False))
    return (
        F.when(ordinary, True)
        .when(breaks & swallows, refuse(f"has a quote that is never closed. {QUOTE_FIX}"))
        .when(_bare(line).isin(*ignored - {""}) | is_blank, False)
        .when(garbled, refuse(f"is not {encoding} text. {ENCODING_FIX}"))
        .when(too_long, refuse(f"has more fields than {header} {quote_them}"))
        .when(too_short, refuse(f"has fewer fields than {header} {complete_it}"))
        .otherwise(True)
    )


def _joined(positions: Sequence[int], between: str = "chr(31)") -> Column:
    return F.expr(f"concat_ws({', '.join([between, *map(cell, positions)])})")


def _bare(line: Column) -> Column:
    return F.regexp_replace(line, _DECORATION, "")


def _is_plainly_data(layout: Layout, used: Sequence[int]) -> Column:
    """One filled cell that no title or header has there. Not the first, which a byte-order mark can spoil."""
    position = max([*used, 1])
    if position >= layout.width:
        return F.lit(False)
    above = {row[position].strip() for row in layout.above_data if position < len(row)}
    return ~F.trim(cell(position)).isin("", *above)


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
    fields = [number if _NUMBER.fullmatch(value.strip()) else text for value in row]
    return rf"[\r\n]{separator.join(fields)}(?:[\r\n\x1f]|\z)"
