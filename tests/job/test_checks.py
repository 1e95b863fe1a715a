"""Quality gates: the rules on made-up metrics, then whole runs."""

import json

import pyarrow as pa
import pytest

from spark_eval.frames import local_frame
from spark_eval.job.config_file import build_config
from spark_eval.monitoring.checks import run_checks
from spark_eval.tables import RESULT_TABLES, arrow_schema
from tests.job.lake import by_date, daily_config, june, metric_by_date, ranked, stored, write_day


def figure(metric, value, day=9, **columns):
    whole = {"model": "a", "slice_key": "*", "slice_value": "*", "class_label": "1"}
    return whole | {"eval_date": june(day), "metric": metric, "value": value} | columns


@pytest.fixture
def judge(spark):
    def frame(rows):
        schema = RESULT_TABLES["metrics"]
        return local_frame(spark, pa.Table.from_pylist(rows, arrow_schema(schema)), schema)

    def outcomes(check, figures, *columns, history=(), evaluate=None):
        options = {"label": "y", "slices": ["region"]} | (evaluate or {"score": ["a", "b"]})
        config = build_config({"input": {"path": "p"}, "evaluate": options, "checks": [check]}, {})
        metrics = [frame(history), frame([figure("rows", 100), *figures])]
        found = run_checks(config.checks, config.evaluate, metrics, [june(9)], {june(9): "a"})
        return [tuple(row[column] for column in columns) if columns else row["status"] for row in found]

    return outcomes


@pytest.mark.parametrize(
    ("rules", "value", "statuses"),
    [
        ({"min": 0.75}, 0.75, ["passed"]),
        ({"min": 0.8}, 0.7 + 0.1, ["passed"]),
        ({"min": 0.75}, 0.74999999, ["failed"]),
        ({"min": 0.75, "severity": "warn"}, 0.7, ["warned"]),
        ({"min": 0.5, "max": 0.9}, 0.95, ["passed", "failed"]),
        ({"min": 0.5, "max": 0.9}, None, ["failed", "failed"]),
        ({"max_drop": 0.1}, 0.5, ["skipped"]),
        ({"max_drop": 0.1}, None, ["failed"]),
        ({"min": 0.75, "min_rows": 100}, 0.7, ["failed"]),
        ({"min": 0.75, "min_rows": 101}, None, ["skipped"]),
    ],
)
def test_the_rules(judge, rules, value, statuses):
    assert judge({"metric": "roc_auc", **rules}, [figure("roc_auc", value)]) == statuses


@pytest.mark.parametrize(
    "missing",
    [
        {"metric": "log_loss"},
        {"threshold": 0.3},
        {"class_label": "gold"},
        {"average": "macro"},
        {"model": "b"},
        {"slice_key": "region", "slice_value": "Atlantis"},
    ],
)
def test_a_figure_that_is_missing_does_not_pass(judge, missing):
    check = {"metric": "recall", "min": 0} | missing
    assert judge(check, [figure("recall", 1, threshold=0.5)], "value", "status") == [(None, "failed")]


def test_each_slice_is_judged_on_its_own(judge):
    figures = [
        figure(metric, value, slice_key="region", slice_value=region)
        for region, rows, auc in [("N", 50, 0.9), (None, 45, 0.6), ("tiny", 5, 0.1)]
        for metric, value in [("rows", rows), ("roc_auc", auc)]
    ]
    check = {"metric": "roc_auc", "slice_key": "region", "min": 0.7, "min_rows": 10}
    assert judge(check, figures, "slice_value", "status") == [
        ("N", "passed"),
        (None, "failed"),
        ("tiny", "skipped"),
    ]


def test_the_champion_is_tested_unless_told_otherwise(judge):
    figures = [figure("f1", 0.9), figure("rows", 100, model="b"), figure("f1", 0.1, model="b")]
    check = {"metric": "f1", "min": 0.5}
    assert judge(check, figures) == ["passed"]
    assert judge(check | {"model": "b"}, figures) == ["failed"]
    assert judge(check | {"model": "*"}, figures) == ["passed", "failed"]
    assert judge(check, figures, evaluate={"score": "s", "model": "version"}) == ["passed", "failed"]


def test_classes_averages_and_thresholds_are_all_tested_unless_narrowed(judge):
    figures = [
        figure("f1", 0.1, class_label="Gold"),
        figure("f1", 0.2, class_label="Gold", threshold=0.3),
        figure("f1", 0.3, class_label="2"),
        figure("f1", 0.4, class_label=None, average="macro"),
    ]

    def tested(**narrowed):
        return [value for (value,) in judge({"metric": "f1", "min": 0, **narrowed}, figures, "value")]

    assert tested() == [0.1, 0.2, 0.3, 0.4]
    assert tested(class_label="gold") == [0.1, 0.2]
    assert tested(class_label=2.0) == [0.3]
    assert tested(threshold=0.3) == [0.2]
    assert tested(average="macro") == [0.4]


@pytest.mark.parametrize(
    ("metric", "value", "baseline", "status"),
    [
        ("roc_auc", 0.55, 0.7, "failed"),
        ("roc_auc", 0.6, 0.7, "passed"),
        ("brier", 0.65, 0.575, "passed"),
        ("brier", 0.7, 0.575, "failed"),
    ],
)
def test_a_drop_is_in_the_bad_direction_against_the_previous_dates(judge, metric, value, baseline, status):
    # The windows' means are 0.575 and 0.7. The 9th is being replaced, and the 10th comes later.
    past = {1: 0.55, 2: 0.6, 5: None, 8: 0.8, 9: 0.0, 10: 0.0}
    history = [figure(metric, old, day) for day, old in past.items()]
    check = {"metric": metric, "max_drop": 0.1, "window": 3}
    found = judge(check, [figure(metric, value)], "baseline", "status", history=history)
    assert found == [(pytest.approx(baseline), status)]


