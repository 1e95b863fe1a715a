"""Each feature through Python, the command line and spark-submit.

Its rows are unlike those that the engine is tuned on: keys and labels as text, 32-bit scores, skewed slices.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.data import Inputs, names
from benchmarks.timing import active_session, all_tables, race

_DAYS = [date(2026, 3, 1) + timedelta(offset) for offset in range(4)]
_CLASSES = [f"segment_{at}" for at in range(5)]
_ONE_MODEL = {"label": "churned", "score": "p", "date": "day"}
_MONEY = {"tp": "0.3 * clv - 10", "fp": -10}
_EVENTS = {"keys": ["customer"], "event_date": "left_on", "horizon_days": 30, "delay_days": 0}

# The input's folder, the keys of [evaluate], and other sections.
FEATURES: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "One model, by date": ("scores", _ONE_MODEL, {}),
    "The same from a CSV file": ("scores.csv", _ONE_MODEL, {}),
    "Labels from events, two models, money, slices and their gaps": (
        "scores",
        _ONE_MODEL | {"score": ["p", "challenger"], "value": _MONEY, "slices": ["city"], "id": ["customer"]},
        {"labels": _EVENTS},
    ),
    "Drift, estimates and a learned threshold": (
        "scores",
        _ONE_MODEL | {"thresholds": ["best_f1"]},
        {"reference": {"from": _DAYS[0], "to": _DAYS[0]}},
    ),
    "A month, with offers and a holdout": (
        "scores",
        _ONE_MODEL
        | {"period": "month", "id": ["customer"], "value": _MONEY}
        | {"treatment": {"offered": "offered", "holdout": "held_out", "holdout_rate": 0.2}},
        {},
    ),
    "Five classes, with costs and one-vs-one": (
        "scores",
        {"label": "topic", "score": "chances", "classes": _CLASSES, "date": "day", "one_vs_one": True}
        | {"value_matrix": {name: {name: 5} for name in _CLASSES}},
        {},
    ),
}


def time_features(inputs: Inputs, scratch: Path, sizes: tuple[int, ...]) -> None:
    print("\n| Feature | Rows | Python, warm | CLI, cold | spark-submit, cold |\n|---|--:|--:|--:|--:|")
    for rows in sizes:
        folder = inputs.once(f"features {rows}", partial(_write_input, rows=rows))
        for at, (feature, (source, options, sections)) in enumerate(FEATURES.items()):
            config = {"input": {"path": f"{folder}/{source}"}, "evaluate": options, **sections}
            keywords = options | sections
            if "labels" in sections:
                config["labels"] = _EVENTS | {"path": f"{folder}/events"}
                keywords["labels"] = _EVENTS | {"data": active_session().read.parquet(f"{folder}/events")}
            file = scratch / f"feature_{rows}_{at}.toml"
            file.write_text("\n".join(f"{name} = {_toml(own)}" for name, own in config.items()))
            kind = "csv" if source.endswith(".csv") else "parquet"
            frame = active_session().read.load(f"{folder}/{source}", kind, header=True)
            times = race(partial(all_tables, frame, **keywords), rounds=1)
            job = "--config", str(file), "--output"
            cold = cold_cli(*job, f"{file}_cli"), cold_submit(*job, f"{file}_submitted")
            times += race(*cold, rounds=1, warm_up=False)
            print(f"| {feature} | {rows:,} | {' | '.join(f'{own:.1f} s' for own in times)} |", flush=True)


def cold_python(*arguments: str) -> Callable[[], object]:
    return _process(sys.executable, *arguments)


def cold_cli(*arguments: str) -> Callable[[], object]:
    return cold_python("-m", "spark_eval", "run", *arguments)


def cold_submit(*arguments: str) -> Callable[[], object]:
    spark = "--master", "local[2]", "--conf", "spark.driver.host=127.0.0.1"
    return _process("spark-submit", *spark, "jobs/evaluate.py", *arguments)


def _process(*words: str) -> Callable[[], object]:
    def run() -> None:
        own = {
            "PYSPARK_PYTHON": sys.executable,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        done = subprocess.run(words, env=os.environ | own, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(own)}" for key, own in value.items()) + "}"
    return str(value) if isinstance(value, date) else json.dumps(value)


def _write_input(path: Path, rows: int) -> None:
    random, customers = np.random.default_rng(rows), rows // len(_DAYS)
    risk = random.beta(0.7, 6, customers)
    leaves, keys = random.random(customers) < risk, pa.array([f"C-{at:09x}" for at in range(customers)])
    lasting = {"customer": keys, "churned": pa.array(["No", "Yes"]).take(leaves.astype(int))}
    lasting |= {
        "city": names(random.zipf(1.5, customers) % 40),
        "clv": random.gamma(2, 80, customers).round(2),
    }
    days = []
    for day in _DAYS:
        p, challenger = ((risk * random.lognormal(0, 0.3, (2, customers))).clip(0, 1)).astype(np.float32)
        is_held_out = (p > 0.2) & (random.random(customers) < 0.2)
        chances = random.dirichlet(np.ones(len(_CLASSES)), customers)
        own = {"p": p, "challenger": challenger, "offered": (p > 0.2) & ~is_held_out, "held_out": is_held_out}
        own["topic"] = names((chances.cumsum(axis=1)[:, :-1] < random.random((customers, 1))).sum(axis=1))
        own["chances"] = pa.FixedSizeListArray.from_arrays(chances.ravel().astype(np.float32), len(_CLASSES))
        days.append(pa.table(lasting | own | {"day": pa.repeat(day, customers)}))
    scores = pa.concat_tables(days)
    pyarrow.parquet.write_to_dataset(scores, path / "scores", ["day"])
    pyarrow.csv.write_csv(scores.select(["customer", "day", "churned", "p"]), path / "scores.csv")
    left_on = np.datetime64(_DAYS[0]) + random.integers(1, 40, leaves.sum())
    pyarrow.parquet.write_to_dataset(
        pa.table({"customer": keys.filter(leaves), "left_on": left_on}), path / "events"
    )
