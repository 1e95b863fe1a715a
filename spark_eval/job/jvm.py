"""Start Spark's JVM, where spark-submit has not. Some settings count only if they are made before that."""

import os
import re
import shutil
from collections import deque
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from subprocess import STDOUT
from threading import Thread, Timer
from typing import Any

from pyspark import SparkConf
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway

from spark_eval.job.console import Console

_DRIVER_MEMORY = "4g"
_JAR_SETTING = r"(?m)(?:^|\s|=)(?:{})[\s=:]+['\"]?([^\s'\"]+)"


class JvmLog:
    """The JVM's output, start-up lines included. It is held back until `show` is called."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._shown = False
        self._held: deque[str] = deque(maxlen=40)
        reading, self.pipe = os.pipe()
        self._reader = Thread(target=self._forward, args=[reading], daemon=True)
        self._reader.start()

    def _forward(self, reading: int) -> None:
        with os.fdopen(reading, errors="replace") as lines:
            for line in lines:
                (self._console.say if self._shown else self._held.append)(line.rstrip())

    def show(self, *, ended: bool = False) -> None:
        if ended:
            self._reader.join(timeout=1)
        self._shown = True
        while self._held:
            self._console.say(self._held.popleft())


def launch_jvm(packages: Iterable[str], log: JvmLog) -> Any:
    """Returns the py4j gateway. `packages` are Maven coordinates, added to the user's own."""
    if not os.environ.get("JAVA_HOME") and not shutil.which("java"):
        raise RuntimeError("Spark needs Java 17 or later. Install it, or set JAVA_HOME to where it is.")
    # Spark ranks this variable below spark.driver.memory, --driver-memory and spark-env.sh.
    os.environ.setdefault("SPARK_DRIVER_MEMORY", _DRIVER_MEMORY)
    conf = SparkConf(loadDefaults=False)
    if all_packages := packages_setting(packages):
        conf.set("spark.jars.packages", all_packages)
    # Python would only wait for the JVM, so it loads its slow libraries meanwhile: after the fork is over.
    imports = Timer(0.2, lambda: [import_module(name) for name in ("pandas", "pyarrow.compute")])
    imports.start()
    try:
        return launch_gateway(conf, {"stdout": log.pipe, "stderr": STDOUT})  # type: ignore[no-untyped-call]
    finally:
        os.close(log.pipe)
        imports.join()


def packages_setting(packages: Iterable[str]) -> str | None:
    """The user's packages followed by ours, or None if they lack none of ours."""
    missing = [package for package in packages if not _is_provided(package)]
    return ",".join([*_configured("spark.jars.packages")[-1:], *missing]) if missing else None


def configuration_folder() -> Path:
    return Path(os.environ.get("SPARK_CONF_DIR") or _spark_home() / "conf")


def _spark_home() -> Path:
    return Path(_find_spark_home())  # type: ignore[no-untyped-call]


def _is_provided(package: str) -> bool:
    """Whether the user brings some version of it: two versions would clash, and they may be offline."""
    library = re.split(r"[-_]\d", package.split(":")[1])[0]
    named = _configured(
        "--packages",
        "--jars",
        "--driver-class-path",
        "spark.jars.packages",
        "spark.jars",
        "spark.driver.extraClassPath",
    )
    return any(library in jars for jars in named) or any((_spark_home() / "jars").glob(f"{library}*"))


def _configured(*settings: str) -> list[str]:
    """The values that the user gave these settings, the one that Spark prefers last."""
    defaults = configuration_folder() / "spark-defaults.conf"
    lines = defaults.read_text(errors="replace").splitlines() if defaults.is_file() else []
    lines = [line for line in lines if not line.lstrip().startswith("#")]
    text = "\n".join([*lines, os.environ.get("PYSPARK_SUBMIT_ARGS", "")])
    return re.findall(_JAR_SETTING.format("|".join(map(re.escape, settings))), text)
