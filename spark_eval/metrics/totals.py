"""Put the pieces of one block's curves together. Arrays here go by group, then by class."""

from collections.abc import Callable

import numpy as np

from spark_eval.arrays import Array, Columns, stack, take
from spark_eval.metrics.confusion import Confusion, add_up
from spark_eval.metrics.empc import upper_hull
from spark_eval.metrics.intervals import pool_moments
from spark_eval.metrics.outcomes import SIDES, Split
from spark_eval.metrics.pieces import campaign_sizes
from spark_eval.metrics.roster import Roster


def _better(old: Array, new: Array) -> Array:
    value, least_that_ties = old[:, 0], new[:, 2]
    wins = np.isnan(value) | (value < least_that_ties)
    return np.where(wins[:, None], new, old)


# By the first word of a figure's name.
_COMBINE: dict[str, Callable[[Array, Array], Array]] = {
    "sum": np.add,
    "moments": pool_moments,
    "max": np.maximum,
    "best": _better,
}
_BEFORE_ANY = {"sum": 0.0, "moments": 0.0, "max": -np.inf, "best": np.nan}


class Totals:
    def __init__(self, roster: Roster, block: int) -> None:
        self.roster, self.options = roster, roster.options
        self.groups = roster.block_groups(block)
        self.shape = (len(self.groups), roster.ranked_classes)
        units = roster.unit_of(self.groups)
        self.binary: Array = roster.binary[units]
        self.is_probability: Array = roster.is_probability[units, self.groups % roster.models]
        self.sums_to_one: Array = roster.sums_to_one[units, self.groups % roster.models]
        self.reported = roster.reported(self.groups[:, None], np.arange(roster.classes))
        self._figures: Columns = {}
        self._hulls: list[Columns] = []
        self._entries: Columns | None = None

    def _place(self, curves: Array) -> tuple[Array, Array]:
        groups, slots = self.roster.curve_parts(curves)
        return groups - self.groups[0], slots

    def add_piece(self, piece: Columns) -> None:
        """Pieces come in the order of their ranges, so the highest threshold wins a tie."""
        at = self._place(piece["curve"])
        for name, new in piece.items():
            if name == "curve":
                continue
            how = name.split()[0]
            if name not in self._figures:
                self._figures[name] = np.full(self.shape + new.shape[1:], _BEFORE_ANY[how])
            self._figures[name][at] = _COMBINE[how](self._figures[name][at], new)

    def add_hull(self, hull: Columns) -> None:
        self._hulls.append(hull | {"curve": np.ravel_multi_index(self._place(hull["curve"]), self.shape)})

    def add_confusion(self, entries: Columns) -> None:
        self._entries = entries if self._entries is None else add_up(stack([self._entries, entries]))

    def figure(self, name: str, *trailing: int) -> Array:
        """A block of unlabelled slices gets no piece, so the caller gives the rest of the shape."""
        if name in self._figures:
            return self._figures[name]
        return np.full(self.shape + trailing, _BEFORE_ANY[name.split()[0]])

    def _sum_names(self) -> list[str]:
        squares = [f"{side}2" for side in SIDES if self.options.weight]
        expressions = self.options.money_expressions
        return [*SIDES, *squares, *(f"money_{outcome}" for outcome in expressions)]

    def at_thresholds(self) -> Split:
        """With a last axis for `roster.thresholds`."""
        size = len(self.roster.thresholds) + 1
        bins = {name: self.figure(f"sum bins {name}", size) for name in self._sum_names()}
        return Split(
            {name: sums.cumsum(axis=2)[..., :-1] for name, sums in bins.items()},
            {name: sums[..., ::-1].cumsum(axis=2)[..., -2::-1] for name, sums in bins.items()},
        )

    def sums(self) -> Columns:
        """Of all the rows of each curve."""
        return {name: self.figure(f"sum bins {name}", 1).sum(axis=2) for name in self._sum_names()}

    def moments(self, name: str) -> Columns:
        """By side."""
        return {side: self.figure(f"{name} {side}", 3) for side in SIDES}

    def top(self) -> Columns:
        """With a last axis for `campaign_sizes`."""
        sums = self.sums()
        selected = campaign_sizes(sums["pos"] + sums["neg"], self.options)
        size = selected.shape[2]
        top = {name: self.figure(f"sum top {name}", size) for name in ("pos", "score", "gain")}
        top["pos"] = np.minimum(top["pos"], np.minimum(selected, sums["pos"][..., None]))
        return top | {"selected": selected, "threshold": self.figure("max top threshold", size)}

    def hull(self) -> Columns:
        curves = np.arange(self.shape[0] * self.shape[1])
        points = stack([{"curve": curves, "tp": curves * 0.0, "fp": curves * 0.0}, *self._hulls])
        return upper_hull(take(points, np.argsort(points["curve"], kind="stable")))

    def confusion(self) -> Confusion:
        entries = self._entries
        if entries is None:
            money = [name for name in self._sum_names() if name.startswith("money")]
            entries = {"entry": np.empty(0, int)} | dict.fromkeys(["weight", *money], np.empty(0))
        return Confusion(entries, int(self.groups[0]), len(self.groups), self.roster.classes)

    @property
    def has_predictions(self) -> bool:
        return self.roster.ranked_classes > 1 or self.options.prediction is not None
