"""From scored rows to a result, for the library and the job alike. Dates of one shape share a pass."""

import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_eval.counting.engine import count
from spark_eval.counting.plan import make_plan
from spark_eval.counting.sizes import SIZES
from spark_eval.errors import SparkEvalError, listed
from spark_eval.frames import as_dicts, columns_of
from spark_eval.metrics.recipes import statistics_for
from spark_eval.monitoring.counts import count_drift, count_estimates
from spark_eval.monitoring.reference import Reference
from spark_eval.monitoring.used import thresholds_of
from spark_eval.passes import IsWanted, Pass, every_date, read_dates
from spark_eval.predictions.audit import Verdict
from spark_eval.predictions.canonical import Canonical
from spark_eval.predictions.scored import NO_SCIPY, Scored
from spark_eval.read_errors import explain_read_errors
from spark_eval.result import Result
from spark_eval.tables import MONITORED_TABLES, RESULT_TABLES, WHOLE_TABLE

log = logging.getLogger("spark_eval")

Progress = Callable[[str], None]


@explain_read_errors()
def observe(
    scored: Scored,
    rows: DataFrame,
    reference: Reference | None = None,
    *,
    skip_refused: bool = False,
    is_wanted: IsWanted = every_date,
    progress: Progress = lambda phase: None,
) -> Result:
    """Evaluate each date or period of `rows`, a part of `scored`, that has labels.

    `read_dates` explains `skip_refused` and `is_wanted`.
    """
    canonical, refused = scored.with_labels(rows)
    if not skip_refused:
        Verdict(refused=dict(sorted(refused.items(), key=str))).raise_refusals()
    progress("Reading and auditing the rows")
    with ExitStack() as own, ExitStack() as on_error:
        held = reference.held if reference else own
        passes, verdict = read_dates(canonical, held, skip_refused, is_wanted, scored.frame.count)
        verdict.refused |= refused
        if reference and not scored.options.period:
            reference.share(passes, verdict, labelled=True)
        reference = reference if scored.options.learned_thresholds else None
        if reference and verdict.accepted:
            progress("Learning thresholds from the reference")
            reference.prepare(passes, verdict, for_drift=False)
        result = _begin(canonical, passes, verdict, skip_refused, RESULT_TABLES)
        on_error.callback(result.release)
        for read in passes:
            if cohorts := read.wanted(verdict):
                total = sum(read.census.cohorts[cohort].rows["rows_evaluated"] for cohort in cohorts)
                progress(f"Counting {total:,} rows")
                options, feeds = read.layout.options, [read.feed(cohorts)]
                result.references |= reference.used(cohorts, read.layout) if reference else {}
                thresholds = thresholds_of(result.references, options)
                plan = make_plan(feeds, cohorts, read.layout, statistics_for(options), thresholds, SIZES)
                if not (plan.is_small or read.census.workers_have_scipy):
                    raise SparkEvalError(NO_SCIPY)
                result.tables.add(count(feeds, plan), *RESULT_TABLES)
        on_error.pop_all()
    if scored.options.score_columns and not scored.options.only_metric:
        _warn_if_worse_than_chance(result)
    return result


@explain_read_errors()
def monitor(
    scored: Scored,
    rows: DataFrame,
    reference: Reference,
    *,
    skip_refused: bool = False,
    is_wanted: IsWanted = every_date,
    progress: Progress = lambda phase: None,
) -> Result:
    """Hold each date of `rows` against its reference. Their own labels play no part."""
    if reference.first_judged:
        rows = rows.where((scored.day >= F.lit(reference.first_judged)) | scored.day.isNull())
    like = reference.options_as_read(lambda: rows.agg(F.max(scored.day)).collect()[0][0])
    canonical = scored.without_labels(rows, (scored if scored.has_labels else reference).no_label(), like)
    progress("Reading the rows to monitor")
    with ExitStack() as on_error:
        passes, verdict = read_dates(canonical, reference.held, skip_refused, is_wanted, scored.frame.count)
        if verdict.accepted:
            progress("Reading the reference")
            reference.share(passes, verdict, labelled=False)
            reference.prepare(passes, verdict, for_drift=True)
        result = _begin(canonical, passes, verdict, skip_refused, MONITORED_TABLES)
        on_error.callback(result.release)
        for read in passes:
            if cohorts := read.wanted(verdict):
                progress("Measuring drift, and estimating")
                result.references |= reference.used(cohorts, read.layout)
                thresholds = thresholds_of(result.references, read.layout.options)
                result.tables.add(count_drift(read, cohorts, reference, thresholds), "drift")
                if estimates := count_estimates(read, cohorts, reference, thresholds):
                    result.tables.add(estimates, "estimates")
        result.options = replace(result.options, label=scored.options.label)
        on_error.pop_all()
    return result


def _begin(
    canonical: Canonical, passes: list[Pass], verdict: Verdict, skip_refused: bool, tables: Iterable[str]
) -> Result:
    """The result, with nothing counted yet."""
    if not skip_refused:
        verdict.raise_refusals()
    as_read = [read.layout.options for read in passes if read.wanted(verdict)] or [canonical.options]
    models = sorted({model for _, model in verdict.accepted if model is not None})
    models = models or list(dict.fromkeys(model for own in as_read for model in own.models))
    return Result(canonical.source.sparkSession, tables, verdict, models, as_read[0])


def _warn_if_worse_than_chance(result: Result) -> None:
    metrics = result.tables.rows("metrics", whole_tables=True)
    column = columns_of(metrics)
    is_auc = (column("slice_key") == WHOLE_TABLE) & (column("metric") == "roc_auc")
    rows = as_dicts(metrics.filter(is_auc & (column("value") < 0.5 - 1e-9)))
    if worse := [row for row in rows if row["class_label"] is not None]:
        worst = min(worse, key=lambda row: row["value"])
        log.warning(
            "On these rows, model %s did worse than chance for class %s%s: its AUC is %.4g. "
            "Check `positive_label`, the order of `classes`, and that a higher score means more positive.",
            listed([worst["model"]]),
            listed([result.positive_labels.get(worst["eval_date"], worst["class_label"])]),
            f" on {worst['eval_date']}" if worst["eval_date"] else "",
            worst["value"],
        )
