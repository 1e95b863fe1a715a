"""Read the rows so that each date means what it would mean alone.

The first rows suggest what the scores are, and one pass reads all dates that way. If that proves wrong for
some, the dates are split into groups that agree, and each group gets a pass of its own.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_eval.counting.engine import surveyed
from spark_eval.counting.feeds import Feed, Route
from spark_eval.counting.repeats import MOST_HASHES, repeated_hashes
from spark_eval.counting.sizes import SIZES
from spark_eval.errors import SparkEvalError, listed
from spark_eval.frames import Rows
from spark_eval.predictions.audit import Audit, Verdict, judge
from spark_eval.predictions.canonical import Canonical, is_dated
from spark_eval.predictions.census import Census
from spark_eval.predictions.class_columns import by_declared_classes, by_labels
from spark_eval.predictions.classes import CohortClasses
from spark_eval.predictions.layout import Cohort, Layout
from spark_eval.predictions.meaning import decide_layout
from spark_eval.predictions.shapes import Dates, DatesDifferError, require_one_shape

IsWanted = Callable[[date | None, Audit, str], bool]


def every_date(day: date | None, audit: Audit, fingerprint: str) -> bool:
    return True


@dataclass(frozen=True, eq=False)
class Pass:
    spark: SparkSession
    layout: Layout
    chunks: Rows
    census: Census
    duplicates: dict[date | None, str]  # a message for each date that has any
    classes: dict[Cohort, CohortClasses] = field(default_factory=dict)  # of the cohorts that pass the audit

    def wanted(self, verdict: Verdict) -> dict[Cohort, CohortClasses]:
        return {cohort: found for cohort, found in self.classes.items() if cohort in verdict.accepted}

    def feed(self, cohorts: Iterable[Cohort], label: int | None = None) -> Feed:
        class_of = {cohort: self.classes[cohort].index for cohort in cohorts}
        return self.along(Route({own: [own] for own in class_of}, class_of, label=label))

    def along(self, route: Route) -> Feed:
        return Feed(self.spark, self.chunks, self.census, route)


class _UnreadableError(Exception):
    """The scores of these dates have no meaning under the options."""

    def __init__(self, dates: Dates, problems: tuple[str, ...]) -> None:
        self.dates, self.problems = dates, problems


def read_dates(
    whole: Canonical,
    held: ExitStack,
    skip_refused: bool,
    is_wanted: IsWanted = every_date,
    count_all_rows: Callable[[], int] | None = None,
) -> tuple[list[Pass], Verdict]:
    """Read and audit the rows, which stay cached until `held` closes.

    With `skip_refused`, a date with bad input goes to `Verdict.refused` while the others are read.
    `is_wanted` may drop a date once its rows are audited. `count_all_rows` gives the size of the table that
    these rows are a part of.
    """
    passes, verdict = [], Verdict()
    for read in _passes(whole, held, verdict, skip_refused):
        # Rows without a date are a share of the whole frame, whichever pass reads them.
        own = judge(
            read.census, read.layout, read.duplicates, count_all_rows or whole.source.count, skip_refused
        )
        read.classes.update(own.accepted)
        wanted = {day for day, audit in own.audits.items() if is_wanted(day, audit, own.fingerprints[day])}
        own.accepted = {cohort: found for cohort, found in own.accepted.items() if cohort[0] in wanted}
        verdict.add(own)
        passes.append(read)
    return passes, verdict


def _passes(whole: Canonical, held: ExitStack, verdict: Verdict, skip_refused: bool) -> Iterator[Pass]:
    """Dates that no pass can read go to `verdict.refused`."""
    waiting: list[Dates | None] = [None]
    undated_are_read = False
    while waiting:
        dates, part = waiting.pop(0), whole
        try:
            if dates is not None:
                day = whole.columns["date"]
                is_own = day.isin(dates) if undated_are_read else day.isin(dates) | ~is_dated(day)
                part = whole.again(whole.source.where(is_own), whole.options)
            yield held.enter_context(_read(part, skip_refused))
            undated_are_read = True
        except DatesDifferError as error:
            waiting[:0] = error.groups
        except _UnreadableError as error:
            if dates is None and not skip_refused:
                raise SparkEvalError(*error.problems) from None
            refused = {day: [f"{day}: {one}" for one in error.problems] for day in error.dates}
            verdict.add(Verdict(refused=refused))
            if not skip_refused:
                verdict.raise_refusals()


@contextmanager
def _read(part: Canonical, skip_refused: bool) -> Iterator[Pass]:
    options = by_declared_classes(part.options, part.roles["label"])
    while True:
        if options is not part.options:
            part = part.again(part.source, options)
        layout = _layout(part)
        rows = part.frame(layout)
        sent = rows.drop(*(f"id_{at}" for at in range(len(options.id))))
        with surveyed(sent, layout, SIZES, stop_at_limit=not skip_refused) as (chunks, census):
            if _may_differ(part) and _has_a_misfit(census):
                require_one_shape(part)
            if len(options.score) > 1 and layout.slots == 1:
                options = by_labels(options, census)
            if options is part.options:
                is_stopped = not skip_refused and any(own.over_limit for own in census.cohorts.values())
                read = sum(own.rows["rows_read"] for own in census.cohorts.values())
                hashes = repeated_hashes(chunks, read, SIZES) if options.id and not is_stopped else []
                yield Pass(rows.sparkSession, layout, chunks, census, _duplicates(rows, layout, hashes))
                return


def _layout(part: Canonical) -> Layout:
    try:
        return decide_layout(part)
    except SparkEvalError as error:
        is_about_rows = part.options.class_scores or any(score.form != "number" for score in part.scores)
        if not (part.options.date and is_about_rows):
            raise
        if dates := require_one_shape(part):
            raise _UnreadableError(dates, error.problems) from None
        raise


def _may_differ(part: Canonical) -> bool:
    varies = (score.length is not None or score.text_form is not None for score in part.scores)
    return bool(part.options.date) and any(varies)


def _has_a_misfit(census: Census) -> bool:
    """Whether one of several dates is mostly invalid, as it is if it was read in another's shape."""
    dated = {cohort: own.rows for cohort, own in census.cohorts.items() if cohort[0]}
    is_misfit = (
        rows["rows_invalid"] > rows["rows_evaluated"] + rows["rows_unlabelled"] for rows in dated.values()
    )
    return len({day for day, _ in dated}) > 1 and any(is_misfit)


def _duplicates(canonical: DataFrame, layout: Layout, hashes: list[int]) -> dict[date | None, str]:
    """Two keys can share one of these repeated `hashes`, so the keys themselves have the last word."""
    if not hashes:
        return {}
    options, hashed = layout.options, F.col("key_hash")
    ids = [F.col(f"id_{at}") for at in range(len(options.id))]
    day = F.col("date") if options.date else F.lit(layout.stamp).cast("date")
    cohort = [day.alias("day"), *([F.col("model")] if options.model else [])]
    keyed = canonical.where(hashed.isin(hashes) if len(hashes) < MOST_HASHES else hashed.isNotNull())
    repeated = keyed.groupBy(*cohort, *ids, hashed).count().where("count > 1")
    key = F.concat_ws(", ", *(column.cast("string") for column in ids))
    per_date = repeated.groupBy("day").agg(F.count("*"), F.min(key), F.max(key)).collect()
    return {
        found: f"Keys in {listed(options.id)} occur more than once: {count:,} of them, such as "
        f"{listed(dict.fromkeys(examples))}. Keep one prediction per key, or name the column that tells them "
        "apart in `id`, `model` or `date`."
        for found, count, *examples in per_date
        if found or not options.date
    }
