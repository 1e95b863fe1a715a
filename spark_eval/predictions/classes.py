"""Decide what the classes are: first from the options, then for each date and model from its labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from spark_eval.errors import SparkEvalError, listed
from spark_eval.options import Options
from spark_eval.predictions.labels import LabelKeys, is_number, tidy_label
from spark_eval.predictions.layout import Classes, Layout, Unit

_ONE = "1"
_DEFAULT_NEGATIVES: tuple[set[str], ...] = ({"0"}, {"-1"}, set())


@dataclass(frozen=True)
class UnitClasses:
    names: Sequence[str | None]  # binary: positive, then negative. None: a slot that this unit lacks
    index: dict[str | None, int]  # by label key
    binary: bool
    positive_spelling: str | None = None  # the user's own word for a binary problem's positive class


def label_keys(options: Options) -> LabelKeys:
    positive = [options.positive_label] if options.positive_label else []
    return LabelKeys(options.classes or options.class_scores, [*positive, *options.negative_labels])


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (0, float(name), "") if is_number(name) else (1, 0.0, name))


def declare_classes(
    options: Options,
    declared: Sequence[str],
    *,
    single_score: bool,
    assumed: bool = False,
    by_unit: dict[Unit, set[str]] | None = None,
) -> Classes:
    key = label_keys(options)
    keys = [key(name) for name in declared]
    if len(set(keys)) < len(keys):
        raise SparkEvalError(f"The classes {listed(declared)} name one class twice.")
    if len(keys) > options.max_classes:
        raise SparkEvalError(too_many_classes(options, "The scores have"))
    names = tuple(map(tidy_label, declared))
    if not (single_score or len(keys) == 2 or options.positive_label or options.negative_labels):
        return Classes(key, names, assumed, by_unit=by_unit)

    positive = key(options.positive_label or _ONE)
    negatives = tuple(map(tidy_label, options.negative_labels))
    if positive in map(key, negatives):
        raise SparkEvalError("The positive label is also in `negative_labels`. Take it out of them.")
    if declared:
        others = tuple(name for name in names if key(name) != positive)
        is_default = bool(negatives) or {key(name) for name in others} in _DEFAULT_NEGATIVES
        if positive not in keys or not (options.positive_label or is_default):
            hint = ", and `classes` to the labels in slot order" if assumed else ""
            raise SparkEvalError(
                f"The classes are {listed(names)}. Set `positive_label` to the one that is positive{hint}."
            )
        if len(others) > 1 and not negatives:
            raise SparkEvalError(
                f"`positive_label` makes the problem binary, but the classes are {listed(names)}. "
                "List the negative ones in `negative_labels`, or leave `positive_label` out."
            )
        negatives = negatives or others
    return Classes(key, names, assumed, positive, negatives)


def too_many_classes(options: Options, subject: str) -> str:
    return (
        f"{subject} more than {options.max_classes:,} classes. "
        "If it is a continuous column or an id, name another; otherwise raise `max_classes`."
    )


def unit_classes(layout: Layout, unit: Unit, labels: Counter[str], predictions: Counter[str]) -> UnitClasses:
    """`labels` and `predictions` count the spellings in the unit's evaluated rows."""
    classes, options = layout.classes, layout.options
    if classes.declared and classes.positive is None:
        allowed = classes.allowed(unit) or set()
        slots = [name if classes.key(name) in allowed else None for name in classes.declared]
        return UnitClasses(slots, {key: slot for slot, key in enumerate(classes.keys)}, binary=False)

    actual, predicted = _shown(labels, classes.key), _shown(predictions, classes.key)
    seen = predicted | actual
    for role, column, found in (("label", options.label, actual), ("prediction", options.prediction, seen)):
        if len(found) > options.max_classes:
            raise SparkEvalError(too_many_classes(options, f"The {role} column {column!r} has"))
    if predicted and len(seen) > 2 and not classes.negatives and not actual.keys() & predicted.keys():
        raise SparkEvalError(
            f"The labels in {options.label!r} ({listed(in_order(actual.values()))}) and the predictions in "
            f"{options.prediction!r} ({listed(in_order(predicted.values()))}) have no class in common. "
            "Spell them alike."
        )
    if classes.positive is None and len(seen) > 2:
        names = in_order(seen.values())
        return UnitClasses(names, {classes.key(name): at for at, name in enumerate(names)}, binary=False)

    positive = classes.positive or _ONE
    if not classes.negatives:
        _require_two(options, positive, seen)
    negatives = classes.negatives or [name for key, name in seen.items() if key != positive]
    index = {key: int(key != positive) for key in seen}
    names = _binary_names(options, negatives, classes.key)
    return UnitClasses(names, index, True, options.positive_label or seen.get(positive))


def _shown(spellings: Counter[str], key: LabelKeys) -> dict[str | None, str]:
    """Each label in its commonest spelling."""
    tidy: Counter[str] = Counter()
    for spelling, rows in spellings.items():
        tidy[tidy_label(spelling)] += rows
    commonest_last = sorted(sorted(tidy, reverse=True), key=tidy.__getitem__)
    return {key(name): name for name in commonest_last}


def _require_two(options: Options, positive: str, seen: dict[str | None, str]) -> None:
    others = seen.keys() - {positive}
    columns = " and ".join(repr(name) for name in (options.label, options.prediction) if name)
    found = f"The labels in {columns} take {len(seen):,} values: {listed(in_order(seen.values()))}."
    if len(others) > 1 and positive in seen:
        raise SparkEvalError(
            f"{found} A binary problem has two. List the negative ones in `negative_labels`"
            + ("." if options.positive_label else ", and name the positive one in `positive_label`.")
        )
    if options.positive_label and len(others) > 1:
        raise SparkEvalError(f"`positive_label` {options.positive_label!r} matches no label. {found}")
    if not options.positive_label and others not in _DEFAULT_NEGATIVES:
        multiclass = "" if options.score else ", or list three or more `classes`"
        raise SparkEvalError(f"{found} Set `positive_label` to the one that is positive{multiclass}.")


def _binary_names(options: Options, negatives: Sequence[str], key: LabelKeys) -> list[str]:
    positive = options.positive_label or _ONE
    if len(negatives) > 1:
        return [positive, f"not {positive}"]
    if not options.positive_label and not options.negative_labels:
        return [positive, "-1" if [key(name) for name in negatives] == ["-1"] else "0"]
    if negatives:
        return [positive, negatives[0]]
    return [positive, "0" if positive == _ONE else f"not {positive}"]
