"""The tables of one block, other than `metrics` and `roc_points`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from spark_eval.arrays import TOLERANCE, Array, Columns, ratio, stack, take
from spark_eval.metrics.catalog import COUNT_METRICS, from_counts
from spark_eval.metrics.intervals import delong_error, normal
from spark_eval.metrics.outcomes import Split, profit_flag_none
from spark_eval.metrics.roster import DEFAULT_THRESHOLD, GRID, Roster
from spark_eval.metrics.totals import Totals
from spark_eval.tables import RESULT_TABLES, arrow_schema

# A table's own columns, with `group` and `slot` in place of the names. NaN stands for NULL.
Rows = dict[str, Any]

# Up to this many classes, pairs that never occur get a row with a count of 0.
DENSE_CLASSES = 100


def named(table: str, rows: Rows, roster: Roster) -> pa.RecordBatch:
    columns = rows | roster.name_columns(rows["group"])
    if "slot" in rows:
        columns["class_label"] = roster.class_name(rows["group"], rows["slot"])
    schema = arrow_schema(RESULT_TABLES[table])
    arrays = [_arrow(columns[field.name], field.type) for field in schema]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _arrow(column: Any, kind: pa.DataType) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    undefined = np.isnan(column)
    return pa.array(column, kind, mask=undefined if undefined.any() else None)


def _by_class(totals: Totals, shown: Array, columns: Rows) -> Rows:
    """Rows from arrays by group, class and one more axis."""
    shown = shown & totals.reported[:, : totals.shape[1], None]
    columns = columns | {"group": totals.groups[:, None, None], "slot": np.arange(totals.shape[1])[:, None]}
    shape = np.broadcast_shapes(shown.shape, *map(np.shape, columns.values()))
    shown = np.broadcast_to(shown, shape)
    return {name: np.broadcast_to(column, shape)[shown] for name, column in columns.items()}


def operating_points(totals: Totals) -> Iterator[tuple[float, Split, Array]]:
    """Each operating threshold, its outcomes, and the groups that it applies to."""
    if not totals.roster.ranked_classes:
        return
    configured, split = totals.options.thresholds, totals.at_thresholds()
    applies = totals.binary & totals.is_probability if configured is None else np.ones_like(totals.binary)
    for threshold in [DEFAULT_THRESHOLD] if configured is None else sorted(set(configured)):
        at = np.s_[..., int(np.flatnonzero(totals.roster.thresholds == threshold)[0])]
        if applies.any():
            yield threshold, Split(take(split.flagged, at), take(split.passed, at)), applies


def threshold_rows(totals: Totals) -> Rows:
    thresholds, split, value = totals.roster.thresholds, totals.at_thresholds(), totals.options.value
    shown = np.isin(thresholds, totals.options.thresholds or ())
    shown = shown | (np.isin(thresholds, GRID) & totals.is_probability[:, None, None])
    counts = split.counts
    columns = {
        name: from_counts(name, counts) for name in RESULT_TABLES["threshold_counts"] if name in COUNT_METRICS
    }
    columns |= {
        "threshold": thresholds,
        "profit": split.profits(value).total if value else np.full(1, np.nan),
    }
    rising = np.s_[..., ::-1]
    return _by_class(totals, shown[rising], take(columns, rising))


def confusion_rows(totals: Totals) -> Rows | None:
    classes, parts = totals.roster.classes, []
    if totals.has_predictions:
        confusion = totals.confusion()
        entry = (confusion.group * classes + confusion.actual) * classes + confusion.predicted
        parts.append(_matrices(totals, entry, confusion.entries["weight"]))
    for threshold, split, applies in operating_points(totals) if totals.binary.all() else ():
        counts = split.counts
        cells = np.column_stack([counts.tp, counts.fn, counts.fp, counts.tn]).ravel()
        entry = np.flatnonzero(np.repeat(applies, 4))
        parts.append({"entry": entry, "count": cells[entry], "threshold": np.full(len(entry), threshold)})
    if not parts:
        return None
    rows = stack(parts)
    rest, predicted = np.divmod(rows["entry"], classes)
    group, actual = np.divmod(rest, classes)
    groups, name = totals.groups[group], totals.roster.class_name
    return rows | {"group": groups, "actual": name(groups, actual), "predicted": name(groups, predicted)}


def _matrices(totals: Totals, entry: Array, counts: Array) -> Columns:
    has_class = totals.roster.has_class[totals.roster.unit_of(totals.groups)]
    dense = has_class & (has_class.sum(axis=1, keepdims=True) <= DENSE_CLASSES)
    every = np.union1d(entry, np.flatnonzero(dense[:, :, None] & dense[:, None, :]) if dense.any() else entry)
    filled = np.zeros(len(every))
    filled[np.searchsorted(every, entry)] = counts
    return {"entry": every, "count": filled, "threshold": np.full(len(every), np.nan)}


def gains_rows(totals: Totals) -> Rows:
    top, sums, value = totals.top(), totals.sums(), totals.options.value
    selected, tp, positives = top["selected"], top["pos"], sums["pos"][..., None]
    whole = selected[..., 99:100]
    fraction = ratio(selected, whole)
    fraction[..., :100] = GRID[1:]
    shown = np.broadcast_to(whole > 0, selected.shape).copy()
    for extra in range(100, selected.shape[2]):  # a campaign size that is there already gets no second row
        shown[..., extra] &= (
            np.abs(selected[..., :extra] - selected[..., extra, None]) > TOLERANCE * whole
        ).all(axis=2)
    recall = ratio(tp, positives)
    columns = {"fraction": fraction, "selected": selected, "threshold": top["threshold"], "tp": tp}
    columns |= {"precision": ratio(tp, selected), "recall": recall, "lift": recall / fraction}
    columns["profit"] = (
        profit_flag_none(sums, value)[..., None] + top["gain"] if value else np.full(1, np.nan)
    )
    return _by_class(totals, shown, columns)


def deciles(totals: Totals) -> Columns:
    """With a last axis for the deciles, lowest scores first."""
    top = totals.top()
    pos, score = (np.diff(top[name][..., 9:100:10], prepend=0)[..., ::-1] for name in ("pos", "score"))
    count = top["selected"][..., 99:100] / 10
    return {
        "count": count,
        "mean_score": ratio(score, count),
        "positive_rate": np.clip(ratio(pos, count), 0, 1),
    }


def calibration_rows(totals: Totals) -> Rows:
    bins = deciles(totals)
    shown = totals.is_probability[:, None, None] & (bins["count"] > 0)
    return _by_class(totals, shown, bins | {"bin": np.arange(1, 11, dtype=np.int32)})


def comparison_rows(totals: Totals) -> Rows:
    sums, models = totals.sums(), totals.roster.models
    difference = np.where(sums["neg"] > 0, ratio(totals.figure("sum paired pos"), sums["pos"]), np.nan)
    error = delong_error(difference, totals.moments("moments paired"), sums)
    low, high = normal(difference, error, totals.options.confidence, -1, 1)
    z = np.where((difference == 0) & (error == 0), 0.0, ratio(difference, error))
    p_value = np.vectorize(math.erfc, otypes=[float])(np.abs(z) / math.sqrt(2))
    columns = {"difference": difference, "ci_low": low, "ci_high": high, "z": z, "p_value": p_value}
    rows = _by_class(totals, (totals.groups % models > 0)[:, None, None], take(columns, np.s_[..., None]))
    champion = totals.roster.model_name(rows["group"] - rows["group"] % models)
    return rows | {"champion": champion, "metric": pa.repeat("roc_auc", len(champion))}
