"""What a ledger says about each complete date: what it was made from, and which question it answers."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from datetime import date, datetime, timezone
from functools import cached_property
from typing import TYPE_CHECKING, Any

from spark_eval.job.config import Config
from spark_eval.lake.secrets import safe_sql
from spark_eval.lake.store import Store
from spark_eval.monitoring.used import UsedReferences, from_json
from spark_eval.text.labels import LabelKeys, folded

if TYPE_CHECKING:
    from typing_extensions import Self

OK, CHECKS_FAILED = "ok", "checks_failed"

# The settings that decide which question the figures answer, by name. Two meanings never share a trend.
Meaning = dict[str, object]


@dataclass(frozen=True)
class Provenance:
    """None is "not known", as is all of it for a date of format version 1."""

    source: str | None = None  # the input, in one spelling
    file: str | None = None  # the configuration that gave a default name
    scores: str | None = None  # these two marks stay the same while nothing can have changed
    labels: str | None = None
    rows: str | None = None  # the fingerprint of the rows as they were evaluated
    events: int | None = None  # how many lay within the horizon
    reference: str | None = None  # stays the same while the dates of its reference do
    checks: str | None = None  # the rules by which the date was judged
    history: str | None = None  # the earlier dates that gave its baselines
    as_of: str | None = None  # of the catch-up that gave the verdict
    span: list[str] | None = None  # a period's first and last evaluated date
    pooled: str | None = None  # the runs of its dates, if the schedule stored it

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
        return _meaning_of(self.config)

    @cached_property
    def options(self) -> dict[str, Any]:
        return dict(self.config.get("evaluate", {}))

    @cached_property
    def references(self) -> UsedReferences:
        return from_json(self.row["reference"])

    @property
    def coverage(self) -> float:
        return float(self.row["rows_evaluated"] / (self.row["rows_evaluated"] + self.row["rows_unlabelled"]))

    @property
    def has_failed(self) -> bool:
        return bool(self.row["status"] == CHECKS_FAILED)

    def differs_from(self, other: "StoredRun", options: Iterable[str]) -> bool:
        return any(self.options.get(key) != other.options.get(key) for key in options)

    def judged(self, *, has_failed: bool) -> "Self":
        return replace(self, row=self.row | {"status": CHECKS_FAILED if has_failed else OK})

    def amended(self, **provenance: Any) -> "Self":
        return replace(self, row=self.row | {"provenance": replace(self.provenance, **provenance).to_json()})


StoredRuns = dict[date, StoredRun]


def current_run(config: Config) -> StoredRun:
    """As far as the configuration settles it."""
    return StoredRun({"config": config.to_json()})


def current_meaning(config: Config) -> Meaning:
    return current_run(config).meaning


def _meaning_of(config: Mapping[str, Any]) -> Meaning:
    """`config` is as `runs` records it."""
    options, labels = config.get("evaluate", {}), config.get("labels", {})
    meaning: Meaning = {
        "`weight`": folded(options.get("weight", "")),
        "`score_of`": options.get("score_of") == "prediction",
        # Without a date column, the condition is how each day's rows are chosen.
        "`where`": _condition(config.get("input", {})) if options.get("date") else [],
        "`where` in [labels]": _condition(labels),
        "`event_date`": folded(labels.get("event_date", "")),
    }
    if "event_date" in labels:
        # An event is the positive class, whatever the label and the classes are called.
        return meaning | {
            "`horizon_days`": labels.get("horizon_days"),
            "`keep_prior_events`": bool(labels.get("keep_prior_events")),
        }
    key_of = LabelKeys()
    return meaning | {
        "`label`": folded(options.get("label", "")),
        "`positive_label`": key_of(options.get("positive_label", "1")),
        "`negative_labels`": sorted(map(str, map(key_of, options.get("negative_labels", ())))),
    }


def _condition(source: Mapping[str, Any]) -> list[str]:
    """Its terms, less those with a date, which choose days and which a scheduler may fill in anew."""
    terms = re.split(r"(?i)\band\b", safe_sql(source.get("where", "")))
    kept = (term for term in terms if not re.search(r"\b(19|20)\d\d(-?)\d\d\2\d\d", term))
    return sorted(filter(None, (re.sub(r"[\s()]+", "", term) for term in kept)))


def read_runs(store: Store | None, name: str, ledger: str) -> StoredRuns:
    def instant(value: Any) -> Any:
        # Spark hands timestamps over in the machine's zone, without saying so.
        return value.astimezone(timezone.utc) if isinstance(value, datetime) else value

    rows = store.runs(name, ledger) if store else []
    return {
        row.eval_date: StoredRun({key: instant(value) for key, value in row.asDict().items()}) for row in rows
    }
