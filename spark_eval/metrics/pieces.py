"""Reduce the steps of one score range to a few numbers per curve. `totals.py` puts the ranges together."""

import numpy as np

from spark_eval.arrays import TOLERANCE, Array, Columns, Segments
from spark_eval.metrics.catalog import from_counts
from spark_eval.metrics.empc import upper_hull
from spark_eval.metrics.intervals import moments
from spark_eval.metrics.outcomes import SIDES, Counts, gain, squared, turnover
from spark_eval.metrics.roster import Roster
from spark_eval.metrics.steps import Steps, placements
from spark_eval.options import Options, Value

_EPSILON = float(np.finfo(np.float64).eps)
# A sum that rounding left just short of its target has reached it.
REACHED = 1 - TOLERANCE

# The first word of a name says how ranges combine: "sum", "max", "best" (see `_best`) or "moments".


def summarise(steps: Steps, roster: Roster) -> tuple[Columns, Columns | None]:
    """The figures of each curve's piece, and its hull if EMPC is wanted."""
    options = roster.options
    scores = steps.scores()
    weights = steps.sums["pos"] + steps.sums["neg"]
    corners = _Corners(steps)
    piece = {"curve": steps.curves}
    piece |= _threshold_bins(steps, roster)
    piece |= corners.ranking() | corners.optima(options)
    piece |= _losses(steps, scores, corners)
    per_step = {"pos": steps.sums["pos"], "score": scores * weights}
    if options.value:
        per_step["gain"] = gain(steps.sums, options.value)
        piece["best gain"] = _best_gain(steps, per_step["gain"], options.value)
    piece |= _top_of_list(steps, weights, per_step, options)
    return piece, corners.hull() if options.empc else None


