"""Drift and estimates: what can be known of rows before their labels."""

from dataclasses import replace

import numpy as np

from spark_eval.arrays import Array
from spark_eval.counting.counted import Counted
from spark_eval.counting.engine import count
from spark_eval.counting.numbering import Thresholds
from spark_eval.counting.plan import make_plan
from spark_eval.counting.sizes import SIZES
from spark_eval.metrics.drift import NOW, THEN
from spark_eval.metrics.recipes import statistics_for
from spark_eval.monitoring.fitting import Calibrated
from spark_eval.monitoring.reference import Cohorts, Reference
from spark_eval.passes import Pass


def _by_side(cohorts: Array, labels: Array, scores: Array) -> Array:
    is_reference: Array = labels == THEN
    return is_reference


def count_drift(read: Pass, cohorts: Cohorts, reference: Reference, thresholds: Thresholds) -> Counted:
    """Both sides are sorted together, as the two classes of one curve."""
    layout = replace(read.layout, options=replace(read.layout.options, value=None, max_roc_points=2))
    feeds = [read.feed(cohorts, label=NOW), *reference.feeds(cohorts, layout, for_drift=True)]
    plan = make_plan(feeds, cohorts, layout, statistics_for(layout.options, "drift"), thresholds, SIZES)
    then = {cohort: reference.rows_per_date(cohort) for cohort in cohorts}
    rows = [
        (then[own].get(where, 0), read.census.cohorts[own].slice_rows[where]) for own, where in plan.slice_of
    ]
    index = replace(plan.index, rows_by_side=np.array(rows, float))
    return count(feeds, replace(plan, index=index, truth=_by_side))


def count_estimates(
    read: Pass, cohorts: Cohorts, reference: Reference, thresholds: Thresholds
) -> Counted | None:
    """None if no reference has labels."""
    if not (fits := reference.fits(cohorts, read.layout)):
        return None
    cohorts = {cohort: cohorts[cohort] for cohort in fits}
    layout = replace(read.layout, options=replace(read.layout.options, max_roc_points=2))
    feeds = [read.feed(cohorts)]
    plan = make_plan(feeds, cohorts, layout, statistics_for(layout.options, "estimates"), thresholds, SIZES)
    truth = Calibrated([[fit.calibration for fit in by_model] for by_model in fits.values()])
    return count(feeds, replace(plan, index=replace(plan.index, is_expected=True), truth=truth))
