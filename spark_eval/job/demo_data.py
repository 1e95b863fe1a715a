"""A month of made-up churn predictions, and the configuration that evaluates them.

The champion, `p_churn`, is going stale and knows little about new customers. The challenger, `p_churn_v2`,
was trained more recently.
"""

import math
from datetime import date
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

FIRST_DAY = date(2026, 11, 1)
DAYS = 30
CUSTOMERS_PER_DAY = 10_000
NEW_CUSTOMERS = "under 6 months"

DEMO_EVALUATE: dict[str, Any] = {
    "label": "churned",
    "score": ["p_churn", "p_churn_v2"],
    "date": "score_date",
    "slices": ["tenure", "plan", "region"],
    # An offer costs 10, and keeps three in ten of the churners who get one.
    "value": {"tp": "0.3 * customer_value - 10", "fp": -10},
    "max_roc_points": 200,
}

DEMO_CHECKS: list[dict[str, Any]] = [
    {"metric": "roc_auc", "min": 0.75},
    {"metric": "roc_auc", "max_drop": 0.05},
    {"metric": "roc_auc", "slice_key": "tenure", "min": 0.7, "min_rows": 500, "severity": "warn"},
]


def _uniform(purpose: str) -> Column:
    # A hash of the row's number, because `rand(seed)` changes with the partitioning.
    steps = 2**40
    return (F.pmod(F.xxhash64("id", F.lit(purpose)), F.lit(steps)) + 0.5) / steps


def _normal(purpose: str) -> Column:
    return F.sqrt(-2 * F.log(_uniform(f"{purpose} radius"))) * F.cos(2 * math.pi * _uniform(purpose))


def _draw(purpose: str, tenths: dict[str, int]) -> Column:
    urn = F.array(*(F.lit(value) for value, share in tenths.items() for _ in range(share)))
    return urn[(_uniform(purpose) * 10).cast("int")]


def _by_plan(basic: float, plus: float, premium: float) -> Column:
    plan = F.col("plan")
    return F.when(plan == "Basic", basic).when(plan == "Plus", plus).otherwise(premium)


def _chance(risk: Column) -> Column:
    return 1 / (1 + F.exp(-(_by_plan(-2.9, -3.2, -3.5) + 1.5 * risk)))


def _score(insight: Column, noise: str) -> Column:
    """The prediction of a model whose view of the true risk has the correlation `insight`."""
    seen = insight * F.col("risk") + F.sqrt(1 - insight * insight) * F.col(noise)
    return F.round(_chance(0.96 * seen + 0.05), 5)


def demo_frame(spark: SparkSession) -> DataFrame:
    """The same rows on every machine: each day scores the customers whose contract is up for renewal."""
    customers = spark.range(DAYS * CUSTOMERS_PER_DAY).select(
        "id",
        (F.col("id") / CUSTOMERS_PER_DAY).cast("int").alias("day"),
        _draw("tenure", {NEW_CUSTOMERS: 2, "6 to 24 months": 3, "over 24 months": 5}).alias("tenure"),
        _draw("plan", {"Basic": 5, "Plus": 3, "Premium": 2}).alias("plan"),
        _draw("region", {"North": 3, "South": 3, "East": 2, "West": 2}).alias("region"),
        *(_normal(name).alias(name) for name in ("risk", "spend", "champion_noise", "challenger_noise")),
    )
    is_new = F.col("tenure") == NEW_CUSTOMERS
    staleness = F.pow(F.col("day") / (DAYS - 1), 2)
    return customers.select(
        F.format_string("C%06d", F.col("id") + 1).alias("customer_id"),
        F.date_add(F.lit(FIRST_DAY), F.col("day")).alias("score_date"),
        "tenure",
        "plan",
        "region",
        F.round(_by_plan(190, 330, 620) * F.exp(0.35 * F.col("spend")), 2).alias("customer_value"),
        _score(
            F.when(is_new, 0.7 - 0.3 * staleness).otherwise(0.995 - 0.05 * staleness), "champion_noise"
        ).alias("p_churn"),
        _score(F.when(is_new, 0.8).otherwise(0.975), "challenger_noise").alias("p_churn_v2"),
        (_uniform("outcome") < _chance(F.col("risk"))).cast("int").alias("churned"),
    )
