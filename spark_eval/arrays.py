"""NumPy helpers for many groups laid end to end in one array."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

Array: TypeAlias = npt.NDArray[Any]
Columns = dict[str, Array]

# Sums of weights differ in their last bits with the order of adding. Closer than this, relatively, is equal.
TOLERANCE = 1e-12
# A sum that rounding left just short of its target has reached it.
REACHED = 1 - TOLERANCE
_ODD = np.uint64(0x9E3779B97F4A7C15)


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


def mix(hashes: Array, column: Array, spare: Array) -> None:
    """Stir 64 bits more into each hash, in place."""
    np.multiply(np.bitwise_xor(hashes, column, out=hashes), _ODD, out=hashes)
    np.bitwise_xor(hashes, np.right_shift(hashes, np.uint64(29), out=spare), out=hashes)


def numbered(hashes: Array, *codes: Array) -> tuple[Array, int]:
    """A number for each distinct combination of a 64-bit hash and some codes, and how many there are."""
    hashes, varying = hashes.view(np.uint64), [own for own in codes if own.min() < own.max()]
    if varying:
        hashes, spare = hashes.copy(), np.empty_like(hashes)
        for own in varying:
            mix(hashes, own.astype(np.uint64), spare)
    encoded = pa.array(hashes).dictionary_encode()
    return encoded.indices.to_numpy().astype(np.intp), len(encoded.dictionary)


def _leading_bits(values: Array, bits: int, low: Array, high: Array) -> Array:
    """A number of this many bits that never falls as the values rise from `low` to `high`."""

    def ordered(own: Array) -> Array:
        whole = own.view(np.int64)
        flipped: Array = whole ^ ((whole >> 63) & np.int64(2**63 - 1))
        return flipped

    start = ordered(low)
    shift = max((int(ordered(high)[0]) - int(start[0])).bit_length() - bits, 0)
    return (ordered(values) - start).view(np.uint64) >> np.uint64(shift)


def sort_order(values: Array) -> Array:
    """`argsort`, which is several times slower than a `sort` of each value's leading bits and position."""
    bits = len(values).bit_length()
    packed = _leading_bits(values, 64 - bits, values.min(keepdims=True), values.max(keepdims=True))
    packed <<= np.uint64(bits)
    packed |= np.arange(len(values), dtype=np.uint64)
    packed.sort()
    order: Array = packed.view(np.int64)
    order &= (1 << bits) - 1
    nearly = values.take(order)
    return order.take(nearly.argsort(kind="stable")) if (nearly[1:] < nearly[:-1]).any() else order


def bin_of(values: Array, edges: Array) -> Array:
    """`np.searchsorted(edges, values, "right")`, mostly through a table of their leading bits."""
    if not len(edges) or len(values) < 1 << 14:  # too few to pay for the table
        return edges.searchsorted(values, "right")
    low, high = np.minimum(values.min(), edges[:1]), np.maximum(values.max(), edges[-1:])
    edges_below = np.searchsorted(_leading_bits(edges, 16, low, high), np.arange(1 << 16, dtype=np.uint64))
    bins = edges_below.take(_leading_bits(values, 16, low, high).view(np.int64))
    padded = np.append(edges, np.nan)  # which nothing reaches
    bins += values >= padded.take(bins)
    crowded = np.flatnonzero(values >= padded.take(bins))
    bins[crowded] = edges.searchsorted(values.take(crowded), "right")
    return bins


def grouped(codes: Array) -> tuple[Array | slice, Array, "Segments"]:
    """A stable order that brings equal codes together, the codes that occur, and the stretch of each."""
    low, high = int(codes.min()), int(codes.max())
    if low == high:
        return slice(None), np.array([low]), Segments(np.array([len(codes)]))
    codes = narrow(codes - low, high - low + 1)
    lengths = np.bincount(codes)
    order = slice(None) if (codes[1:] >= codes[:-1]).all() else codes.argsort(kind="stable")
    return order, low + np.flatnonzero(lengths), Segments(lengths[lengths > 0])


def sums_by_code(codes: Array, values: Array | None, size: int) -> Array:
    """`np.bincount`, a thousand rows at a time: one long sum would round off more than TOLERANCE."""
    if values is None:
        return np.bincount(codes, minlength=size)
    lanes = (len(codes) >> 10) + 1
    at = (np.arange(len(codes)) >> 10) * size + codes
    return np.asarray(np.bincount(at, values, lanes * size).reshape(lanes, size).sum(axis=0))


class Segments:
    """Consecutive stretches of an array, some of which may be empty.

    Searches and running sums take one NumPy call per stretch, which keeps one's rounding out of the next.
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
        return each if len(self) == 1 else self.repeat(each)

    def repeat(self, each: Array) -> Array:
        return np.repeat(each, self.lengths)

    def owners(self) -> Array:
        return self.repeat(np.arange(len(self)))

    def kept(self, positions: Array) -> "Segments":
        """The stretches that remain when only the sorted `positions` are kept."""
        return Segments(np.diff(np.searchsorted(positions, self.ends), prepend=0))

    def sum(self, values: Array) -> Array:
        return self.reduce(np.add, values, 0.0)

    def dot(self, weights: Array, values: Array) -> Array:
        return self.sum(weights * values)

    def reduce(self, operation: np.ufunc, values: Array, empty: float) -> Array:
        filled = self.lengths > 0
        if filled.all() and len(self):
            return operation.reduceat(values, self.starts)
        reduced = np.full(len(self), empty)
        if filled.any():
            reduced[filled] = operation.reduceat(values, self.starts[filled])
        return reduced

    def running_count(self, values: Array, offsets: Array) -> Array:
        """`running_sum` of whole numbers, in stretches that are not empty."""
        counts = values.astype(np.int64)
        counts[self.starts] += np.diff(
            offsets - np.append(0, np.cumsum(self.sum(values)))[:-1], prepend=0
        ).astype(int)
        return np.cumsum(counts, out=counts).astype(float)

    def running_sum(self, values: Array, offsets: Array) -> Array:
        """It adds back what each addition rounded off, which over a million would pass TOLERANCE."""
        sums, lost = self._accumulate(values), np.zeros(len(values))
        np.subtract(sums[:-1], sums[1:], out=lost[1:])
        lost += values
        lost[self.starts[self.lengths > 0]] = 0
        sums += self._accumulate(lost)
        sums += self.spread(offsets)
        return sums

    def _accumulate(self, values: Array) -> Array:
        sums = np.empty(len(values))
        for part in self:
            np.add.accumulate(values[part], out=sums[part])
        return sums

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

    def divided(self, cuts: Array) -> "Segments":
        """Each stretch before, between and after its row of sorted positions."""
        return Segments(np.diff(np.column_stack([self.starts, cuts, self.ends])).ravel())
