"""`evaluate`: ties the predictions, the counting and the metrics together."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import date
from importlib.util import find_spec
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_eval.counting.engine import Pieces, count
from spark_eval.counting.plan import make_plan
from spark_eval.counting.repeats import MOST_HASHES, repeated_hashes
from spark_eval.counting.sizes import SIZES, Sizes
from spark_eval.errors import SparkEvalError, listed
from spark_eval.options import Options
from spark_eval.passes import Pass, read_passes
from spark_eval.predictions.audit import Audit, Verdict, judge
from spark_eval.predictions.canonical import canonical_columns
from spark_eval.predictions.duplicates import duplicate_keys
from spark_eval.predictions.meaning import check_options
from spark_eval.read_errors import explain_read_errors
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
                f"No row has a label in {result.options.label!r} yet: there is nothing to evaluate. "
                "Join the labels first, or name another column."
            )
        raise SparkEvalError(
            "The input has no rows to evaluate. Check its filters, and that not every weight is 0."
        )
    if waiting := [day for day in result.audits if day not in result.dates]:
        log.warning("Skipped dates that have no labelled rows: %s.", listed(waiting))
    return result


def check_schema(frame: DataFrame, options: Options) -> None:
    """Raise every mistake that shows without reading the rows."""
    _require_scipy(options)
    check_options(canonical_columns(frame, options))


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
    """Evaluate each date that has labelled rows. Dates whose scores have one shape share a pass.

    `day` stands in for the date column and `stamp` for a missing one. Rows are left out where `excluded`.
    With `skip_refused`, a date with bad input goes to `Result.refused` while the others are evaluated.
    `is_wanted` may drop a date once its rows are audited. `count_all_rows` gives the size of the table that
    `frame` is a part of.
    """
    _require_scipy(options)
    sizes, verdict = replace(SIZES), Verdict()
    pieces: list[Pieces] = []
    layouts = []
    canonical = canonical_columns(frame, options, day=day, excluded=excluded)
    check_options(canonical)
    progress("Reading and auditing the rows")
    with (
        ExitStack() as on_error,
        closing(read_passes(canonical, stamp, sizes, verdict, skip_refused)) as passes,
    ):
        for read in passes:
            # Rows without a date are a share of the whole frame, whichever pass reads them.
            count_rows = count_all_rows or (None if read.is_whole else frame.count)
            duplicates = _duplicates(read, sizes, skip_refused)
            own = judge(
                read.census, read.layout, duplicates, skip_refused=skip_refused, count_all_rows=count_rows
            )
            wanted = {
                day: audit
                for day, audit in own.audits.items()
                if is_wanted(day, audit, own.fingerprints[day])
            }
            own.accepted = {unit: found for unit, found in own.accepted.items() if unit[0] in wanted}
            verdict.add(own)
            if own.accepted:
                progress(f"Counting {sum(audit.rows_evaluated for audit in wanted.values()):,} rows")
                plan = make_plan(read.census, own.accepted, read.layout, sizes)
                if not (plan.is_small or read.census.workers_have_scipy):
                    raise SparkEvalError(_NO_SCIPY)
                pieces.append(count(read.chunks, plan, sizes))
                on_error.callback(pieces[-1].release)
                layouts.append(read.layout)
        on_error.pop_all()
    models = sorted({model for _, model in verdict.accepted if model is not None})
    models = models or list(dict.fromkeys(model for layout in layouts for model in layout.models))
    as_read = layouts[0].options if layouts else options
    result = Result(pieces or [Pieces(frame.sparkSession)], verdict, models or list(options.models), as_read)
    if options.score_columns:
        _warn_if_worse_than_chance(pieces, result)
    return result


def _duplicates(read: Pass, sizes: Sizes, skip_refused: bool) -> dict[date | None, str]:
    units = read.census.units.values()
    if not read.layout.options.id or (not skip_refused and any(unit.over_limit for unit in units)):
        return {}
    hashes = repeated_hashes(read.chunks, sum(unit.rows["rows_read"] for unit in units), sizes)
    # Two keys can share a hash, so the keys themselves have the last word.
    return (
        duplicate_keys(read.rows, read.layout, hashes if len(hashes) < MOST_HASHES else None)
        if hashes
        else {}
    )


def _require_scipy(options: Options) -> None:
    if options.empc and not find_spec("scipy"):
        raise SparkEvalError(_NO_SCIPY)


def _warn_if_worse_than_chance(pieces: list[Pieces], result: Result) -> None:
    whole = (F.col("slice_key") == WHOLE_TABLE) & F.col("class_label").isNotNull()
    is_worse = whole & (F.col("metric") == "roc_auc") & (F.col("value") < 0.5 - 1e-9)
    metrics = [part.table("metrics", whole_table_blocks=True) for part in pieces]
    worse = [row for part in metrics for row in part.where(is_worse).collect()]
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
