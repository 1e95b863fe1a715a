"""The sums that describe a set of rows, and the four outcomes of flagging some of them."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from spark_eval.arrays import Array, Columns, ratio
from spark_eval.options import Value
from spark_eval.statistics.states import State

OUTCOMES = ("tp", "fp", "fn", "tn")
OF_POSITIVES = ("tp", "fn")
FLAGGED, PASSED = ("tp", "fp"), ("fn", "tn")


@dataclass(frozen=True)
class Counts:
    tp: Array
    fp: Array
    fn: Array
    tn: Array

    def sum_of(self, outcomes: tuple[str, ...]) -> Array:
        summed: Array = reduce(np.add, (getattr(self, outcome) for outcome in outcomes))
        return summed

    @property
    def tpr(self) -> Array:
        return ratio(self.tp, self.tp + self.fn)

    @property
    def fpr(self) -> Array:
        return ratio(self.fp, self.fp + self.tn)

    @property
    def precision(self) -> Array:
        return ratio(self.tp, self.tp + self.fp)


@dataclass(frozen=True)
class Sums(State):
    pos: Array  # the weight of the positive rows
    neg: Array
    pos_squared: Array | None = None  # their squared weights, if there is a weight column
    neg_squared: Array | None = None
    # What the rows are worth under each outcome whose value is an expression.
    tp: Array | None = None
    fp: Array | None = None
    fn: Array | None = None
    tn: Array | None = None

    @staticmethod
    def of_rows(is_positive: Array, weight: Array | None, money: Columns) -> "Sums":
        """`money` is weighted, and 0 in the rows that cannot have its outcome."""
        pos = is_positive.astype(float)
        if weight is None:
            return Sums(pos, 1 - pos, **money)
        pos *= weight
        neg = weight - pos
        return Sums(pos, neg, pos * pos, neg * neg, **money)

    @property
    def weight(self) -> Array:
        weight: Array = self.pos + self.neg
        return weight

    @property
    def squares(self) -> "Sums":
        if self.pos_squared is None or self.neg_squared is None:
            return Sums(self.pos, self.neg)
        return Sums(self.pos_squared, self.neg_squared)

    def money(self, outcome: str, value: Value) -> Array:
        """What the rows earn if all that can end in `outcome`."""
        amount, own = getattr(value, outcome), self.pos if outcome in OF_POSITIVES else self.neg
        earned: Array = getattr(self, outcome) if isinstance(amount, str) else amount * own + 0.0
        return earned

    def gain(self, value: Value) -> tuple[Array, Array]:
        """What flagging the rows earns over leaving them alone, and the size of the terms of that."""
        gain, size = np.zeros(self.pos.shape), np.zeros(self.pos.shape)
        for outcome in OUTCOMES:
            if getattr(value, outcome):
                money = self.money(outcome, value)
                (np.add if outcome in FLAGGED else np.subtract)(gain, money, out=gain)
                size += np.abs(money)
        return gain, size


@dataclass(frozen=True)
class Split:
    """Rows divided by a threshold or a prediction."""

    flagged: Sums
    passed: Sums

    @property
    def counts(self) -> Counts:
        return Counts(self.flagged.pos, self.flagged.neg, self.passed.pos, self.passed.neg)

    @property
    def squares(self) -> Counts:
        return Split(self.flagged.squares, self.passed.squares).counts

    def profits(self, value: Value) -> Counts:
        return Counts(*((self.flagged if o in FLAGGED else self.passed).money(o, value) for o in OUTCOMES))
