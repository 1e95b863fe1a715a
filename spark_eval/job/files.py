"""The local files that --html and --json ask for."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spark_eval.errors import Problems


@dataclass(frozen=True)
class Files:
    html: Path | None = None
    json: Path | None = None

    def problems(self) -> Problems:
        """What would make writing them fail after all the work is done."""
        problems = Problems()
        for flag, path in (("--html", self.html), ("--json", self.json)):
            if path is None:
                continue
            nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
            if path.parts and path.parts[0].endswith(":"):
                problems.append(f"{flag} writes a local file, so it cannot take a URL.")
            elif path.is_dir():
                problems.append(f"{flag} needs the name of a file, and {str(path)!r} is a folder.")
            elif (nearest != path and not nearest.is_dir()) or not os.access(nearest, os.W_OK):
                problems.append(f"{flag} cannot write to {str(path)!r}. Choose another place.")
        return problems

    def require_libraries(self) -> None:
        if self.html:
            from spark_eval.report.page import require_report_extra

            require_report_extra()

    def write_json(self, content: Mapping[str, Any]) -> None:
        if self.json:
            self.json.parent.mkdir(parents=True, exist_ok=True)
            self.json.write_text(json.dumps(content, indent=2, default=str) + "\n", encoding="utf-8")
