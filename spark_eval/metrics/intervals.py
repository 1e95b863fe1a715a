"""Wilson and DeLong intervals. Weights are sampling weights, so their scale changes nothing."""

from statistics import NormalDist

import numpy as np

from spark_eval.arrays import TOLERANCE, Array, Segments, ratio

Interval = tuple[Array, Array]


def critical_value(confidence: float) -> float:
    return NormalDist().inv_cdf(0.5 + confidence / 2)


def wilson(share: Array, weight: Array, squared_weight: Array, confidence: float) -> Interval:
    z2 = critical_value(confidence) ** 2
    size = ratio(weight, squared_weight) * weight  # Kish's effective size
    centre = (share * size + z2 / 2) / (size + z2)
    half = np.sqrt(z2 * (size * np.maximum(share * (1 - share), 0) + z2 / 4)) / (size + z2)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


def normal(estimate: Array, variance: Array, confidence: float, low: float, high: float) -> Interval:
    half = critical_value(confidence) * np.sqrt(variance)
    return np.clip(estimate - half, low, high), np.clip(estimate + half, low, high)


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


def variance_of_mean(pooled: Array, weight: Array, mean: Array) -> Array:
    """One side's term of DeLong's variance; undefined for a single row."""
    squares, own_mean, spread = np.moveaxis(pooled, -1, 0)
    freedom = weight * weight - squares
    freedom = np.where(freedom > TOLERANCE * squares, freedom, 0)
    return ratio(spread + squares * (own_mean - mean) ** 2, freedom)
