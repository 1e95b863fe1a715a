"""Lay the rankings end to end, and cut them into score ranges of about equal size.

A ranking is the rows of one slice in the order of one model's scores for one class. Other slice keys are
read off the whole table's ranking, by regrouping its rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spark_eval.arrays import Array, bin_of, grouped, narrow
from spark_eval.statistics.index import Index

# About what a curve costs a task, in scores.
CURVE_SCORES = 1000


@dataclass(frozen=True)
class Sorting:
    """The rankings of one model and slice key, numbered by slice and then class."""

    model: int
    slice_key: int
    regrouped: tuple[int, ...]  # slice keys
    slices: Array
    width: int  # the most curves that one ranking gives
    first_address: int
    # By range. It holds whole rankings, or a part of one.
    first_ranking: Array
    first_key: Array  # keys are negated scores; -inf is a ranking's start
    is_part: Array
    is_tie: Array  # a part whose rows all have one score, however many they are

    @property
    def addresses(self) -> range:
        return range(self.first_address, self.first_address + len(self.is_part))

    def parts_of(self, ranking: int) -> range:
        """Empty if the ranking is not cut."""
        first, end = self.first_ranking.searchsorted([ranking, ranking + 1]).tolist()
        return range(first, end if first < end and self.is_part[first] else first)

    def range_of(self, rankings: Array, keys: Array) -> tuple[Array, list[range]]:
        """For each row; and the parts of each ranking among them that is cut."""
        low, high = int(rankings.min()), int(rankings.max())
        found = np.searchsorted(self.first_ranking, np.arange(low, high + 1), "right") - 1
        found = narrow(found, 2 * len(self.is_part))
        ranges, cut = found.take(rankings - low) if low < high else found.repeat(len(keys)), []
        if self.is_part[found].any():
            order, present, segments = grouped(rankings)
            for ranking, stretch in zip(present.tolist(), segments, strict=True):
                if parts := self.parts_of(ranking):
                    rows = stretch if isinstance(order, slice) else order[stretch]
                    ranges[rows] = parts.start + bin_of(
                        keys[rows], self.first_key[parts.start + 1 : parts.stop]
                    )
                    cut.append(parts)
        return ranges, cut

    def curves(self, index: Index, at: int, places: Array) -> Array:
        """A place in the range `at` is `width` times its ranking there, plus its slice in that ranking."""
        ranking, offset = np.divmod(places, self.width)
        position, classes = np.divmod(self.first_ranking[at] + ranking, index.ranked_classes)
        return index.curves(self.slices[position] + offset, self.model, classes)


def cut(rows: Array, curves: Array, size: int, sample_of: Callable[[int], Array]) -> list[Array]:
    """The last four fields of a `Sorting`, from each ranking's rows, curves and sample of scores."""
    is_large = rows > size
    # Small rankings share a range, up to its size or the next large one.
    filled = np.cumsum(np.where(is_large, 0, rows + np.minimum(CURVE_SCORES * curves, size // 4))) // size
    begins = is_large | np.r_[True, is_large[:-1] | (np.diff(filled) > 0)]
    starts: list[tuple[int, float, bool, bool]] = []
    for ranking in np.flatnonzero(begins).tolist():
        starts.append((ranking, -np.inf, bool(is_large[ranking]), False))
        if is_large[ranking]:
            keys, ties = _cuts(0.0 - sample_of(ranking), rows[ranking] / size)
            starts += [(ranking, key, True, key in ties) for key in keys]
    return [np.array(column) for column in zip(*starts, strict=True)]


def _cuts(sample: Array, parts: float) -> tuple[list[float], set[float]]:
    """The first key of each part but the first, and which of them are ties with a part of their own."""
    keys, counts = np.unique(sample, return_counts=True)
    # A tie needs no rows shipped. That pays from a 16th of a part on, unless it would make too many parts.
    least = np.clip(parts / 512, 1 / 16, 1 / 4)
    is_tie = (counts * parts >= least * len(sample)) & (counts > 1)
    rest = np.repeat(keys[~is_tie], counts[~is_tie])
    shares = int(np.ceil(parts * len(rest) / max(len(sample), 1)))
    quantiles, ties = rest[np.arange(1, shares) * len(rest) // max(shares, 1)], keys[is_tie]
    return np.unique(np.r_[quantiles, ties, np.nextafter(ties, np.inf)]).tolist(), set(ties.tolist())
