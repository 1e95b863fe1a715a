"""Sparse confusion matrices: an `entry` numbers a group, an actual class and a predicted class."""

import numpy as np

from spark_eval.arrays import Array, Columns, distinct, ratio
from spark_eval.metrics.outcomes import Split


def add_up(entries: Columns) -> Columns:
    """One row per distinct entry."""
    keys, codes = distinct(entries["entry"], int(entries["entry"].max(initial=0)) + 1)
    sums = {name: np.bincount(codes, sums, len(keys)) for name, sums in entries.items() if name != "entry"}
    return {"entry": keys, **sums}


class Confusion:
    """The matrices of consecutive groups."""

    def __init__(self, entries: Columns, first_group: int, groups: int, classes: int) -> None:
        self.entries, self.shape = entries, (groups, classes)
        rest, self.predicted = np.divmod(entries["entry"], classes)
        group, self.actual = np.divmod(rest, classes)
        self.group = group - first_group

    def one_vs_rest(self) -> Split:
        flagged, passed = {}, {}
        # Subtraction would leave rounding dust where a class has no true negatives at all.
        has_tn = self._outcomes(np.ones(len(self.group)))["tn"] > 0
        for name, sums in self.entries.items():
            if name == "entry":
                continue
            parts = self._outcomes(sums)
            parts["tn"] = np.where(has_tn, parts["tn"], 0.0)
            if name.startswith("money"):
                is_positive = name.endswith(("tp", "fn"))
                flagged[name], passed[name] = (
                    parts[o] for o in (("tp", "fn") if is_positive else ("fp", "tn"))
                )
            else:
                power = "2" if name == "square" else ""
                flagged |= {f"pos{power}": parts["tp"], f"neg{power}": parts["fp"]}
                passed |= {f"pos{power}": parts["fn"], f"neg{power}": np.maximum(parts["tn"], 0)}
        return Split(flagged, passed)

    def _outcomes(self, sums: Array) -> Columns:
        def by_class(classes: Array, which: Array) -> Array:
            cells = (self.group * self.shape[1] + classes)[which]
            return np.bincount(cells, sums[which], self.shape[0] * self.shape[1]).reshape(self.shape) + 0.0

        right = self.actual == self.predicted
        tp, fn, fp = (
            by_class(self.actual, right),
            by_class(self.actual, ~right),
            by_class(self.predicted, ~right),
        )
        # Added up rather than taken from the total, which one heavy class would swamp.
        padded = np.pad(tp + fn, ((0, 0), (1, 1)))
        others = padded.cumsum(axis=1)[:, :-2] + padded[:, ::-1].cumsum(axis=1)[:, ::-1][:, 2:]
        return {"tp": tp, "fn": fn, "fp": fp, "tn": others - fp}


def whole_matrix(split: Split) -> Columns:
    """The figures of each group's whole matrix, from its one-vs-rest counts."""
    counts = split.counts
    actual, predicted = (
        ratio(margin, margin.sum(axis=1, keepdims=True))
        for margin in (counts.tp + counts.fn, counts.tp + counts.fp)
    )
    accuracy = ratio(counts.tp.sum(axis=1), (counts.tp + counts.fn).sum(axis=1))
    chance = (actual * predicted).sum(axis=1)
    spreads = [(share * (1 - share)).sum(axis=1) for share in (actual, predicted)]
    recall = ratio(counts.tp, counts.tp + counts.fn)
    return {
        "accuracy": accuracy,
        "balanced_accuracy": ratio(np.nansum(recall, axis=1), (~np.isnan(recall)).sum(axis=1)),
        "mcc": np.clip(ratio(accuracy - chance, np.sqrt(spreads[0] * spreads[1])), -1, 1),
        "kappa": ratio(accuracy - chance, 1 - chance),
    }
