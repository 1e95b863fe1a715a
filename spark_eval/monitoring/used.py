"""The record of the reference that a date and model were held against."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import date

from spark_eval.options import Options


@dataclass(frozen=True)
class UsedReference:
    source: str | None = None  # None: the input's own dates
    first_date: date | None = None
    last_date: date | None = None
    date_count: int = 0
    has_labels: bool = False
    thresholds: dict[str, float] = field(default_factory=dict)  # learned, by the optimum's name


# Of one date, by model.
UsedReferences = Mapping[str, UsedReference]


def operating_thresholds(asked: Iterable[float | str], used: UsedReference | None) -> list[float]:
    """In the order of the options, with an optimum's name as what was learned for it, if anything was."""
    learned = used.thresholds if used else {}
    found = (learned.get(own) if isinstance(own, str) else own for own in asked)
    return [own for own in found if own is not None]


def thresholds_of(
    used: Mapping[date | None, UsedReferences], options: Options
) -> dict[tuple[date | None, str], list[float]]:
    """By date and model, where they are not simply those of the options."""
    return {
        (day, model): operating_thresholds(options.thresholds or (), own)
        for day, by_model in used.items()
        for model, own in by_model.items()
        if options.learned_thresholds
    }


def to_json(references: UsedReferences | None) -> str | None:
    return (
        json.dumps({model: asdict(own) for model, own in references.items()}, default=str)
        if references
        else None
    )


def from_json(text: str | None) -> UsedReferences:
    def parsed(own: dict[str, object]) -> UsedReference:
        ends = {key: date.fromisoformat(str(own[key])) for key in ("first_date", "last_date") if own[key]}
        return UsedReference(**own | ends)  # type: ignore[arg-type]

    return {model: parsed(own) for model, own in json.loads(text or "{}").items()}
