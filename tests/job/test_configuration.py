"""The file, the flags and their mistakes. None of this needs Spark."""

import json
import shlex
import subprocess
import sys
from dataclasses import fields

import pytest

from spark_eval.errors import SparkEvalError
from spark_eval.job.arguments import flag_sections, parse_arguments, report_command
from spark_eval.job.cli import main
from spark_eval.job.config_file import build_config, read_toml
from spark_eval.lake.locations import Output
from spark_eval.options import Options
from tests.job.lake import daily_config, write_config

QUICK = ["--input", "preds.csv", "--label", "y", "--score", "s"]
EVENTS = {"path": "e", "keys": ["id"], "event_date": "on", "horizon_days": 30, "delay_days": 3}


def configured(*argv):
    arguments = parse_arguments(["run", *map(str, argv)])
    return build_config(read_toml(arguments.config), flag_sections(arguments), arguments.config)


def test_every_mistake_is_reported_at_once(without_spark, tmp_path):
    config = write_config(
        tmp_path / "bad.toml",
        name="7up",
        ouput={"path": "out"},
        input={"pth": "scores"},
        evaluate={"score": "s", "confidence": 95, "slice": ["region"]},
        schedule={"refresh_days": -1},
        checks=[{"metric": "roc_acu", "min": 0.7}, {"metric": "recall"}],
    )
    status, out, err = without_spark("run", "--config", config, "--date", "1 June", "--json", tmp_path)
    assert (status, out) == (2, "")
    for expected in (
        "11 problems",
        "`name` must be a letter",
        "Did you mean 'output'?",
        "Did you mean 'path'?",
        "Did you mean 'slices'?",
        "`confidence` in [evaluate] must be in (0, 1)",
        "`refresh_days`",
        "Did you mean 'roc_auc'?",
        "The check on recall tests nothing",
        "set `label`",
        "--date must be a day",
        "is a folder",
    ):
        assert expected in err


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"labels": EVENTS | {"delay_days": None}}, "needs `delay_days`"),
        ({"labels": EVENTS | {"horizon_days": None}}, "needs `horizon_days`"),
        ({"labels": EVENTS | {"horizon_days": 10**9}}, "at most 36500 days"),
        ({"labels": EVENTS | {"keys": None}}, "`keys` is required"),
        ({"labels": EVENTS | {"keys": []}}, "at least one column"),
        ({"labels": {"keys": "id"}}, "[labels]: Say what to read"),
        ({"labels": {"path": "l", "keys": "id", "keep_prior_events": True}}, "needs `event_date`"),
        ({"labels": "elsewhere"}, "must be a table"),
        ({"input": "preds.csv"}, "must be a table"),
        ({"output": {"path": "out", "format": "iceberg"}}, "set `database`"),
        ({"schedule": {"max_lag_days": 2}}, "needs a `date` column"),
        ({"checks": [{"metric": "f1", "min": 0.9, "max": 0.1}]}, "can never pass"),
        ({"checks": [{"metric": "partial_auc", "min": 0.6}]}, "needs `max_fpr`"),
        ({"checks": [{"metric": "prevalence", "max_drop": 0.1}]}, "neither direction is worse"),
        ({"checks": [{"metric": "f1", "min": 0, "slice_key": "regoin"}]}, "Did you mean 'region'?"),
        ({"checks": [{"metric": "f1", "min": 0, "model": "p_churm"}]}, "Did you mean 'p_churn'?"),
        ({"checks": [{"metric": "f1", "min": 0, "severity": "fatal"}]}, "one of error, warn"),
        ({"checks": [{"min": 0}]}, "`metric` is required"),
    ],
)
def test_a_mistake_in_the_file_names_its_fix(sections, message):
    good = {"input": {"path": "p"}, "evaluate": {"label": "y", "score": "p_churn", "slices": ["region"]}}
    with pytest.raises(SparkEvalError) as refusal:
        build_config(good | sections, {})
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--date", "2026-06-01"], "--stamp names its date"),
        (["--as-of", "2026-06-01"], "--stamp names its date"),
        (["--date-column", "d", "--stamp", "2026-06-01"], "use --date"),
        (["--date-column", "d", "--date", "2026-06-01", "--as-of", "2026-07-01"], "cannot go together"),
        (["--date-column", "d", "--from", "2026-06-02", "--to", "2026-06-01"], "is after --to"),
        (["--date-column", "d", "--to", "2026-02-30"], "must be a day"),
        (["--treshold", "0.3"], "Did you mean '--thresholds'?"),
        (["--thresholds", "high"], "must be a number or one of best_f1"),
        (["--option", "header"], "KEY=VALUE"),
        (["--table", "ml.scores"], "not both"),
        (["--output-format", "delta"], "needs either `path` or `database`"),
        (["--html", "s3a://bucket/report.html"], "cannot take a URL"),
        (["--config", "absent.toml"], "Cannot read the configuration file"),
        (["--config", __file__], "is not valid TOML"),
    ],
)
def test_a_mistake_in_the_flags_names_its_fix(without_spark, flags, message):
    status, _, err = without_spark("run", *QUICK, *flags)
    assert status == 2
    assert message in err


def test_a_bad_configuration_is_refused_before_pyspark_is_imported(tmp_path):
    config = daily_config(tmp_path, checks=[{"metric": "acuracy", "min": 0.5}])
    script = (
        "import sys; from spark_eval.job.cli import run_command; "
        "print(run_command(sys.argv[1:]), 'pyspark' in sys.modules)"
    )
    command = [sys.executable, "-c", script, "run", "--config", config]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "2 False\n"


