"""The demo, from the command to the stored tables to the page."""

import io
from contextlib import redirect_stdout

import pytest

from spark_eval.job.cli import run_command
from tests.platforms.browser.test_report import OUTCOMES, scrolls_sideways
from tests.report.test_docs import block

EVERY_STOP = """() => {
  const range = document.getElementById("threshold"), stops = [];
  for (let stop = 0; stop <= range.max; stop++) {
    range.value = stop;
    range.dispatchEvent(new Event("input"));
    const cells = [...document.querySelectorAll("#explorer [data-show]")];
    stops.push(Object.fromEntries(cells.map((cell) => [cell.dataset.show, cell.textContent])));
  }
  return stops;
}"""


@pytest.fixture(scope="module")
def demo(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with redirect_stdout(io.StringIO()) as screen:
        assert run_command(["demo", "--output", str(folder)]) == 0
    return folder, screen.getvalue()


def test_the_docs_show_the_real_screen(demo):
    assert block("text").split("Tables:")[0] in demo[1]


@pytest.mark.parametrize("width", [375, 800, 1280])
def test_the_page_has_every_part_with_the_verdict_first(visit, demo, width):
    page = visit(demo[0] / "report.html", width)
    sections = [section.get_attribute("id") for section in page.locator("section").all()]
    assert sections == ["monitored", "overview", "decisions", "curves", "trends", "slices", "models"]
    assert page.inner_text("header #verdict").startswith("Passed with warnings")
    assert "PSI for all rows on 2026-12-23" in page.inner_text("#checks li:first-child")
    assert "tenure = under 6 months" in page.inner_text("#checks li:nth-child(2)")
    assert "cannot see a change" in page.inner_text("#early-findings")
    assert "tenure = under 6 months" in page.inner_text("#slices tbody tr:first-child")
    assert page.text_content("#paired-tests .status") == "better"
    assert page.locator("#chart-trend-roc_auc .js-fill").count() == 2
    assert not scrolls_sideways(page)


@pytest.mark.parametrize("model", ["p_churn", "p_churn_v2"])
def test_every_stop_of_the_slider_shows_the_stored_counts(spark, visit, demo, model):
    stored = spark.read.parquet(str(demo[0] / "tables" / "threshold_counts"))
    rows = stored.where(f"eval_date = '2026-11-30' AND slice_key = '*' AND model = '{model}'").collect()
    page = visit(demo[0] / "report.html")
    page.select_option("#series", label=model)
    stops = page.evaluate(EVERY_STOP)
    assert len(stops) == 101
    for stop, row in zip(stops, sorted(rows, key=lambda row: row.threshold), strict=True):
        shown = {name: float(stop[name].replace(",", "")) for name in ("threshold", *OUTCOMES, "profit")}
        assert shown.pop("profit") == pytest.approx(row.profit, abs=0.5)
        assert shown == {name: row[name] for name in shown}
