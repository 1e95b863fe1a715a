"""Wilson and DeLong intervals. Weights are sampling weights, so their scale changes nothing."""

from statistics import NormalDist

import numpy as np

from spark_eval.arrays import TOLERANCE, Array, Columns, Segments, ratio
from spark_eval.metrics.outcomes import SIDES, squared

Interval = tuple[Array, Array]

# Of what one swapped pair of rows does to an AUC. Less spread than that comes from rows of next to no weight.
_NEGLIGIBLE = 1e-3


def critical_value(confidence: float) -> float:
    return NormalDist().inv_cdf(0.5 + confidence / 2)


def effective_size(weight: Array, squared_weight: Array) -> Array:
    """Kish's: how many rows of equal weight would tell as much."""
    size: Array = ratio(weight, squared_weight) * weight
    return size


def wilson(share: Array, size: Array, confidence: float) -> Interval:
    z2 = critical_value(confidence) ** 2
    centre = (share * size + z2 / 2) / (size + z2)
    half = np.sqrt(z2 * (size * np.maximum(share * (1 - share), 0) + z2 / 4)) / (size + z2)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


def normal(estimate: Array, error: Array, confidence: float, low: float, high: float) -> Interval:
    """None without a standard error: rows that show no spread do not show that there is none."""
    half = critical_value(confidence) * np.where(error > 0, error, np.nan)
    return np.clip(estimate - half, low, high), np.clip(estimate + half, low, high)


def _side_sizes(sums: Columns) -> list[Array]:
    return [effective_size(sums[side], squared(sums, side)) for side in SIDES]


def delong_error(estimate: Array, pooled: Columns, sums: Columns) -> Array:
    """The standard error of an AUC or of a difference of two, from each side's `pooled` moments."""
    error = np.sqrt(sum(_variance_of_mean(pooled[side], sums[side], estimate) for side in SIDES))
    positives, negatives = _side_sizes(sums)
    return np.where(error < np.maximum(_NEGLIGIBLE / (positives * negatives), TOLERANCE), 0.0, error)


def auc_interval(auc: Array, error: Array, sums: Columns, confidence: float) -> Interval:
    """DeLong's, which has no width for a perfect or a constant ranking.

    Those get Wilson's on the smaller class, as an AUC's variance is at most AUC (1 - AUC) / that size.
    """
    widest = wilson(auc, np.minimum(*_side_sizes(sums)), confidence)
    low, high = np.where(error == 0, widest, normal(auc, error, confidence, 0, 1))
    return low, high


def moments(values: Array, squared_weights: Array, segments: Segments) -> Array:
    """Per stretch: the sum of squared weights, and under them the mean and the squared deviations from it."""
    size = segments.sum(squared_weights)
    mean = np.nan_to_num(ratio(segments.sum(squared_weights * values), size))
    deviations = values - segments.spread(mean)
    return np.stack([size, mean, segments.sum(squared_weights * deviations * deviations)], axis=-1)


def pool_moments(first: Array, second: Array) -> Array:
    """The moments of two sets of rows together. Sums of squares would cancel when the variance is tiny."""
    size = first[..., 0] + second[..., 0]
    share = np.nan_to_num(ratio(second[..., 0], size))
    gap = second[..., 1] - first[..., 1]
    spread = first[..., 2] + second[..., 2] + gap * gap * first[..., 0] * share
    return np.stack([size, first[..., 1] + gap * share, spread], axis=-1)


def _variance_of_mean(pooled: Array, weight: Array, mean: Array) -> Array:
    """One side's term of DeLong's variance; undefined for a single row."""
    squares, own_mean, spread = np.moveaxis(pooled, -1, 0)
    freedom = weight * weight - squares
    freedom = np.where(freedom > TOLERANCE * squares, freedom, 0)
    return ratio(spread + squares * (own_mean - mean) ** 2, freedom)
