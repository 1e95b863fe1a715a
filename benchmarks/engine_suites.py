"""`evaluate` in a warm session: what is timed, against what, and the targets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import DataFrame, SparkSession

from benchmarks import rivals
from benchmarks.data import Inputs
from benchmarks.elsewhere import LAST_RELEASE, last_release, one_machine_rivals, process_of
from benchmarks.timing import active_session, all_tables, evaluate_files, faster, one_figure, race, within
from spark_eval import evaluate
from spark_eval.metrics.catalog import METRICS, OPTIMA
from spark_eval.metrics.of_curve import OF_CURVE
from spark_eval.metrics.recipes import RECIPES
from spark_eval.ml import Evaluator
from spark_eval.statistics.ranking import concordant_pairs

_SLICED_SHAPES = ("5,000 slices", "one slice with 90% of the rows")
_SCORE_SHAPES = ("all scores equal", "100 distinct scores", "99% of scores within 1e-6", "0.01% positives")


class EngineSuites:
    def __init__(self, folder: Path, rows: int) -> None:
        self.inputs, self.rows = Inputs(folder), rows

    @property
    def spark(self) -> SparkSession:
        return active_session()

    def _frame(self, shape: str, rows: int | None = None) -> DataFrame:
        return self.spark.read.parquet(self.inputs.parquet(shape, rows or self.rows))

    def _plain(self) -> Callable[[], None]:
        return partial(all_tables, self._frame("plain"))

    def headline(self) -> None:
        frame, path = self._frame("plain"), self.inputs.parquet("plain", self.rows)
        with one_machine_rivals() as call:
            _agree(frame, {}, rivals.sql_windows(frame), call("one_auc", path))
            others = (
                partial(rivals.sql_windows, frame),
                partial(rivals.scan, frame),
                partial(call, "one_auc", path),
            )
            plain, windows, scan, rapidstats = race(self._plain(), *others, warm_up=False)
        faster("Plain", plain, "exact AUC in SQL windows", windows, 5)
        within("Plain", plain, "rapidstats, one AUC, no Spark", rapidstats, None)
        within("Plain", plain, "one Spark scan", scan, None)
        rivals.mllib(frame.sample(0.02))
        plain, mllib = race(self._plain(), partial(rivals.mllib, frame), rounds=2, warm_up=False)
        faster("Plain", plain, "MLlib, one AUC", mllib, 40)

    def tuning(self) -> None:
        small, large = (self._frame("rich", rows) for rows in (5000, self.rows // 10))
        learner, evaluators = LogisticRegression(labelCol="y", maxIter=5), [Evaluator(labelCol="y")]
        evaluators += [BinaryClassificationEvaluator(labelCol="y")]  # type: ignore[list-item]
        assemble = VectorAssembler(inputCols=["s", "challenger"], outputCol="features").transform
        small, large = assemble(small).cache(), assemble(large).cache()
        grid = ParamGridBuilder().addGrid(learner.regParam, [0, 0.01, 0.1]).build()
        tuners = (
            CrossValidator(estimator=learner, estimatorParamMaps=grid, evaluator=own) for own in evaluators
        )
        ours, theirs = race(*(partial(tuner.fit, small) for tuner in tuners))
        faster("`CrossValidator` on 5,000 rows", ours, "with MLlib's evaluator", theirs, 1)
        scored = learner.fit(small).transform(large)
        ours, theirs = race(*(partial(own.evaluate, scored) for own in evaluators))
        faster("`Evaluator`, scoring a tenth of the rows", ours, "MLlib's evaluator", theirs, 10)
        self.spark.catalog.clearCache()

    def connect(self) -> None:
        path = self.inputs.parquet("plain", self.rows)
        # Each in a new process, so that neither Java is warmer than the other.
        with process_of("benchmarks.timing") as remote, process_of("benchmarks.timing") as local:
            remote("connect")
            ours, classic = race(
                *(partial(own, "evaluate_files", path, {}) for own in (remote, local)), rounds=5
            )
        within("Plain on Spark Connect", ours, "plain", classic, 1.5)

    def periods(self) -> None:
        frame = self.spark.read.parquet(self.inputs.panel(30, self.rows // 10))
        by_day = partial(all_tables, frame, date="day", id="id")
        month, days = race(partial(by_day, period="month"), by_day, rounds=2, warm_up=False)
        within("30 dates of a million customers as a month", month, "the same rows by day", days, 2.5)

    def sklearn(self) -> None:
        sliced, classes = self._frame("20 slices"), self._frame("10 classes", self.rows // 5)
        cases: list[tuple[str, DataFrame, dict[str, Any], Callable[[DataFrame], float], int]] = [
            ("Plain with 20 slices", sliced, {"slices": "g"}, rivals.sklearn_slices, 5),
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
        cases["2,000 small files"] = partial(all_tables, small), 2.0
        plain, *times = race(self._plain(), *(work for work, _ in cases.values()), warm_up=False)
        for (shape, (_, limit)), seconds in zip(cases.items(), times, strict=True):
            within(shape[0].upper() + shape[1:], seconds, "plain", plain, limit)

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
        plain, reduced, *times = race(self._plain(), counts_only, *contenders, warm_up=False)
        within("Plain", plain, "plain without gains, calibration, optima, DeLong", reduced, 1.15)
        for (work, (_, limit)), seconds in zip(cases.items(), times, strict=True):
            within(work, seconds, "plain", plain, limit)

    def monitoring(self) -> None:
        paths = [self.inputs.parquet(shape, self.rows) for shape in ("plain", "shifted")]
        reference, today = (self.spark.read.parquet(path) for path in paths)
        today = today.drop("y")
        work, monitor = (
            "Drift and estimates, against as many rows",
            partial(all_tables, today, reference=reference),
        )
        plain, ours = race(self._plain(), monitor, warm_up=False)
        within(work, ours, "plain", plain, 3)
        aucs = []
        with one_machine_rivals() as call:
            call("drift_and_estimates", *[self.inputs.parquet("plain", 5000)] * 2)
            ours, theirs = race(
                monitor, lambda: aucs.append(call("drift_and_estimates", *paths)), rounds=1, warm_up=False
            )
        estimated = evaluate(today, label="y", score="s", reference=reference).value(
            "roc_auc", table="estimates"
        )
        np.testing.assert_allclose(aucs, estimated, atol=1e-6)
        faster(work, ours, "NannyML, no Spark", theirs, 5)

    def keys(self) -> None:
        frame, keys = self._frame("20 slice keys"), [f"g{at}" for at in range(20)]
        plain, *times = race(
            *(partial(all_tables, frame, slices=keys[:count]) for count in (0, 1, 3, 20)), warm_up=False
        )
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
            "10 classes, a fifth of the rows": (parquet("10 classes", rows // 5), {}),
            "1,000 classes, a 500th of the rows": (parquet("1,000 classes", rows // 500), {}),
            "20 slice keys, a fifth of the rows": (
                parquet("20 slice keys", rows // 5),
                {"slices": [f"g{at}" for at in range(20)]},
            ),
        }
        with last_release(self.inputs.folder) as call:
            for shape, case in cases.items():
                ours, theirs = race(partial(evaluate_files, *case), partial(call, "evaluate_files", *case))
                within(shape[0].upper() + shape[1:], ours, LAST_RELEASE, theirs, 1)

    def small(self) -> None:
        path = self.inputs.parquet("plain", 1000)
        with last_release(self.inputs.folder) as call:
            ours, theirs = race(partial(one_figure, path), partial(call, "one_figure", path), rounds=21)
        within("One figure of 1,000 rows", ours, LAST_RELEASE, theirs, 0.5)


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
