"""The form of a catalog entry."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from spark_eval.arrays import Array
from spark_eval.metrics.intervals import Interval
from spark_eval.options import Options
from spark_eval.statistics.statistic import AnyStatistic, Block
from spark_eval.statistics.sums import Counts

Better = Literal["higher", "lower"] | None

MEANS = ("macro", "weighted")


@dataclass(frozen=True)
class Metric:
    description: str
    formula: str
    undefined: str = "never"
    _: KW_ONLY
    range: str = "0 to 1"
    better: Better = "higher"
    needs: tuple[str, ...] = ()  # options
    statistics: tuple[AnyStatistic, ...] = ()  # of the scores, beyond the counts that every run has
    averages: tuple[str, ...] = ()  # over the classes
    undefined_is_0: bool = False  # in the means, for a class that occurs

    def missing(self, options: Options) -> list[str]:
        """The options that must be set for this metric."""
        scores = ["score"] if self.statistics and not options.score_columns else []
        return scores + [name for name in self.needs if getattr(options, name) is None]


@dataclass(frozen=True, kw_only=True)
class AtThreshold(Metric):
    """It has a value for each operating threshold, and for the predicted classes."""

    compute: Callable[[Counts], Array]
    in_money: bool = False  # whether it sees what the outcomes are worth, in place of their weight
    base: tuple[str, ...] = ()  # of a proportion: the outcomes that it is a share of, for its Wilson interval
    # A multiclass problem's one figure, by group. Averaged over the classes, each against the rest, it
    # would pass for that figure: ten classes that are always predicted wrong would have an accuracy of 0.8.
    whole_matrix: Callable[[Counts], Array] | None = None


@dataclass(frozen=True, kw_only=True)
class OfCurve(Metric):
    """It has one value for each group and class."""

    compute: Callable[[Block], Array]
    of_probabilities: bool = False
    per_class: bool = True  # if not, the value of the first class stands for the group
    interval: Callable[[Block, Array], Interval] | None = None
    threshold: Callable[[Block], Array] | None = None  # of an optimum: a finding, not a key
    whole_matrix: Callable[[Block], Array] | None = None  # of class scores that add up to 1
