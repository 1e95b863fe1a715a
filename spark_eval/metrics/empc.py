"""The expected maximum profit measure for churn, from the convex hull of the ROC curve."""

import numpy as np

from spark_eval.arrays import Array, Columns, ratio
from spark_eval.options import Empc


def expected_profit(hull: Columns, totals: Array, empc: Empc) -> tuple[Array, Array]:
    """EMPC and the expected share contacted, for curves numbered like `totals`. Hulls start at the origin."""
    from scipy.special import betainc

    edge = (np.diff(hull["curve"]) == 0) & (np.diff(hull["tp"]) > 0)
    curve, tp, fp = hull["curve"][1:][edge], np.diff(hull["tp"])[edge], np.diff(hull["fp"])[edge]
    reward = (empc.clv - empc.incentive) * tp
    cost = empc.contact * tp + (empc.incentive + empc.contact) * fp
    # An edge's customers are worth contacting once the acceptance rate passes cost / reward.
    beyond = 1 - np.clip(cost / reward, 0, 1)
    chance = betainc(empc.beta, empc.alpha, beyond)
    acceptance = betainc(empc.beta, empc.alpha + 1, beyond) * empc.alpha / (empc.alpha + empc.beta)
    profit = np.bincount(curve, reward * acceptance - cost * chance, totals.size)
    contacted = np.bincount(curve, (tp + fp) * chance, totals.size)
    return ratio(profit.reshape(totals.shape), totals), ratio(contacted.reshape(totals.shape), totals)
