"""The manual's examples run, and its reference tables match the code."""

import re
import shlex
from pathlib import Path

import pytest

from spark_eval.job.cli import run_command
from spark_eval.job.demo_data import BREAK_DAY
from spark_eval.metrics.catalog import METRICS
from spark_eval.metrics.drift import DRIFT
from spark_eval.tables import STORED_SCHEMAS

ROOT = Path(__file__).parents[2]
METRIC_TABLE = re.compile(r"^\| Metric \| Meaning .*?\n\n", re.M | re.S)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def metric_table():
    rows = [
        f"| `{name}` | {m.description} | {m.formula} | {m.range} | {m.better or ''} | {m.undefined} |\n"
        for name, m in METRICS.items()
    ]
    return (
        "| Metric | Meaning | Formula | Range | Better | Undefined when |\n"
        + "|---" * 6
        + "|\n"
        + "".join(rows)
        + "\n"
    )


@pytest.fixture(scope="module")
def demo(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    assert run_command(["demo", "--output", str(folder / "out/demo")]) == 0
    return folder


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/migrating.md",
        "docs/decisions.md",
        "docs/monitoring.md",
        "docs/periods.md",
    ],
)
def test_python_examples(spark, demo, monkeypatch, capsys, page):
    monkeypatch.chdir(demo)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{demo}/mlflow.db")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    examples = blocks(page, "python")
    assert examples
    exec(
        "\n".join(examples).replace('spark.read.parquet("', f'spark.read.parquet("{demo}/'), {"spark": spark}
    )
    printed = capsys.readouterr().out
    for shown in blocks(page, "text"):
        assert shown in printed


def test_readme_commands(spark, demo):
    lines = [
        line.split("#")[0]
        for block in blocks("README.md", "sh")
        for line in block.replace("\\\n", "").splitlines()
    ]
    commands = [
        line.replace(" out/", f" {demo}/out/").split()[1:]
        for line in lines
        if line.startswith("spark-eval run")
    ]
    assert commands
    assert [run_command(command) for command in commands] == [0] * len(commands)


def test_getting_started(spark, demo, capsys):
    page = (ROOT / "docs/getting-started.md").read_text().replace("\\\n", "")
    # The shared JVM has its own working directory.
    page = re.sub(r'(?<=[ "])(?=out/|churn\.toml)', f"{demo}/", page)
    statuses, printed = [], ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if language == "toml":
            with (demo / "churn.toml").open("a") as file:
                file.write(block)
        elif language == "sh":
            statuses.append(run_command(shlex.split(block)[1:]))
            printed = capsys.readouterr().out
        else:
            assert block in printed
    assert statuses == [0, 0, 0, 3]


def test_sql_recipes(spark, demo):
    for name in STORED_SCHEMAS:
        spark.read.parquet(f"{demo}/out/demo/tables/{name}").createOrReplaceTempView(name)
    daily, weakest, month, better, record = (
        spark.sql(query).collect() for query in blocks("docs/tables.md", "sql")
    )
    for name in STORED_SCHEMAS:
        spark.catalog.dropTempView(name)
    assert (len(daily), weakest[0].slice_value, len(month), month[0].recall) == (60, "under 6 months", 101, 1)
    assert {row.model for row in better} == {"p_churn_v2"}
    assert [row.eval_date.day for row in record] == [25, 26, 27, 28, 29, 30]


def test_in_the_demo_drift_finds_the_break_on_its_first_day(spark, demo):
    verdicts = spark.read.parquet(f"{demo}/out/demo/tables/checks").where(
        "metric = 'psi' AND status != 'passed'"
    )
    assert verdicts.selectExpr("min(eval_date)", "count(*)").first() == (BREAK_DAY, 3)


def test_the_metric_table_is_the_catalog():
    assert METRIC_TABLE.search((ROOT / "docs/metrics.md").read_text())[0] == metric_table()


def test_every_column_is_documented():
    page = (ROOT / "docs/tables.md").read_text()
    shared = {"evaluation", "eval_date", "run_id", "model", "slice_key", "slice_value"}
    for name, schema in STORED_SCHEMAS.items():
        own = re.search(rf"^\| `{name}` \|.*\|(.*)\|$", page, re.M)[1]
        named = re.findall(r"`(\w+)`", own)
        if own.startswith(" Those of"):
            assert schema == STORED_SCHEMAS[named[0]]
        else:
            assert named == [column for column in schema if column not in shared]


def test_every_metric_of_drift_is_documented():
    page = (ROOT / "docs/monitoring.md").read_text().partition("## Drift")[2].partition("## Estimates")[0]
    assert re.findall(r"^\| `(\w+)`", page, re.M)[1:] == list(DRIFT)


def test_the_readme_lists_every_page():
    index = (ROOT / "README.md").read_text().partition("## Manual")[2]
    assert set(re.findall(r"\(docs/(.*?)\)", index)) == {page.name for page in ROOT.glob("docs/*.md")}


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], (
                    page.name,
                    anchor,
                )


if __name__ == "__main__":
    path = ROOT / "docs/metrics.md"
    path.write_text(METRIC_TABLE.sub(lambda _: metric_table(), path.read_text()))
