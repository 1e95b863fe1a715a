"""A small churn table and a daily job over it, shared by the tests that run on other platforms."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

DAYS = [date(2027, 1, 1), date(2027, 1, 2)]

DAILY_CONFIG = """
name = "churn"

[input]
path = "{lake}/scores"
format = "parquet"

[evaluate]
label = "churned"
score = "p_churn"
date = "score_date"
slices = ["region"]

[labels]
path = "{lake}/labels"
format = "parquet"
keys = ["customer_id"]

[output]
path = "{lake}/evaluation"

[[checks]]
metric = "roc_auc"
min = {min_auc}
"""


def churn_rows(count=2000, seed=1):
    """`p_churn` has many ties and `p_new` none."""
    random = np.random.default_rng(seed)
    churned = (random.random(count) < 0.2).astype("int64")
    return pd.DataFrame(
        {
            "customer_id": np.arange(count),
            "score_date": random.choice(DAYS, count),
            "region": random.choice(["north", "south", "東京"], count),
            "churned": churned,
            "p_churn": (1 / (1 + np.exp(1 - 1.5 * churned - random.normal(size=count)))).round(3),
            "p_new": 1 / (1 + np.exp(1 - 1.8 * churned - random.normal(size=count))),
            "weight": random.uniform(0.5, 3, count),
            "clv": random.uniform(20, 400, count),
        }
    )


def write_parquet(rows, folder, files=3):
    folder.mkdir(parents=True, exist_ok=True)
    for part in range(files):
        table = pa.Table.from_pandas(rows.iloc[part::files], preserve_index=False)
        pq.write_table(table, folder / f"part-{part}.parquet")
    return str(folder)


def lay_out_daily_job(folder, rows, min_auc=0.7):
    """Write lake/scores, lake/labels and conf/churn_daily.toml, and return the last."""
    lake = folder / "lake"
    for day, scored in rows.groupby("score_date"):
        write_parquet(scored[["customer_id", "region", "p_churn"]], lake / f"scores/score_date={day}")
    write_parquet(rows[["customer_id", "churned"]], lake / "labels")
    config = folder / "conf/churn_daily.toml"
    config.parent.mkdir(exist_ok=True)
    config.write_text(DAILY_CONFIG.format(lake=lake, min_auc=min_auc))
    return config


def stored(folder, table):
    """A stored table, read without Spark or any code of ours. `eval_date` is text."""
    return pq.read_table(folder / "lake/evaluation" / table).to_pandas().astype({"eval_date": str})


def assert_stored_aucs(folder, rows, days):
    expected = {}
    for day in days:
        scored = rows[rows.score_date == day]
        for region, part in [("*", scored), *scored.groupby("region")]:
            expected[str(day), region] = roc_auc_score(part.churned, part.p_churn)
    aucs = stored(folder, "metrics").query("metric == 'roc_auc'")
    assert len(aucs) == len(expected)
    assert {(row.eval_date, row.slice_value): row.value for row in aucs.itertuples()} == pytest.approx(
        expected, abs=1e-9
    )
