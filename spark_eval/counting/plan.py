"""From the census: number everything, and cut the curves into score ranges of about equal size."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from spark_eval.arrays import Array
from spark_eval.counting.sizes import Sizes
from spark_eval.metrics.roster import Roster
from spark_eval.metrics.table_rows import DENSE_CLASSES
from spark_eval.predictions.census import Census, Slice
from spark_eval.predictions.classes import UnitClasses
from spark_eval.predictions.layout import Layout, Unit
from spark_eval.tables import CROSS_SEPARATOR, WHOLE_TABLE

# Result rows that a curve has whatever its size, and about what it costs a task in scores.
_FIXED_ROWS = 260
_FIXED_SCORES = 1000


@dataclass(frozen=True)
class Ranges:
    """Consecutive parts of all curves laid end to end: either whole curves, or one part of one curve."""

    first_curve: Array
    first_key: Array  # keys are negated scores; -inf is a curve's start
    is_part: Array

    def __len__(self) -> int:
        return len(self.first_curve)


@dataclass(frozen=True)
class Plan:
    roster: Roster
    cell_of: dict[tuple[Unit, Slice], int]
    class_of: dict[Unit, dict[str | None, int]]
    fingerprints: list[int]
    ranges: Ranges
    sort_bytes: int
    sort_tasks: int
    merge_tasks: int
    finish_tasks: int
    blocks: int
    is_small: bool


def make_plan(census: Census, accepted: dict[Unit, UnitClasses], layout: Layout, sizes: Sizes) -> Plan:
    cells = [
        (unit, where)
        for unit in accepted
        for where in sorted(census.units[unit].slice_rows, key=lambda s: (s[0], s[1] is None, s[1]))
        if census.units[unit].slice_rows[where] or census.units[unit].unlabelled_weight[where]
    ]
    rows = np.array([census.units[unit].slice_rows[where] for unit, where in cells])
    models, classes = len(layout.models), max(len(found.names) for found in accepted.values())
    rankings = models * layout.ranked_classes
    budget = layout.options.max_roc_points
    matrix = classes**2 if classes <= DENSE_CLASSES else np.minimum(rows, classes**2)
    fixed_rows = rankings * _FIXED_ROWS + models * (matrix + 20 * classes)
    fixed_rows += rankings * 22 * len(layout.options.thresholds or ())
    points = rankings * (np.minimum(rows, budget) if budget else rows)
    # Unthinned points never meet in a block: they stay with their range.
    per_cell = int(np.mean(fixed_rows + (points if budget else 0)))
    roster = _roster(census, accepted, layout, cells, rows, max(sizes.block_rows // per_cell, 1))

    work = rankings * int((rows + _FIXED_SCORES).sum())
    range_scores = min(sizes.range_scores, max(work // 8, sizes.range_scores // 8, 1))
    ranges = _ranges(census, cells, rows, rankings, range_scores)
    # Each sort sends every range a message, so with many ranges it takes several chunks at once.
    sort_scores = sizes.chunk_scores * min(1 + len(ranges) // 100, 8)
    blocks = -(-len(cells) // roster.block_cells)
    return Plan(
        roster,
        cell_of={cell: at for at, cell in enumerate(cells)},
        class_of={unit: found.index for unit, found in accepted.items()},
        fingerprints=census.fingerprints,
        ranges=ranges,
        sort_bytes=8 * sort_scores,
        sort_tasks=2 + max(work, int(rows.sum())) // sort_scores,
        merge_tasks=min(_tasks(len(ranges) or blocks, 2, census), 2 + max(work, int(rows.sum())) // 200_000),
        finish_tasks=_tasks(blocks if budget else max(blocks, len(ranges)), 8, census),
        blocks=blocks,
        is_small=int((fixed_rows + points).sum()) + _FIXED_ROWS * len(ranges) <= sizes.local_rows,
    )


def _tasks(parts: int, per_task: int, census: Census) -> int:
    """Whole waves, and no more than needed, since a Python task costs 50 ms before it does anything.

    Spark Connect does not tell how many cores there are. The input's partitions stand in for them.
    """
    wave = max(len(census.fingerprints), 2)
    return min(parts, wave * -(-parts // (per_task * wave)))


def _roster(
    census: Census,
    accepted: dict[Unit, UnitClasses],
    layout: Layout,
    cells: list[tuple[Unit, Slice]],
    rows: Array,
    block_cells: int,
) -> Roster:
    number = {unit: at for at, unit in enumerate(accepted)}
    width = max(len(found.names) for found in accepted.values())
    names = [[*found.names, *[None] * (width - len(found.names))] for found in accepted.values()]
    keys = [CROSS_SEPARATOR.join(key) or WHOLE_TABLE for key in layout.slice_keys]
    labelled = np.array([census.units[unit].labelled_weight[where] for unit, where in cells], float)
    unlabelled = np.array([census.units[unit].unlabelled_weight[where] for unit, where in cells], float)
    models = range(len(layout.models))

    def without(trait: str) -> Array:
        traits = [census.units[unit].score_traits for unit in accepted]
        return np.array([[(model, trait) not in own for model in models] for own in traits])

    return Roster(
        options=layout.options,
        models=len(models),
        ranked_classes=layout.ranked_classes,
        float_scores=np.array(layout.float_scores, bool),
        block_cells=block_cells,
        unit=np.array([number[unit] for unit, _ in cells]),
        rows=rows,
        label_coverage=labelled / (labelled + unlabelled),
        slice_keys=pa.array([keys[key] for _, (key, _) in cells], pa.string()),
        slice_values=pa.array([value for _, (_, value) in cells], pa.string()),
        dates=pa.array([day for day, _ in accepted], pa.date32()),
        model_names=pa.array([name if own is None else own for _, own in accepted for name in layout.models]),
        class_names=pa.array([name for row in names for name in row], pa.string()),
        binary=np.array([found.binary for found in accepted.values()]),
        has_class=np.array([[name is not None for name in row] for row in names]),
        is_probability=without("outside"),
        sums_to_one=without("unnormalised"),
    )


def _ranges(census: Census, cells: list[tuple[Unit, Slice]], rows: Array, rankings: int, size: int) -> Ranges:
    curve_rows = np.tile(rows, rankings)
    large = curve_rows > size
    # Small curves share a range, up to its size or the next large curve.
    filled = np.cumsum(np.where(large, 0, curve_rows + min(_FIXED_SCORES, size // 4))) // size
    begins = large | np.r_[True, large[:-1] | (np.diff(filled) > 0)][: len(large)]
    starts: list[tuple[int, float, bool]] = []
    for curve in np.flatnonzero(begins).tolist():
        starts.append((curve, -np.inf, bool(large[curve])))
        if large[curve]:
            ranking, cell = divmod(curve, len(cells))
            unit, where = cells[cell]
            sample = np.frombuffer(census.units[unit].samples.get(where, b""))[ranking::rankings]
            parts = -(-int(rows[cell]) // size)
            cuts = (
                np.sort(0.0 - sample)[np.arange(1, parts) * len(sample) // parts] if len(sample) else sample
            )
            starts += [(curve, key, True) for key in np.unique(cuts).tolist()]
    return Ranges(
        *(np.array([start[at] for start in starts], kind) for at, kind in enumerate((int, float, bool)))
    )
