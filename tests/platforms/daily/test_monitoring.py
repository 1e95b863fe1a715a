"""The daily job with a reference: morning by morning, and as its past changes."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

from tests.core.helpers import close
from tests.job.conftest import cli, without_spark  # noqa: F401
from tests.job.lake import by_date, daily_config, june, stored, write_day, write_rows
from tests.monitoring import oracle
from tests.platforms.daily.firm import Firm, assert_same_tables

PSI = {"metric": "psi", "max": 0.25}


@pytest.fixture
def morning(cli, tmp_path):  # noqa: F811
    def run(day, status=0, *flags):
        """The JSON, with what was said under "err"."""
        told = tmp_path / "told.json"
        done = cli("run", "--config", tmp_path / "churn.toml", "--as-of", june(day), "--json", told, *flags)
        assert done.status == status, done.err
        return json.loads(told.read_text()) | {"err": done.err}

    return run


def days_of(told, key):
    return [int(day[-2:]) for day in told[key]]


def values(output, table, metric, column="value"):
    rows = [row for row in stored(output, table) if (row["metric"], row["slice_key"]) == (metric, "*")]
    return {row["eval_date"].day: row[column] for row in rows}


def used(output, model="p_churn"):
    """By day: the last day of its reference, and whether that had labels."""
    found = {
        day.day: json.loads(own).get(model)
        for day, own in by_date(output, "monitor_runs", "reference").items()
    }
    return {day: (int(own["last_date"][-2:]), own["has_labels"]) for day, own in found.items() if own}


def test_a_break_fails_the_next_morning_and_healed_mornings_equal_a_backfill(morning, tmp_path):
    firm, out = Firm(tmp_path, 3, range(1, 11), seed=3), tmp_path / "out"
    firm.scores[10] = firm.scores[10].assign(p_churn=lambda rows: rows.p_churn / 2)
    labels = {"path": tmp_path / "churn_events", "keys": ["customer_id"], "event_date": "churned_on"}
    daily_config(
        tmp_path,
        {"slices": ["region"], "thresholds": ["best_profit"], "value": {"tp": 30, "fp": -10}},
        input={"path": tmp_path / "churn_scores"},
        labels=labels | {"horizon_days": 3, "delay_days": 1},
        reference={},
        checks=[
            PSI,
            {"metric": "recall", "min": 0.1},
            {"metric": "recall", "table": "estimates", "max_drop": 0.9},
        ],
    )

    def land(last):
        """What there is on the morning after."""
        firm.land_events(firm.events[firm.events.day < last])

    for day in firm.scores:
        firm.land_scores(day, firm.scored(day) if day == 1 else None)
    land(3)
    first = morning(4)
    assert (days_of(first, "monitored_dates"), first["dates"], first["eval_date"]) == ([1, 2, 3], [], None)
    assert first["monitored"]["checks"]["counts"] == {"passed": 1, "skipped": 1}
    land(9)
    assert days_of(morning(10), "dates") == [1, 2, 3, 4, 5]
    land(10)
    broken = morning(11, 3)
    assert (days_of(broken, "monitored_dates"), days_of(broken, "dates")) == ([10], [6])
    assert (broken["status"], broken["monitored"]["eval_date"], broken["eval_date"]) == (
        "failed",
        "2026-06-10",
        "2026-06-06",
    )
    assert broken["findings"][0].startswith(
        "The scores of 2026-06-10 are far from the reference of 2026-06-05"
    )
    retry = morning(11, 3)
    assert (retry["monitored_dates"], "Reading" in retry["err"], "psi is" in retry["err"]) == (
        [],
        False,
        True,
    )

    # The first day is the reference of those before any labels, and of the sixth.
    firm.land_scores(1)
    healed = morning(11, 3)
    assert (days_of(healed, "monitored_dates"), days_of(healed, "dates")) == ([1, 2, 3, 4, 5, 6], [1, 6])
    assert healed["monitored"]["eval_date"] == "2026-06-10"
    morning(11, 3, "--output", tmp_path / "clean")
    assert_same_tables(out, tmp_path / "clean")
    assert used(out) == dict.fromkeys(range(1, 6), (1, False)) | {
        day: (day - 5, True) for day in range(6, 11)
    }

    def rows_of(day, gone_by):
        rows = firm.scores[day].assign(left=lambda rows: firm.leaves_on[rows.customer_id])
        return rows[rows.left > gone_by].assign(y=lambda rows: rows.left <= day + 3)

    # An event of the scoring date itself has not arrived by the next morning.
    then, now, labelled, observed = rows_of(1, 0), rows_of(6, 5), rows_of(1, 1), rows_of(6, 6)
    learned = oracle.best_profit(labelled.p_churn, labelled.y, 30, -10)
    assert values(out, "drift", "psi")[6] == close(oracle.drift(then, now, "p_churn", {})["psi", None][0])
    chance = oracle.chances(labelled, now, "p_churn", labelled.y)
    expected = oracle.estimates(now.p_churn, chance, np.ones(len(now)), {learned: now.p_churn >= learned})
    assert values(out, "estimates", "recall")[6] == close(expected["recall", learned])
    assert values(out, "metrics", "recall", "threshold") == {6: learned}
    assert values(out, "metrics", "recall")[6] == close(recall_score(observed.y, observed.p_churn >= learned))
    sixth = [(row["table"], row["status"]) for row in stored(out, "checks") if row["eval_date"] == june(6)]
    assert sorted(sixth) == [("drift", "passed"), ("estimates", "skipped"), ("metrics", "passed")]

    # With its reference purged, a date that changes keeps its estimate.
    shutil.rmtree(tmp_path / f"churn_scores/score_date={june(1)}")
    firm.land_half(6)
    kept = morning(11, 3)
    assert "Kept what is stored for 2026-06-06: the input no longer has the reference" in kept["err"]
    assert values(out, "estimates", "recall")[6] == close(expected["recall", learned])
    assert values(out, "metrics", "recall", "threshold") == {6: learned}


def scores(seed, **more):
    random = np.random.default_rng(seed)
    risk = random.random(400)
    return {"p_churn": risk, "churned": (random.random(400) < risk).astype(float), **more}


def test_with_no_labels_at_all_and_a_model_that_is_replaced(morning, cli, tmp_path):  # noqa: F811
    daily_config(tmp_path, {"label": None, "model": "version"}, reference={}, checks=[PSI])
    (tmp_path / "churn.toml").write_text(
        (tmp_path / "churn.toml").read_text().replace('"label" = null, ', "")
    )
    for day, (version, scale) in enumerate([(1, 1), (1, 1), (2, 0.5), (2, 0.5), (2, 1)], 1):
        write_day(
            tmp_path / "scores", june(day), p_churn=scores(day)["p_churn"] * scale, version=[version] * 400
        )
    assert morning(5)["status"] == "passed"
    morning(6, 3)
    out = tmp_path / "out"
    assert (used(out, "1"), used(out, "2")) == (
        dict.fromkeys([1, 2], (1, False)),
        dict.fromkeys([3, 4, 5], (3, False)),
    )
    report = cli("report", "--output", out, "--html", tmp_path / "page.html")
    assert "are far from the reference of 2026-06-03" in report.out
    assert "are far from the reference of 2026-06-03" in (tmp_path / "page.html").read_text(encoding="utf-8")

    write_day(tmp_path / "scores", june(3), p_churn=scores(3)["p_churn"], version=[2] * 400)
    assert days_of(morning(6, 3), "monitored_dates") == [3, 4, 5]
    assert list(by_date(out, "monitor_runs", "status").values()) == ["ok"] * 3 + ["checks_failed", "ok"]


def test_labels_that_arrive_in_the_table_do_not_rewrite_an_estimate(morning, tmp_path):
    daily_config(tmp_path, reference={})

    def land(day, labelled):
        rows = scores(day)
        rows["churned"][labelled:] = np.nan
        write_day(tmp_path / "scores", june(day), **rows)

    for day, labelled in enumerate([400, 100, 0], 1):
        land(day, labelled)
    morning(4)
    before = stored(tmp_path / "out", "estimates")
    for day, labelled in enumerate([400, 400, 400, 0], 1):
        land(day, labelled)
    assert days_of(morning(5), "monitored_dates") == [4]
    assert used(tmp_path / "out") == {1: (1, False), 2: (1, True), 3: (1, True), 4: (3, True)}
    assert stored(tmp_path / "out", "estimates")[: len(before)] == before


def test_a_fixed_stretch_and_a_validation_file(morning, cli, tmp_path):  # noqa: F811
    daily_config(tmp_path, reference={"from": june(1), "to": june(2), "lag_days": 1})
    for day in range(1, 5):
        write_day(tmp_path / "scores", june(day), **scores(day))
    assert days_of(morning(5), "dates") == [1, 2, 3, 4]
    assert used(tmp_path / "out") == {3: (2, False), 4: (2, True)}
    then, now = pd.concat(pd.DataFrame(scores(day)) for day in (1, 2)), pd.DataFrame(scores(4))
    expected = oracle.chances(then, now, "p_churn", then.churned).mean()
    assert values(tmp_path / "out", "estimates", "prevalence") == {4: close(expected)}
    assert values(tmp_path / "out", "drift", "rows", "reference") == {3: 400, 4: 400}

    then.to_csv(tmp_path / "validation.csv", index=False)
    now.drop(columns="churned").to_csv(tmp_path / "today.csv")
    flags = ["--label", "churned", "--score", "p_churn", "--stamp", june(4), "--output", tmp_path / "files"]
    done = cli("run", "--input", tmp_path / "today.csv", "--reference", tmp_path / "validation.csv", *flags)
    assert done.status == 0, done.err
    assert values(tmp_path / "files", "estimates", "prevalence") == {4: close(expected)}

    daily_config(tmp_path)
    write_day(tmp_path / "scores", june(5), **scores(5))
    morning(6)
    assert "before its labels" not in cli("report", "--output", tmp_path / "out").out


def test_a_refused_date_is_no_reference_and_lost_labels_are_noticed(morning, cli, tmp_path):  # noqa: F811
    config = daily_config(tmp_path, {"id": "id"}, reference={})
    for day in (1, 2, 3):
        write_day(tmp_path / "scores", june(day), **scores(day, id=np.arange(400) // (2 if day == 2 else 1)))
    assert cli("run", "--config", config, "--date", june(3)).status == 0
    assert used(tmp_path / "out") == {3: (1, True)}

    daily_config(tmp_path, reference={"path": write_rows(tmp_path / "validation", **scores(0))})
    shutil.rmtree(tmp_path / "scores")
    write_day(tmp_path / "scores", june(4), p_churn=scores(4)["p_churn"])
    told = morning(5, 2)
    assert ("'churned' does not exist" in told["problems"][-1], days_of(told, "monitored_dates")) == (
        True,
        [4],
    )


def test_a_fault_of_the_labels_does_not_silence_the_alarm(morning, tmp_path):
    labels = {
        "path": tmp_path / "events",
        "keys": ["id"],
        "event_date": "on",
        "horizon_days": 1,
        "delay_days": 0,
    }
    daily_config(tmp_path, labels=labels, reference={}, checks=[PSI])
    write_rows(tmp_path / "events", id=pd.Series([], dtype=int), on=pd.Series([], dtype="datetime64[us]"))
    for day, scale in enumerate([1, 1, 1, 0.5], 1):
        write_day(tmp_path / "scores", june(day), id=range(400), p_churn=scores(day)["p_churn"] * scale)
    told = morning(5, 2)
    assert ("has no events" in told["problems"][0], told["status"]) == (True, "failed")
