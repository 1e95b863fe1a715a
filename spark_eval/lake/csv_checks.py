"""Tell a CSV file's rows from its titles, header and blank lines, and stop at any row that is misread.

The tests run inside the one scan of the file. An ordinary row passes a cheap one and skips the rest.
"""

import re
from collections.abc import Mapping, Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_eval.lake.csv_layout import ENCODING_FIX, Layout
from spark_eval.lake.read_errors import QUOTE_FIX, refusal

RAGGED = "_ragged"  # the raw text of a row whose number of fields is not the layout's width
_UNDECODED = "\N{REPLACEMENT CHARACTER}"
_DECORATION = '[\\x00-\\x20"\ufeff]'
_NUMBER = re.compile(r"[+-]?[\d.,]*\d(e[+-]?\d+)?%?", re.IGNORECASE)


def cell(position: int) -> str:
    return f"_cell_{position}"


def is_row(layout: Layout, used: Sequence[int], options: Mapping[str, str]) -> Column:
    """A filter for the data rows. `used` are the positions of the columns that the evaluation needs."""
    file, raw = F.col("_metadata.file_path"), F.col(RAGGED)
    cells = [cell(position) for position in range(layout.width)]
    line = _joined(cells)
    # Once the encoding is vouched for, a replacement character in an idle column is just a character.
    garbled = F.contains(
        _joined([cells[at] for at in used]) if "encoding" in options else line, F.lit(_UNDECODED)
    )
    breaks = F.contains(line, F.lit(layout.line_end or "\n"))

    fields = _field_pattern(layout.separator, options)
    separator = re.escape(layout.separator)
    named = max(position for position, name in enumerate(layout.names) if name)
    too_long = ~raw.rlike(
        rf"\A\s*?{fields}(?:{separator}{fields}){{0,{len(layout.names) - 1}}}(?:{separator}|\s)*+\z"
    )
    too_short = ~raw.rlike(rf"\A\s*?{fields}(?:{separator}{fields}){{{named}}}")
    if len(layout.names) < layout.width:
        too_long = F.when(raw.isNull(), _joined(cells[len(layout.names) :]).rlike(r"[^\s\x1f]")).otherwise(
            too_long
        )
    # An open quote runs to the end of the file, taking the later rows into one field.
    swallows = F.lit(False) if "multiline" in options else line.rlike(_row_pattern(layout))
    unclosed = F.when(breaks, swallows | too_short)

    ignored = {_bare("".join(row[: layout.width])) for row in layout.above_data} | {""}
    shown = F.coalesce(raw, F.translate(line, "\x1f", layout.separator[0]))
    header = f"its header, which has {named + 1}."
    return (
        F.when(raw.isNull() & _is_plainly_data(layout, used) & ~breaks & ~garbled, True)
        .when(unclosed, refusal("A quote is never closed in a row of ", file, f". {QUOTE_FIX}", value=shown))
        .when(F.regexp_replace(line, _DECORATION, "").isin(*ignored), False)
        .when(
            garbled,
            refusal(
                "A row of ",
                file,
                f" is not {options.get('encoding', 'UTF-8')} text. {ENCODING_FIX}",
                value=shown,
            ),
        )
        .when(
            too_long,
            refusal(
                "A row of ",
                file,
                f" has more fields than {header} Put quotes around values that hold ",
                f"the separator {layout.separator!r}, or add the missing name to the header.",
                value=shown,
            ),
        )
        .when(
            too_short,
            refusal(
                "A row of ",
                file,
                f" has fewer fields than {header} Complete the row or delete it, ",
                "and check that the file was not cut off.",
                value=shown,
            ),
        )
        .otherwise(True)
    )


def _joined(cells: Sequence[str]) -> Column:
    return F.expr(f"concat_ws({', '.join(['chr(31)', *cells])})")


def _bare(text: str) -> str:
    return re.sub(_DECORATION, "", text)


def _is_plainly_data(layout: Layout, used: Sequence[int]) -> Column:
    """One filled cell that no title or header has there. Not the first, which a byte-order mark can spoil."""
    position = max([*used, 1])
    if position >= layout.width:
        return F.lit(False)
    above = {row[position].strip() for row in layout.above_data if position < len(row)}
    return ~F.expr(f"trim({cell(position)})").isin("", *above)


def _field_pattern(separator: str, options: Mapping[str, str]) -> str:
    quote = re.escape(options.get("quote", '"') or "\0")
    escape = re.escape(options.get("escape", ""))
    inside = f"[^{quote}]*+" if escape in ("", quote) else f"(?:[^{quote}{escape}]++|{escape}.?)*+"
    plain = (
        f"[^{re.escape(separator)}]*+" if len(separator) == 1 else f"(?:(?!{re.escape(separator)})(?s:.))*+"
    )
    # A quote that is never closed takes all that follows.
    return rf"(?> *+(?:{quote}{inside}(?:{quote}|\z))*+{plain})"


def _row_pattern(layout: Layout) -> str:
    """A line inside a field that has the fields of a row, with numbers where the first row has them."""
    separator = re.escape(layout.separator)
    text = rf"[^{separator}\r\n\x1f]*+"
    number = r" *+(?:[-+\d.%Ee" + ("" if layout.separator == "," else ",") + r"]*+|NA) *+"
    row = (*layout.first_row, *[""] * layout.width)[: layout.width]
    fields = [number if _NUMBER.fullmatch(value.strip()) else text for value in row]
    return rf"[\r\n]{separator.join(fields)}(?:[\r\n]|\z)" if layout.width > 1 else r"[\r\n]"
