import json

import pytest
from sklearn.metrics import confusion_matrix

from spark_eval.tables import STORED_TABLES
from tests.jvm import QUICK_JVM
from tests.submit.churn import DAYS, assert_stored_aucs, churn_rows, lay_out_daily_job, stored
from tests.submit.machine import bare_machine, lay_out_release, run

SUBMIT = (
    "spark-submit --master 'local[2]' --conf spark.ui.enabled=false"
    f" --driver-java-options '{QUICK_JVM}' --py-files dist/spark_eval.zip jobs/evaluate.py"
)


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return bare_machine(tmp_path_factory.mktemp("python"))


@pytest.fixture
def folder(tmp_path):
    lay_out_release(tmp_path)
    return tmp_path


@pytest.mark.parametrize("module", ["spark_eval", "rich", "scipy", "jinja2"])
def test_the_machine_has_nothing_of_ours(machine, tmp_path, module):
    assert f"No module named '{module}'" in run(f"python -c 'import {module}'", tmp_path, machine, status=1)


def test_the_zip_brings_the_dependencies_of_its_dependencies(machine, folder):
    script = "python -c 'import rich.markdown, rich.syntax; print(rich.__file__)'"
    assert "spark_eval.zip" in run(script, folder, machine | {"PYTHONPATH": "dist/spark_eval.zip"})


def test_a_submitted_job_writes_every_table_and_reports_a_failed_check(machine, folder):
    rows = churn_rows()
    lay_out_daily_job(folder, rows, min_auc=0.99)

    arguments = "--config conf/churn_daily.toml --date 2027-01-01 --json summary.json"
    printed = run(f"{SUBMIT} {arguments}", folder, machine, status=3)

    assert "Traceback" not in printed
    assert json.loads((folder / "summary.json").read_text())
    assert_stored_aucs(folder, rows, DAYS[:1])
    for table, schema in STORED_TABLES.items():
        assert set(stored(folder, table).columns) == set(schema)
    day = rows[rows.score_date == DAYS[0]]
    counts = stored(folder, "threshold_counts").query("slice_key == '*' and threshold == 0.5")
    assert counts[["tn", "fp", "fn", "tp"]].to_numpy().tolist() == [
        confusion_matrix(day.churned, day.p_churn >= 0.5).ravel().tolist()
    ]
    runs = stored(folder, "runs")
    assert runs[["status", "rows_evaluated"]].to_numpy().tolist() == [["checks_failed", len(day)]]


def test_a_refusal_reaches_the_scheduler_as_status_2(machine, folder):
    (folder / "job.toml").write_text('[evaluate]\nlable = "churned"\n')

    printed = run(f"{SUBMIT} --config job.toml", folder, machine, status=2)

    assert "Did you mean 'label'?" in printed
    assert "Traceback" not in printed
