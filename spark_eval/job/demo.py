"""`spark-eval demo`: write made-up predictions, then run the job on them as a user would."""

import logging
from pathlib import Path

from spark_eval.errors import SparkEvalError
from spark_eval.job.commands import run
from spark_eval.job.config_file import build_config
from spark_eval.job.console import Console
from spark_eval.job.demo_data import DEMO_CHECKS, DEMO_EVALUATE, demo_frame
from spark_eval.job.files import Files
from spark_eval.job.selection import Selection
from spark_eval.job.session import session_for

log = logging.getLogger("spark_eval")

_MARKER = ".spark_eval_demo"


def demo(folder: Path, json: Path | None, console: Console) -> int:
    data, tables, page = folder / "predictions", folder / "tables", folder / "report.html"
    files = Files(html=page, json=json)
    try:
        files.require_libraries()
    except SparkEvalError as missing:
        log.warning("The demo goes on without its report. %s", missing)
        files = Files(json=json)
    files.problems().raise_any()
    _claim(folder, [data, tables, page])
    sections = {
        "name": "churn_demo",
        "input": {"path": str(data), "format": "parquet"},
        "evaluate": DEMO_EVALUATE,
        "output": {"path": str(tables)},
        "checks": DEMO_CHECKS,
    }
    config = build_config(sections, {})
    with session_for(config.sources, config.output, console) as spark:
        log.info("Writing a month of churn predictions to %s", data)
        demo_frame(spark).write.mode("overwrite").parquet(str(data))
        return run(spark, config, Selection(), files, console, check_only=False)


def _claim(folder: Path, overwritten: list[Path]) -> None:
    """A rerun replaces the demo's own files, and must never replace anyone else's."""
    if not (folder / _MARKER).exists() and (taken := [path for path in overwritten if path.exists()]):
        raise SparkEvalError(
            f"{str(taken[0])!r} exists, and the demo did not make it. Choose another folder with --output."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARKER).touch()
    except OSError as error:
        raise SparkEvalError(
            f"Cannot write to {str(folder)!r}: {error.strerror}. Choose another --output."
        ) from None
