"""Stage 2: sort each chunk's scores by curve, and send every score range its share."""

from collections.abc import Iterable, Iterator

import numpy as np

from spark_eval.arrays import Array, Columns, Segments, narrow, stack, take
from spark_eval.counting.messages import Kind, Message
from spark_eval.counting.plan import Plan, Ranges
from spark_eval.counting.runs import Runs
from spark_eval.metrics.confusion import add_up
from spark_eval.metrics.outcomes import SIDE_OF, SIDES
from spark_eval.predictions.chunks import Chunk

INPUT_CHANGED = "The input changed while it was being evaluated"


def sort_chunks(messages: Iterable[Message], plan: Plan) -> Iterator[Message]:
    waiting: list[Columns] = []
    held, surveyed = 0, set(plan.fingerprints)
    marks: list[int] = []
    for message in messages:
        if message.kind == Kind.CHUNK:
            waiting.append(_numbered(message.body, plan))
            held += sum(column.nbytes for column in waiting[-1].values())
            if held >= plan.sort_bytes:
                yield from _sort(waiting, plan)
                held = 0
        else:
            # Chunks are cached, but a lost one is read again, perhaps in a task of another number.
            marks += message.body["fingerprints"]
            if marks[-1] not in surveyed:
                raise RuntimeError(INPUT_CHANGED)
    if waiting:
        yield from _sort(waiting, plan)
    yield Message(0, Kind.FINGERPRINTS, marks)
    labelled = np.add.reduceat(plan.roster.rows, np.arange(0, plan.roster.cells, plan.roster.block_cells))
    yield from (Message(block, Kind.BLOCK, None) for block in np.flatnonzero(labelled == 0).tolist())


def _numbered(chunk: Chunk, plan: Plan) -> Columns:
    """The chunk's rows with the plan's numbers for classes and cells, less those of refused dates."""
    roster = plan.roster
    rows = chunk["numbers"] | {"scores": chunk["scores"].T}
    for role, (codes, keys) in chunk["classes"].items():
        slots = [plan.class_of.get(unit, {}).get(key, 0) for unit, key in keys]
        rows[role] = narrow(np.array(slots), roster.classes).take(codes)
    for position, (codes, names) in enumerate(chunk["slices"]):
        cells = narrow(np.array([plan.cell_of.get(name, roster.cells) for name in names]), roster.cells + 1)
        rows[f"cell {position}"] = cells.take(codes) if len(cells) > 1 else cells.repeat(len(codes))
    accepted = rows["cell 0"] < roster.cells
    return rows if accepted.all() else take(rows, accepted)


def _sort(chunks: list[Columns], plan: Plan) -> Iterator[Message]:
    """Empties `chunks`, so that their memory is free while it works."""
    roster, rows = plan.roster, stack(chunks)
    chunks.clear()
    scores = rows.pop("scores").T
    slicings = [rows.pop(name) for name in list(rows) if name.startswith("cell")]
    if not scores.shape[1]:
        return
    if "weight" in rows:
        rows |= {name: sums * rows["weight"] for name, sums in rows.items() if name.startswith("money")}
        rows["square"] = rows["weight"] ** 2
    predicted = rows.pop("prediction")[None, :] if "prediction" in rows else None
    if predicted is None and roster.ranked_classes > 1:
        predicted = scores.reshape(roster.models, roster.ranked_classes, -1).argmax(axis=1)

    for cell_of_row in slicings:
        first, span = int(cell_of_row.min()), int(np.ptp(cell_of_row)) + 1
        ordered, own_scores, own_predicted, lengths = rows, scores, predicted, np.array([len(cell_of_row)])
        if span > 1:
            ranks = narrow(cell_of_row - cell_of_row.min(), span)
            order, lengths = np.argsort(ranks, kind="stable"), np.bincount(ranks)
            ordered, own_scores = take(rows, order), scores.take(order, axis=1)
            own_predicted = None if predicted is None else predicted.take(order, axis=1)
        cells, by_cell = first + np.flatnonzero(lengths), Segments(lengths[lengths > 0])
        if own_predicted is not None:
            yield from _confusion(ordered, own_predicted, by_cell.spread(cells), plan)
        if len(scores):
            yield from _runs(ordered, own_scores, cells, by_cell, plan)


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
    if (blocks[1:] < blocks[:-1]).any():
        order = np.argsort(blocks, kind="stable")
        columns, blocks = take(columns, order), blocks[order]
    for rows in Segments(np.diff(np.flatnonzero(np.diff(blocks, prepend=-1, append=-1)))):
        yield Message(int(blocks[rows.start]), kind, take(columns, rows), serial)


def _runs(rows: Columns, scores: Array, cells: Array, by_cell: Segments, plan: Plan) -> Iterator[Message]:
    roster = plan.roster
    classes = roster.ranked_classes
    keys = np.subtract(0.0, scores, order="C").reshape(roster.models, classes, -1)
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
