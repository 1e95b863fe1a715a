"""Every metric, once. An entry shows up in the tables, averages, checks and docs by itself."""

from spark_eval.metrics.at_threshold import AT_THRESHOLD
from spark_eval.metrics.metric import AtThreshold, Metric, OfCurve
from spark_eval.metrics.of_curve import OF_CURVE
from spark_eval.options import Options

METRICS: dict[str, AtThreshold | OfCurve] = {**AT_THRESHOLD, **OF_CURVE}

COUNT_METRICS = {name: metric for name, metric in AT_THRESHOLD.items() if not metric.in_money}
OPTIMA = tuple(name for name, metric in OF_CURVE.items() if metric.threshold)


def available(options: Options) -> dict[str, Metric]:
    return {name: metric for name, metric in METRICS.items() if not metric.missing(options)}
