"""NumPy helpers for many groups laid end to end in one array."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Columns = dict[str, Array]

# Sums of weights differ in their last bits with the order of adding. Closer than this, relatively, is equal.
TOLERANCE = 1e-12


def ratio(numerator: Any, denominator: Any) -> Array:
    """NaN, which is stored as NULL, where the denominator is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = np.asarray(np.divide(numerator, denominator))
    return quotient if np.all(denominator) else np.where(denominator == 0, np.nan, quotient)


def take(columns: Columns, which: Any) -> Columns:
    return {name: column[which] for name, column in columns.items()}


def stack(parts: Sequence[Columns]) -> Columns:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def narrow(codes: Array, size: int) -> Array:
    """Codes below `size` in the smallest type. Up to 16 bits, NumPy's stable sort is a radix sort."""
    return codes.astype(np.min_scalar_type(max(size - 1, 0)), copy=False)


def distinct(keys: Array, size: int) -> tuple[Array, Array]:
    """Like `np.unique(keys, return_inverse=True)` for keys below `size`, without a sort when it can."""
    if size > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    seen = np.zeros(size, bool)
    seen[keys] = True
    return np.flatnonzero(seen), (np.cumsum(seen) - 1)[keys]


class Segments:
    """Consecutive stretches of an array, some of which may be empty.

    Sorts, searches and running sums take one NumPy call per stretch. That is faster than sorting by two keys,
    and keeps one group's rounding out of the next group's sums.
    """

    def __init__(self, lengths: Array) -> None:
        self.lengths = lengths
        self.ends = np.cumsum(lengths)
        self.starts = self.ends - lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[slice]:
        return map(slice, self.starts.tolist(), self.ends.tolist())

    def spread(self, each: Array) -> Array:
        """One value per stretch, made to broadcast against the whole array."""
        return each if len(self) == 1 else np.repeat(each, self.lengths)

    def owners(self) -> Array:
        return np.repeat(np.arange(len(self)), self.lengths)

    def kept(self, positions: Array) -> "Segments":
        """The stretches that remain when only the sorted `positions` are kept."""
        return Segments(np.diff(np.searchsorted(positions, self.ends), prepend=0))

    def positions(self, order: Array) -> Array:
        """The index that lays the stretches out in this order."""
        lengths = self.lengths[order]
        shift = self.starts[order] - (np.cumsum(lengths) - lengths)
        positions: Array = np.repeat(shift, lengths) + np.arange(lengths.sum())
        return positions

    def sum(self, values: Array) -> Array:
        return self.reduce(np.add, values, 0.0)

    def reduce(self, operation: np.ufunc, values: Array, empty: float) -> Array:
        filled = self.lengths > 0
        if filled.all() and len(self):
            return operation.reduceat(values, self.starts)
        reduced = np.full(len(self), empty)
        if filled.any():
            reduced[filled] = operation.reduceat(values, self.starts[filled])
        return reduced

    def running_sum(self, values: Array, offsets: Array, *, compensated: bool = False) -> Array:
        """`compensated` adds back what each addition rounded off, which over a million passes TOLERANCE."""
        sums = np.empty(len(values))
        for part in self:
            np.add.accumulate(values[part], out=sums[part])
        if compensated:
            lost = np.zeros(len(values))
            np.subtract(sums[:-1], sums[1:], out=lost[1:])
            lost += values
            lost[self.starts[self.lengths > 0]] = 0
            sums += self.running_sum(lost, np.zeros(len(self)))
        if offsets.any():
            sums += self.spread(offsets)
        return sums

    def sort(self, values: Array) -> None:
        for part in self:
            values[part].sort()

    def argsort(self, values: Array) -> Array:
        order = np.empty(len(values), np.intp)
        for part in self:
            order[part] = values[part].argsort()
        order += self.spread(self.starts)
        return order

    def search(self, values: Array, wanted: Array, wanted_segments: "Segments") -> Array:
        """For each wanted value, the first position in its own stretch that is not below it."""
        found = np.empty(len(wanted), np.intp)
        for part, asked in zip(self, wanted_segments, strict=True):
            found[asked] = values[part].searchsorted(wanted[asked])
        found += wanted_segments.spread(self.starts)
        return found

    def search_rows(self, values: Array, wanted: Array) -> Array:
        """`search` with one row of wanted values per stretch."""
        rows = Segments(np.full(len(self), wanted.shape[1]))
        return self.search(values, wanted.ravel(), rows).reshape(wanted.shape)

    def sums_between(self, values: Array, cuts: Array) -> Array:
        """Each stretch's sums before, between and after its row of sorted positions."""
        edges = np.column_stack([self.starts, cuts, self.ends])
        return Segments(np.diff(edges).ravel()).sum(values).reshape(len(self), -1)
