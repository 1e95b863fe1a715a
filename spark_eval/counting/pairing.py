"""The paired DeLong test needs each row's placement under two models.

A challenger's row first visits its own score range, then the champion's. Rows stream past a range's steps in
batches, so memory stays bounded when millions of them tie, and no row needs an id that a retry could change.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from spark_eval.arrays import TOLERANCE, Array, Segments
from spark_eval.counting.messages import Kind, Message
from spark_eval.counting.plan import Plan
from spark_eval.counting.runs import Runs, combine
from spark_eval.counting.sorting import by_block
from spark_eval.metrics.intervals import moments
from spark_eval.metrics.outcomes import SIDES
from spark_eval.metrics.steps import Steps, placements


def look_up(
    messages: Iterable[Message], steps: Steps, plan: Plan, batch_scores: int, *, at_champion: bool
) -> Iterator[Message]:
    curves_per_model = plan.roster.curves // plan.roster.models
    for model, rows in _batches(messages, steps.curves, batch_scores):
        at = steps.segments.search(steps.keys, rows.keys, rows.segments)
        placed = placements(
            rows.side, steps.counts(at, rows.segments), {side: steps.sums[side][at] for side in SIDES}
        )
        held = rows.segments.lengths > 0
        segments = Segments(rows.segments.lengths[held])
        if at_champion:
            gaps = rows.columns["challenger"] - placed
            gaps[np.abs(gaps) < TOLERANCE] = 0
            weights = rows.weighted_columns[rows.side]
            piece = {
                "curve": rows.curves[held] + model * curves_per_model,
                f"sum paired {rows.side}": segments.sum(weights * gaps),
                f"moments paired {rows.side}": moments(gaps, weights * weights, segments),
            }
            yield from by_block(piece, plan.roster.curve_blocks(piece["curve"]), Kind.PIECES)
        else:
            columns = rows.columns | {"challenger": placed}
            keys = columns.pop("champion")
            onward = Runs(rows.side, rows.curves[held] - model * curves_per_model, segments, keys, columns)
            for address, part in onward.sorted().cut(plan.ranges):
                if len(part.keys):
                    yield Message(address, Kind.LOOKUPS, (model, part.pack()))


def _batches(messages: Iterable[Message], curves: Array, batch_scores: int) -> Iterator[tuple[int, Runs]]:
    waiting: dict[tuple[int, str], list[Runs]] = defaultdict(list)

    def flush() -> Iterator[tuple[int, Runs]]:
        while waiting:
            (model, _), parts = waiting.popitem()
            yield model, combine(parts, curves)

    held = 0
    for message in messages:
        model, runs = message.body[0], Runs.unpack(message.body[1])
        waiting[model, runs.side].append(runs)
        held += len(runs.keys)
        if held >= batch_scores:
            yield from flush()
            held = 0
    yield from flush()
