"""Stage 4: build a table from the pieces of each block. It runs on the driver when the result is small."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter

import pyarrow as pa

from spark_eval.counting.messages import Kind, Message
from spark_eval.metrics.metric_rows import metric_rows
from spark_eval.metrics.roc import thin
from spark_eval.metrics.roster import Roster
from spark_eval.metrics.table_rows import (
    Rows,
    calibration_rows,
    comparison_rows,
    confusion_rows,
    gains_rows,
    named,
    threshold_rows,
)
from spark_eval.metrics.totals import Totals

_FROM_TOTALS: dict[str, Callable[[Totals], Rows | None]] = {
    "metrics": metric_rows,
    "threshold_counts": threshold_rows,
    "confusion_matrix": confusion_rows,
    "gains": gains_rows,
    "calibration": calibration_rows,
    "comparisons": comparison_rows,
}


def kinds_needed(table: str, roster: Roster) -> list[Kind]:
    """Nothing, if the table is empty for this problem."""
    needs_scores = table not in ("metrics", "confusion_matrix")
    if (needs_scores and not roster.ranked_classes) or (table == "comparisons" and roster.models == 1):
        return []
    return [Kind.POINTS] if table == "roc_points" else [Kind.BLOCK, Kind.PIECES, Kind.HULLS, Kind.CONFUSION]


def build_table(messages: Iterable[Message], table: str, roster: Roster) -> Iterator[pa.RecordBatch]:
    for address, arrived in groupby(messages, attrgetter("address")):
        if table == "roc_points":
            rows: Rows | None = _points([message.body for message in arrived], roster)
        else:
            rows = _FROM_TOTALS[table](_totals(arrived, roster, address))
        if rows is not None and len(rows["group"]):
            yield named(table, rows, roster)


def _points(pieces: list[Rows], roster: Roster) -> Rows:
    points = thin(pieces, roster)
    points["group"], points["slot"] = roster.curve_parts(points["curve"])
    if roster.ranked_classes == 1 or roster.has_class.all():
        return points
    shown = roster.reported(points["group"], points["slot"])
    return {name: column[shown] for name, column in points.items()}


def _totals(messages: Iterable[Message], roster: Roster, block: int) -> Totals:
    totals = Totals(roster, block)
    for message in messages:
        if message.kind == Kind.PIECES:
            totals.add_piece(message.body)
        elif message.kind == Kind.HULLS:
            totals.add_hull(message.body)
        elif message.kind == Kind.CONFUSION:
            totals.add_confusion(message.body)
    return totals
