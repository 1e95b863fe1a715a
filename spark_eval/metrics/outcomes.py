"""The sums that describe a set of rows, and the four outcomes of flagging some of them."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from spark_eval.arrays import Array, Columns
from spark_eval.options import Value

OUTCOMES = ("tp", "fp", "fn", "tn")
SIDES = ("pos", "neg")
SIDE_OF = {"tp": "pos", "fn": "pos", "fp": "neg", "tn": "neg"}
FLAGGED = ("tp", "fp")

# Sums are kept under these names:
#   pos, neg            the weight of the positive and of the negative rows
#   pos2, neg2          their squared weights, if there is a weight column
#   money_tp, ...       what the rows are worth under that outcome, if it is an expression


@dataclass(frozen=True)
class Counts:
    tp: Array
    fp: Array
    fn: Array
    tn: Array

    @property
    def total(self) -> Array:
        return self.sum_of(OUTCOMES)

    def sum_of(self, outcomes: tuple[str, ...]) -> Array:
        summed: Array = reduce(np.add, (getattr(self, outcome) for outcome in outcomes))
        return summed


def squared(sums: Columns, side: str) -> Array:
    return sums.get(f"{side}2", sums[side])


def money(sums: Columns, outcome: str, value: Value) -> Array:
    """What these rows earn if all of their side end in `outcome`."""
    amount = getattr(value, outcome)
    return sums[f"money_{outcome}"] if isinstance(amount, str) else amount * sums[SIDE_OF[outcome]] + 0.0


def gain(sums: Columns, value: Value) -> Array:
    """What flagging these rows earns over leaving them alone."""
    gained = np.zeros(sums["pos"].shape)
    for outcome in OUTCOMES:
        if getattr(value, outcome):
            (np.add if outcome in FLAGGED else np.subtract)(gained, money(sums, outcome, value), out=gained)
    return gained


def turnover(sums: Columns, value: Value) -> Array:
    """The money that goes into `gain`, whatever its sign. Rounding errors are in proportion to it."""
    amounts = (np.abs(money(sums, outcome, value)) for outcome in OUTCOMES if getattr(value, outcome))
    return sum(amounts, np.zeros(sums["pos"].shape))


def profit_flag_none(sums: Columns, value: Value) -> Array:
    profit: Array = money(sums, "fn", value) + money(sums, "tn", value)
    return profit


@dataclass(frozen=True)
class Split:
    """Rows divided by a threshold or a prediction."""

    flagged: Columns
    passed: Columns

    def _part(self, outcome: str) -> Columns:
        return self.flagged if outcome in FLAGGED else self.passed

    @property
    def counts(self) -> Counts:
        return Counts(*(self._part(outcome)[SIDE_OF[outcome]] for outcome in OUTCOMES))

    @property
    def squares(self) -> Counts:
        return Counts(*(squared(self._part(outcome), SIDE_OF[outcome]) for outcome in OUTCOMES))

    @property
    def whole(self) -> Columns:
        return {name: sums + self.passed[name] for name, sums in self.flagged.items()}

    def profits(self, value: Value) -> Counts:
        return Counts(*(money(self._part(outcome), outcome, value) for outcome in OUTCOMES))
