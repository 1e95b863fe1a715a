"""NannyML's drift and estimates: a script for an environment of its own, as NannyML brings many libraries.

It reads the two folders itself, off the clock, and prints its seconds and its figures.
"""

import json
import os
import sys
from time import perf_counter

import pandas as pd

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"


def main(reference_path: str, today_path: str) -> None:
    import nannyml as nml

    reference, today = (pd.read_parquet(path) for path in (reference_path, today_path))
    start = perf_counter()
    for rows in (reference, today):
        rows["flagged"] = (rows["s"] >= 0.5).astype(int)
    drift = nml.UnivariateDriftCalculator(
        ["s"], continuous_methods=["kolmogorov_smirnov", "wasserstein"], chunk_number=1
    )
    estimator = nml.CBPE(
        metrics=["roc_auc", "average_precision", "precision", "recall"],
        problem_type="classification_binary",
        y_pred_proba="s",
        y_pred="flagged",
        y_true="y",
        chunk_number=1,
    )
    drift.fit(reference).calculate(today)
    estimates = estimator.fit(reference).estimate(today.drop(columns="y")).filter(period="analysis").to_df()
    print(json.dumps([perf_counter() - start, estimates["roc_auc", "value"].iloc[0]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
