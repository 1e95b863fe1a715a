"""Stage 2: number each chunk's rows as the plan does, and deal them out to the score ranges."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from spark_eval.arrays import Array, Columns, narrow, stack, take
from spark_eval.counting.entries import Entries, deal
from spark_eval.counting.feeds import Route
from spark_eval.counting.messages import Kind, Message
from spark_eval.counting.plan import Plan
from spark_eval.predictions.chunks import Chunk
from spark_eval.predictions.layout import Cohort
from spark_eval.statistics.index import Index
from spark_eval.statistics.steps import Predictions
from spark_eval.statistics.sums import OF_POSITIVES

INPUT_CHANGED = "The input changed while it was being evaluated"


@dataclass(frozen=True)
class _Numbered:
    scores: Array  # by model, ranked class and row
    classes: Columns  # "label" and "prediction"
    numbers: Columns
    whole_table: Array  # the number of that slice
    slices: list[Array]  # for each key, counted from there

    @property
    def bytes(self) -> int:
        columns = self.scores, self.whole_table, *self.classes.values(), *self.numbers.values(), *self.slices
        return sum(column.nbytes for column in columns)

    def groups(self, key: int, model: int, index: Index) -> Array:
        return self.slices_of(key).astype(np.int64) * index.models + model

    def slices_of(self, key: int) -> Array:
        return self.whole_table + self.slices[key - 1].astype(np.int64) if key else self.whole_table


def deal_chunks(messages: Iterable[Message], plan: Plan) -> Iterator[Message]:
    """The address of a chunk is the number of its feed."""
    waiting: list[_Numbered] = []
    held, surveyed = 0, set(plan.fingerprints)
    marks: list[int] = []
    for message in messages:
        if message.kind == Kind.CHUNK:
            route, cohorts = plan.routes[message.address], [own for own, _ in message.body["slices"][0][1]]
            for targets in zip_longest(*(route.targets.get(cohort, ()) for cohort in cohorts)):
                waiting.append(_numbered(message.body, route, dict(zip(cohorts, targets, strict=True)), plan))
                held += waiting[-1].bytes
                if held >= 8 * plan.dealt_scores:
                    yield from _deal(waiting, plan)
                    held = 0
        else:
            # Chunks are cached, but a lost one is read again, perhaps in a task of another number.
            marks += message.body["fingerprints"]
            if marks[-1] not in surveyed:
                raise RuntimeError(INPUT_CHANGED)
    if waiting:
        yield from _deal(waiting, plan)
    yield Message(0, Kind.FINGERPRINTS, marks)
    index = plan.index
    labelled = np.add.reduceat(index.rows, np.arange(0, index.slices, index.block_slices))
    yield from (Message(block, Kind.BLOCK, None) for block in np.flatnonzero(labelled == 0).tolist())


def _numbered(chunk: Chunk, route: Route, target: Mapping[Cohort, Cohort], plan: Plan) -> _Numbered:
    """Less the rows of cohorts that have no target."""
    index, (codes, cohorts) = plan.index, chunk["slices"][0]
    first_of = {cohort: plan.slice_of.get((target[cohort], whole), -1) for cohort, whole in cohorts}
    firsts = np.array(list(first_of.values()))
    kept = slice(None) if firsts.min() >= 0 else np.flatnonzero(firsts.take(codes) >= 0)

    def decoded(codes: Array, numbers: list[int]) -> Array:
        own = narrow(np.array(numbers), max(numbers) + 1)
        return own.take(codes[kept]) if len(own) > 1 else own.repeat(len(codes[kept]))

    classes = {
        role: decoded(own, [route.class_of.get(cohort, {}).get(key, 0) for cohort, key in keys])
        for role, (own, keys) in chunk["classes"].items()
    }
    if route.label is not None:
        classes["label"] = np.full_like(classes["label"], route.label)
    scores = chunk["scores"].reshape(index.models, -1, len(codes))[..., kept]
    priced = index.options.money_expressions
    return _Numbered(
        scores if route.slots is None else scores[:, list(route.slots)],
        classes,
        take({name: own for name, own in chunk["numbers"].items() if name in ("weight", *priced)}, kept),
        decoded(codes, np.maximum(firsts, 0).tolist()),
        [
            decoded(own, [plan.slice_of.get((target[c], at), first_of[c]) - first_of[c] for c, at in names])
            for own, names in chunk["slices"][1 : plan.slice_keys]
        ],
    )


def _together(chunks: list[_Numbered]) -> _Numbered:
    """Empties `chunks`, so that their memory is free while the rows are dealt."""
    scores, classes, numbers, whole_table, slices = zip(
        *(vars(rows).values() for rows in chunks), strict=True
    )
    rows = chunks.pop()
    if chunks:
        own = [np.concatenate(codes) for codes in zip(*slices, strict=True)]
        rows = _Numbered(
            np.concatenate(scores, -1), stack(classes), stack(numbers), np.concatenate(whole_table), own
        )
    chunks.clear()
    return rows


def _deal(chunks: list[_Numbered], plan: Plan) -> Iterator[Message]:
    index, rows = plan.index, _together(chunks)
    label, weight, classes = rows.classes["label"], rows.numbers.get("weight"), index.ranked_classes
    if not len(label):
        return
    money = {o: own if weight is None else own * weight for o, own in rows.numbers.items() if o != "weight"}
    if plan.truth:
        truth = plan.truth(index.cohort.take(rows.whole_table), label, rows.scores)
    else:
        truth = label == narrow(np.arange(classes), classes)[:, None]
    truth = np.broadcast_to(truth, rows.scores.shape)
    for model in range(index.models) if index.has_predictions else ():
        yield from _predictions(rows, model, truth[model], money, plan)

    def per_class(column: Array) -> Array:
        return np.tile(column, classes) if classes > 1 else column

    keys = np.subtract(0.0, rows.scores, order="C").reshape(index.models, -1)
    weights = None if weight is None else per_class(weight)
    for sorting in (own for own in plan.sortings if not (own.model and plan.is_paired)):
        size, is_positive = len(sorting.slices) * classes, truth[sorting.model].ravel()
        first = plan.first_ranking.take(rows.slices_of(sorting.slice_key))
        ranking = (narrow(first, size) + narrow(np.arange(classes), size)[:, None]).ravel()
        slices = [per_class(rows.slices[key - 1]) for key in sorting.regrouped]
        monies = {o: per_class(own) for o, own in money.items()}
        if index.is_expected:
            monies = {
                o: m * (is_positive if o in OF_POSITIVES else 1 - is_positive) for o, m in monies.items()
            }
        paired = list(keys[1:]) if plan.is_paired else []
        entries = Entries(keys[sorting.model], is_positive, ranking, weights, monies, slices, paired)
        yield from deal(entries, sorting)


def _predictions(rows: _Numbered, model: int, truth: Array, money: Columns, plan: Plan) -> Iterator[Message]:
    index, actual, weight = plan.index, rows.classes["label"], rows.numbers.get("weight")
    predicted = rows.classes["prediction"] if "prediction" in rows.classes else rows.scores[model].argmax(0)
    at: Array | slice = slice(None)
    if index.is_expected:  # a row counts for each class, by its chance
        chances = truth if len(truth) > 1 else np.vstack([truth, 1 - truth])
        actual, at = chances.nonzero()
        shares = chances[actual, at]
        weight = shares if weight is None else shares * weight[at]
        money = {outcome: shares * own[at] for outcome, own in money.items()}
    for key in range(plan.slice_keys):
        groups = rows.groups(key, model, index)[at]
        yield from plan.parts(Predictions(index, groups, actual, predicted[at], weight, money))
