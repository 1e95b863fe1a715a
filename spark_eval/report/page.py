"""Result tables -> one HTML file that works offline."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from pyspark.sql import DataFrame

from spark_eval.errors import SparkEvalError
from spark_eval.report import early_findings, evidence, glossary, wording
from spark_eval.report.book import Book
from spark_eval.report.contents import read_index
from spark_eval.report.facts import SMALL_SLICE_ROWS, Figure
from spark_eval.report.figures import read_daily_checks
from spark_eval.report.limits import MOST_CHARACTERS, book_of, book_of_periods, left_out
from spark_eval.report.menus import DEPENDS_ON, Menus
from spark_eval.report.packing import Pack, compressed
from spark_eval.report.parts import Parts
from spark_eval.report.plotting import STYLE
from spark_eval.report.summary import Summary, summarise
from spark_eval.report.views import Slice
from spark_eval.threads import callers_pool
from spark_eval.version import __version__

if TYPE_CHECKING:
    import jinja2

Tables = Mapping[str, DataFrame]

_READS = 6  # at once


def require_report_extra() -> None:
    missing = [package for package in ("jinja2", "plotly") if find_spec(package) is None]
    if missing:
        raise SparkEvalError(
            f"The HTML report needs {' and '.join(missing)}. Install spark-eval with its `report` extra, "
            f"or run: pip install {' '.join(missing)}"
        )


def write_report(
    tables: Tables,
    path: str | os.PathLike[str],
    summary: Summary | None = None,
    *,
    periods: Sequence[Tables] = (),
    command: str | None = None,
) -> None:
    """Write the report to a local file. It opens on the summary's date and slice.

    `periods` are the same evaluation's weeks, months or quarters. `command` makes a report of these tables,
    and is offered for the views that do not fit.
    """
    require_report_extra()
    if "://" in os.fspath(path):
        raise SparkEvalError("The report is written to the driver's own disk: give a local path, not a URL.")
    page = _render(tables, summary or summarise(tables), periods, command)
    file = Path(path).expanduser()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        raise SparkEvalError(
            f"Cannot write the report to {str(path)!r}: {error.strerror}. Choose another path."
        ) from None


def _render(tables: Tables, summary: Summary, periods: Sequence[Tables], command: str | None) -> str:
    from plotly.offline import get_plotlyjs

    index = read_index(tables)
    book = book_of(tables, summary, index)
    menus, pack = Menus(book.contents, summary), Pack()
    environment = _environment(menus)
    pooled = [book_of_periods(own, book) for own in periods]
    parts = Parts(book, pooled, menus, environment.get_template("parts.html").module)
    # Spark reads the later parts while Python writes the first.
    with callers_pool(book.spark, _READS) as pool:

        def read(part: str, *books: Book) -> Future[list[object]]:
            return pool.submit(lambda: [getattr(own, part) for own in books])

        plotly = pool.submit(lambda: compressed(get_plotlyjs()))
        checks = pool.submit(read_daily_checks, tables, summary, book.contents)
        followed = [book] * book.contents.has_history
        early, of_periods = read("early_history", *followed), read("history", *pooled)
        read("facts", book).result()
        history = read("history", *followed)
        # Read beside the history, the curves would only delay the trends, which Python is waiting to write.
        curves = pool.submit(lambda: [history.result(), book.curves])
        # Each kind of part may fill the pack up to its share, and leaves the rest to those after it.
        for kind, needs, share in (
            (parts.checks(checks.result()), [], 0.05),
            (parts.early(), [early], 0.15),
            (parts.trends(), [history, of_periods], 0.55),
            (parts.figures(), [], 0.75),
            (parts.curves(), [curves], 1),
        ):
            for need in needs:
                need.result()
            pack.add(kind, share * MOST_CHARACTERS)

    return environment.get_template("report.html").render(
        summary=summary,
        opening=parts.opening,
        command=command,
        left_out=list(left_out(index, book, pack)),
        version=__version__,
        data={"index": pack.index, "chunks": pack.chunks, "dependsOn": DEPENDS_ON, "template": STYLE},
        plotly=plotly.result(),
        css=_source("report.css"),
        script=_source("report.js"),
    )


def _source(name: str) -> str:
    return (resources.files("spark_eval.report") / "templates" / name).read_text(encoding="utf-8")


def _environment(menus: Menus) -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"words": wording, "early": early_findings, "evidence": evidence, "menus": menus}
    environment.globals |= {
        "glossary": glossary,
        "small_rows": SMALL_SLICE_ROWS,
        "Figure": Figure,
        "Slice": Slice,
    }
    return environment
