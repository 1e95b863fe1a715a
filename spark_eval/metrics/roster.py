"""Everything that is evaluated, numbered, so that the engine moves only numbers.

A cell is a slice of a date and model-column value. A group is a cell and one of the models that are scored
side by side. A curve is a group and a class. Cells are finished in blocks.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from spark_eval.arrays import Array
from spark_eval.options import Options

GRID = np.arange(101) / 100
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Roster:
    options: Options
    models: int
    ranked_classes: int
    float_scores: Array  # by model and ranked class
    block_cells: int
    # By cell
    unit: Array
    rows: Array
    label_coverage: Array
    slice_keys: pa.Array
    slice_values: pa.Array
    # By unit, then by model or class
    dates: pa.Array
    model_names: pa.Array
    class_names: pa.Array
    binary: Array
    has_class: Array
    is_probability: Array
    sums_to_one: Array

    @property
    def cells(self) -> int:
        return len(self.unit)

    @property
    def classes(self) -> int:
        return int(self.has_class.shape[1])

    @property
    def curves(self) -> int:
        return self.models * self.ranked_classes * self.cells

    @property
    def thresholds(self) -> Array:
        """Every threshold that is counted, falling."""
        return np.union1d(GRID, self.options.thresholds or ())[::-1]

    @property
    def whole_table_blocks(self) -> list[int]:
        """Each unit's first cell is its whole table."""
        first_cells = np.flatnonzero(np.diff(self.unit, prepend=-1))
        return sorted(set((first_cells // self.block_cells).tolist()))

    def curve_parts(self, curves: Array) -> tuple[Array, Array]:
        """The group and the class. Curves are numbered by model, then class, then cell."""
        ranking, cell = np.divmod(curves.astype(np.int64, copy=False), self.cells)
        model, slot = np.divmod(ranking, self.ranked_classes)
        return cell * self.models + model, slot

    def block_of(self, groups: Array) -> Array:
        return groups // (self.models * self.block_cells)

    def curve_blocks(self, curves: Array) -> Array:
        firsts = np.flatnonzero(np.r_[True, curves[1:] != curves[:-1]])  # a curve may have many rows
        return np.repeat(
            self.block_of(self.curve_parts(curves[firsts])[0]), np.diff(firsts, append=len(curves))
        )

    def block_groups(self, block: int) -> Array:
        cells = block * self.block_cells, min((block + 1) * self.block_cells, self.cells)
        return np.arange(cells[0] * self.models, cells[1] * self.models)

    def unit_of(self, groups: Array) -> Array:
        units: Array = self.unit[groups // self.models]
        return units

    def model_name(self, groups: Array) -> pa.Array:
        return self.model_names.take(self.unit_of(groups) * self.models + groups % self.models)

    def class_name(self, groups: Array, slots: Array) -> pa.Array:
        """NULL for a slot of -1."""
        return self.class_names.take(pa.array(self.unit_of(groups) * self.classes + slots, mask=slots < 0))

    def reported(self, groups: Array, slots: Array) -> Array:
        """Whether the class gets rows of its own. A binary problem's negative class does not."""
        units = self.unit_of(groups)
        shown: Array = self.has_class[units, slots] & ~(self.binary[units] & (slots > 0))
        return shown

    def name_columns(self, groups: Array) -> dict[str, pa.Array]:
        cells = groups // self.models
        return {
            "eval_date": self.dates.take(self.unit[cells]),
            "model": self.model_name(groups),
            "slice_key": self.slice_keys.take(cells),
            "slice_value": self.slice_values.take(cells),
        }
