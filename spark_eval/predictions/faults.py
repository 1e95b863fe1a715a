"""The invalid rows of one chunk, by cause."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_eval.arrays import Array, Segments
from spark_eval.text.numbers import read_numbers


class Fault(NamedTuple):
    subject: str
    cause: str
    rows: Array  # the row of each bad value
    values: pa.Array | None  # the bad values, where they say more than the cause does


class Faults:
    def __init__(self) -> None:
        self.found: list[Fault] = []
        self.number_styles: dict[tuple[str, str], str] = {}

    def add(
        self, subject: str, cause: str, bad: Array, values: Any = None, lists: Segments | None = None
    ) -> None:
        """`bad` and `values` go by row, or by element if the rows are `lists`."""
        if bad.any():
            at = np.flatnonzero(bad)
            rows = at if lists is None else np.searchsorted(lists.ends, at, side="right")
            shown = None if values is None else pa.array(values).take(at)
            self.found.append(Fault(subject, cause, rows, shown))

    def finite_numbers(
        self, subject: str, column: pa.Array, lists: Segments | None = None, needed: Array | None = None
    ) -> Array:
        numbers, styles = read_numbers(column)
        self.number_styles |= {(subject, style): example for style, example in styles.items()}
        bad = ~np.isfinite(numbers)
        if needed is not None:
            bad &= needed
        if bad.any():
            null = column.is_null().to_numpy(zero_copy_only=False)
            self.add(subject, "NULL", bad & null, None, lists)
            self.add(subject, "infinite", bad & np.isinf(numbers), None, lists)
            unread = bad & np.isnan(numbers) & ~null
            if pa.types.is_floating(column.type):
                self.add(subject, "NaN", unread, None, lists)
            else:
                self.add(subject, "not a number", unread, column, lists)
        return numbers
