"""The files in conf/, and the examples in the pages about the job."""

import re
import shlex
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
import tomli
from sklearn.metrics import roc_auc_score

from spark_eval.job.config import Config, Labels, ReferenceSection, Schedule
from spark_eval.job.config_file import build_config, read_toml
from spark_eval.lake.locations import Output
from spark_eval.monitoring.settings import Check
from spark_eval.options import Options
from tests.job.lake import ROOT, by_date, june, metric_by_date, stored, write_day, write_rows

PAGES = {
    name: (ROOT / "docs" / f"{name}.md").read_text()
    for name in ("configuration", "daily", "checks", "monitoring")
}
CUSTOMERS = 200


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def moved(text, folder):
    """The shared JVM has its own working directory, so the examples' relative paths are made absolute."""
    return re.sub(r"(?<=[ \"])(?=(lake|exports|out|conf)/|churn\.toml)", f"{folder}/", text)


def follow(page, cli, folder):
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *argv = shlex.split(moved(line, folder))
        finished = cli(*argv)
        assert (program, finished.status) == ("spark-eval", 0), f"{line}\n{finished.err}"


@pytest.fixture
def customers():
    random = np.random.default_rng(1)
    risk = random.random(CUSTOMERS)
    return pd.DataFrame(
        {
            "customer_id": np.arange(CUSTOMERS),
            "p_churn": risk,
            "churned": risk + random.normal(0, 0.1, CUSTOMERS) > 0.7,
            "region": random.choice(["N", "S"], CUSTOMERS),
            "plan": random.choice(["basic", "plus"], CUSTOMERS),
            "customer_value": random.uniform(100, 500, CUSTOMERS),
            "got_offer": False,
            "held_out": False,
        }
    )


@pytest.mark.parametrize("file", sorted((ROOT / "conf").glob("*.toml")), ids=lambda file: file.name)
def test_each_file_in_conf_loads(file):
    assert build_config(read_toml(file), {}, file).output


@pytest.mark.parametrize(
    "example", [own for page in ("daily", "checks", "monitoring") for own in blocks(page, "toml")]
)
def test_each_fragment_loads(example):
    rest = {
        "input": {"path": "p"},
        "evaluate": {"label": "y", "score": "s", "date": "d", "slices": ["region"]},
    }
    config = build_config(rest | tomli.loads(example), {})
    assert config.labels or config.checks


def test_every_key_and_flag_is_documented(without_spark):
    keys = [
        field.name.rstrip("_")
        for kind in (Options, Labels, ReferenceSection, Output, Schedule, Check)
        for field in fields(kind)
    ]
    helps = "".join(without_spark(command, "--help").out for command in ("run", "report", "demo"))
    text = "".join(PAGES.values())
    sections = [field.name for field in fields(Config) if field.metadata]
    assert [key for key in keys if not re.search(f"`{key}(`| = )", text)] == []
    assert [name for name in sections if not re.search(rf"`\[*{name}\]*`", text)] == []
    assert {flag for flag in re.findall(r"--[a-z-]+[a-z]", helps) if f"`{flag}" not in text} == {"--help"}


def test_the_configuration_page(cli, tmp_path, customers):
    (tmp_path / "exports").mkdir()
    customers.to_csv(tmp_path / "exports" / "preds.csv")
    (tmp_path / "churn.toml").write_text(moved(blocks("configuration", "toml")[0], tmp_path))
    follow("configuration", cli, tmp_path)
    assert {run["evaluation"] for run in stored(tmp_path / "lake/evaluation", "runs")} == {
        "churn",
        "churn_trial",
    }
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"summary.json", "report.html"}
    assert "Choose one with --name" in cli("report", "--output", tmp_path / "lake/evaluation").err


def test_the_daily_page(cli, tmp_path, customers):
    (tmp_path / "conf").mkdir()
    example = "conf/churn_daily.toml"
    (tmp_path / example).write_text(moved((ROOT / example).read_text(), tmp_path))
    for day in (1, 2, 3, 4, 5, 38):
        write_day(tmp_path / "lake/churn_scores", june(day), **customers.drop(columns="churned"))
    left = customers.customer_id[customers.churned]
    write_rows(tmp_path / "lake/churn_events", customer_id=left, churned_on=[june(30)] * len(left))
    follow("daily", cli, tmp_path)

    out = tmp_path / "lake/evaluation"
    auc = pytest.approx(roc_auc_score(customers.churned, customers.p_churn), abs=1e-9)
    assert metric_by_date(out, "roc_auc") == {june(day): auc for day in (1, 2, 3, 4)}
    assert set(by_date(out, "runs", "rows_read").values()) == {len(customers)}
