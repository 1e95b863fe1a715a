"""Numbers as people save them, for Arrow and for SQL: 0.45, 0,45, 45%, 4.5E-1, 1,234.5."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spark_eval.errors import Problems, listed

_EXPONENT = r"([eE][+-]?\d+)?"
# These patterns mean the same to RE2 and to Java, so SQL can use them too.
_DECIMAL_POINT = rf"^[+-]?((\d+\.?\d*|\.\d+){_EXPONENT}|\d{{1,3}}(,\d{{3}})+\.\d+|\d{{1,3}}(,\d{{3}}){{2,}})$"
_DECIMAL_COMMA = rf"^[+-]?(\d*,\d+{_EXPONENT}|\d{{1,3}}(\.\d{{3}})+,\d+|\d{{1,3}}(\.\d{{3}}){{2,}})$"
# 1,234 and 1.234 are a thousand or a fraction; only the rest of the column can tell.
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUP_MARK = (
    "[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\\x27\N{RIGHT SINGLE QUOTATION MARK}]"
)
_GROUPED = rf"^[+-]?[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+([.,]\d+)?$"  # as in 1 250,5
NUMBER_FIX = "Save the numbers with a decimal point and no thousands separator."
_SPECIAL = r"(?i)^[+-]?(nan|inf|infinity)$"
_LIKE_A_NUMBER = re.compile(r"[+-]?[\d.,]*\d(e[+-]?\d+)?%?", re.IGNORECASE)
_FRACTION = re.compile(r"[+-]?(\d*[.,]\d*[1-9]\d*(e[+-]?\d+)?|\d+e-\d+|[\d.,]+ ?%)", re.IGNORECASE)
_EXACT_DIGITS = 15  # of a DOUBLE


class Numbers(NamedTuple):
    values: NDArray[np.float64]  # NaN where there is no number
    styles: dict[str, str]  # an example of each way in which a separator was used


def looks_like_number(text: str) -> bool:
    return _LIKE_A_NUMBER.fullmatch(text.strip()) is not None


def is_fraction(text: str) -> bool:
    return _FRACTION.fullmatch(text.strip()) is not None


def shows_decimal_mark(text: str, mark: str) -> bool:
    """Whether the number proves that its column is written with this mark, a point or a comma."""
    pattern, bare = _DECIMAL_POINT if mark == "." else _DECIMAL_COMMA, text.strip(" %")
    return mark in text and bool(re.match(pattern, bare)) and not re.match(_AMBIGUOUS, bare)


def ambiguous_with(marks: str) -> str:
    """A pattern for the numbers in which one of `marks` may be decimal or part the thousands."""
    return _AMBIGUOUS.replace("[.,]", f"[{marks}]")


def number_sql(column: str, sample: list[str]) -> str:
    """Reads the text in `column` as `read_numbers` does. NULL where the `sample` leaves a doubt."""
    if any(value.isdigit() and len(value) > _EXACT_DIGITS for value in sample):
        return f"try_cast({column} AS DECIMAL(38, 4))"
    styles = read_numbers(pa.array(sample, pa.string())).styles
    unsure = "," if "comma" not in styles else ".," if "point" in styles else "."
    text = f"replace(trim({column}), '\N{MINUS SIGN}', '-')"
    body = f"trim(TRAILING '% \N{NO-BREAK SPACE}' FROM {text})"
    digits = f"""CASE
        WHEN {text} RLIKE r'{ambiguous_with(unsure)}' THEN NULL
        WHEN {body} RLIKE r'{_DECIMAL_POINT}|(?i)^[+-]?inf(inity)?$' THEN replace({body}, ',', '')
        WHEN {body} RLIKE r'{_DECIMAL_COMMA}' THEN translate({body}, ',.', '.')
        WHEN {body} RLIKE r'{_GROUPED}' THEN replace(regexp_replace({body}, r'{_GROUP_MARK}', ''), ',', '.')
        END"""
    return f"try_cast(concat({digits}, if(endswith({text}, '%'), 'e-2', '')) AS DOUBLE)"


def read_numbers(column: pa.Array) -> Numbers:
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return Numbers(_floats(column), {})
    try:
        return Numbers(_floats(column), _point_styles(column))
    except pa.ArrowInvalid:
        return _read_formatted(column)


def _floats(column: pa.Array) -> NDArray[np.float64]:
    values: NDArray[np.float64] = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def _point_styles(text: pa.Array) -> dict[str, str]:
    # The first rows nearly always settle it, which spares the rest a regular expression.
    head = _styles(text[:64], ".", "point")
    return head if "point" in head else _styles(text, ".", "point")


def _styles(text: pa.Array, separator: str, name: str) -> dict[str, str]:
    marked = text.filter(pc.match_substring(text, separator))
    unsure = pc.match_substring_regex(marked, _AMBIGUOUS)
    examples = {name: marked.filter(pc.invert(unsure)), f"unsure {name}": marked.filter(unsure)}
    return {style: found[0].as_py() for style, found in examples.items() if len(found)}


def _read_formatted(column: pa.Array) -> Numbers:
    text = pc.utf8_trim_whitespace(pc.replace_substring(column, "\N{MINUS SIGN}", "-"))
    percent = pc.ends_with(text, "%")
    text = pc.if_else(percent, pc.utf8_trim_whitespace(pc.utf8_slice_codeunits(text, 0, -1)), text)
    if pc.any(grouped := pc.match_substring_regex(text, _GROUPED)).as_py():
        text = pc.if_else(grouped, pc.replace_substring_regex(text, _GROUP_MARK, ""), text)
    point = pc.match_substring_regex(text, f"{_DECIMAL_POINT}|{_SPECIAL}")
    comma = pc.match_substring_regex(text, _DECIMAL_COMMA)
    from_comma = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    nothing = pa.scalar(None, text.type)
    plain = pc.if_else(point, pc.replace_substring(text, ",", ""), pc.if_else(comma, from_comma, nothing))
    # Shifting the exponent, not dividing by 100, makes 70.1% the same double as 0.701.
    shifted = pc.replace_substring_regex(plain, r"^([^eE]*\d\.?)$", r"\1e-2")
    values = _floats(pc.if_else(percent, shifted, plain))
    unshifted = pc.and_(percent, pc.equal(plain, shifted)).fill_null(False).to_numpy(zero_copy_only=False)
    sure = pc.invert(percent)  # 12,345% is not twelve thousand percent
    styles = _styles(text.filter(pc.and_(point, sure)), ".", "point")
    styles |= _styles(text.filter(pc.and_(comma, sure)), ",", "comma")
    return Numbers(np.where(unshifted, values / 100, values), styles)


def ambiguous_example(styles: dict[str, str], *, comma_elsewhere: bool = False) -> str | None:
    """A value of the column that may be a thousand or a fraction, given how the others are written."""
    if "unsure comma" in styles and ("comma" not in styles or "point" in styles):
        return styles["unsure comma"]
    has_comma = comma_elsewhere or "comma" in styles
    return styles.get("unsure point") if has_comma and "point" not in styles else None


def require_clear_numbers(seen: Iterable[dict[tuple[str, str], str]]) -> None:
    """`seen` has examples by subject and style. All dates bear witness to a column's style."""
    by_subject: dict[str, dict[str, str]] = defaultdict(dict)
    for styles in seen:
        for (subject, style), text in styles.items():
            by_subject[subject][style] = text
    has_comma = any("comma" in styles for styles in by_subject.values())
    Problems(
        f"The {subject} holds {listed([example])}, which may be a thousand or a fraction. {NUMBER_FIX}"
        for subject, styles in by_subject.items()
        if (example := ambiguous_example(styles, comma_elsewhere=has_comma))
    ).raise_any()
