"""Under --as-of, a stored date follows its scores and labels, and is never made worse."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.job.lake import by_date, daily_config, june, metric_by_date, ranked, stored, write_day, write_rows

SCORES = {"customer_id": [1, 2, 3, 4], "p_churn": [0.9, 0.8, 0.7, 0.1]}


@pytest.fixture
def catch_up(cli, tmp_path):
    """Returns the status, the days of June that were evaluated, and what was said."""

    def run(config, day):
        told = tmp_path / "told.json"
        told.write_text('{"dates": []}')
        status, _, err = cli("run", "--config", config, "--as-of", june(day), "--json", told)
        return status, [int(day[-2:]) for day in json.loads(told.read_text())["dates"]], err

    return run


def events_config(folder, **settings):
    labels = {"path": folder / "events", "keys": "customer_id", "event_date": "left_on"}
    return daily_config(folder, labels=labels | {"horizon_days": 30, "delay_days": 3} | settings)


def write_events(folder, events):
    write_rows(
        folder / "events", customer_id=[key for key, _ in events], left_on=[june(day) for _, day in events]
    )


def strangers(first, last):
    """Forty events a day of customers who are not scored."""
    return [(1000 * day + at, day) for day in range(first, last + 1) for at in range(40)]


def test_late_events_correct_the_dates_that_they_concern_and_no_others(catch_up, tmp_path):
    for day in (0, 1):
        write_day(tmp_path / "scores", june(day), **SCORES)
    write_events(tmp_path, [(3, 10)])
    config, out = events_config(tmp_path), tmp_path / "out"
    assert catch_up(config, 35)[:2] == (0, [31, 1])
    assert metric_by_date(out, "roc_auc") == pytest.approx({june(0): 1 / 3, june(1): 1 / 3})

    write_events(tmp_path, [(3, 10), (1, 31), (2, 31), (99, 5)])
    assert catch_up(config, 36)[:2] == (0, [1])
    write_events(tmp_path, [(3, 10), (1, 31), (2, 31), (99, 5)] * 2)
    assert metric_by_date(out, "roc_auc") == pytest.approx({june(0): 1 / 3, june(1): 1})
    status, days, err = catch_up(config, 36)
    assert (status, days, "Reading and auditing" in err) == (0, [], False)


def test_dates_wait_for_a_stalled_feed_and_survive_its_loss(cli, catch_up, tmp_path):
    for day in (1, 2, 3):
        write_day(tmp_path / "scores", june(day), **SCORES)
    config, out = events_config(tmp_path), tmp_path / "out"
    write_events(tmp_path, [(3, 10), *strangers(1, 31)])
    status, days, err = catch_up(config, 37)
    assert (status, days) == (2, [1])
    assert (
        "Held back 2026-06-02 to 2026-06-03: the [labels] table has no events, or next to none, from" in err
    )
    assert "from 2026-07-02 on, after about 40 a day" in err
    assert cli("run", "--config", config, "--date", june(3)).status == 2

    status, days, err = catch_up(events_config(tmp_path, complete_through=june(32)), 37)
    assert (status, days) == (2, [2])
    assert "complete only through 2026-07-02. Add the later events" in err
    assert "or evaluate with --to 2026-06-02" in err

    write_events(tmp_path, [(3, 10), (1, 32), (2, 32), *strangers(1, 35)])
    assert catch_up(events_config(tmp_path), 38)[:2] == (0, [2, 3])
    right = pytest.approx({june(1): 1 / 3, june(2): 1, june(3): 1})
    assert metric_by_date(out, "roc_auc") == right

    for events, expected, reason in (
        (strangers(12, 35), 0, "now begins on 2026-06-12"),
        (strangers(1, 35)[::2], 2, "has lost many"),
    ):
        write_events(tmp_path, [(1, 32), (2, 32), *events])
        status, days, err = catch_up(config, 38)
        assert (status, days) == (expected, [])
        assert f"Kept what is stored for 2026-06-01 to 2026-06-03: the [labels] table {reason}" in err
    assert metric_by_date(out, "roc_auc") == right


@pytest.mark.parametrize(
    "scratch", ["score_date=2026-06-02/_temporary", "_temporary/0/task_1/score_date=2026-06-02"]
)
def test_a_partition_waits_while_it_is_being_written(catch_up, tmp_path, scratch):
    scores, config = (
        tmp_path / "my {scores}",
        daily_config(tmp_path, input={"path": tmp_path / "my {scores}"}),
    )
    write_day(scores, june(1), churned=[1, 0], p_churn=[0.9, 0.1])
    half = write_day(scores, june(2), churned=[1, 0], p_churn=[0.9, 0.1])
    (scores / scratch).mkdir(parents=True)
    status, days, err = catch_up(config, 3)
    assert (status, days) == (2, [1])
    assert f"Held back 2026-06-02: it is still being written, as {scores}" in err

    pq.write_table(pa.table({"churned": [1, 0], "p_churn": [0.2, 0.8]}), half / "part-1.parquet")
    shutil.rmtree(scores / scratch)
    assert catch_up(config, 3)[:2] == (0, [2])
    assert metric_by_date(tmp_path / "out", "roc_auc") == {june(1): 1, june(2): 0.75}


def test_in_one_file_of_many_dates_the_rows_tell_which_have_changed(catch_up, tmp_path):
    def write(*lines):
        (tmp_path / "scores.csv").write_text("\n".join(["score_date,churned,p_churn", *lines]))

    first, second = ([f"2026-06-0{day},{row}" for row in ("1,0.9", "0,0.4", "1,0.6")] for day in (1, 2))
    config, out = daily_config(tmp_path, input={"path": tmp_path / "scores.csv"}), tmp_path / "out"
    write(*first, *second)
    assert catch_up(config, 3)[:2] == (0, [1, 2])
    before = stored(out, "runs")[0]
    write(*second[:2], "2026-06-02,1,0.3", *reversed(first))
    assert catch_up(config, 3)[:2] == (0, [2])
    assert metric_by_date(out, "roc_auc") == {june(1): 1, june(2): 0.5}
    assert stored(out, "runs")[0] | {"provenance": None} == before | {"provenance": None}
    assert "Reading and auditing" not in catch_up(config, 3)[2]


def test_a_shrunken_labels_table_replaces_the_fuller_date_only_when_asked(cli, catch_up, tmp_path):
    write_day(tmp_path / "scores", june(1), **SCORES)
    config = daily_config(tmp_path, labels={"path": tmp_path / "labels", "keys": "customer_id"})
    write_rows(tmp_path / "labels", customer_id=[1, 2, 3, 4], churned=[1, 0, 1, 0])
    assert catch_up(config, 2)[:2] == (0, [1])
    write_rows(tmp_path / "labels", customer_id=[1, 2], churned=[1, 0])
    status, days, err = catch_up(config, 3)
    assert (status, days) == (0, [])
    assert "Kept what is stored for 2026-06-01: fewer rows have a label now" in err
    assert metric_by_date(tmp_path / "out", "roc_auc") == {june(1): 0.75}
    assert cli("run", "--config", config, "--date", june(1)).status == 0
    assert by_date(tmp_path / "out", "runs", "rows_evaluated") == {june(1): 2}


def test_two_meanings_share_no_trend_and_no_baseline(cli, catch_up, tmp_path):
    for day in (1, 2, 3):
        write_day(tmp_path / "scores", june(day), **ranked(0.75))
    out, checks = tmp_path / "out", [{"metric": "roc_auc", "max_drop": 0.05}]
    assert catch_up(daily_config(tmp_path, checks=checks), 3)[:2] == (0, [1, 2])
    assert catch_up(daily_config(tmp_path, {"positive_label": True}, checks=checks), 3)[:2] == (0, [])

    flipped = daily_config(tmp_path, {"positive_label": 0}, checks=checks)
    status, days, err = catch_up(flipped, 4)
    assert (status, days) == (2, [])
    assert "`positive_label` has changed since. Redo them with --from 2026-06-01 --to 2026-06-02" in err
    ran = cli("run", "--config", flipped, "--date", june(3), "--html", tmp_path / "page.html")
    assert (ran.status, by_date(out, "checks", "status")[june(3)]) == (0, "skipped")
    assert "2026-06-02" not in (tmp_path / "page.html").read_text()

    assert cli("run", "--config", flipped, "--from", june(1), "--to", june(2)).status == 0
    assert catch_up(flipped, 4)[:2] == (0, [])
    assert set(metric_by_date(out, "roc_auc").values()) == {0.25}
    assert list(by_date(out, "checks", "baseline").values()) == [None, 0.25, 0.25]


def test_a_default_name_never_replaces_another_sources_results(cli, tmp_path):
    for place, auc in {"prod": 1, "staging": 0.5}.items():
        write_rows(tmp_path / place / "scores", **ranked(auc))
    out = tmp_path / "out"

    def run(source, *flags):
        columns = ["--label", "churned", "--score", "p_churn"]
        return cli("run", "--input", source, *columns, "--output", out, "--stamp", june(1), *flags)

    assert run(tmp_path / "prod/scores").status == 0
    assert run(f"file://{tmp_path}/staging/../prod/scores/", "--check").status == 0
    for refused in (
        run(tmp_path / "staging/scores"),
        run(tmp_path / "prod/scores", "--where", "p_churn > 0.2"),
    ):
        assert refused.status == 2
        assert (
            "To keep both, pass --name with another name. To replace them, pass --name scores" in refused.err
        )
    assert metric_by_date(out, "roc_auc") == {june(1): 1}
    assert run(tmp_path / "staging/scores", "--name", "scores").status == 0
    assert metric_by_date(out, "roc_auc") == {june(1): 0.5}


def test_a_stored_date_that_cannot_be_read_does_not_stop_the_new_ones(catch_up, tmp_path):
    scores = tmp_path / "scores"
    write_day(scores, june(1), **ranked(1))
    assert catch_up(daily_config(tmp_path), 2)[:2] == (0, [1])
    for day in (2, 3):
        write_day(scores, june(day), **ranked(1), region=list("NNSS"))
    config = daily_config(tmp_path, {"slices": ["region"]})
    status, days, err = catch_up(config, 3)
    assert (status, days) == (0, [2])
    assert "Kept what is stored for 2026-06-01, whose rows or labels may have changed" in err

    (scores / f"score_date={june(2)}/part-0.parquet").write_bytes(b"not Parquet at all")
    status, days, err = catch_up(config, 4)
    assert (status, days) == (2, [3])
    assert "Could not look for changes to 2026-06-02: The file" in err


def test_labels_that_a_moving_condition_lets_in_are_a_change(catch_up, tmp_path):
    write_day(tmp_path / "scores", june(1), **SCORES)
    known_on = [june(day) for day in (2, 2, 3, 3)]
    write_rows(tmp_path / "labels", customer_id=[1, 2, 3, 4], churned=[1, 0, 1, 0], known_on=known_on)
    for day in (2, 3):
        labels = {"path": tmp_path / "labels", "keys": "customer_id", "where": f"known_on <= '{june(day)}'"}
        assert catch_up(daily_config(tmp_path, labels=labels), day)[:2] == (0, [1])
    assert metric_by_date(tmp_path / "out", "roc_auc") == {june(1): 0.75}


def test_a_longer_horizon_redoes_each_date_as_it_falls_due_again(cli, catch_up, tmp_path):
    for day in (1, 2):
        write_day(tmp_path / "scores", june(day), **SCORES)
    # The events of a later day are being written, which concerns no date that is due.
    for key, day in {3: 5, 1: 12, 2: 13, 4: 20}.items():
        write_rows(tmp_path / f"events/left_on={june(day)}", customer_id=[key])
    (tmp_path / f"events/left_on={june(20)}/_temporary").mkdir()
    assert catch_up(events_config(tmp_path, horizon_days=10), 16)[:2] == (0, [1, 2])

    longer = events_config(tmp_path, horizon_days=12)
    assert "Redo them with --from 2026-06-01 --to 2026-06-01" in catch_up(longer, 17)[2]
    assert cli("run", "--config", longer, "--from", june(1), "--to", june(1)).status == 0
    assert catch_up(longer, 18)[:2] == (0, [2])
    assert metric_by_date(tmp_path / "out", "roc_auc") == {june(1): 1, june(2): 1}
