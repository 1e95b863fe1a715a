"""The one error that users are meant to see, and helpers for wording it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice

SHOWN_VALUES = 5
SHOWN_CHARACTERS = 60


class SparkEvalError(Exception):
    """Bad configuration or input. Each problem names its cause and its fix."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return f"{len(self.problems)} problems:" + "".join(f"\n- {problem}" for problem in self.problems)


class Problems(list[str]):
    """Gathers mistakes so that the user hears of all of them at once."""

    @contextmanager
    def caught(self) -> Iterator[None]:
        try:
            yield
        except SparkEvalError as error:
            self.extend(error.problems)

    def raise_any(self) -> None:
        if self:
            raise SparkEvalError(*dict.fromkeys(self))


def listed(values: Iterable[object], most: int = SHOWN_VALUES) -> str:
    """A few of the user's values, quoted so that control characters cannot reach the terminal."""
    head = list(islice(values, most + 1))
    shown = ["NULL" if value is None else repr(str(value)[:SHOWN_CHARACTERS]) for value in head[:most]]
    return ", ".join(shown + ["..."] * (len(head) > most))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists some."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listed(by_folded.values(), 20)}."


def first_line(error: Exception) -> str:
    """What Spark has to say about a query, without its plan or its stack trace."""
    lines = str(error).strip().splitlines() or [""]
    return lines[0].split(" SQLSTATE:")[0]
