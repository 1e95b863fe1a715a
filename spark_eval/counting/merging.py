"""Stage 3: one task merges a score range into exact steps, and reduces them to pieces of the tables."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import groupby
from operator import attrgetter

import numpy as np

from spark_eval.arrays import Array, Columns, Segments, stack
from spark_eval.counting.messages import Kind, Message
from spark_eval.counting.pairing import look_up
from spark_eval.counting.plan import Plan
from spark_eval.counting.runs import Runs, combine, occupied
from spark_eval.counting.sorting import by_block
from spark_eval.metrics.confusion import add_up
from spark_eval.metrics.outcomes import SIDES
from spark_eval.metrics.pieces import summarise
from spark_eval.metrics.roc import candidate_points
from spark_eval.metrics.steps import Steps


def merge_ranges(
    messages: Iterable[Message], plan: Plan, batch_scores: int, *, again: bool
) -> Iterator[Message]:
    """`again` is the second round of a paired test, when challengers' rows visit the champion's ranges."""
    steps = None
    for (address, kind), arrived in groupby(messages, attrgetter("address", "kind")):
        if kind == Kind.RUNS:
            runs = list(arrived)
            if plan.roster.models > 1 and not again and _holds_champion(address, plan):
                yield from runs
            steps = _merge(runs)
            del runs
            if steps and not again:
                yield from _pieces(steps, address, plan)
        elif kind == Kind.LOOKUPS:
            if steps:
                yield from look_up(arrived, steps, plan, batch_scores, at_champion=again)
        elif kind == Kind.CONFUSION:
            entries = reduce(lambda a, b: add_up(stack([a, b])), (message.body for message in arrived))
            yield Message(address, kind, entries)
        else:
            yield from arrived


def _holds_champion(address: int, plan: Plan) -> bool:
    return bool(plan.ranges.first_curve[address] < plan.roster.curves // plan.roster.models)


def _merge(messages: list[Message]) -> Steps | None:
    parts = [Runs.unpack(message.body[0]) for message in messages]
    curves = occupied(parts)
    if not len(curves):
        return None
    pos, neg = (
        combine([part for part in parts if part.side == side], curves).sorted().collapsed() for side in SIDES
    )
    segments, keys, sums = _interleave(pos, neg)
    outside = []
    for end in (1, 2):
        total: Counter[str] = Counter()
        for message in messages:
            total.update(message.body[end])
        outside.append({name: np.full(len(curves), total[name], float) for name in sums})
    return Steps(curves, segments, keys, sums, *outside)


def _interleave(pos: Runs, neg: Runs) -> tuple[Segments, Array, Columns]:
    """Both sides on one list of distinct scores."""
    place = neg.segments.search(neg.keys, pos.keys, pos.segments)
    alone = place == pos.segments.spread(neg.segments.ends)
    if len(neg.keys):
        alone |= neg.keys.take(place, mode="clip") != pos.keys
    added = np.r_[0, np.cumsum(alone)]
    pos_at = place + added[:-1]
    segments = Segments(neg.segments.lengths + added[pos.segments.ends] - added[pos.segments.starts])
    has_neg = np.ones(len(neg.keys) + added[-1], bool)
    has_neg[pos_at[alone]] = False
    neg_at = np.flatnonzero(has_neg)
    keys, sums = np.empty(len(has_neg)), {}
    for runs, at in ((pos, pos_at), (neg, neg_at)):
        keys[at] = runs.keys
        for name, column in ({runs.side: 1.0} | runs.columns).items():
            sums[name] = np.zeros(len(keys))
            sums[name][at] = column
    return segments, keys, sums


def _pieces(steps: Steps, address: int, plan: Plan) -> Iterator[Message]:
    roster = plan.roster
    piece, hull = summarise(steps, roster)
    points = candidate_points(steps, roster)
    by_kind = {Kind.PIECES: piece, Kind.HULLS: hull}
    if roster.options.max_roc_points:
        by_kind[Kind.POINTS] = points
    else:
        yield Message(plan.blocks + address, Kind.POINTS, points, address)
    for kind, columns in by_kind.items():
        if columns is not None:
            yield from by_block(columns, roster.curve_blocks(columns["curve"]), kind, address)
