"""`evaluate` in a warm session: what is timed, against what, and the targets."""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from pyspark.sql import DataFrame, SparkSession

from benchmarks import rivals
from benchmarks.data import Inputs
from benchmarks.release import LAST_RELEASE, last_release
from benchmarks.timing import all_tables, faster, race, session, within
from spark_eval import evaluate
from spark_eval.metrics.catalog import METRICS, OPTIMA
from spark_eval.metrics.of_curve import OF_CURVE
from spark_eval.metrics.recipes import RECIPES
from spark_eval.statistics.ranking import concordant_pairs

_NANNYML_PYTHON = ".venv-nannyml/bin/python"
_SLICED_SHAPES = ("5,000 slices", "one slice with 90% of the rows")
_SCORE_SHAPES = ("all scores equal", "100 distinct scores", "99% of scores within 1e-6", "0.01% positives")


class EngineSuites:
    def __init__(self, folder: Path, rows: int) -> None:
        self.inputs, self.rows = Inputs(folder), rows

    @property
    def spark(self) -> SparkSession:
        return SparkSession.getActiveSession() or session("6g")

    def _frame(self, shape: str, rows: int | None = None) -> DataFrame:
        return self.spark.read.parquet(self.inputs.parquet(shape, rows or self.rows))

    def _plain(self) -> Callable[[], None]:
        return partial(all_tables, self._frame("plain"))

    def headline(self) -> None:
        frame, path = self._frame("plain"), self.inputs.parquet("plain", self.rows)

        def two_tables() -> None:
            result = evaluate(frame, label="y", score="s")
            result.metrics.collect()
            result.roc_points.collect()

        _agree(frame, {}, rivals.sql_windows(frame), rivals.one_machine(path))
        contenders = (
            partial(rivals.sql_windows, frame),
            partial(rivals.scan, frame),
            partial(rivals.one_machine, path),
        )
        plain, collected, windows, scan, one_machine = race(self._plain(), two_tables, *contenders)
        rivals.mllib(frame.sample(0.02))
        (mllib,) = race(partial(rivals.mllib, frame), rounds=1, warm_up=False)
        for work, ours, targets in (
            ("Plain", plain, (20, 3)),
            ("`metrics` and `roc_points`, collected", collected, (12, 2)),
        ):
            faster(work, ours, "MLlib, one AUC", mllib, targets[0])
            faster(work, ours, "exact AUC in SQL windows", windows, targets[1])
        within("Plain", plain, "one Spark scan", scan, None)
        within("Plain", plain, "rapidstats, one AUC, no Spark", one_machine, None)

    def sklearn(self) -> None:
        sliced, classes = self._frame("20 slices"), self._frame("10 classes", self.rows // 5)
        cases: list[tuple[str, DataFrame, dict[str, Any], Callable[[DataFrame], float], int]] = [
            ("Plain with 20 slices", sliced, {"slices": "g"}, rivals.sklearn_slices, 3),
            ("10 classes, a fifth of the rows", classes, {}, rivals.sklearn_classes, 2),
        ]
        for work, frame, options, rival, target in cases:
            _agree(frame, options, rival(frame))
            ours, theirs = race(partial(all_tables, frame, **options), partial(rival, frame), warm_up=False)
            faster(work, ours, "`toPandas` + scikit-learn", theirs, target)

    def shapes(self) -> None:
        read = self.spark.read.parquet
        cases = {
            shape: (partial(all_tables, self._frame(shape), slices="g"), 3.0) for shape in _SLICED_SHAPES
        }
        for shape in _SCORE_SHAPES:
            cases[shape] = partial(all_tables, self._frame(shape)), 1.3
        cases["sorted by score"] = (
            partial(all_tables, read(self.inputs.rearranged(self.rows, 4, by_score=True))),
            1.3,
        )
        small = read(self.inputs.rearranged(self.rows, 2000))
        others = partial(all_tables, small), partial(rivals.scan, small)
        plain, in_small_files, scan, *times = race(
            self._plain(), *others, *(work for work, _ in cases.values())
        )
        for (shape, (_, limit)), seconds in zip(cases.items(), times, strict=True):
            within(shape[0].upper() + shape[1:], seconds, "plain", plain, limit)
        within("2,000 small files", in_small_files, "plain + 3 scans of them", plain + 3 * scan, 1)

    def decisions(self) -> None:
        run = partial(all_tables, self._frame("rich"))
        floors = {"empc": {}, "min_recall": 0.8, "min_precision": 0.5}

        def counts_only() -> None:
            with _without_decisions():
                result = evaluate(self._frame("plain"), label="y", score="s")
                for name in ("metrics", "threshold_counts", "roc_points", "confusion_matrix"):
                    result.tables[name].write.format("noop").mode("overwrite").save()

        cases: dict[str, tuple[dict[str, Any], float | None]] = {
            "`value` as constants, `empc` and both floors": ({"value": {"tp": 90, "fp": -10}} | floors, 1.6),
            "`value` per customer, `empc` and both floors": (
                {"value": {"tp": "clv - 10", "fp": -10}} | floors,
                1.6,
            ),
            "Two models with the paired test": ({"score": ["s", "challenger"]}, 2.3),
            "Weights": ({"weight": "w"}, 1.3),
            "`id`": ({"id": "id"}, None),
        }
        contenders = (partial(run, **options) for options, _ in cases.values())
        plain, reduced, *times = race(self._plain(), counts_only, *contenders, rounds=5)
        within("Plain", plain, "plain without gains, calibration, optima, DeLong", reduced, 1.15)
        for (work, (_, limit)), seconds in zip(cases.items(), times, strict=True):
            within(work, seconds, "plain", plain, limit)

    def monitoring(self) -> None:
        paths = [self.inputs.parquet(shape, self.rows) for shape in ("plain", "shifted")]
        reference, today = (self.spark.read.parquet(path) for path in paths)
        today = today.drop("y")
        plain, ours = race(self._plain(), partial(all_tables, today, reference=reference))
        work = "Drift and estimates, against as many rows"
        within(work, ours, "plain", plain, 3)
        (fetching,) = race(lambda: (reference.toPandas(), today.toPandas()), rounds=1)
        printed = subprocess.check_output([_NANNYML_PYTHON, "benchmarks/nannyml_rival.py", *paths], text=True)
        seconds, auc = json.loads(printed.splitlines()[-1])
        estimates = evaluate(today, label="y", score="s", reference=reference).estimates
        np.testing.assert_allclose(estimates.where("metric = 'roc_auc'").collect()[0].value, auc, atol=1e-6)
        faster(work, ours, "`toPandas` + NannyML", fetching + seconds, 5)

    def keys(self) -> None:
        frame, keys = self._frame("20 slice keys"), [f"g{at}" for at in range(20)]
        plain, *times = race(*(partial(all_tables, frame, slices=keys[:count]) for count in (0, 1, 3, 20)))
        for count, seconds in zip((1, 3, 20), times, strict=True):
            within(f"Each of {count} slice keys adds", (seconds - plain) / count, "plain", plain, 0.25)

    def release(self) -> None:
        parquet, rows = self.inputs.parquet, self.rows
        cases: dict[str, tuple[str, dict[str, Any]]] = {
            shape: (parquet(shape, rows), {"slices": "g"} if "slice" in shape else {})
            for shape in ("plain", "20 slices", *_SLICED_SHAPES, *_SCORE_SHAPES)
        }
        cases |= {
            "sorted by score": (self.inputs.rearranged(rows, 4, by_score=True), {}),
            "2,000 small files": (self.inputs.rearranged(rows, 2000), {}),
            "30 days": (self.inputs.daily(30, rows * 3 // 100), {"date": "day"}),
            "1,000 rows": (parquet("plain", 1000), {}),
            "10 classes, a fifth of the rows": (parquet("10 classes", rows // 5), {}),
            "1,000 classes, a 500th of the rows": (parquet("1,000 classes", rows // 500), {}),
            "20 slice keys, a fifth of the rows": (
                parquet("20 slice keys", rows // 5),
                {"slices": [f"g{at}" for at in range(20)]},
            ),
        }

        def today(path: str, options: dict[str, Any]) -> None:
            all_tables(self.spark.read.parquet(path), **options)

        with last_release(self.inputs.folder / LAST_RELEASE) as before:
            for shape, case in cases.items():
                ours, theirs = race(partial(today, *case), partial(before, *case))
                within(shape[0].upper() + shape[1:], ours, LAST_RELEASE, theirs, 1)


def _agree(frame: DataFrame, options: dict[str, Any], *aucs: float) -> None:
    """A race means nothing unless the contenders compute the same thing."""
    with evaluate(frame, label="y", score="s", **options) as result:
        whole = result.metrics.where("metric = 'roc_auc' and slice_key = '*'").collect()
    ours = next(row.value for row in whole if len(whole) == 1 or row.average == "macro")
    np.testing.assert_allclose(aucs, ours, rtol=0, atol=1e-9)


@contextmanager
def _without_decisions() -> Iterator[None]:
    """Leave out the work behind the decision figures that are on by default, to see what it costs."""
    dropped = (*OPTIMA, "gini", "top_decile_lift", "ece", "mean_score")
    kept = {name: metric for name, metric in METRICS.items() if name not in dropped}
    kept["roc_auc"] = replace(OF_CURVE["roc_auc"], interval=None, statistics=(concordant_pairs,))
    with patch.dict(METRICS, kept, clear=True), patch.dict(RECIPES):
        del RECIPES["gains"], RECIPES["calibration"]
        yield
