"""Words for true, false and not known, and when two spellings are one label."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from unicodedata import normalize

# An exponent counts only after a point, as in 1.0e+00: 5E1 is more likely a code.
_NUMBER = re.compile(r"[+-]?(\d+([.,]0*)?|\d*\.\d+([eE][+-]?\d\d?)?)", re.ASCII)
# Zeros that arithmetic ignores tell codes apart: 4.10 is not 4.1, and 007 is not 7.
_PADDED = re.compile(r"[+-]?(0\d+(\.\d+)?|\d*\.\d*[1-9]0+)", re.ASCII)
NOT_KNOWN = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
_UNNAMED = re.compile(r"LABEL_(0|[1-9]\d*)", re.ASCII)  # Hugging Face's name for a class's number
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
# A flag in SQL may be shorter than a label: T and N are classes too often.
FLAGS = _TRUTH | {word[0]: bit for word, bit in _TRUTH.items()}
FLAGS |= {bit + zero: bit for bit in "01" for zero in ("", ".0", ",0")}


def folded(name: str) -> str:
    return name.strip().casefold()


def is_number(spelling: str) -> bool:
    return _NUMBER.fullmatch(spelling.strip()) is not None


def is_numbered(spelling: str) -> bool:
    return is_number(spelling) or _UNNAMED.fullmatch(spelling.strip().upper()) is not None


def plain_label(spelling: str) -> str:
    """Trimmed, and a number in its shortest form."""
    trimmed = normalize("NFC", spelling.strip())
    if not is_number(trimmed):
        return trimmed
    digits = f"{Decimal(trimmed.replace(',', '.')):f}"
    shortest = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return "0" if shortest == "-0" else shortest


def tidy_label(spelling: str) -> str:
    """The label as it is shown."""
    return spelling.strip() if _PADDED.fullmatch(spelling.strip()) else plain_label(spelling)


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(
        names, key=lambda name: (0, float(plain_label(name)), name) if is_number(name) else (1, 0.0, name)
    )


class LabelKeys:
    """Maps a spelling to the key that all spellings of its label share, or to None for "not known yet".

    A declared class takes in every spelling of its word or number, unless another one could claim them too.
    """

    def __init__(self, classes: Iterable[str] = (), also_declared: Iterable[str] = ()) -> None:
        tidy = {tidy_label(label) for label in classes}
        self.not_known = NOT_KNOWN - ({label.casefold() for label in (*tidy, *also_declared)} - {""})
        self._declared = Counter(map(self._loose, tidy))
        self._distinct = {label for label in tidy if self._declared[self._loose(label)] > 1}

    def __call__(self, spelling: str | None) -> str | None:
        if spelling is None:
            return None
        tidy = tidy_label(spelling)
        if tidy.casefold() in self.not_known:
            return None
        if tidy in self._distinct:
            return f"={tidy}"
        loose = self._loose(tidy)
        return tidy if is_number(tidy) and loose not in self._declared else loose

    @staticmethod
    def _loose(tidy: str) -> str:
        if unnamed := _UNNAMED.fullmatch(tidy.upper()):
            return unnamed[1]
        word = plain_label(tidy).casefold()
        return _TRUTH.get(word, word)


def as_text(value: object) -> str:
    """A slice's value or a class, as the tables spell it."""
    return str(value).lower() if isinstance(value, bool) else str(value)
