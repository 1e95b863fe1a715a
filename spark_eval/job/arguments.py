"""The command line's grammar. A flag's `dest` is the configuration key that it overrides."""

import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from spark_eval.errors import SparkEvalError, suggestion
from spark_eval.job.glue import without_glues_arguments
from spark_eval.lake.locations import Output, Source
from spark_eval.lake.secrets import redact
from spark_eval.options import Options
from spark_eval.version import __version__


class _Parser(ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        # An abbreviation that works today would break a schedule when a flag is added.
        super().__init__(allow_abbrev=False, **keywords)

    def error(self, message: str) -> NoReturn:
        raise SparkEvalError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parse_arguments(argv: Sequence[str]) -> Namespace:
    parser = _Parser(prog="spark-eval", description="Exact classifier evaluation on Spark.")
    parser.add_argument("--version", action="version", version=f"spark-eval {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="run|demo|report")
    for name, add_flags, purpose in (
        ("run", _run_flags, "evaluate predictions, store the tables and test the checks"),
        ("demo", _demo_flags, "make churn data, evaluate it and show the result"),
        ("report", _report_flags, "show stored results, or write them as one HTML page"),
    ):
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        add_flags(command)
        command.add_argument("--verbose", action="store_true", help="show Spark's log, and stack traces")
    argv = without_glues_arguments(argv)
    arguments, extra = parser.parse_known_args(argv)
    known = commands.choices[arguments.command]._option_string_actions
    # Stray values are not echoed: one may be a password.
    unknown = [word.partition("=")[0] for word in extra if word.startswith("--")]
    if unknown:
        raise SparkEvalError(*(f"Unknown flag {flag!r}. {suggestion(flag, known)}" for flag in unknown))
    if file := getattr(arguments, "file", None):
        places = [getattr(arguments, f"input.{key}") for key in ("path", "table")]
        # After other flags, it is more likely the unquoted rest of a value than a new input.
        if any(places) or (argv[1] != file and (arguments.config or getattr(arguments, "input.options"))):
            extra.append(file)
        setattr(arguments, "input.path", file)
    if extra:
        raise SparkEvalError(
            f"{len(extra)} value(s) follow no flag. Quote values that hold spaces or wildcards, and see "
            f"`spark-eval {arguments.command} --help`."
        )
    return arguments


def flag_sections(arguments: Namespace) -> dict[str, Any]:
    """The flags that were given, in the shape of the configuration file."""
    sections: dict[str, Any] = {}
    for dest, value in vars(arguments).items():
        section, _, key = dest.partition(".")
        if key and value is not None:
            sections.setdefault(section, {})[key] = dict(value) if key == "options" else value
    if arguments.name is not None:
        sections["name"] = arguments.name
    if getattr(arguments, "no_output", False):
        sections["output"] = None
    return sections


def report_command(output: Output, name: str) -> str:
    """The command that writes a page of these tables, without secrets."""
    flags = {
        "--output": output.path,
        "--database": output.database,
        "--output-location": output.location,
        "--output-format": output.format,
    }
    secrets = [Source(path=output.folder)]
    place = (word for flag, value in flags.items() if value for word in (flag, redact(value, secrets)))
    return shlex.join(["spark-eval", "report", *place, "--name", name, "--html", "view.html"])


def _run_flags(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="PATH", help="the predictions; the same as --input")
    _config_flags(parser)
    parser.add_argument("--check", action="store_true", help="validate configuration and schema, then stop")

    add = parser.add_argument_group("input").add_argument
    add("--input", dest="input.path", metavar="PATH", help="file or folder of predictions")
    add("--table", dest="input.table", metavar="NAME", help="catalog table of predictions")
    add("--format", dest="input.format", metavar="NAME", help="any Spark source; default: from the path")
    add("--where", dest="input.where", metavar="SQL", help="keep only the rows that meet this condition")
    add(
        "--option",
        dest="input.options",
        action="append",
        type=_key_and_value,
        metavar="KEY=VALUE",
        help="an option for Spark's reader; may be repeated",
    )
    add("--labels", dest="labels.path", metavar="PATH", help="file or folder with the labels, if apart")
    add(
        "--keys",
        dest="labels.keys",
        action="extend",
        nargs="+",
        metavar="COLUMN",
        help="join --labels on these",
    )
    add("--reference", dest="reference.path", metavar="PATH", help="labelled predictions to compare with")

    add = parser.add_argument_group("what to evaluate").add_argument
    for option in fields(Options):
        if option.metadata["flag"] is not None:
            keywords = {"metavar": option.name.upper(), "help": option.metadata["help"].replace("%", "%%")}
            keywords |= option.metadata["flag"]
            flag = keywords.pop("name", "--" + option.name.replace("_", "-"))
            add(flag, dest=f"evaluate.{option.name}", **keywords)
    add(
        "--cross",
        dest="evaluate.slices",
        action="append",
        nargs="+",
        metavar="COLUMN",
        help="slice by these columns together; may be repeated",
    )

    add = parser.add_argument_group("dates (YYYY-MM-DD; default: every date)").add_argument
    add("--date", metavar="DAY", help="evaluate this day")
    add("--from", metavar="DAY", help="evaluate from this day on")
    add("--to", metavar="DAY", help="evaluate up to and including this day")
    add("--as-of", metavar="DAY", help="catch up: evaluate what is due on this day and not yet done")
    add("--stamp", metavar="DAY", help="the date of input that has no date column; default: today in UTC")

    _output_flags(parser).add_argument("--no-output", action="store_true", help="only print; store nothing")


def _demo_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("out/demo"),
        metavar="FOLDER",
        help="local folder for the data, the tables and the report; default: out/demo",
    )
    _json_flag(parser)


def _report_flags(parser: ArgumentParser) -> None:
    _config_flags(parser)
    add = parser.add_argument_group("what to show (default: all rows, on the newest date)").add_argument
    add("--date", metavar="DAY", help="show this day, with the history that leads up to it")
    add("--from", metavar="DAY", help="leave out earlier days")
    add("--to", metavar="DAY", help="leave out later days")
    add(
        "--slice",
        action="extend",
        nargs="+",
        metavar="COLUMN=VALUE",
        help="show this slice; several make a cross, and a bare COLUMN is its rows with no value",
    )
    _output_flags(parser)


def _config_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", metavar="FILE", help="TOML configuration, as a path or URL; flags override it"
    )
    parser.add_argument("--name", help="the evaluation's name; default: from the file, else from the input")


def _output_flags(parser: ArgumentParser) -> Any:
    """Returns the group of the flags that name a place, of which only one may be given."""
    group = parser.add_argument_group("results")
    place = group.add_mutually_exclusive_group()
    place.add_argument("--output", dest="output.path", metavar="PATH", help="folder of the tables")
    place.add_argument("--database", dest="output.database", metavar="NAME", help="database of the tables")
    group.add_argument(
        "--output-location", dest="output.location", metavar="PATH", help="folder of the database's tables"
    )
    group.add_argument(
        "--output-format", dest="output.format", metavar="NAME", help="parquet, delta or iceberg"
    )
    group.add_argument("--html", type=Path, metavar="FILE", help="write the report, one offline page")
    _json_flag(group)
    return place


def _json_flag(parser: Any) -> None:
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the summary for a scheduler")


def _key_and_value(word: str) -> tuple[str, str]:
    key, equals, value = word.partition("=")
    if not key or not equals:
        raise ArgumentTypeError("write it as KEY=VALUE")
    return key, value
