"""The Spark session: the platform's if there is one, else a new one. Our settings only fill gaps."""

import os
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import pyspark
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession
from pyspark.sql.utils import is_remote

from spark_eval.borrowing import restoring_settings
from spark_eval.job.console import Console
from spark_eval.lake.packages import session_settings

# A socket's whole path may have 104 bytes, and Spark adds a name of 43 to this folder.
_LONGEST_SOCKET_FOLDER = 60


@contextmanager
def spark_session(
    console: Console, formats: Collection[str], *, uses_catalog: bool
) -> Iterator[SparkSession]:
    """Stops the session afterwards only if it was made here."""
    spark, ours = None, False
    with suppress(PySparkRuntimeError):
        spark = SparkSession.active()
    if spark is None:
        if is_remote() or os.environ.get("SPARK_REMOTE") or os.environ.get("SPARK_API_MODE") == "connect":
            spark, ours = SparkSession.builder.getOrCreate(), True
        elif pyspark.SparkContext._active_spark_context:
            spark = SparkSession.builder.getOrCreate()
        else:
            spark, ours = _new_session(console, formats, uses_catalog), True
    try:
        with _without_error_dumps(), restoring_settings():
            yield spark
    finally:
        if ours:
            spark.stop()


def _new_session(console: Console, formats: Collection[str], uses_catalog: bool) -> SparkSession:
    from pyspark.java_gateway import launch_gateway

    from spark_eval.job.jvm import JvmLog, launch_jvm

    if "PYSPARK_GATEWAY_PORT" in os.environ or pyspark.SparkContext._gateway:
        gateway = pyspark.SparkContext._gateway or launch_gateway()  # type: ignore[no-untyped-call]
        conf = pyspark.SparkConf(_jvm=gateway.jvm)
        if _is_local(conf) and not console.verbose:
            _silence_running_jvm(gateway.jvm, conf)
        return _start(gateway, conf, uses_catalog)

    for_formats = session_settings(formats)
    packages = for_formats.pop("spark.jars.packages", "")
    console.say(f"Starting Spark with {packages}, downloaded on first use" if packages else "Starting Spark")
    log = JvmLog(console)
    if console.verbose:
        log.show()
    try:
        gateway = launch_jvm(filter(None, packages.split(",")), log)
        # Only now are spark-defaults.conf, spark-env.sh and PYSPARK_SUBMIT_ARGS resolved into one view.
        conf = pyspark.SparkConf(_jvm=gateway.jvm)
        if not _is_local(conf):
            log.show()
        _add_format_settings(conf, for_formats)
        return _start(gateway, conf, uses_catalog)
    except Exception:
        log.show(ended=True)
        raise


def _start(gateway: Any, conf: "pyspark.SparkConf", uses_catalog: bool) -> SparkSession:
    from py4j.java_gateway import JavaClass

    if conf.get("spark.app.name") in (None, "pyspark-shell"):
        conf.setAppName("spark-eval")
    # Spark's default catalog is empty at the start, and forgets its tables at the end.
    if uses_catalog and isinstance(gateway.jvm.org.apache.hadoop.hive.conf.HiveConf, JavaClass):
        conf.setIfMissing("spark.sql.catalogImplementation", "hive")
    if _is_local(conf):
        os.environ.setdefault("PYSPARK_PYTHON", conf.get("spark.pyspark.python", sys.executable))
        for key, value in _local_settings(gateway.jvm.System.getProperty("java.io.tmpdir")).items():
            conf.setIfMissing(key, value)
    pyspark.SparkContext(conf=conf, gateway=gateway)
    return SparkSession.builder.getOrCreate()


def _is_local(conf: "pyspark.SparkConf") -> bool:
    return conf.get("spark.master", "local").partition("[")[0] == "local"


def _local_settings(temporary_folder: str) -> dict[str, str]:
    settings = {
        "spark.master": "local[*]",
        "spark.driver.bindAddress": os.environ.get("SPARK_LOCAL_IP", "127.0.0.1"),
        "spark.driver.host": os.environ.get("SPARK_LOCAL_IP", "127.0.0.1"),
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(max(2, os.cpu_count() or 2)),
    }
    has_sockets = tuple(map(int, pyspark.__version__.split(".")[:2])) >= (4, 1) and os.name == "posix"
    if has_sockets and len(temporary_folder) <= _LONGEST_SOCKET_FOLDER:
        # Over TCP, each Python task waits tens of milliseconds for delayed acknowledgements.
        settings["spark.python.unix.domain.socket.enabled"] = "true"
    return settings


def _add_format_settings(conf: "pyspark.SparkConf", settings: Mapping[str, str]) -> None:
    for key, value in settings.items():
        if key == "spark.sql.extensions":
            extensions = [*conf.get(key, "").split(","), *value.split(",")]
            conf.set(key, ",".join(dict.fromkeys(filter(None, map(str.strip, extensions)))))
        else:
            conf.setIfMissing(key, value)


def _silence_running_jvm(jvm: Any, conf: "pyspark.SparkConf") -> None:
    """Under spark-submit the JVM's output is not ours, so turn its log off, unless the user has set it up."""
    from spark_eval.job.jvm import configuration_folder

    properties = ("log4j.configurationFile", "log4j2.configurationFile", "log4j.configuration")
    has_file = any(map(jvm.System.getProperty, properties)) or any(
        path.suffix != ".template" for path in configuration_folder().glob("log4j2.*")
    )
    if not has_file and not conf.contains("spark.log.level"):
        # Spark loads its default log settings on first use, which would undo a level set earlier.
        utils = getattr(getattr(jvm.org.apache.spark.util, "Utils$"), "MODULE$")
        utils.initializeLogIfNecessary(False, True)
        utils.setLogLevel(jvm.org.apache.logging.log4j.Level.OFF)


@contextmanager
def _without_error_dumps() -> Iterator[None]:
    """PySpark 4 prints a query's error, Java trace and all, as it raises it: even if it is then handled."""
    loggers = []
    with suppress(ImportError):
        from pyspark.logger import PySparkLogger

        loggers = [PySparkLogger.getLogger(f"{kind}QueryContextLogger") for kind in ("SQL", "DataFrame")]
    enabled = [logger for logger in loggers if not logger.disabled]
    for logger in enabled:
        logger.disabled = True
    try:
        yield
    finally:
        for logger in enabled:
            logger.disabled = False
