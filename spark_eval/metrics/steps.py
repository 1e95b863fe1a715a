"""The exact counts at each distinct score, for the part of some curves that lies in one score range."""

from spark_eval.arrays import Array, Columns, Segments, ratio
from spark_eval.metrics.outcomes import Counts


class Steps:
    """One step per distinct score, falling within each curve. No curve is empty."""

    def __init__(
        self, curves: Array, segments: Segments, keys: Array, sums: Columns, above: Columns, below: Columns
    ) -> None:
        self.curves = curves
        self.segments = segments
        self.keys = keys  # negated scores, so that they rise
        self.sums = sums  # of the rows at each step
        self.above = above  # by curve: the rows in ranges of higher scores
        self.below = below
        weighted = "pos2" in sums or "neg2" in sums
        self.tp = segments.running_sum(sums["pos"], above["pos"], compensated=weighted)
        self.fp = segments.running_sum(sums["neg"], above["neg"], compensated=weighted)
        self.flagged = self.tp + self.fp
        self.positives = self.tp[segments.ends - 1] + below["pos"]
        self.negatives = self.fp[segments.ends - 1] + below["neg"]

    def scores(self, at: Array | slice = slice(None)) -> Array:
        return 0.0 - self.keys[at]  # not -keys, which would give -0.0

    def counts(self, at: Array, within: Segments) -> Counts:
        """The counts when the steps `at` are the thresholds. `within` divides `at` by curve."""
        tp, fp = self.tp[at], self.fp[at]
        return Counts(tp, fp, within.spread(self.positives) - tp, within.spread(self.negatives) - fp)


def placements(side: str, counts: Counts, sums: Columns) -> Array:
    """For a row of this side at each step, the share of the other side that it is ranked rightly against."""
    if side == "pos":
        return ratio(counts.tn + sums["neg"] / 2, counts.tn + counts.fp)
    return ratio(counts.tp - sums["pos"] / 2, counts.tp + counts.fn)
