"""Several columns in `score` are several models, unless they are named for the labels."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile

from spark_eval.errors import SparkEvalError, listed
from spark_eval.options import Options
from spark_eval.predictions.census import ALL_COLUMNS, Census, CohortCensus
from spark_eval.predictions.indexes import index_names
from spark_eval.predictions.layout import Layout
from spark_eval.predictions.readings import FEWEST_ROWS
from spark_eval.predictions.shapes import require_alike
from spark_eval.text.columns import Found
from spark_eval.text.labels import LabelKeys, is_number


def by_declared_classes(options: Options, label: Found) -> Options:
    """As far as `classes` or an indexer's metadata settles it, which spares the rows a second read."""
    classes = options.classes or index_names(label.field)
    if len(options.score) < 2 or not classes:
        return options
    return _with_classes(options, _classes_of(options, classes, sums_to_one=False))


def by_labels(options: Options, census: Census) -> Options:
    """`census` is of the columns read as models."""
    found = {}
    for day in {day for day, _ in census.cohorts if day or not options.date}:
        cohorts = [own for cohort, own in census.cohorts.items() if cohort[0] == day]
        labels = {label for own in cohorts for label in own.labels}
        sums_to_one = not any((ALL_COLUMNS, "unnormalised") in own.score_traits for own in cohorts)
        found[day] = _classes_of(options, labels, sums_to_one=sums_to_one) if labels else None
    require_alike(found)
    return _with_classes(options, next(filter(None, found.values()), ()))


def require_models(layout: Layout, census: CohortCensus) -> None:
    options = layout.options
    if len(options.score) < 2 or not (census.labels or layout.ignores_labels):
        return
    slots = tuple(map(str, range(len(options.score))))
    sums_to_one = layout.slots == 1 and (ALL_COLUMNS, "unnormalised") not in census.score_traits
    if sums_to_one and census.rows["rows_evaluated"] >= FEWEST_ROWS and slots in _namings(options.score):
        raise SparkEvalError(
            f"The score columns {listed(options.score)} add up to 1, so they look like one model's classes, "
            "but they are not named for the labels. Give each class's column in `class_scores`."
        )
    if options.model or options.prediction:
        raise SparkEvalError(
            f"The score columns {listed(options.score)} are not named for the labels, so they are several "
            "models, and those cannot go with `model` or `prediction`. Leave that out, or give each class's "
            "column in `class_scores`."
        )


def _with_classes(options: Options, classes: Sequence[str]) -> Options:
    if not classes:
        return options
    key = LabelKeys(classes)
    as_declared = {key(name): name for name in options.classes}
    columns = {
        as_declared.get(key(name), name): column for name, column in zip(classes, options.score, strict=True)
    }
    is_covered = set(columns) == set(options.classes)
    return replace(options, score=(), class_scores=columns, classes=options.classes if is_covered else ())


def _classes_of(options: Options, labels: Collection[str], *, sums_to_one: bool) -> tuple[str, ...]:
    """The class of each column, or none if the columns are models."""

    def matched(names: tuple[str, ...]) -> set[str | None]:
        key = LabelKeys(names)
        return {*map(key, names)} & {*map(key, labels)}

    names = max(_namings(options.score), key=lambda names: len(matched(names)))
    key, hits = LabelKeys(names), matched(names)
    if sums_to_one or options.prediction or options.model:
        # On a date with only the label 1, the models v1 and v2 may add up to 1 by chance.
        is_other_pair = len(names) == 2 and hits == {"1"} and not {"0", "-1"} & set(map(key, names))
        fewest = 2 if is_other_pair and not options.positive_label else min(2, len(set(map(key, labels))))
        is_named = len(hits) >= fewest
    else:
        # Models are often numbered too, so numbers must leave no other reading.
        words = [name for name in names if key(name) in hits and not is_number(name)]
        is_named = len(words) > 1 or (len(hits) > 2 and not options.negative_labels)
    return names if is_named else ()


def _shared_start(names: Sequence[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))


def _namings(columns: Sequence[str]) -> list[tuple[str, ...]]:
    """The names less any part of what they all start and end with: p0, pYes, confidence(Yes), ant_prob."""
    start, end = _shared_start(columns), _shared_start([name[::-1] for name in columns])
    cuts = [(head, tail) for head in range(start, -1, -1) for tail in range(end, -1, -1)]
    namings = [tuple(name[head : len(name) - tail].strip() for name in columns) for head, tail in cuts]
    return [names for names in namings if all(names)] or [tuple(columns)]