def test_main_returns_on_success_and_exits_otherwise(capsys):
    assert main(["--version"]) is None
    assert capsys.readouterr().out.startswith("spark-eval ")
    with pytest.raises(SystemExit, match="2"):
        main([])


def test_every_simple_option_has_a_flag():
    options = configured(
        *(
            "--input",
            "p",
            "--label",
            "y",
            "--score",
            "a",
            "b",
            "--date-column",
            "d",
            "--positive-label",
            "-1",
        ),
        *("--thresholds", "0.2", "--thresholds", "0.4", "--slices", "region", "--cross", "region", "plan"),
        *("--max-roc-points", "0"),
    ).evaluate
    assert options == Options(
        label="y",
        score=("a", "b"),
        date="d",
        positive_label="-1",
        thresholds=(0.2, 0.4),
        slices=(("region",), ("region", "plan")),
        max_roc_points=0,
    )
    flagless = {field.name for field in fields(Options) if field.metadata["flag"] is None}
    assert flagless == {"class_scores", "value", "value_matrix", "treatment", "empc"}


def test_a_flag_replaces_its_key_and_that_keys_alternative(tmp_path):
    source = {"table": "ml.scores", "where": "ok", "options": {"a": 1, "b": True}}
    file = daily_config(tmp_path, input=source, output={"database": "ml", "format": "delta"})
    config = configured("--config", file, "--input", "p", "--option", "a=x=y", "--output", "o")
    assert (config.input.path, config.input.table, config.input.where) == ("p", None, "ok")
    assert config.input.options == {"a": "x=y", "b": "true"}
    assert vars(config.output) == {"path": "o", "database": None, "location": None, "format": "delta"}


@pytest.mark.parametrize(
    "experiment",
    [["--input", "sample.csv"], ["--where", "region = 'N'"], ["--score", "p_new"], ["--slices", "plan"]],
)
def test_an_experiment_cannot_replace_the_files_results(tmp_path, experiment):
    flags = ["--config", daily_config(tmp_path), *experiment]
    for same_output in ([], ["--output", f"{tmp_path}/./out/"], ["--output-format", "delta"]):
        with pytest.raises(SparkEvalError, match="Add --name"):
            configured(*flags, *same_output)
    assert configured(*flags, "--name", "trial").name == "trial"
    assert configured(*flags, "--output", tmp_path / "elsewhere").name == "churn"
    assert configured(*flags, "--no-output").output is None


@pytest.mark.parametrize(
    "output",
    [{"path": "my lake/it's"}, {"database": "ml.eval", "location": "/lake/eval tables", "format": "delta"}],
)
def test_the_command_on_a_page_names_the_whole_output(output):
    arguments = parse_arguments(shlex.split(report_command(Output(**output), "churn"))[1:])
    assert (arguments.command, flag_sections(arguments)) == ("report", {"output": output, "name": "churn"})


@pytest.mark.parametrize("key", ["path", "location"])
def test_the_command_on_a_page_holds_no_secret(key):
    assert "s3a://me:***@bucket/eval" in report_command(Output(**{key: "s3a://me:hunter2@bucket/eval"}), "a")


def test_flags_that_repeat_or_complete_the_file_are_no_experiment(tmp_path):
    assert configured("--config", daily_config(tmp_path), "--score", "p_churn").name == "churn"
    assert configured("--config", daily_config(tmp_path, input=None), "--input", "today.csv").name == "churn"


@pytest.mark.parametrize("flag", [["--currency", "€"], ["--max-slice-values", 20_000], ["--max-classes", 5]])
def test_a_flag_that_changes_no_figure_is_no_experiment(tmp_path, flag):
    assert configured("--config", daily_config(tmp_path), *flag).name == "churn"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (["--input", "data/preds.csv.gz"], "preds"),
        (["--input", "data/preds.csv.deflate"], "preds"),
        (["--input", "lake/churn_scores/"], "churn_scores"),
        (["--input", "exports/*.csv"], "exports"),
        (["--input", "my preds.v2.csv"], "my_preds_v2"),
        (["--input", "2026-06-01.csv"], "evaluation_2026-06-01"),
        (["--input", "s3a://me:hunter2@bucket?token=a/b"], "bucket"),
        (["--input", "."], "evaluation"),
        (["--table", "ml.churn_scores"], "churn_scores"),
    ],
)
def test_the_name_defaults_to_the_inputs(source, name):
    assert configured(*source, "--label", "y", "--score", "s").name == name


def test_inputs_named_in_another_script_get_different_names():
    names = {configured(*QUICK, "--input", path).name for path in ("解約.csv", "予測.csv")}
    assert len(names) == 2


def test_labels_supply_the_id_and_events_the_label():
    options = build_config(
        {"input": {"path": "p"}, "evaluate": {"score": "s"}, "labels": EVENTS}, {}
    ).evaluate
    assert options.id == ("id",)
    assert options.label


def test_the_recorded_configuration_loads_again_and_has_no_secrets():
    sections = {
        "input": {"format": "jdbc", "options": {"url": "jdbc:x://db/a?password=first-secret", "user": "me"}},
        "evaluate": {"score": "s", "label": "y", "value": {"fp": -10}, "slices": [["a", "b"]]},
        "labels": EVENTS | {"options": {"token": "second-secret"}},
        "output": {"path": "s3a://key:third-secret@bucket/out"},
        "checks": [{"metric": "f1", "min": 0.5}],
    }
    config = build_config(sections, {})
    recorded = config.to_json()
    assert "-secret" not in recorded
    again = build_config(json.loads(recorded), {})
    assert (again.evaluate, again.checks) == (config.evaluate, config.checks)
    assert again.input.options["user"] == "me"
