"""Stage 2: sort each chunk's scores by curve, and send every score range its share."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from spark_eval.arrays import Array, Columns, Segments, narrow, take
from spark_eval.counting.messages import Kind, Message
from spark_eval.counting.plan import Plan, Ranges
from spark_eval.counting.runs import Runs
from spark_eval.metrics.confusion import add_up
from spark_eval.metrics.outcomes import SIDE_OF, SIDES
from spark_eval.predictions.chunks import Chunk

INPUT_CHANGED = "The input changed while it was being evaluated"


def sort_chunks(messages: Iterable[Message], plan: Plan) -> Iterator[Message]:
    for message in messages:
        if message.kind == Kind.CHUNK:
            yield from _sort_chunk(message.body, plan)
        # Chunks are cached, but a lost one is read again.
        elif any(plan.fingerprints.get(at, 0) != mark for at, mark in message.body["fingerprints"].items()):
            raise RuntimeError(INPUT_CHANGED)
        elif message.address == min(plan.fingerprints):
            yield from (Message(block, Kind.BLOCK, None) for block in range(plan.blocks))


def _sort_chunk(chunk: Chunk, plan: Plan) -> Iterator[Message]:
    roster = plan.roster
    rows = dict(chunk["numbers"])
    for role, (codes, keys) in chunk["classes"].items():
        slots = [plan.class_of.get(unit, {}).get(key, 0) for unit, key in keys]
        rows[role] = narrow(np.array(slots), roster.classes).take(codes)
    if "weight" in rows:
        rows |= {name: sums * rows["weight"] for name, sums in rows.items() if name.startswith("money")}
        rows["square"] = rows["weight"] ** 2
    scores = chunk["scores"]
    predicted = rows.pop("prediction")[None, :] if "prediction" in rows else None
    if predicted is None and roster.ranked_classes > 1:
        predicted = scores.reshape(roster.models, roster.ranked_classes, -1).argmax(axis=1)

    for codes, names in chunk["slices"]:
        cells, rank = np.unique(np.array([plan.cell_of.get(name, -1) for name in names]), return_inverse=True)
        order: Any = slice(None)
        lengths = np.array([len(codes)])
        if len(cells) > 1:
            ranks = narrow(rank, len(cells)).take(codes)
            order, lengths = np.argsort(ranks, kind="stable"), np.bincount(ranks, minlength=len(cells))
        if cells[0] < 0:  # rows of a refused date
            order = order[lengths[0] :] if len(cells) > 1 else slice(0)
            cells, lengths = cells[1:], lengths[1:]
        if not lengths.sum():
            continue
        cells, by_cell = cells[lengths > 0], Segments(lengths[lengths > 0])
        ordered = take(rows, order)
        if predicted is not None:
            yield from _confusion(ordered, predicted[:, order], by_cell.spread(cells), plan)
        if len(scores):
            yield from _runs(ordered, scores[:, order], cells, by_cell, plan)


def _confusion(rows: Columns, predicted: Array, cells: Array, plan: Plan) -> Iterator[Message]:
    roster = plan.roster
    sums = {name: column for name, column in rows.items() if name != "label"}
    sums.setdefault("weight", np.ones(len(rows["label"])))
    for model, guesses in enumerate(predicted):
        groups = cells * roster.models + model
        entries = add_up(
            {"entry": (groups * roster.classes + rows["label"]) * roster.classes + guesses} | sums
        )
        yield from by_block(entries, roster.block_of(entries["entry"] // roster.classes**2), Kind.CONFUSION)


def by_block(columns: Columns, blocks: Array, kind: Kind, serial: int | None = None) -> Iterator[Message]:
    if len(blocks) and blocks.min() == blocks.max():
        yield Message(int(blocks[0]), kind, columns, serial)
        return
    order = np.argsort(blocks, kind="stable")
    found, starts = np.unique(blocks[order], return_index=True)
    for block, rows in zip(found.tolist(), np.split(order, starts[1:]), strict=False):
        yield Message(block, kind, take(columns, rows), serial)


def _runs(rows: Columns, scores: Array, cells: Array, by_cell: Segments, plan: Plan) -> Iterator[Message]:
    roster = plan.roster
    classes = roster.ranked_classes
    keys = (0.0 - scores).reshape(roster.models, classes, -1)
    is_positive = rows["label"] == np.arange(classes)[:, None]
    positives = np.add.reduceat(is_positive, by_cell.starts, axis=1, dtype=int)
    champion_curves = (np.arange(classes)[:, None] * roster.cells + cells).ravel()
    for side in SIDES:
        chosen = is_positive if side == "pos" else ~is_positive
        segments = Segments((positives if side == "pos" else by_cell.lengths - positives).ravel())
        names = {"weight": side, "square": f"{side}2"}
        names |= {f"money_{outcome}": f"money_{outcome}" for outcome, own in SIDE_OF.items() if own == side}
        at = np.flatnonzero(chosen)
        columns = {to: np.tile(rows[name], classes).take(at) for name, to in names.items() if name in rows}
        for model, own_keys in enumerate(keys):
            curves = champion_curves + model * classes * roster.cells
            runs = Runs(side, curves, segments, own_keys.take(at), columns)
            if model:
                # The paired test needs each row's place under both models, so ties stay apart here.
                paired = columns | {"champion": keys[0].take(at)}
                runs = Runs(side, curves, segments, runs.keys, paired).sorted()
                carried = {name: runs.columns[name] for name in (side, "champion") if name in paired}
                lookups = Runs(side, curves, runs.segments, runs.keys, carried)
                for address, part in lookups.cut(plan.ranges):
                    yield Message(address, Kind.LOOKUPS, (model, part.pack()))
                del runs.columns["champion"]
            else:
                runs = runs.sorted()
            yield from _by_range(runs.collapsed() if runs.has_long_tie() else runs, plan.ranges)


def _by_range(runs: Runs, ranges: Ranges) -> Iterator[Message]:
    """A cut curve's parts also carry this chunk's sums above and below them, so no range needs another."""
    parts = dict(runs.cut(ranges))
    cut = [at for at in parts if ranges.is_part[at]]
    inside = {at: parts[at].totals() for at in cut}
    outside: dict[int, list[dict[str, float]]] = {at: [] for at in parts}
    for order in (cut, cut[::-1]):
        passed: dict[int, dict[str, float]] = {}
        for at in order:
            before = passed.get(ranges.first_curve[at], {})
            outside[at].append(before)
            passed[ranges.first_curve[at]] = {
                name: before.get(name, 0) + sums for name, sums in inside[at].items()
            }
    for at, part in parts.items():
        yield Message(at, Kind.RUNS, (part.pack(), *(outside[at] or ({}, {}))))
