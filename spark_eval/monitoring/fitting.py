"""What a reference's labels teach: a calibration of each class's scores, and the thresholds that did best."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spark_eval.arrays import Array, bin_of, grouped, ratio, take
from spark_eval.metrics.of_curve import OF_CURVE
from spark_eval.options import Options
from spark_eval.statistics.ranking import convex_hull
from spark_eval.statistics.statistic import AnyStatistic, Block

# Rising scores, and the chance of a positive at each. Between two the chance is a straight line.
Knots = tuple[Array, Array]


class Fit(NamedTuple):
    """Of one model."""

    calibration: list[Knots]  # by ranked class
    thresholds: dict[str, float]  # by optimum; one that no threshold reaches is left out


def statistics_of_fit(options: Options) -> list[AnyStatistic]:
    optima = (statistic for name in options.learned_thresholds for statistic in OF_CURVE[name].statistics)
    return [convex_hull, *optima]


def fits_in(block: Block) -> dict[int, tuple[list[Knots], dict[str, float]]]:
    """The fields of each group's `Fit`."""
    hull = block[convex_hull]
    knots = [_isotonic(**take(hull, rows)) for rows in grouped(hull["curve"])[2]]
    optima = {name: OF_CURVE[name].threshold for name in block.options.learned_thresholds}
    best = {name: threshold(block)[:, 0] for name, threshold in optima.items() if threshold}
    classes = block.shape[1]
    return {
        int(group): (
            knots[at * classes : (at + 1) * classes],
            {name: float(found[at]) for name, found in best.items() if not np.isnan(found[at])},
        )
        for at, group in enumerate(block.groups)
    }


def _isotonic(curve: Array, tp: Array, fp: Array, score: Array, next: Array) -> Knots:
    """The rows along an edge of the ROC curve's convex hull are those that isotonic regression pools."""
    chances = np.clip(np.nan_to_num(ratio(np.diff(tp), np.diff(tp) + np.diff(fp))), 0, 1)
    scores, first = np.unique(np.r_[next[:-1], score[1:]], return_index=True)
    return scores, np.tile(chances, 2)[first]


@dataclass(frozen=True)
class Calibrated:
    """The `Truth` of estimates."""

    calibrations: Sequence[Sequence[list[Knots]]]  # by cohort, model and ranked class

    def __call__(self, cohorts: Array, labels: Array, scores: Array) -> Array:
        chances = np.empty(scores.shape)
        order, present, segments = grouped(cohorts)
        for cohort, stretch in zip(present.tolist(), segments, strict=True):
            rows = stretch if isinstance(order, slice) else order[stretch]
            for model, slot in np.ndindex(scores.shape[:2]):
                knots = self.calibrations[cohort][model][slot]
                chances[model, slot, rows] = _interpolated(scores[model, slot, rows], *knots)
        if (classes := scores.shape[1]) > 1:  # each row has one class
            total = chances.sum(axis=1, keepdims=True)
            return np.asarray(
                np.divide(chances, total, out=np.full(scores.shape, 1 / classes), where=total > 0)
            )
        return chances


def _interpolated(values: Array, scores: Array, chances: Array) -> Array:
    """`np.interp`, which searches each value on its own. Only values between two level stretches need it."""
    at = bin_of(values, scores)
    found: Array = np.r_[chances[0], chances].take(at)
    sloping = np.flatnonzero((np.diff(chances, prepend=chances[0], append=chances[-1]) != 0).take(at))
    found[sloping] = np.interp(values[sloping], scores, chances)
    return found