def _threshold_bins(steps: Steps, roster: Roster) -> Columns:
    thresholds = roster.thresholds
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32).astype(np.float64)
    own = np.where(roster.float_scores[steps.curves // roster.cells, None], rounded, thresholds)
    cuts = steps.segments.search_rows(steps.keys, np.nextafter(-own, np.inf))
    return {f"sum bins {name}": steps.segments.sums_between(sums, cuts) for name, sums in steps.sums.items()}


def campaign_sizes(totals: Array, options: Options) -> Array:
    """The top 1% to 100%, and then `top_counts`, along a new last axis."""
    whole = totals[..., None]
    sizes = np.concatenate([whole * np.arange(1, 101) / 100, np.minimum(whole, options.top_counts)], axis=-1)
    sizes[..., 99] = totals
    return sizes


def _top_of_list(steps: Steps, weights: Array, columns: Columns, options: Options) -> Columns:
    segments = steps.segments
    sizes = campaign_sizes(steps.positives + steps.negatives, options)
    order = np.argsort(sizes, axis=1, kind="stable")
    rising = np.take_along_axis(sizes, order, axis=1)
    cuts = segments.search_rows(steps.flagged, rising * REACHED)
    inside = cuts < segments.ends[:, None]
    last = np.minimum(cuts, segments.ends[:, None] - 1)
    # The step at the boundary is taken pro rata.
    share = np.clip(1 - (steps.flagged[last] - rising) / weights[last], 0, 1) * inside
    found = {
        f"sum top {name}": segments.sums_between(column, cuts)[:, :-1].cumsum(axis=1) + share * column[last]
        for name, column in columns.items()
    }
    found["max top threshold"] = np.where(inside, steps.scores(last), -np.inf)
    as_given = np.argsort(order, axis=1)
    return {name: np.take_along_axis(figures, as_given, axis=1) for name, figures in found.items()}


def _losses(steps: Steps, scores: Array, corners: "_Corners") -> Columns:
    def logs(probabilities: Array) -> Array:
        clipped: Array = np.clip(probabilities, _EPSILON, 1 - _EPSILON)
        return np.log(clipped, out=clipped)

    pos, neg, own = corners.sums["pos"], steps.sums["neg"], corners.scores
    with np.errstate(over="ignore", invalid="ignore"):  # scores that are no probabilities; never reported
        return {
            "sum loss pos": -corners.segments.sum(pos * logs(own)),
            "sum loss neg": -steps.segments.sum(neg * logs(1 - scores)),
            "sum brier": corners.segments.sum(pos * (1 - own) ** 2)
            + steps.segments.sum(neg * scores * scores),
        }


def _best(values: Array, sizes: Array, scores: Array, segments: Segments) -> Array:
    """Per stretch: the first value to tie with the greatest, its score, and the least value that ties.

    `sizes` are those of the terms behind each value, so a tie is the same at any scale and in any range.
    """
    floor = segments.reduce(np.fmax, values - TOLERANCE * sizes, np.nan)
    reached = np.flatnonzero(values >= segments.spread(floor))
    first = np.append(reached, 0)[np.searchsorted(reached, segments.starts)]
    return np.where(np.isnan(floor)[:, None], np.nan, np.column_stack([values[first], scores[first], floor]))


def _best_gain(steps: Steps, gained: Array, value: Value) -> Array:
    """Only a step that earns something can beat the one before it, so the others are merged into it."""
    at, segments, merged = _merge_into(gained > 0, steps.segments)
    gains = segments.running_sum(np.add.reduceat(gained, merged), gain(steps.above, value), compensated=True)
    sums = {name: np.add.reduceat(column, merged) for name, column in steps.sums.items()}
    sizes = segments.running_sum(turnover(sums, value) + np.abs(gained[at]), turnover(steps.above, value))
    return _best(np.where(gained[at] > 0, gains, np.nan), sizes, steps.scores(at), segments)


def _merge_into(keep: Array, segments: Segments) -> tuple[Array, Segments, Array]:
    """The steps to keep and each curve's ends, their curves, and the first step that each stands for."""
    keep[segments.starts] = keep[segments.ends - 1] = True
    at = np.flatnonzero(keep)
    return at, segments.kept(at), np.r_[0, at[:-1] + 1]


class _Corners:
    """The steps where the ROC curve turns. A stretch of negatives ranks alike, so it is one step here."""

    def __init__(self, steps: Steps) -> None:
        keep = steps.sums["pos"] > 0
        keep[:-1] |= keep[1:]
        at, self.segments, merged = _merge_into(keep, steps.segments)
        self.curves = steps.curves
        self.scores = steps.scores(at)
        self.counts: Counts = steps.counts(at, self.segments)
        self.sums = {
            name: sums[at] if name.startswith("pos") else np.add.reduceat(sums, merged)
            for name, sums in steps.sums.items()
            if name.startswith(SIDES)
        }
        self.recall = from_counts("recall", self.counts)
        self.precision = from_counts("precision", self.counts)
        self.fall_out = from_counts("fall_out", self.counts)
        self.youden = self.recall - self.fall_out

    def ranking(self) -> Columns:
        pos, segments = self.sums["pos"], self.segments
        return {
            "sum pairs": segments.sum(pos * (self.counts.tn + self.sums["neg"] / 2)),
            "sum precision": segments.sum(pos * self.precision),
            "max ks": segments.reduce(np.maximum, np.abs(self.youden), np.nan),
            **{
                f"moments {side}": moments(
                    placements(side, self.counts, self.sums), squared(self.sums, side), segments
                )
                for side in SIDES
            },
        }

    def optima(self, options: Options) -> Columns:
        candidates = {"best_f1": from_counts("f1", self.counts), "best_youden": self.youden}
        if options.min_recall is not None:
            meets = self.recall >= options.min_recall * REACHED
            candidates["precision_at_recall"] = np.where(meets, self.precision, np.nan)
        if options.min_precision is not None:
            meets = self.precision >= options.min_precision * REACHED
            candidates["recall_at_precision"] = np.where(meets, self.recall, np.nan)
        sizes = candidates | {"best_youden": self.recall + self.fall_out}
        return {
            f"best {name}": _best(values, sizes[name], self.scores, self.segments)
            for name, values in candidates.items()
        }

    def hull(self) -> Columns:
        curve = self.curves[self.segments.owners()]
        return upper_hull({"curve": curve, "tp": self.counts.tp, "fp": self.counts.fp})
