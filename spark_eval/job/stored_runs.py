"""What `runs` says about each complete date: above all, what it was made from."""

import json
from dataclasses import asdict, dataclass, fields, replace
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any, Self

from spark_eval.job.config import Config
from spark_eval.job.meaning import Meaning, meaning_of
from spark_eval.lake.store import Store

OK, CHECKS_FAILED = "ok", "checks_failed"


@dataclass(frozen=True)
class Provenance:
    """None is "not known", as is all of it for a date of format version 1."""

    source: str | None = None  # the input, in one spelling
    file: str | None = None  # the configuration that gave a default name
    scores: str | None = None  # these two marks stay the same while nothing can have changed
    labels: str | None = None
    rows: str | None = None  # the fingerprint of the rows as they were evaluated
    events: int | None = None  # how many lay within the horizon
    checks: str | None = None  # the rules by which the date was judged
    history: str | None = None  # the earlier dates that gave its baselines
    as_of: str | None = None  # of the catch-up that gave the verdict

    def to_json(self) -> str:
        return json.dumps({key: value for key, value in asdict(self).items() if value is not None})


@dataclass(frozen=True)
class StoredRun:
    row: dict[str, Any]

    @cached_property
    def provenance(self) -> Provenance:
        recorded = json.loads(self.row["provenance"] or "{}")
        return Provenance(**{field.name: recorded.get(field.name) for field in fields(Provenance)})

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(json.loads(self.row["config"] or "{}"))

    @cached_property
    def meaning(self) -> Meaning:
        return meaning_of(self.config)

    @property
    def score_columns(self) -> tuple[str, ...]:
        return tuple(self.config.get("evaluate", {}).get("score", ()))

    @property
    def has_failed(self) -> bool:
        return bool(self.row["status"] == CHECKS_FAILED)

    def judged(self, *, has_failed: bool) -> Self:
        return replace(self, row=self.row | {"status": CHECKS_FAILED if has_failed else OK})

    def succeeding(self, before: Self) -> Self:
        return self.judged(has_failed=before.has_failed).amended(as_of=before.provenance.as_of)

    def amended(self, **provenance: Any) -> Self:
        return replace(self, row=self.row | {"provenance": replace(self.provenance, **provenance).to_json()})


StoredRuns = dict[date, StoredRun]


def current_meaning(config: Config) -> Meaning:
    return meaning_of(json.loads(config.to_json()))


def read_runs(store: Store | None, name: str) -> StoredRuns:
    def instant(value: Any) -> Any:
        # Spark hands timestamps over in the machine's zone, without saying so.
        return value.astimezone(UTC) if isinstance(value, datetime) else value

    rows = store.runs(name) if store else []
    return {
        row.eval_date: StoredRun({key: instant(value) for key, value in row.asDict().items()}) for row in rows
    }
