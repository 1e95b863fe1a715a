"""Which points of a curve are stored. Thinning only drops points, and does not depend on the ranges."""

from typing import Any

import numpy as np

from spark_eval.arrays import Array, Columns, Segments, narrow, ratio, stack, take
from spark_eval.metrics.outcomes import OUTCOMES
from spark_eval.metrics.pieces import REACHED
from spark_eval.metrics.roster import Roster
from spark_eval.metrics.steps import Steps


def candidate_points(steps: Steps, roster: Roster) -> Columns:
    """The points that thinning picks, and all of a piece so short that its curve may need no thinning.

    `stands_for` counts the distinct scores behind each point, so that `thin` can tell.
    """
    segments, budget = steps.segments, roster.options.max_roc_points
    picked = _picks(steps, roster) if budget else np.ones(len(steps.keys), bool)
    candidates = picked | segments.spread(segments.lengths < budget)
    candidates[segments.ends - 1] = True
    at = np.flatnonzero(candidates)
    within = segments.kept(at)
    points = {
        "curve": steps.curves[within.owners()],
        "threshold": steps.scores(at),
        **vars(steps.counts(at, within)),
    }
    points |= {"picked": picked[at], "stands_for": np.diff(at, prepend=-1)}

    top = np.flatnonzero(steps.above["pos"] + steps.above["neg"] == 0)
    origin: dict[str, Any] = {
        "curve": steps.curves[top],
        "threshold": np.inf,
        "tp": 0,
        "fp": 0,
        "picked": True,
        "stands_for": 1,
    }
    origin |= {"fn": steps.positives[top], "tn": steps.negatives[top]}
    # With thousands of slices the points outweigh the scores, so whole numbers travel in few bytes.
    largest = int(roster.rows[steps.curves % roster.cells].max())
    sizes = {"curve": roster.curves, "stands_for": largest + 1}
    sizes |= {} if roster.options.weight else dict.fromkeys(OUTCOMES, largest + 1)
    points |= {name: narrow(points[name], size) for name, size in sizes.items()}
    return {name: np.insert(column, within.starts[top], origin[name]) for name, column in points.items()}


def _picks(steps: Steps, roster: Roster) -> Array:
    """The first step to reach each of some even rises in TPR and in FPR, and of some doublings of the list.

    The last of these keep the top of the list, where a campaign works, when positives are rare.
    """
    segments, budget = steps.segments, roster.options.max_roc_points
    picked = np.zeros(len(steps.keys), bool)
    picked[segments.ends[steps.below["pos"] + steps.below["neg"] == 0] - 1] = True
    rows = roster.rows[steps.curves % roster.cells]
    long = rows >= budget  # the others keep every point
    if not long.any():
        return picked
    along_list = (budget - 2) // 5
    along_fpr = (budget - 2 - along_list) // 2
    along_tpr = budget - 2 - along_list - along_fpr
    above, positives, negatives = steps.above, steps.positives[long, None], steps.negatives[long, None]
    doublings = rows[long, None] ** (np.arange(along_list) / max(along_list, 1) - 1)
    walks = [
        (steps.tp, above["pos"], positives * np.arange(1, along_tpr + 1) / max(along_tpr, 1)),
        (steps.fp, above["neg"], negatives * np.arange(1, along_fpr + 1) / (along_fpr + 1)),
        (steps.flagged, above["pos"] + above["neg"], (positives + negatives) * doublings),
    ]
    for running, before, targets in walks:
        targets *= REACHED
        found = segments.search(running, targets.ravel(), Segments(long * targets.shape[1])).reshape(
            targets.shape
        )
        picked[found[(targets > before[long, None]) & (found < segments.ends[long, None])]] = True
    return picked


def thin(pieces: list[Columns], roster: Roster) -> Columns:
    """The `roc_points` columns from the candidates of whole curves, in the order of their ranges."""
    points = dict(stack(pieces))
    points["curve"] = points["curve"].astype(np.int64)
    if budget := roster.options.max_roc_points:
        firsts = np.flatnonzero(np.diff(points["curve"], prepend=-1))
        short = np.add.reduceat(points["stands_for"].astype(np.int64), firsts) <= budget
        keep = points["picked"] | np.repeat(short, np.diff(firsts, append=len(points["curve"])))
        if not keep.all():
            points = take(points, keep)
    points |= {outcome: points[outcome].astype(float) for outcome in OUTCOMES}
    tp, fp = points["tp"], points["fp"]
    rates = {"tpr": ratio(tp, tp + points["fn"]), "fpr": ratio(fp, fp + points["tn"])}
    return points | rates | {"precision": ratio(tp, tp + fp)}
