"""Say why rows are invalid, and what to do about it."""

from itertools import groupby
from operator import itemgetter

from spark_eval.errors import listed
from spark_eval.predictions.census import Cause, CohortCensus
from spark_eval.predictions.label_values import NO_PREDICTION, NO_SLOT, SLOT_OR_CLASS, UNDECLARED
from spark_eval.predictions.readings import look_like_scores
from spark_eval.predictions.score_values import (
    LOGITS,
    NO_CONFIDENCE,
    OTHER_LENGTH,
    SCORED_TWICE,
    UNDECLARED_SCORE,
    UNSCORED,
)
from spark_eval.text.dates import DATE_FORMAT_FIX

_STEPS = {
    NO_SLOT: "Set `classes` to the labels in slot order, or use the label column that StringIndexer made.",
    SLOT_OR_CLASS: "Spell the labels, the predictions and `classes` alike: all as words, or all as numbers.",
    UNDECLARED: "List every class in `classes` (in slot order) or `negative_labels`, and make NULL any label "
    "that means not known. If the scores call these classes by other names, recode the column to those.",
    UNDECLARED_SCORE: "List every scored class in `classes`.",
    SCORED_TWICE: "To tell classes apart by case, list them in `classes`.",
    UNSCORED: "Save a score for every class. With two classes and only the predicted one's score, set "
    '`score_of` to "prediction".',
    LOGITS: "Save their softmax, or the positive logit less the other, and give that as `score`.",
    NO_CONFIDENCE: "Give the confidence as a share of 1.",
    OTHER_LENGTH: "If models differ in their number of classes, evaluate each with a `where` of its own.",
}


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
    return next((step for ending, step in _STEPS.items() if fault.endswith(ending)), None)
