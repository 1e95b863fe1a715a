"""The `metrics` table of one block."""

from typing import Any

import numpy as np
import pyarrow as pa

from spark_eval.arrays import Array, Columns, ratio, stack, take
from spark_eval.metrics.catalog import COUNT_METRICS, METRICS, WHOLE_MATRIX, from_counts
from spark_eval.metrics.confusion import whole_matrix
from spark_eval.metrics.empc import expected_profit
from spark_eval.metrics.intervals import Interval, auc_interval, delong_error, effective_size, wilson
from spark_eval.metrics.outcomes import OUTCOMES, Counts, Split, profit_flag_none, squared
from spark_eval.metrics.table_rows import Rows, deciles, operating_points
from spark_eval.metrics.totals import Totals

_AVERAGES = [None, "macro", "weighted", "micro"]
_NAMES = list(METRICS)
_NO_INTERVAL = (np.nan, np.nan)


def metric_rows(totals: Totals) -> Rows:
    builder = _Builder(totals)
    builder.add_sizes()
    if totals.has_predictions:
        builder.add_predictions()
    if totals.roster.ranked_classes:
        for threshold, split, applies in operating_points(totals):
            builder.add_split(split, threshold, applies)
        builder.add_ranking()
        builder.add_probabilities()
        builder.add_optima()
    rows = stack(builder.parts)
    rows = take(rows, np.argsort(rows["group"], kind="stable"))
    names = {
        "metric": pa.array(_NAMES).take(rows["metric"]),
        "average": pa.array(_AVERAGES).take(rows["average"]),
    }
    return rows | names


