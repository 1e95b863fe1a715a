"""Statistics of scores that are probabilities. Of other scores they are never reported."""

import numpy as np

from spark_eval.arrays import Array
from spark_eval.statistics.states import Total
from spark_eval.statistics.statistic import of_steps
from spark_eval.statistics.steps import Steps

_EPSILON = float(np.finfo(np.float64).eps)


def _logs(probabilities: Array) -> Array:
    clipped: Array = np.clip(probabilities, _EPSILON, 1 - _EPSILON, out=probabilities)
    return np.log(clipped, out=clipped)


@of_steps
def positives_loss(steps: Steps) -> Total:
    at = steps.corners
    return Total(-at.segments.dot(at.sums.pos, _logs(at.scores.copy())))


@of_steps
def negatives_loss(steps: Steps) -> Total:
    return Total(-steps.segments.dot(steps.sums.neg, _logs(1 + steps.keys)))


@of_steps
def squared_errors(steps: Steps) -> Total:
    at = steps.corners
    with np.errstate(over="ignore", invalid="ignore"):
        of_negatives = steps.segments.dot(steps.sums.neg, np.square(steps.keys))
        return Total(at.segments.dot(at.sums.pos, (1 - at.scores) ** 2) + of_negatives)
