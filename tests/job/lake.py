"""Write inputs and read results with pyarrow: quick, and independent of the code under test."""

import json
import shutil
from datetime import date, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

ROOT = Path(__file__).parents[2]


def june(day):
    return date(2026, 6, 1) + timedelta(day - 1)


def write_rows(folder, **columns):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    pq.write_table(pa.table(columns), folder / "part-0.parquet")
    return folder


def write_day(table, day, **columns):
    return write_rows(table / f"score_date={day}", **columns)


def ranked(auc):
    """Four customers whose AUC is one of 0, 0.25, 0.5, 0.75 and 1."""
    labels = {0: [1, 1, 0, 0], 0.25: [1, 0, 1, 0], 0.5: [1, 0, 0, 1], 0.75: [0, 1, 0, 1], 1: [0, 0, 1, 1]}
    return {"customer_id": list("ABCD"), "p_churn": [0.1, 0.4, 0.6, 0.9], "churned": labels[auc]}


def stored(output, table):
    keys = pa.schema({"evaluation": pa.string(), "eval_date": pa.date32()})
    rows = ds.dataset(output / table, partitioning=ds.partitioning(keys, flavor="hive")).to_table()
    return sorted(rows.to_pylist(), key=lambda row: row["eval_date"])


def by_date(output, table, column):
    return {row["eval_date"]: row[column] for row in stored(output, table)}


def metric_by_date(output, metric):
    rows = [row for row in stored(output, "metrics") if (row["metric"], row["slice_key"]) == (metric, "*")]
    assert len({row["eval_date"] for row in rows}) == len(rows)
    return {row["eval_date"]: row["value"] for row in rows}


def write_config(file, **sections):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(toml, value)) + "]"
        return json.dumps(value, default=str)

    file.write_text(
        "\n".join(f"{key} = {toml(value)}" for key, value in sections.items() if value is not None)
    )
    return file


def daily_config(folder, evaluate=(), **sections):
    """Reads folder/scores and writes folder/out, unless `sections` say otherwise."""
    defaults = {
        "input": {"path": folder / "scores"},
        "evaluate": {"label": "churned", "score": "p_churn", "date": "score_date", **dict(evaluate)},
        "output": {"path": folder / "out"},
    }
    return write_config(folder / "churn.toml", **defaults | sections)
