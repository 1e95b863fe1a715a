"""A seeded backfill against a rolling reference."""

from datetime import date, timedelta

import pandas as pd

from spark_eval import evaluate
from tests.core.helpers import close, rows_of
from tests.monitoring import oracle
from tests.monitoring.test_figures import customers, found_in


def test_a_hundred_stable_days_raise_no_alarm_and_a_break_does_at_once(spark):
    days = [date(2026, 1, 1) + timedelta(offset) for offset in range(102)]
    table = pd.concat(customers(at, 1500)[["y", "a"]].assign(d=day) for at, day in enumerate(days))
    table.loc[table.d == days[-1], "a"] *= 0.7
    scans = spark.sparkContext.accumulator(0)

    def counting(batches):
        for batch in batches:
            scans.add(len(batch))
            yield batch

    df = spark.createDataFrame(table).coalesce(2)
    result = evaluate(
        df.mapInArrow(counting, df.schema),
        label="y",
        score="a",
        date="d",
        reference={"days": 7, "lag_days": 30},
        checks=[{"metric": "psi", "max": 0.1}],
    )
    # With labels, without them, and three looks for the dates: however many dates share a reference.
    assert scans.value <= 6 * len(table)
    assert {row.eval_date: row.status for row in result.checks.collect()} == dict.fromkeys(days, "passed") | {
        days[-1]: "failed"
    }
    used = {day: own["a"] for day, own in result.references.items()}
    assert [
        (used[days[at]].first_date, used[days[at]].last_date, used[days[at]].has_labels)
        for at in (0, 30, 32, 99)
    ] == [
        (days[0], days[0], False),
        (days[0], days[0], False),
        (days[0], days[1], True),
        (days[62], days[68], True),
    ]
    assert {row.eval_date for row in rows_of(result.estimates, metric="roc_auc")} == set(days[31:])
    then, now = table[table.d.isin(days[64:71])], table[table.d == days[-1]]
    expected = oracle.drift(then, now, "a", {0.5: lambda rows: rows.a >= 0.5}, dates=7)
    assert found_in(result.drift.collect(), "value", "reference", eval_date=days[-1]) == close(expected)
