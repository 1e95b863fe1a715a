"""Who had an offer, who was held out, and whether that fits `holdout_rate`."""

import math
from collections import Counter
from collections.abc import Iterator
from datetime import date

import numpy as np
import pyarrow as pa

from spark_eval.arrays import Array
from spark_eval.options import Treatment
from spark_eval.predictions.coding import encode
from spark_eval.predictions.faults import Faults
from spark_eval.text.labels import FLAGS, folded

# A row's arm. Most are in neither, which is 0.
HELD_OUT, OFFERED = 1, 2
# By day: the weight of each arm, and under 0 the squared weights of both.
Arms = Counter[tuple[date | None, int]]

_CHANCE = 1e-6
# Among millions of rows, a share that is this close to the rate is beyond chance, and still does no harm.
_HARMLESS = 0.05


def read_arms(columns: dict[str, pa.Array], treatment: Treatment, faults: Faults) -> Array:
    def is_set(role: str) -> Array:
        coded = encode(columns[role], "UTC")
        bits = [FLAGS.get(folded(text or "") or "0") for text in coded.parts[0].to_pylist()]
        if None in bits:
            is_other = np.array([bit is None for bit in bits]).take(coded.codes)
            faults.add(
                f"{role} column {getattr(treatment, role)!r}",
                "neither true nor false",
                is_other,
                columns[role],
            )
        return np.array([bit == "1" for bit in bits]).take(coded.codes)

    offered, held_out = is_set("offered"), is_set("holdout")
    subject = f"columns {treatment.offered!r} and {treatment.holdout!r}"
    faults.add(subject, "both offered and held out", offered & held_out)
    arms: Array = np.maximum(offered.view(np.uint8) * np.uint8(OFFERED), held_out)
    return arms


def contradictions(arms: Arms, treatment: Treatment, *, names_days: bool) -> Iterator[str]:
    """Day by day, as a holdout that stays the same is one draw however often it is scored."""
    rate = treatment.holdout_rate
    for day in sorted({day for day, _ in arms}, key=str):
        weight = arms[day, HELD_OUT] + arms[day, OFFERED]
        share, size = arms[day, HELD_OUT] / weight, weight / arms[day, 0] * weight
        # Chernoff's bound on the binomial's tail.
        surprise = sum(
            own * math.log(own / due) for own, due in ((share, rate), (1 - share, 1 - rate)) if own
        )
        if size * surprise > -math.log(_CHANCE) and abs(share - rate) > _HARMLESS * min(rate, 1 - rate):
            yield (
                f"`holdout_rate` is {rate:g}, but {share:.1%} of the rows that are offered or held out"
                f"{f' on {day}' * names_days} are held out, which chance does not explain. Correct the "
                f"rate, or make {treatment.holdout!r} true only for those who would have had an offer."
            )
            return
