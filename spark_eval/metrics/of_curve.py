"""The catalog's metrics that take no threshold."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spark_eval.arrays import REACHED, Array, ratio
from spark_eval.metrics.at_threshold import AT_THRESHOLD
from spark_eval.metrics.empc import expected_profit
from spark_eval.metrics.intervals import Interval, auc_interval, delong_error, wilson
from spark_eval.metrics.metric import OfCurve
from spark_eval.metrics.shared import all_rows, deciles, profit_flag_none, top_of_list
from spark_eval.statistics.cutoffs import Objective, best, best_gain, campaigns
from spark_eval.statistics.losses import negatives_loss, positives_loss, squared_errors
from spark_eval.statistics.ranking import concordant_pairs, convex_hull, placements, precisions, widest_gap
from spark_eval.statistics.statistic import AnyStatistic, Block
from spark_eval.statistics.sums import Split

Formula = Callable[[Block], Array]

_UNIT, _ANY, _SIZE = "0 to 1", "any", "0 or more"
_NEVER, _NO_ROWS, _NO_POSITIVES, _ONE_CLASS = "never", "no rows", "no positives", "one class only"


def _of_scores(compute: Formula, *statistics: AnyStatistic, needs: tuple[str, ...] = ()) -> dict[str, Any]:
    return {"compute": compute, "statistics": statistics, "needs": ("score", *needs)}


def _averaged(compute: Formula, *statistics: AnyStatistic, needs: tuple[str, ...] = ()) -> dict[str, Any]:
    return _of_scores(compute, *statistics, needs=needs) | {"averages": ("macro", "weighted")}


def _optimum(objective: Objective, *needs: str, size: Objective | None = None) -> dict[str, Any]:
    found = best(objective, size)
    return _of_scores(lambda b: b[found].value, found, needs=needs) | {
        "threshold": lambda b: b[found].threshold
    }


def _of_slice(values: Array, block: Block) -> Array:
    return np.asarray(values[block.groups // block.index.models, None], float)


def _mean(total: Array, block: Block) -> Array:
    return ratio(total, all_rows(block).weight)


def _prevalence_interval(block: Block, prevalence: Array) -> Interval:
    sums = all_rows(block)
    return wilson(prevalence, sums.weight, sums.squares.weight, block.options.confidence)


def _auc(block: Block) -> Array:
    sums = all_rows(block)
    return np.clip(ratio(block[concordant_pairs].value, sums.pos * sums.neg), 0, 1)


def _auc_interval(block: Block, auc: Array) -> Interval:
    sums = all_rows(block)
    return auc_interval(auc, delong_error(auc, block[placements], sums), sums, block.options.confidence)


def _gini_interval(block: Block, _: Array) -> Interval:
    low, high = _auc_interval(block, _auc(block))
    return 2 * low - 1, 2 * high - 1


def _ks(block: Block) -> Array:
    sums = all_rows(block)
    return np.where((sums.pos > 0) & (sums.neg > 0), block[widest_gap].value, np.nan)


def _ece(block: Block) -> Array:
    bins = deciles(block)
    return np.asarray(np.abs(bins["mean_score"] - bins["positive_rate"]).mean(axis=2))


def _profit_flag_all(block: Block) -> Array:
    assert block.options.value
    sums = all_rows(block)
    return Split(sums, sums).profits(block.options.value).sum_of(("tp", "fp"))


def _if_flagging_pays(block: Block, then: Array, otherwise: float) -> Array:
    return np.where(block[best_gain].least_that_ties > 0, then, otherwise)


def _empc(block: Block) -> tuple[Array, Array]:
    assert block.options.empc
    return expected_profit(block[convex_hull], all_rows(block).weight, block.options.empc)


def _at_least(floor: float | None, of: Array, values: Array) -> Array:
    return np.where(of >= (floor or 0) * REACHED, values, np.nan)


OF_CURVE = {
    "rows": OfCurve(
        *("Rows evaluated, whatever their weight", "a count", _SIZE, "higher", _NEVER),
        compute=lambda b: _of_slice(b.index.rows, b),
        per_class=False,
    ),
    "support": OfCurve("Positives", "TP + FN", _SIZE, None, _NEVER, compute=lambda b: all_rows(b).pos),
    "prevalence": OfCurve(
        *("Share of rows that are positive", "support / all", _UNIT, None, _NO_ROWS),
        compute=lambda b: _mean(all_rows(b).pos, b),
        interval=_prevalence_interval,
    ),
    "label_coverage": OfCurve(
        *("Share of rows with a label", "labelled / (labelled + unlabelled)", _UNIT, "higher", _NEVER),
        compute=lambda b: _of_slice(b.index.label_coverage, b),
        per_class=False,
    ),
    "roc_auc": OfCurve(
        *("Area under the ROC curve", "P(positive > negative) + P(tie) / 2", _UNIT, "higher", _ONE_CLASS),
        **_averaged(_auc, concordant_pairs, placements),
        interval=_auc_interval,
    ),
    "gini": OfCurve(
        *("AUC on a scale where chance is 0", "2 AUC - 1", "-1 to 1", "higher", _ONE_CLASS),
        **_averaged(lambda b: 2 * _auc(b) - 1, concordant_pairs, placements),
        interval=_gini_interval,
    ),
    "average_precision": OfCurve(
        "Area under the precision-recall steps",
        *("sum of precision x rise in recall", _UNIT, "higher", _NO_POSITIVES),
        **_averaged(lambda b: np.minimum(ratio(b[precisions].value, all_rows(b).pos), 1), precisions),
    ),
    "ks": OfCurve(
        *("Kolmogorov-Smirnov distance", "max abs(TPR - FPR)", _UNIT, "higher", _ONE_CLASS),
        **_averaged(_ks, widest_gap),
    ),
    "top_decile_lift": OfCurve(
        *("Lift of the top 10%", "its precision / prevalence", "0 to 10", "higher", _NO_POSITIVES),
        **_averaged(lambda b: ratio(top_of_list(b)[1].pos[..., 9] * 10, all_rows(b).pos), campaigns),
    ),
    "log_loss": OfCurve(
        *("Cross-entropy", "mean of -ln(score of the true class)", _SIZE, "lower", _NO_ROWS),
        **_of_scores(
            lambda b: _mean(b[positives_loss].value + b[negatives_loss].value, b),
            positives_loss,
            negatives_loss,
        ),
        of_probabilities=True,
        whole_matrix=lambda b: _mean(b[positives_loss].value, b).sum(axis=1),
    ),
    "brier": OfCurve(
        *("Mean squared error of the score", "mean of (score - label)^2", _UNIT, "lower", _NO_ROWS),
        **_averaged(lambda b: _mean(b[squared_errors].value, b), squared_errors),
        of_probabilities=True,
    ),
    "ece": OfCurve(
        *(
            "Expected calibration error",
            "mean over deciles of abs(score - positive rate)",
            _UNIT,
            "lower",
            _NO_ROWS,
        ),
        **_averaged(_ece, campaigns),
        of_probabilities=True,
    ),
    "mean_score": OfCurve(
        *("Mean score; compare it with prevalence", "mean of score", _UNIT, None, _NO_ROWS),
        **_of_scores(lambda b: _mean(b[campaigns].score[..., 99], b), campaigns),
        of_probabilities=True,
    ),
    "profit_flag_none": OfCurve(
        *("Baseline", "profit when nobody is flagged", _ANY, "higher", _NEVER),
        compute=profit_flag_none,
        needs=("value",),
    ),
    "profit_flag_all": OfCurve(
        *("Baseline", "profit when everybody is flagged", _ANY, "higher", _NEVER),
        compute=_profit_flag_all,
        needs=("value",),
    ),
    "empc": OfCurve(
        *("Expected maximum profit per customer", "see EMPC", _SIZE, "higher", _NO_ROWS),
        **_of_scores(lambda b: _empc(b)[0], convex_hull, needs=("empc",)),
    ),
    "empc_fraction": OfCurve(
        *("Expected share of customers to contact", "see EMPC", _UNIT, None, _NO_ROWS),
        **_of_scores(lambda b: _empc(b)[1], convex_hull, needs=("empc",)),
    ),
    "best_f1": OfCurve(
        *("The highest F1", "max over thresholds", _UNIT, "higher", _NO_ROWS),
        **_optimum(lambda c, _: AT_THRESHOLD["f1"].compute(c)),
    ),
    "best_youden": OfCurve(
        *("The highest Youden's J", "max of TPR - FPR", _UNIT, "higher", _ONE_CLASS),
        **_optimum(lambda c, _: c.tpr - c.fpr, size=lambda c, _: c.tpr + c.fpr),
    ),
    "best_profit": OfCurve(
        *("The highest profit", "max over thresholds and flagging nobody", _ANY, "higher", _NEVER),
        **_of_scores(
            lambda b: profit_flag_none(b) + _if_flagging_pays(b, b[best_gain].value, 0),
            best_gain,
            needs=("value",),
        ),
        threshold=lambda b: _if_flagging_pays(b, b[best_gain].threshold, np.inf),
    ),
    "precision_at_recall": OfCurve(
        *("The highest precision", "max where recall >= `min_recall`", _UNIT, "higher", _NO_POSITIVES),
        **_optimum(lambda c, options: _at_least(options.min_recall, c.tpr, c.precision), "min_recall"),
    ),
    "recall_at_precision": OfCurve(
        "The highest recall",
        *("max where precision >= `min_precision`", _UNIT, "higher", "no threshold qualifies"),
        **_optimum(lambda c, options: _at_least(options.min_precision, c.precision, c.tpr), "min_precision"),
    ),
}
