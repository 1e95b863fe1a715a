"""Sorted runs: the scores of one side of many curves, with what each row adds to the sums."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spark_eval.arrays import Array, Columns, Segments, stack, take
from spark_eval.counting.plan import Ranges

# Shorter ties are cheaper to send as they are than with a column of counts.
_LONG_TIE = 16


@dataclass(frozen=True)
class Runs:
    side: str  # "pos" or "neg", which is also the name of the weight column. Without one, a row counts 1
    curves: Array  # rising
    segments: Segments
    keys: Array  # negated scores
    columns: Columns

    def pack(self) -> tuple[Any, ...]:
        return self.side, self.curves, self.segments.lengths, self.keys, self.columns

    @staticmethod
    def unpack(packed: tuple[Any, ...]) -> "Runs":
        side, curves, lengths, keys, columns = packed
        return Runs(side, curves, Segments(lengths), keys, columns)

    @property
    def weighted_columns(self) -> Columns:
        return (
            self.columns if self.side in self.columns else self.columns | {self.side: np.ones(len(self.keys))}
        )

    def totals(self) -> dict[str, float]:
        return {self.side: float(len(self.keys))} | {
            name: float(sums.sum()) for name, sums in self.columns.items()
        }

    def sorted(self) -> "Runs":
        """May sort the keys in place."""
        if not self.columns:
            self.segments.sort(self.keys)
            return self
        order = self.segments.argsort(self.keys)
        return Runs(self.side, self.curves, self.segments, self.keys[order], take(self.columns, order))

    def has_long_tie(self) -> bool:
        return bool((self.keys[_LONG_TIE:] == self.keys[:-_LONG_TIE]).any())

    def collapsed(self) -> "Runs":
        """One entry per distinct score."""
        is_new = np.ones(len(self.keys) + 1, bool)
        np.not_equal(self.keys[1:], self.keys[:-1], out=is_new[1:-1])
        is_new[self.segments.starts] = True
        if is_new.all():
            return self
        edges = np.flatnonzero(is_new)
        firsts = edges[:-1]
        columns = {name: np.add.reduceat(sums, firsts) for name, sums in self.columns.items()}
        if self.side not in columns:
            columns[self.side] = np.diff(edges).astype(float)
        return Runs(self.side, self.curves, self.segments.kept(firsts), self.keys[firsts], columns)

    def cut(self, ranges: Ranges) -> Iterator[tuple[int, "Runs"]]:
        """What falls in each range that holds one of these curves, even if that is nothing."""
        segments = self.segments
        first = np.searchsorted(self.curves, ranges.first_curve)
        last = np.where(
            ranges.is_part,
            np.searchsorted(self.curves, ranges.first_curve, "right"),
            np.r_[first[1:], len(self.curves)],
        )
        for at in np.flatnonzero(last > first).tolist():
            held = slice(first[at], last[at])
            start, end, lengths = segments.starts[held][0], segments.ends[held][-1], segments.lengths[held]
            if ranges.is_part[at]:
                continues = at + 1 < len(ranges) and ranges.first_curve[at + 1] == ranges.first_curve[at]
                bounds = ranges.first_key[at], ranges.first_key[at + 1] if continues else np.inf
                start, end = start + self.keys[start:end].searchsorted(bounds)
                lengths = np.array([end - start])
            inside = slice(start, end)
            yield (
                at,
                Runs(
                    self.side,
                    self.curves[held],
                    Segments(lengths),
                    self.keys[inside],
                    take(self.columns, inside),
                ),
            )


def combine(parts: Sequence[Runs], curves: Array) -> Runs:
    """One stretch, not yet sorted, for each of `curves`, which must cover all the parts' rows."""
    weighted = any(part.side in part.columns for part in parts)
    rows = stack([{"": part.keys} | (part.weighted_columns if weighted else part.columns) for part in parts])
    held = np.concatenate([part.segments.lengths for part in parts])
    owners = np.searchsorted(curves, np.concatenate([part.curves for part in parts])[held > 0])
    segments = Segments(held[held > 0])
    if (np.diff(owners) < 0).any():
        rows = take(rows, segments.positions(np.argsort(owners, kind="stable")))
    lengths = np.bincount(owners, segments.lengths, len(curves)).astype(int)
    keys = rows.pop("")
    return Runs(parts[0].side, curves, Segments(lengths), keys if keys.flags.writeable else keys.copy(), rows)


def occupied(parts: Sequence[Runs]) -> Array:
    return np.unique(np.concatenate([part.curves[part.segments.lengths > 0] for part in parts]))
