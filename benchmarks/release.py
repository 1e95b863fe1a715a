"""Time an earlier commit's `evaluate` in a process of its own, so that it can take turns with today's."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

LAST_RELEASE = "9504e13"

# A path to Parquet files, and the options.
Evaluate = Callable[[str, dict[str, Any]], None]


@contextmanager
def last_release(folder: Path) -> Iterator[Evaluate]:
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", LAST_RELEASE, "spark_eval"])
    subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
    command = [sys.executable, "-m", __name__, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def evaluate(path: str, options: dict[str, Any]) -> None:
            assert process.stdout
            print(json.dumps([path, options]), file=process.stdin, flush=True)
            assert process.stdout.readline() == f"{folder}\n"

        yield evaluate


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    import spark_eval
    from benchmarks.timing import all_tables, session

    spark = session("6g")
    for line in sys.stdin:
        path, options = json.loads(line)
        all_tables(spark.read.parquet(path), **options)
        print(Path(spark_eval.__file__).parents[1], flush=True)
