"""Exact classifier evaluation on Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spark_eval.errors import SparkEvalError
from spark_eval.version import __version__

if TYPE_CHECKING:
    from spark_eval.evaluation import evaluate
    from spark_eval.result import Result

__all__ = ["Result", "SparkEvalError", "__version__", "evaluate"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line can refuse a bad configuration without loading Spark.
    if name in ("evaluate", "Result"):
        return getattr(import_module("spark_eval.evaluation"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
