"""From a TOML file and the flags that override it to one `Config`."""

import os.path
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

import tomli

from spark_eval.errors import Problems, SparkEvalError
from spark_eval.job.config import Config
from spark_eval.lake.locations import COMPRESSED, Source
from spark_eval.lake.secrets import redact
from spark_eval.settings import load

Sections = Mapping[str, Any]

# A flag for the key also takes these others out of the file.
_REPLACES = {
    ("input", "path"): ["table"],
    ("input", "table"): ["path"],
    ("output", "path"): ["database", "location"],
    ("labels", "path"): ["table"],
    ("output", "database"): ["path"],
    ("evaluate", "score"): ["class_scores"],
    ("reference", "path"): ["table", "days", "from", "to", "lag_days"],
}
_CHANGE_NO_FIGURE = ("currency", "max_slice_values", "max_classes")


def is_url(path: str | None) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+.-]+:/", path or ""))


def read_toml(path: str | Path | None, read: Callable[[str], bytes] | None = None) -> Sections:
    """`read` fetches a file that is not on this machine."""
    if path is None:
        return {}
    try:
        return tomli.loads((read(str(path)) if read else Path(path).read_bytes()).decode("utf-8-sig"))
    except OSError as error:
        raise SparkEvalError(f"Cannot read the configuration file {str(path)!r}: {error.strerror}.") from None
    except ValueError as error:
        raise SparkEvalError(f"The configuration file {str(path)!r} is not valid TOML: {error}.") from None


def overridden(file: Sections, flags: Sections) -> dict[str, Any]:
    """The file with the flags laid over it. A section that the flags give as None is removed."""
    merged = dict(file)
    for name, given in flags.items():
        if not isinstance(given, Mapping):
            merged[name] = given
        elif isinstance(file.get(name, {}), Mapping):
            replaced = {other for key in given for other in _REPLACES.get((name, key), ())}
            kept = {key: value for key, value in section_of(file, name).items() if key not in replaced}
            merged[name] = kept | dict(given)
            if "options" in given:
                merged[name]["options"] = {**section_of(kept, "options"), **given["options"]}
    return merged


def section_of(sections: Sections, name: str) -> Sections:
    """The section, or an empty one where it is missing or malformed; `load` reports those."""
    found = sections.get(name)
    return found if isinstance(found, Mapping) else {}


def build_config(file: Sections, flags: Sections, path: str | Path | None = None) -> Config:
    merged: dict[str, Any] = {"input": {}, "evaluate": {}} | overridden(file, flags)
    is_named = "name" in merged
    if not is_named:
        merged["name"] = default_name(path) if path else _as_name(_input_stem(section_of(merged, "input")))
    if period := section_of(flags, "evaluate").get("period"):
        # The name is that of the dates, unless it was given for this run.
        is_daily = "name" not in flags and not section_of(file, "evaluate").get("period")
        merged["name"] = f"{merged['name']}_{period}" if is_daily else merged["name"]
        merged["schedule"] = {**section_of(merged, "schedule"), "periods": []}
    problems = Problems()
    with problems.caught():
        config = load(Config, merged)
    has_labels = section_of(merged, "evaluate").get("label") or section_of(merged, "labels").get("event_date")
    if not (has_labels or ("reference" in merged and "labels" not in merged)):
        problems.append("Say which column holds the true class: set `label` in [evaluate], or pass --label.")
    changed = ", ".join(_experiments(file, merged))
    if changed and "name" not in flags and _same_output(file, merged):
        problems.append(
            f"The flags change {changed} but keep the file's output, so this run would replace the stored "
            f"results of {merged['name']!r}. Add --name to keep both, or --no-output to only print."
        )
    problems.raise_any()
    if not is_named:
        url = redact(str(path), [Source(path=str(path))])
        origin = url if is_url(url) else path and os.path.realpath(path)
        config = replace(config, name_from=str(origin or ""))
    if config.reference and not config.other_reference:
        config = replace(config, reference=config.reference.behind(config.labels))
    return replace(config, evaluate=config.labels.applied_to(config.evaluate)) if config.labels else config


def _experiments(file: Sections, merged: Sections) -> Iterator[str]:
    """The keys that change what is evaluated. A section that the file leaves to the flags has none."""
    for name in ("input", "labels", "evaluate", "reference"):
        before = section_of(file, name)
        # An empty [reference] is a choice, and so is an [input] that has no [labels].
        if not (before or (name == "reference" and name in file) or (name == "labels" and "input" in file)):
            continue
        for key, value in section_of(merged, name).items():
            is_same = value in (before.get(key), [before.get(key)])
            has_own_name = key == "period" and key not in before
            if not (is_same or has_own_name or key in _CHANGE_NO_FIGURE):
                yield f"{name}.{key}"


def _same_output(file: Sections, merged: Sections) -> bool:
    def place(sections: Sections) -> str:
        output = section_of(sections, "output")
        if path := str(output.get("path", "")):
            return os.path.realpath(path.removeprefix("file:"))
        return str(output.get("database", "")).replace("`", "").lower().removeprefix("spark_catalog.")

    return bool(place(file)) and place(file) == place(merged)


def _input_stem(source: Sections) -> str:
    if not source.get("path"):
        return str(source.get("table", "")).rpartition(".")[2]
    path = _bare(str(source["path"]))
    named = [part for part in PurePosixPath(path).parts if "*" not in part and re.search(r"\w", part)]
    return PurePosixPath(COMPRESSED.sub("", named[-1])).stem if named else ""


def _bare(path: str) -> str:
    """A URL's credentials and query must not end up in a name."""
    return re.sub(r"^(\w+://)(?:[^?]*@)?([^?]*).*", r"\2", path)


def default_name(path: str | Path) -> str:
    return _as_name(PurePath(_bare(str(path))).stem)


def _as_name(stem: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", stem).strip("_")
    if not stem.isascii():
        # Two files named in another script must not share a name, or one would replace the other's results.
        name = f"{name}_{zlib.crc32(os.fsencode(stem)):08x}".lstrip("_")
    return name if name[:1].isalpha() else f"evaluation_{name}".rstrip("_")
