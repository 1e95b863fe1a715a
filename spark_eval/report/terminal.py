"""The summary as one screen of text, and the progress line that comes before it."""

import io
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from spark_eval.report import wording
from spark_eval.report.early_findings import drift_rows, early_findings, estimate_rows, monitored_scope
from spark_eval.report.facts import Classes, Facts, Figure
from spark_eval.report.findings import findings, verdict

_WIDTH = 100
_MOST_SLICES = 3
_MOST_CLASSES = 6
_MOST_CHECKS = 5
_COLOURS = {"failed": "red", "warned": "yellow", "passed": "green"}


def print_summary(summary: Facts) -> None:
    console = _console(sys.stdout)
    console.width = min(console.width, _WIDTH) if console.is_terminal else _WIDTH
    # The tables are written by now, so a label that the stream cannot encode must not fail the run.
    encoding = sys.stdout.encoding or "utf-8"
    print(_render(summary, console).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def summary_text(summary: Facts) -> str:
    return _render(summary, _console(io.StringIO(), width=_WIDTH, plain=True))


def summary_html(summary: Facts) -> str:
    console = _console(io.StringIO(), width=_WIDTH, plain=True)
    console.record = True
    console.print(_screen(summary))
    frame = '<pre style="font-family:ui-monospace,Menlo,Consolas,monospace;line-height:1.35">{code}</pre>'
    return console.export_html(code_format=frame, inline_styles=True)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yields the function to call with a short phrase as each phase starts."""
    if not sys.stderr.isatty():
        yield lambda phrase: logging.getLogger("spark_eval").info("%s", wording.printable(phrase))
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=_console(sys.stderr), transient=True, redirect_stdout=False) as line:
        task = line.add_task("Starting", total=None)
        yield lambda phrase: line.update(task, description=wording.printable(phrase))


def _console(file: TextIO, *, width: int | None = None, plain: bool = False) -> Console:
    # With markup and emoji codes off, `[bold]` and `:smile:` in a label stay text.
    return Console(
        file=file,
        width=width,
        force_terminal=False if plain else None,
        force_jupyter=False,
        markup=False,
        emoji=False,
        highlight=False,
    )


def _render(summary: Facts, console: Console) -> str:
    with console.capture() as captured:
        console.print(_screen(summary), crop=False)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _screen(facts: Facts) -> Group:
    name = wording.shown(facts.name or "Evaluation")
    blocks: list[RenderableType] = []
    if early := facts.monitored:
        tables = _table("Drift", "Now", "Reference"), _table("Estimate", "Expected")
        for row in drift_rows(early):
            tables[0].add_row(*row)
        for estimate in estimate_rows(early):
            tables[1].add_row(*estimate)
        blocks += _part(name, monitored_scope(early), tables, early_findings(early))
    if facts.model is not None or not early:
        matrix = _class_matrix(facts.classes) if facts.classes else _binary_matrix(facts)
        scope = wording.scope(facts) + ["with its labels"] * bool(early)
        blocks += _part(name, scope, (matrix, _headlines(facts)), findings(facts))
    if (slices := _slices(facts)).row_count:
        blocks.append(slices)
    closing = list(_checks(facts))
    if facts.location:
        # On one line however long, so that it can be copied.
        where = wording.printable(facts.location)
        closing.append(Text.assemble(("Tables: ", "bold"), where, no_wrap=True, overflow="ignore"))
    if closing:
        blocks.append(Group(*closing))
    return Group(*[part for block in blocks for part in ("", block)][1:])


def _part(name: str, scope: list[str], tables: Iterable[Table], found: Iterable[str]) -> list[RenderableType]:
    heading, sentences = Text.assemble((name, "bold"), "  ", ", ".join(scope)), Table.grid(padding=(0, 1))
    for sentence in found:
        sentences.add_row("-", sentence)
    figures = [table for table in tables if table.row_count]
    return [heading, Columns(figures, padding=(1, 4)), sentences] if figures else [heading, sentences]


def _table(first: str, *others: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _binary_matrix(facts: Facts) -> Table:
    names = wording.outcome_names(facts)
    table = _table(wording.operating_point(facts), names["flagged"], names["spared"])

    def cell(outcome: str) -> Text:
        colour = "green" if outcome.startswith("t") else "red"
        return Text.assemble((wording.amount(facts.counts[outcome]), colour), (f" {outcome.upper()}", "dim"))

    if facts.counts:
        table.add_row(names["positive"], cell("tp"), cell("fn"))
        table.add_row(names["negative"], cell("fp"), cell("tn"))
    return table


def _class_matrix(classes: Classes) -> Table:
    labels = [row["class_label"] for row in classes.largest[:_MOST_CLASSES]]
    table = _table("Actual \\ predicted", *(wording.shown(label, 60 // len(labels)) for label in labels))
    for actual, label in enumerate(labels):
        counts = enumerate(classes.matrix[actual][:_MOST_CLASSES])
        cells = [Text(wording.amount(count), "green" if at == actual else "") for at, count in counts]
        table.add_row(wording.shown(label, 18), *cells)
    if classes.total > len(labels):
        table.caption = f"The {len(labels)} largest of {classes.total:,} classes"
        table.caption_justify = "left"
    return table


def _headlines(facts: Facts) -> Table:
    table = _table("Metric", "Value", wording.interval_title(facts))
    for metric in facts.headlines:
        value, interval = wording.with_interval(metric, facts.card[metric], facts.currency)
        table.add_row(wording.title(metric), value, Text(interval, "dim"))
    return table


def _slices(facts: Facts) -> Table:
    metric = facts.slices.metric
    weakest = [row for row in facts.slices.weakest[:_MOST_SLICES] if row["value"] is not None]
    heading = f"Weakest slices ({len(weakest)} of {facts.slices.total:,})"
    table = _table(heading, "Rows", wording.title(metric), wording.interval_title(facts))
    for row in weakest:
        value, interval = wording.with_interval(metric, Figure(row["value"], row["ci_low"], row["ci_high"]))
        table.add_row(wording.slice_name(row), wording.amount(row["rows"]), value, Text(interval, "dim"))
    return table


def _checks(facts: Facts) -> Iterator[RenderableType]:
    checks = facts.all_checks
    if not checks.total:
        return
    status, headline = verdict(facts)
    yield Text(headline, f"bold {_COLOURS.get(status, '')}")
    troubled = [row for row in checks.rows if row["status"] in ("failed", "warned")][:_MOST_CHECKS]
    for row in troubled:
        when = f" on {day}" if (day := wording.check_date(row, facts)) else ""
        subject = f"{wording.check_subject(row, facts)} for {wording.slice_name(row)}"
        result = f"{wording.check_value(row)}; it should be {wording.check_rule(row)}"
        line = Text.assemble((f"{row['status']}{when}", _COLOURS[row["status"]]), f": {subject} is {result}")
        yield Padding.indent(line, 2)
    untold = checks.total - checks.counts.get("passed", 0) - checks.counts.get("skipped", 0) - len(troubled)
    if untold:
        yield Text(f"  and {untold:,} more, in the table `checks`")
