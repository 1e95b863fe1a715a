"""Read the rows so that each date means what it would mean alone.

The first rows suggest what the scores are, and one pass reads all dates that way. If that proves wrong for
some, the dates are split into groups that agree, and each group gets a pass of its own.
"""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame

from spark_eval.counting.engine import surveyed
from spark_eval.counting.sizes import Sizes
from spark_eval.errors import SparkEvalError
from spark_eval.predictions.audit import Verdict
from spark_eval.predictions.canonical import Canonical, is_dated
from spark_eval.predictions.census import Census
from spark_eval.predictions.class_columns import by_declared_classes, by_labels
from spark_eval.predictions.layout import Layout
from spark_eval.predictions.meaning import decide_layout
from spark_eval.predictions.shapes import Dates, DatesDifferError, require_one_shape


@dataclass(frozen=True)
class Pass:
    rows: DataFrame  # canonical
    layout: Layout
    chunks: DataFrame  # cached until the next pass begins
    census: Census
    is_whole: bool


class _UnreadableError(Exception):
    """The scores of these dates have no meaning under the options."""

    def __init__(self, dates: Dates, problems: tuple[str, ...]) -> None:
        self.dates, self.problems = dates, problems


def read_passes(
    whole: Canonical, stamp: date | None, sizes: Sizes, verdict: Verdict, skip_refused: bool
) -> Generator[Pass, None, None]:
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
            with _read(part, stamp, sizes, skip_refused, is_whole=dates is None) as read:
                undated_are_read = True
                yield read
        except DatesDifferError as error:
            waiting[:0] = error.groups
        except _UnreadableError as error:
            if dates is None and not skip_refused:
                raise SparkEvalError(*error.problems) from None
            verdict.add(
                Verdict(refused={day: [f"{day}: {one}" for one in error.problems] for day in error.dates})
            )
            if not skip_refused:
                verdict.raise_refusals()


@contextmanager
def _read(
    part: Canonical, stamp: date | None, sizes: Sizes, skip_refused: bool, *, is_whole: bool
) -> Iterator[Pass]:
    options = by_declared_classes(part.options, part.roles["label"])
    while True:
        if options is not part.options:
            part = part.again(part.source, options)
        layout = _layout(part, stamp)
        rows = part.frame(layout)
        sent = rows.drop(*(f"id_{at}" for at in range(len(options.id))))
        with surveyed(sent, layout, sizes, stop_at_limit=not skip_refused) as (chunks, census):
            if _may_differ(part) and _has_a_misfit(census):
                require_one_shape(part.dated_rows, part.scores, part.columns["date"])
            if len(options.score) > 1 and layout.slots == 1:
                options = by_labels(options, census)
            if options is part.options:
                yield Pass(rows, layout, chunks, census, is_whole)
                return


def _layout(part: Canonical, stamp: date | None) -> Layout:
    try:
        return decide_layout(part, stamp)
    except SparkEvalError as error:
        is_about_rows = part.options.class_scores or any(score.form != "number" for score in part.scores)
        if not (part.options.date and is_about_rows):
            raise
        if dates := require_one_shape(part.dated_rows, part.scores, part.columns["date"]):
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
