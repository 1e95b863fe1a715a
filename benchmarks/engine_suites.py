"""`evaluate` in a warm session: what is timed, against what, and the targets."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from pyspark.sql import DataFrame, SparkSession

from benchmarks import rivals
from benchmarks.data import Inputs
from benchmarks.timing import all_tables, faster, race, session, within
from spark_eval import evaluate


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
            shape: (partial(all_tables, self._frame(shape), slices="g"), 3.0)
            for shape in ("5,000 slices", "one slice with 90% of the rows")
        }
        for shape in (
            "all scores equal",
            "100 distinct scores",
            "99% of scores within 1e-6",
            "0.01% positives",
        ):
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
            "Two models with the paired test": ({"score": ["s", "challenger"]}, 4),
            "Weights": ({"weight": "w"}, None),
            "`id`": ({"id": "id"}, None),
        }
        contenders = (partial(run, **options) for options, _ in cases.values())
        plain, reduced, *times = race(self._plain(), counts_only, *contenders, rounds=5)
        within("Plain", plain, "plain without gains, calibration, optima, DeLong", reduced, 1.15)
        for (work, (_, limit)), seconds in zip(cases.items(), times, strict=True):
            within(work, seconds, "plain", plain, limit)

    def scale(self) -> None:
        paths = (self.inputs.parquet("plain", rows) for rows in (self.rows, self.rows * 10))
        subprocess.run([sys.executable, "-m", "benchmarks.scale", *paths], check=True)


def _agree(frame: DataFrame, options: dict[str, Any], *aucs: float) -> None:
    """A race means nothing unless the contenders compute the same thing."""
    with evaluate(frame, label="y", score="s", **options) as result:
        whole = result.metrics.where("metric = 'roc_auc' and slice_key = '*'").collect()
    ours = next(row.value for row in whole if len(whole) == 1 or row.average == "macro")
    np.testing.assert_allclose(aucs, ours, rtol=0, atol=1e-9)


@contextmanager
def _without_decisions() -> Iterator[None]:
    """Leave out the work behind the decision figures that are on by default, to see what it costs."""
    pieces = "spark_eval.metrics.pieces"
    with (
        patch(f"{pieces}._top_of_list", lambda *_: {}),
        patch(f"{pieces}._Corners.optima", lambda *_: {}),
        patch(f"{pieces}.placements", lambda *_: None),
        patch(f"{pieces}.moments", lambda _, __, segments: np.zeros((len(segments), 3))),
    ):
        yield
