"""The catalog's metrics of drift, and their table. The reference's rows are the curves' positives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from spark_eval.arrays import Array, ratio, stack, take
from spark_eval.metrics.metric import Metric
from spark_eval.metrics.shared import all_rows, operating_points
from spark_eval.statistics.confusion import confusion
from spark_eval.statistics.distances import area_between, below_deciles, score_sums
from spark_eval.statistics.statistic import Block

# The labels that the two sides' rows get.
THEN, NOW = 0, 1
_LEAST_SHARE = 1e-4

# By group and class: today's value and the reference's; and by group, the threshold and whether it has one.
Figures = Iterator[tuple[Array, Any, Any, Any]]


@dataclass(frozen=True, kw_only=True)
class OfDrift(Metric):
    figures: Callable[[Block], Figures]
    per_class: bool = True


def _weights(block: Block) -> Array:
    """With a last axis for the sides."""
    sums = all_rows(block)
    return np.stack([sums.pos, sums.neg], axis=-1)


def _distance(compute: Callable[[Block], Array]) -> Callable[[Block], Figures]:
    def figures(block: Block) -> Figures:
        with np.errstate(invalid="ignore"):
            yield np.where((_weights(block) > 0).all(axis=-1), compute(block), np.nan), np.nan, np.nan, True

    return figures


def _psi(block: Block) -> Array:
    """A bin between equal edges has the least share on both sides, and adds nothing."""
    below = ratio(block[below_deciles].value, _weights(block)[..., None])
    shares = np.maximum(-np.diff(below, prepend=1, append=0), _LEAST_SHARE)
    then, now = shares[:, :, THEN], shares[:, :, NOW]
    return np.asarray(((now - then) * np.log(now / then)).sum(axis=-1))


def _mean_scores(block: Block) -> Figures:
    means = ratio(block[score_sums].value, _weights(block))
    yield means[..., NOW], means[..., THEN], np.nan, True


def _flag_rates(block: Block) -> Figures:
    if block.index.has_predictions:
        then, now = (block[confusion].predicted(side)[:, : block.shape[1]] for side in (THEN, NOW))
        yield ratio(now, all_rows(block).neg), ratio(then, all_rows(block).pos), np.nan, True
    for thresholds, split in operating_points(block):
        yield split.counts.fpr, split.counts.tpr, thresholds[:, None], ~np.isnan(thresholds)[:, None]


def _rows(block: Block) -> Figures:
    assert block.index.rows_by_side is not None
    rows = block.index.rows_by_side[block.groups // block.index.models, None]
    yield rows[..., NOW], rows[..., THEN], np.nan, True


_ONE_SIDE, _SIZE = "no rows on one side", "0 or more"

DRIFT = {
    "psi": OfDrift(
        "Population stability index",
        "sum of (now - then) ln(now / then) over ten bins",
        _ONE_SIDE,
        range=_SIZE,
        better="lower",
        statistics=(below_deciles,),
        figures=_distance(_psi),
    ),
    "ks_distance": OfDrift(
        "Two-sample Kolmogorov-Smirnov distance",
        "the widest gap between the distribution functions",
        _ONE_SIDE,
        better="lower",
        statistics=(area_between,),
        figures=_distance(lambda block: block[area_between].widest_gap),
    ),
    "wasserstein": OfDrift(
        "Wasserstein distance, in the units of the score",
        "the area between the distribution functions",
        _ONE_SIDE,
        range=_SIZE,
        better="lower",
        statistics=(area_between,),
        figures=_distance(lambda block: block[area_between].value),
    ),
    "mean_score": OfDrift(
        "Mean score",
        "mean of score",
        "no rows",
        range="any",
        better=None,
        statistics=(score_sums,),
        figures=_mean_scores,
    ),
    "flag_rate": OfDrift(
        "Share of rows that are flagged", "flagged / all", "no rows", better=None, figures=_flag_rates
    ),
    "rows": OfDrift(
        "Rows, whatever their weight", "a count per date", range=_SIZE, figures=_rows, per_class=False
    ),
}


def drift_rows(block: Block) -> dict[str, Any]:
    parts, classes = [], np.arange(block.shape[1])
    for at, metric in enumerate(DRIFT.values()):
        for value, reference, threshold, applies in metric.figures(block):
            columns = {"value": value, "reference": reference, "threshold": threshold, "metric": at}
            columns |= {"group": block.groups[:, None], "class": classes}
            shown = block.reported[:, : len(classes)] & applies
            if not metric.per_class:
                columns["class"], shown = np.where(block.binary, 0, -1)[:, None], np.ones(value.shape, bool)
            parts.append({name: np.broadcast_to(own, shown.shape)[shown] for name, own in columns.items()})
    rows = stack(parts)
    rows = take(rows, np.argsort(rows["group"], kind="stable"))
    return rows | {"metric": pa.array(list(DRIFT)).take(rows["metric"])}
