"""Stage 2: number each chunk's rows as the plan does, and deal them out to the score ranges."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from spark_eval.arrays import Array, Columns, narrow, stack, take
from spark_eval.counting.entries import Entries, deal
from spark_eval.counting.messages import Kind, Message
from spark_eval.counting.plan import Plan
from spark_eval.predictions.chunks import Chunk
from spark_eval.statistics.steps import Predictions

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


def deal_chunks(messages: Iterable[Message], plan: Plan) -> Iterator[Message]:
    waiting: list[_Numbered] = []
    held, surveyed = 0, set(plan.fingerprints)
    marks: list[int] = []
    for message in messages:
        if message.kind == Kind.CHUNK:
            waiting.append(_numbered(message.body, plan))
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


def _numbered(chunk: Chunk, plan: Plan) -> _Numbered:
    """Less the rows of refused dates."""
    index, (codes, cohorts) = plan.index, chunk["slices"][0]
    firsts = np.array([plan.slice_of.get(name, -1) for name in cohorts])
    kept = slice(None) if firsts.min() >= 0 else np.flatnonzero(firsts.take(codes) >= 0)

    def decoded(codes: Array, numbers: list[int]) -> Array:
        own = narrow(np.array(numbers), max(numbers) + 1)
        return own.take(codes[kept]) if len(own) > 1 else own.repeat(len(codes[kept]))

    first_of = {cohort: first for (cohort, _), first in zip(cohorts, firsts.tolist(), strict=True)}
    return _Numbered(
        chunk["scores"].reshape(index.models, index.ranked_classes, len(codes))[..., kept],
        {
            role: decoded(own, [plan.class_of.get(cohort, {}).get(key, 0) for cohort, key in keys])
            for role, (own, keys) in chunk["classes"].items()
        },
        take(chunk["numbers"], kept),
        decoded(codes, np.maximum(firsts, 0).tolist()),
        [
            decoded(own, [plan.slice_of[n] - first_of[n[0]] if n in plan.slice_of else 0 for n in names])
            for own, names in chunk["slices"][1:]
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

    def slices_of(key: int) -> Array:
        return rows.whole_table + rows.slices[key - 1].astype(np.int64) if key else rows.whole_table

    if index.has_predictions:
        predicted = (
            [rows.classes["prediction"]] if "prediction" in rows.classes else rows.scores.argmax(axis=1)
        )
        for key in range(len(rows.slices) + 1):
            for model, own in enumerate(predicted):
                groups = slices_of(key).astype(np.int64) * index.models + model
                yield from plan.parts(Predictions(index, groups, label, own, weight, money))
    if not classes:
        return

    def per_class(column: Array) -> Array:
        return np.tile(column, classes) if classes > 1 else column

    keys, *challengers = np.subtract(0.0, rows.scores, order="C").reshape(index.models, -1)
    is_positive = (label == narrow(np.arange(classes), classes)[:, None]).ravel()
    weights, monies = (
        None if weight is None else per_class(weight),
        {o: per_class(m) for o, m in money.items()},
    )
    for sorting in plan.sortings_of(model=0):
        size = len(sorting.slices) * classes
        first = plan.first_ranking.take(slices_of(sorting.slice_key))
        ranking = (narrow(first, size) + narrow(np.arange(classes), size)[:, None]).ravel()
        slices = [per_class(rows.slices[key - 1]) for key in sorting.regrouped]
        yield from deal(Entries(keys, is_positive, ranking, weights, monies, slices, challengers), sorting)
