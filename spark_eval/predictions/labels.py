"""When two spellings are one label."""

import re
from collections.abc import Iterable
from decimal import Decimal

_NUMBER = re.compile(r"[+-]?(\d+([.,]0*|\.\d+)?|\.\d+)", re.ASCII)
_NOT_KNOWN = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def tidy_label(spelling: str) -> str:
    """The label as it is shown: trimmed, and a number in its shortest form."""
    trimmed = spelling.strip()
    if not _NUMBER.fullmatch(trimmed):
        return trimmed
    digits = f"{Decimal(trimmed.replace(',', '.')):f}"
    shortest = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return "0" if shortest == "-0" else shortest


class LabelKeys:
    """Maps a spelling to the key that all spellings of its label share, or to None for "not known yet"."""

    def __init__(self, declared: Iterable[str] = ()) -> None:
        tidy = {tidy_label(label) for label in declared}
        self._declared = {label.casefold() for label in tidy}
        # Declared labels that would share a key keep their own.
        shared = [self._loose(label) for label in tidy]
        self._distinct = {label for label, key in zip(tidy, shared, strict=True) if shared.count(key) > 1}

    def __call__(self, spelling: str | None) -> str | None:
        if spelling is None:
            return None
        tidy = tidy_label(spelling)
        if tidy.casefold() in _NOT_KNOWN - self._declared:
            return None
        return f"={tidy}" if tidy in self._distinct else self._loose(tidy)

    @staticmethod
    def _loose(tidy: str) -> str:
        return _TRUTH.get(tidy.casefold(), tidy.casefold())
