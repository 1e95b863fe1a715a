"""Say why rows are invalid, and what to do about it."""

from itertools import groupby
from operator import itemgetter

from spark_eval.errors import listed
from spark_eval.predictions.census import Cause, CohortCensus
from spark_eval.predictions.label_values import LABEL_STEPS, NO_PREDICTION, UNDECLARED
from spark_eval.predictions.readings import look_like_scores
from spark_eval.predictions.score_values import SCORE_STEPS
from spark_eval.text.dates import DATE_FORMAT_FIX


def causes_in_words(census: CohortCensus) -> str:
    def told(cause: Cause) -> str:
        values = f" ({listed(census.examples[cause])})" if census.examples.get(cause) else ""
        return f"{census.causes[cause]:,} {cause[1]}{values}"

    by_subject = groupby(sorted(census.causes), itemgetter(0))
    return "; ".join(f"in the {subject}, {', '.join(map(told, causes))}" for subject, causes in by_subject)


def invalid_message(census: CohortCensus, out_of: int) -> str:
    steps = dict.fromkeys(filter(None, (_step(cause, census) for cause in sorted(census.causes))))
    return (
        f"{census.rows['rows_invalid']:,} of {out_of:,} rows are invalid: {causes_in_words(census)}. "
        + "".join(f"{step} " for step in steps)
        + ("Otherwise correct" if steps else "Correct")
        + " these rows, or raise `max_invalid_fraction` to leave them out."
    )


def _step(cause: Cause, census: CohortCensus) -> str | None:
    (subject, fault), examples = cause, census.examples.get(cause, [])
    if subject.startswith("date") and examples:
        return f"{DATE_FORMAT_FIX}."
    if subject.startswith("prediction") and fault == UNDECLARED and look_like_scores(examples):
        return "If the predictions are scores, give that column as `score`."
    if fault == NO_PREDICTION and any(example.strip() for example in examples):
        return "If that is a class, list it with the others in `classes`."
    return next(
        (step for ending, step in (LABEL_STEPS | SCORE_STEPS).items() if fault.endswith(ending)), None
    )
