"""Columns as small integer codes, so that Python touches each distinct value and never each row."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_eval.arrays import Array, distinct, narrow


@dataclass(frozen=True)
class Coded:
    codes: Array  # one per row
    size: int
    parts: tuple[pa.Array, ...]  # what each code stands for, in each of the columns that were crossed

    def values(self) -> list[tuple[Any, ...]]:
        return list(zip(*(part.to_pylist() for part in self.parts), strict=True))

    def count(self, where: Array | None = None, weights: Array | None = None) -> Array:
        """Rows, or their weights, per code."""
        codes = self.codes
        if where is not None and not where.all():
            at = np.flatnonzero(where)
            codes, weights = codes.take(at), None if weights is None else weights.take(at)
        if self.size == 1:
            return np.array([len(codes) if weights is None else weights.sum()])
        return np.bincount(codes, weights, self.size)


def constant(rows: int, value: pa.Array) -> Coded:
    return Coded(np.zeros(rows, np.uint8), 1, (value,))


def encode(column: pa.Array, timezone: str | None = None) -> Coded:
    """Codes for a column. With a time zone, the values are turned into the text that the tables show."""
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    values = encoded.dictionary if timezone is None else shown_values(encoded.dictionary, timezone)
    return Coded(narrow(encoded.indices.to_numpy(), len(values)), len(values), (values,))


def shown_values(values: pa.Array, timezone: str) -> pa.Array:
    if pa.types.is_floating(values.type):
        values = pc.add(values, pa.scalar(0, values.type))  # -0.0 is 0
    elif pa.types.is_timestamp(values.type):
        if values.type.tz:
            values = pc.local_timestamp(values.cast(pa.timestamp("us", timezone)))
        return pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$", "")
    text = values.cast(pa.string())
    if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
        # 12345678901 is the same label or slice in a DOUBLE column as in a BIGINT one.
        has_exponent = pc.match_substring(text, "e", ignore_case=True).fill_null(False)
        plain = [f"{Decimal(number):f}" for number in text.filter(has_exponent).to_pylist()]
        return pc.replace_with_mask(text, has_exponent, pa.array(plain, pa.string()))
    return text


def cross(first: Coded, second: Coded) -> tuple[Coded, Array]:
    """Codes for the pairs that occur, and for each pair its code in `first`."""
    if first.size == 1:
        pairs, codes = np.arange(second.size), second.codes
    else:
        keys = first.codes.astype(np.int64) * second.size + second.codes
        pairs, codes = distinct(keys, first.size * second.size)
    left, right = np.divmod(pairs, second.size)
    parts = [part.take(left) for part in first.parts] + [part.take(right) for part in second.parts]
    return Coded(narrow(codes, len(pairs)), len(pairs), tuple(parts)), left
