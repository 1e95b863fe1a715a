"""`evaluate`: ties the predictions, the counting and the metrics together."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from importlib.util import find_spec
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_eval.counting.engine import Pieces, count, surveyed
from spark_eval.counting.plan import make_plan
from spark_eval.counting.repeats import MOST_HASHES, repeated_hashes
from spark_eval.counting.sizes import SIZES
from spark_eval.errors import SparkEvalError, listed
from spark_eval.lake.read_errors import explain_read_errors
from spark_eval.options import Options
from spark_eval.predictions.audit import Audit, judge
from spark_eval.predictions.canonical import canonical_frame
from spark_eval.predictions.duplicates import duplicate_keys
from spark_eval.result import Result
from spark_eval.settings import load
from spark_eval.tables import WHOLE_TABLE

log = logging.getLogger("spark_eval")

_NO_SCIPY = "`empc` needs SciPy: install it on the driver and the workers."


def evaluate(df: DataFrame, **options: Any) -> Result:
    """Evaluate a frame of predictions, such as `evaluate(df, label="churned", score="p_churn")`.

    The keyword arguments are the fields of `spark_eval.options.Options`. Bad ones, and bad rows, raise
    `SparkEvalError`. Nothing is written, and the session's settings stay as they are.
    """
    if not hasattr(df, "mapInArrow"):
        raise SparkEvalError(
            f"`evaluate` takes a Spark DataFrame, not a {type(df).__name__}: use createDataFrame."
        )
    if df.isStreaming:
        raise SparkEvalError("`evaluate` needs all the rows, so it takes no stream. Call it in foreachBatch.")
    result = evaluate_dates(df, load(Options, options))
    if not result.dates:
        if any(audit.rows_unlabelled for audit in result.audits.values()):
            raise SparkEvalError(
                f"No row has a label in {result.options.label!r} yet: there is nothing to evaluate."
            )
        raise SparkEvalError("The input has no rows to evaluate.")
    if waiting := [day for day in result.audits if day not in result.dates]:
        log.warning("Skipped dates that have no labelled rows: %s.", listed(waiting))
    return result


def check_schema(frame: DataFrame, options: Options) -> None:
    """Raise every mistake that shows without reading the rows."""
    _require_scipy(options)
    canonical_frame(frame, options)


@explain_read_errors()
def evaluate_dates(
    frame: DataFrame,
    options: Options,
    *,
    day: Column | None = None,
    stamp: date | None = None,
    excluded: Column | None = None,
    skip_refused: bool = False,
    is_wanted: Callable[[date | None, Audit, str], bool] = lambda day, audit, fingerprint: True,
    count_all_rows: Callable[[], int] | None = None,
    progress: Callable[[str], None] = lambda phase: None,
) -> Result:
    """Evaluate each date that has labelled rows, in one pass.

    `day` stands in for the date column and `stamp` for a missing one. Rows are left out where `excluded`.
    With `skip_refused`, a date with bad input goes to `Result.refused` while the others are evaluated.
    `is_wanted` may drop a date once its rows are audited. `count_all_rows` gives the size of the table that
    `frame` is a part of.
    """
    _require_scipy(options)
    canonical, layout = canonical_frame(frame, options, day=day, stamp=stamp, excluded=excluded)
    sizes = replace(SIZES)
    progress("Reading and auditing the rows")
    sent = canonical.drop(*(f"id_{at}" for at in range(len(options.id))))
    with (
        surveyed(sent, layout, sizes, stop_at_limit=not skip_refused) as (chunks, census),
    ):
        refusing = not skip_refused and any(unit.over_limit for unit in census.units.values())
        duplicates = {}
        if options.id and not refusing:
            rows = sum(unit.rows["rows_read"] for unit in census.units.values())
            # Two keys can share a hash, so the keys themselves have the last word.
            if hashes := repeated_hashes(chunks, rows, sizes):
                duplicates = duplicate_keys(canonical, layout, hashes if len(hashes) < MOST_HASHES else None)
        verdict = judge(census, layout, duplicates, skip_refused=skip_refused, count_all_rows=count_all_rows)
        wanted = {
            day: audit
            for day, audit in verdict.audits.items()
            if is_wanted(day, audit, verdict.fingerprints[day])
        }
        verdict.accepted = {unit: found for unit, found in verdict.accepted.items() if unit[0] in wanted}
        pieces = Pieces(frame.sparkSession)
        if verdict.accepted:
            progress(f"Counting {sum(audit.rows_evaluated for audit in wanted.values()):,} rows")
            plan = make_plan(census, verdict.accepted, layout, sizes)
            if not (plan.is_small or census.workers_have_scipy):
                raise SparkEvalError(_NO_SCIPY)
            pieces = count(chunks, plan, sizes)
    models = sorted({model for _, model in verdict.accepted if model is not None}) or list(layout.models)
    result = Result(pieces, verdict, models, options)
    if verdict.accepted and layout.scores:
        _warn_if_worse_than_chance(pieces.table("metrics", whole_table_blocks=True), result)
    return result


def _require_scipy(options: Options) -> None:
    if options.empc and not find_spec("scipy"):
        raise SparkEvalError(_NO_SCIPY)


def _warn_if_worse_than_chance(metrics: DataFrame, result: Result) -> None:
    whole = (F.col("slice_key") == WHOLE_TABLE) & F.col("class_label").isNotNull()
    worse = metrics.where(whole & (F.col("metric") == "roc_auc") & (F.col("value") < 0.5 - 1e-9)).collect()
    if worse:
        worst = min(worse, key=lambda row: row.value)
        log.warning(
            "On these rows, model %s did worse than chance for class %s%s: its AUC is %.4g. "
            "Check `positive_label`, the order of `classes`, and that a higher score means more positive.",
            listed([worst.model]),
            listed([result.positive_labels.get(worst.eval_date, worst.class_label)]),
            f" on {worst.eval_date}" if worst.eval_date else "",
            worst.value,
        )
