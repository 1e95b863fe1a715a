"""A chunk's units, labels and slices as codes: enough to apply the limits before any value is an object."""

import numpy as np
import pyarrow as pa

from spark_eval.arrays import Array
from spark_eval.predictions.census import SPELLINGS_PER_CLASS
from spark_eval.predictions.coding import Coded, constant, cross, encode
from spark_eval.predictions.layout import Layout


class CodedRows:
    def __init__(self, columns: dict[str, pa.Array], layout: Layout) -> None:
        self.options = options = layout.options
        rows, zone = len(columns["label"]), options.timezone
        stamp = pa.array([layout.stamp], pa.date32())
        days = encode(columns["date"]) if "date" in columns else constant(rows, stamp)
        models = encode(columns["model"], zone) if "model" in columns else constant(rows, pa.nulls(1))
        self.units, day_of_unit = cross(days, models)
        self.has_too_many_models = np.bincount(day_of_unit).max() > options.max_slice_values
        # By role, or by the position of a slice key: the codes, and the unit of each.
        self.within_units: dict[str | int, tuple[Coded, Array]] = {
            role: cross(self.units, encode(columns[role], zone))
            for role in ("label", "prediction")
            if role in columns
        }
        values = {name: encode(columns[f"slice_{at}"], zone) for at, name in enumerate(options.slice_columns)}
        for position, key in enumerate(layout.slice_keys):
            slices, unit_of = self.units, np.arange(self.units.size)
            for name in key:
                slices, parent = cross(slices, values[name])
                unit_of = unit_of[parent]
            self.within_units[position] = slices, unit_of

    def over_limit(self) -> dict[int, set[str | int]]:
        found: dict[int, set[str | int]] = {}
        spellings = self.options.max_classes * SPELLINGS_PER_CLASS
        for what, (_, unit_of) in self.within_units.items():
            limit = spellings if isinstance(what, str) else self.options.max_slice_values
            for unit in np.flatnonzero(np.bincount(unit_of) > limit).tolist():
                found.setdefault(unit, set()).add(what)
        return found
