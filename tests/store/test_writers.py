"""One writer at a time, amendments that are cut short, and what overlapping runs leave behind."""

import logging
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from spark_eval.errors import SparkEvalError
from spark_eval.lake.locations import Output
from spark_eval.lake.store import Store, lease
from spark_eval.lake.store.parquet import ParquetFolders
from tests.store import rules
from tests.store.sample import OLD, contents, days, plain_read, sample_table, snapshot, write


def claim_from_afar(root, age):
    """As a run on another machine holds the name."""
    file = root / "runs/_writers/churn/any.0123/part-0"
    file.parent.mkdir(parents=True)
    file.write_text("\n")
    os.utime(file, (time.time() - age,) * 2)
    return file


def take_over(root):
    for claim in (root / "runs/_writers/churn").iterdir():
        shutil.rmtree(claim)


@pytest.mark.usefixtures("stored")
def test_every_spelling_of_an_output_has_the_same_lock(spark, output, root, tmp_path):
    (tmp_path / "link").symlink_to(root)
    spellings = [f"file:{tmp_path}/link/"]
    if hasattr(spark, "sparkContext"):
        spellings.append(os.path.relpath(root, spark._jvm.System.getProperty("user.dir")))
    for spelling in spellings:
        rules.a_name_has_one_writer(spark, output, Output(path=spelling))


@pytest.mark.usefixtures("stored")
def test_the_second_writer_says_that_it_waits_and_then_goes_on(spark, output, store, caplog):
    def second_writer():
        with Store(spark, output).writing("churn"):
            return time.monotonic()

    with caplog.at_level(logging.INFO, "spark_eval"), ThreadPoolExecutor() as pool:
        with store.writing("churn"), store.writing("churn"):
            entered = pool.submit(second_writer)
            while "Waiting for another run that is writing 'churn'" not in caplog.text:
                assert not entered.done()
                time.sleep(0.01)
            left = time.monotonic()
        assert entered.result() > left


@pytest.mark.usefixtures("stored")
def test_a_claim_from_another_machine_holds_until_it_expires(store, root):
    store.verify()
    claim = claim_from_afar(root, age=lease.LEASE_SECONDS - 1)
    expires = claim.stat().st_mtime + lease.LEASE_SECONDS
    with store.writing("churn"):
        assert time.time() > expires
        assert not claim.exists()


@pytest.mark.usefixtures("stored")
def test_a_writer_that_has_lost_its_lease_changes_nothing(spark, store, root):
    def stall_and_write():
        with store.writing("churn"):
            take_over(root)
            write(store, "churn", days(2), "late")

    before = snapshot(root)
    with pytest.raises(SparkEvalError, match="another took over"):
        stall_and_write()
    assert snapshot(root) == before


@pytest.mark.usefixtures("stored")
def test_a_date_is_withdrawn_if_a_stalled_write_lands_on_the_next_writers(spark, store, root, monkeypatch):
    runs = root / "runs/evaluation=churn"
    successors = shutil.copytree(runs, root / "successors")
    replace = ParquetFolders.replace

    def stall_at_gains(self, table, *rest):
        if table == "gains":
            take_over(root)
            shutil.copytree(successors, runs, dirs_exist_ok=True)
        replace(self, table, *rest)

    monkeypatch.setattr(ParquetFolders, "replace", stall_at_gains)
    with pytest.raises(SparkEvalError, match="another took over"):
        write(store, "churn", days(2), "late")
    assert contents(store.read("runs")) == OLD[:1]


@pytest.mark.parametrize("cut_at", ["checks", "runs"])
@pytest.mark.usefixtures("stored")
def test_an_amendment_that_is_cut_short_loses_nothing(spark, output, store, root, monkeypatch, cut_at):
    replace = ParquetFolders.replace

    def die_after_deleting(self, table, *rest):
        if table == cut_at:
            shutil.rmtree(root / table / "evaluation=churn/eval_date=2027-03-02")
            raise KeyboardInterrupt
        replace(self, table, *rest)

    checks = sample_table(spark, "checks", "churn", days(2), "old", status="'failed'")
    with monkeypatch.context() as patch:
        patch.setattr(ParquetFolders, "replace", die_after_deleting)
        with pytest.raises(KeyboardInterrupt):
            store.amend(
                "churn", days(2), {"runs": rules.amended_runs(spark, days(2), "old"), "checks": checks}
            )

    def assert_amended(read):
        assert rules.provenances(read("runs")) == ["x", "amended"]
        assert [row.status for row in read("checks").orderBy("eval_date").collect()] == ["x", "failed"]

    assert_amended(store.read)
    with store.writing("churn"):
        assert_amended(lambda table: plain_read(spark, output, table))
    assert not list(root.glob("runs/_amending/*/*.parquet"))


@pytest.mark.usefixtures("stored")
def test_an_amendment_cannot_invent_a_run(spark, store, root):
    before = snapshot(root)
    with pytest.raises(ValueError, match="runs that are stored"):
        store.amend("churn", days(2, 3), {"runs": rules.amended_runs(spark, days(2, 3), "old")})
    assert snapshot(root) == before


@pytest.mark.usefixtures("stored")
def test_a_date_folder_inside_another_stops_nobody_and_an_upgrade_removes_it(
    spark, output, store, root, caplog
):
    for table in ("runs", "gains"):
        folder = root / table / "evaluation=churn/eval_date=2027-03-02"
        shutil.copytree(folder, root / "copy").rename(folder / folder.name)
    assert contents(store.read("gains")) == OLD
    if not hasattr(spark, "sparkContext"):
        return  # Spark Connect cannot delete the folder
    (root / "runs/_common_metadata").unlink()
    with store.writing("fraud"):
        assert contents(plain_read(spark, output, "runs")) == OLD[:1]
        assert contents(plain_read(spark, output, "gains")) == OLD
    assert "withdrawn: '2027-03-02'" in caplog.text