def test_an_optimum_has_a_history_although_its_threshold_moves(judge):
    history = [figure("best_f1", 0.9, 8, threshold=0.41)]
    check = {"metric": "best_f1", "max_drop": 0.1}
    assert judge(check, [figure("best_f1", 0.5, threshold=0.37)], history=history) == ["failed"]


def test_max_drop_gives_the_same_in_a_backfill_as_day_by_day(cli, tmp_path):
    for day, auc in {1: 1, 2: 0.75, 4: 1, 5: 0.5}.items():
        write_day(tmp_path / "scores", june(day), **ranked(auc))
    config = daily_config(tmp_path, checks=[{"metric": "roc_auc", "max_drop": 0.3, "window": 2}])
    assert cli("run", "--config", config, "--name", "backfill").status == 3
    steps = [["--to", june(2)], ["--date", june(4)], ["--date", june(5)]]
    assert [cli("run", "--config", config, "--name", "daily", *step).status for step in steps] == [0, 0, 3]
    for name in ("backfill", "daily"):
        rows = [row for row in stored(tmp_path / "out", "checks") if row["evaluation"] == name]
        assert [(row["baseline"], row["status"]) for row in rows] == [
            (None, "skipped"),
            (1, "passed"),
            (0.875, "passed"),
            (0.875, "failed"),
        ]


def test_a_failed_gate_writes_everything_and_stays_red_on_a_retry(cli, tmp_path):
    regions = {"region": ["N", "N", "S", "S"]}
    write_day(tmp_path / "scores", june(1), **ranked(0.5), **regions)
    check = {"metric": "roc_auc", "slice_key": "region", "min": 0.7}
    out, config = tmp_path / "out", daily_config(tmp_path, {"slices": ["region"]}, checks=[check])
    for _ in range(2):
        status, _, err = cli("run", "--config", config, "--as-of", june(2), "--json", tmp_path / "told.json")
        assert status == 3
        assert "failed on 2026-06-01: roc_auc is 0 for 'region' = 'N'" in err
        assert "against min = 0.7" in err
        assert json.loads((tmp_path / "told.json").read_text())["status"] == "failed"
    assert metric_by_date(out, "roc_auc") == {june(1): 0.5}
    columns = ("check", "model", "slice_value", "rule", "limit", "value", "status")
    assert {tuple(row[column] for column in columns) for row in stored(out, "checks")} == {
        ("roc_auc", "p_churn", "N", "min", 0.7, 0, "failed"),
        ("roc_auc", "p_churn", "S", "min", 0.7, 1, "passed"),
    }

    write_day(tmp_path / "scores", june(2), **ranked(0.75), **regions)
    assert cli("run", "--config", config, "--as-of", june(3)).status == 0
    assert by_date(out, "runs", "status") == {june(1): "checks_failed", june(2): "ok"}


def test_a_failure_in_the_middle_of_a_catch_up_is_remembered_until_the_next(cli, tmp_path):
    for day, auc in {1: 0.5, 2: 1, 3: 1}.items():
        write_day(tmp_path / "scores", june(day), **ranked(auc))
    config = daily_config(tmp_path, checks=[{"metric": "roc_auc", "min": 0.7}])
    runs = [cli("run", "--config", config, "--as-of", june(day)) for day in (3, 3, 4)]
    assert [ran.status for ran in runs] == [3, 3, 0]
    assert "2026-06-01 still fails its checks" in runs[1].err
    write_day(tmp_path / "scores", june(1), **ranked(0.25))
    assert cli("run", "--config", config, "--as-of", june(4)).status == 0
    assert metric_by_date(tmp_path / "out", "roc_auc")[june(1)] == 0.25


def test_a_renamed_score_fails_until_the_new_normal_is_accepted(cli, tmp_path):
    scores, out, check = tmp_path / "scores", tmp_path / "out", {"metric": "roc_auc", "max_drop": 0.05}
    # The new model has scored the past too, which must not replace the old one's record.
    for day in (1, 2):
        write_day(scores, june(day), **ranked(1), p_new=[0.1, 0.6, 0.4, 0.9])
    assert cli("run", "--config", daily_config(tmp_path, checks=[check]), "--as-of", june(2)).status == 0
    write_day(scores, june(1), **ranked(1), p_new=[0.2, 0.6, 0.4, 0.9])

    def catch_up(**settings):
        config = daily_config(tmp_path, {"score": "p_new"}, checks=[check | settings])
        return cli("run", "--config", config, "--as-of", june(3))

    ran = catch_up()
    assert ran.status == 3
    assert "roc_auc is 0.75 for the whole table (model 'p_new'" in ran.err
    assert "Kept what is stored for 2026-06-01" in ran.err
    run_ids = by_date(out, "runs", "run_id")
    assert catch_up(baseline_from=june(2)).status == 0
    assert by_date(out, "runs", "status") == {june(1): "ok", june(2): "ok"}
    assert by_date(out, "checks", "run_id") == by_date(out, "runs", "run_id") == run_ids