class _Builder:
    def __init__(self, totals: Totals) -> None:
        self.totals, self.options = totals, totals.options
        self.parts: list[Columns] = []
        self.everywhere = np.ones(len(totals.groups), bool)
        self.predicted = totals.confusion().one_vs_rest() if totals.has_predictions else None
        self.sums = totals.sums() if self.predicted is None or totals.shape[1] else self.predicted.whole
        self.weight = self.sums["pos"] + self.sums["neg"]

    def _add(self, name: str, shown: Array, slots: Any, average: str | None, *figures: Any) -> None:
        """A row wherever `shown`; the figures are the value, the threshold and the interval."""
        columns = {"group": self.totals.groups[:, None], "slot": slots, "average": _AVERAGES.index(average)}
        columns |= dict(zip(("value", "threshold", "ci_low", "ci_high"), figures, strict=True))
        columns["metric"] = _NAMES.index(name)
        self.parts.append(
            {key: np.broadcast_to(column, shown.shape)[shown] for key, column in columns.items()}
        )

    def per_class(
        self,
        name: str,
        values: Array,
        threshold: Any = np.nan,
        interval: Interval | tuple[float, float] = _NO_INTERVAL,
        applies: Array | None = None,
    ) -> None:
        applies = self.everywhere if applies is None else applies
        shown = self.totals.reported[:, : values.shape[1]] & applies[:, None]
        self._add(name, shown, np.arange(values.shape[1]), None, values, threshold, *interval)

    def overall(
        self,
        name: str,
        values: Array,
        average: str | None = None,
        threshold: float = np.nan,
        interval: Interval | tuple[float, float] = _NO_INTERVAL,
        applies: Array | None = None,
    ) -> None:
        """A row without a class, for multiclass groups."""
        if average and name in WHOLE_MATRIX:
            return
        shown = ~self.totals.binary & (self.everywhere if applies is None else applies)
        if shown.any():
            low, high, values = (np.reshape(figure, (-1, 1)) for figure in (*interval, values))
            self._add(name, shown[:, None], -1, average, values, threshold, low, high)

    def averages(
        self, name: str, values: Array, threshold: float = np.nan, applies: Array | None = None
    ) -> None:
        if self.totals.binary.all():
            return
        support = self.sums["pos"]
        if name == "precision":
            values = np.where(np.isnan(values) & (support > 0), 0.0, values)
        defined = self.totals.reported & ~np.isnan(values)
        for average, weights in (("macro", defined), ("weighted", defined * support)):
            mean = ratio((np.where(defined, values, 0) * weights).sum(axis=1), weights.sum(axis=1))
            self.overall(name, mean, average, threshold, applies=applies)

    def _wilson(self, share: Array, weight: Array, squared_weight: Array) -> Interval:
        return wilson(share, effective_size(weight, squared_weight), self.options.confidence)

    def add_sizes(self) -> None:
        roster, sums = self.totals.roster, self.sums
        cells = self.totals.groups // roster.models
        for name, values in (
            ("rows", roster.rows[cells] + 0.0),
            ("label_coverage", roster.label_coverage[cells]),
        ):
            self.per_class(name, values[:, None], applies=self.totals.binary)
            self.overall(name, values)
        prevalence = ratio(sums["pos"], self.weight)
        squares = squared(sums, "pos") + squared(sums, "neg")
        self.per_class("support", sums["pos"])
        self.per_class("prevalence", prevalence, interval=self._wilson(prevalence, self.weight, squares))
        if value := self.options.value:
            self.per_class("profit_flag_none", profit_flag_none(sums, value))
            self.per_class("profit_flag_all", Split(sums, sums).profits(value).sum_of(("tp", "fp")))

    def add_predictions(self) -> None:
        assert self.predicted is not None
        self.add_split(self.predicted, np.nan, self.everywhere)
        if self.totals.binary.all():
            return
        weight, squares = (
            counts.sum_of(("tp", "fn")).sum(axis=1)
            for counts in (self.predicted.counts, self.predicted.squares)
        )
        for name, values in whole_matrix(self.predicted).items():
            interval = self._wilson(values, weight, squares) if name == "accuracy" else _NO_INTERVAL
            self.overall(name, values, interval=interval)

    def add_split(self, split: Split, threshold: float, applies: Array) -> None:
        counts, squares = split.counts, split.squares
        reported = self.totals.reported[:, : counts.tp.shape[1]]
        pooled = Counts(*((getattr(counts, outcome) * reported).sum(axis=1) for outcome in OUTCOMES))
        for name, metric in COUNT_METRICS.items():
            values = from_counts(name, counts)
            interval: Interval | tuple[float, float] = _NO_INTERVAL
            if metric.base:
                interval = self._wilson(values, counts.sum_of(metric.base), squares.sum_of(metric.base))
            self.per_class(name, values, threshold, interval, applies)
            if metric.averaged:
                self.averages(name, values, threshold, applies)
            self.overall(name, from_counts(name, pooled), "micro", threshold, applies=applies)
        if self.options.value:
            profits = split.profits(self.options.value)
            self.per_class("profit", profits.total, threshold, applies=applies)
            for outcome in OUTCOMES:
                self.per_class(f"profit_{outcome}", getattr(profits, outcome), threshold, applies=applies)

    def add_ranking(self) -> None:
        totals, positives = self.totals, self.sums["pos"]
        auc = np.clip(ratio(totals.figure("sum pairs"), positives * self.sums["neg"]), 0, 1)
        error = delong_error(auc, totals.moments("moments"), self.sums)
        low, high = auc_interval(auc, error, self.sums, self.options.confidence)
        figures: dict[str, tuple[Array, Any]] = {
            "roc_auc": (auc, (low, high)),
            "gini": (2 * auc - 1, (2 * low - 1, 2 * high - 1)),
            "average_precision": (
                np.minimum(ratio(totals.figure("sum precision"), positives), 1),
                _NO_INTERVAL,
            ),
            "ks": (np.where(np.isnan(auc), np.nan, totals.figure("max ks")), _NO_INTERVAL),
            "top_decile_lift": (ratio(totals.top()["pos"][..., 9] * 10, positives), _NO_INTERVAL),
        }
        for name, (values, interval) in figures.items():
            self.per_class(name, values, interval=interval)
            self.averages(name, values)

    def add_probabilities(self) -> None:
        totals, applies = self.totals, self.totals.is_probability
        bins = deciles(totals)
        own_loss = totals.figure("sum loss pos")
        figures = {
            "log_loss": ratio(own_loss + totals.figure("sum loss neg"), self.weight),
            "brier": ratio(totals.figure("sum brier"), self.weight),
            "ece": np.abs(bins["mean_score"] - bins["positive_rate"]).mean(axis=2),
        }
        for name, values in figures.items():
            self.per_class(name, values, applies=applies)
            self.averages(name, values, applies=applies)
        self.per_class("mean_score", ratio(totals.top()["score"][..., 99], self.weight), applies=applies)
        # Otherwise a model could lower this loss by raising every score.
        is_distribution = applies & totals.sums_to_one
        self.overall("log_loss", ratio(own_loss.sum(axis=1), self.weight[:, 0]), applies=is_distribution)

    def add_optima(self) -> None:
        options, totals = self.options, self.totals
        floors = {"precision_at_recall": options.min_recall, "recall_at_precision": options.min_precision}
        for name in [
            "best_f1",
            "best_youden",
            *(name for name, floor in floors.items() if floor is not None),
        ]:
            best = totals.figure(f"best {name}", 3)
            self.per_class(name, best[..., 0], best[..., 1])
        if options.value:
            gained, threshold, least_that_ties = np.moveaxis(totals.figure("best gain", 3), -1, 0)
            baseline = profit_flag_none(self.sums, options.value)
            pays = least_that_ties > 0
            self.per_class(
                "best_profit", baseline + np.where(pays, gained, 0), np.where(pays, threshold, np.inf)
            )
        if options.empc:
            profit, contacted = expected_profit(totals.hull(), self.weight, options.empc)
            self.per_class("empc", profit)
            self.per_class("empc_fraction", contacted)
