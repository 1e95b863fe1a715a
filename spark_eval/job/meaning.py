"""The settings that decide which question a date's figures answer. Two meanings never share a trend."""

import re
from collections.abc import Mapping
from typing import Any

from spark_eval.lake.secrets import safe_sql
from spark_eval.text.columns import folded
from spark_eval.text.labels import LabelKeys

Meaning = dict[str, object]


def meaning_of(config: Mapping[str, Any]) -> Meaning:
    """By the setting's name. `config` is as `runs` records it."""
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


def differences(one: Meaning, other: Meaning) -> list[str]:
    return [setting for setting, value in one.items() if other.get(setting, value) != value]


def _condition(source: Mapping[str, Any]) -> list[str]:
    """Its terms, less those with a date, which choose days and which a scheduler may fill in anew."""
    terms = re.split(r"(?i)\band\b", safe_sql(source.get("where", "")))
    kept = (term for term in terms if not re.search(r"\b(19|20)\d\d(-?)\d\d\2\d\d", term))
    return sorted(filter(None, (re.sub(r"[\s()]+", "", term) for term in kept)))
