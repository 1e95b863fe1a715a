"""Read CSV files as people save them. Every column comes out as trimmed text, NULL where empty."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from spark_eval.borrowing import SettingRefusedError, require_setting
from spark_eval.errors import Problems, SparkEvalError, listed, suggestion
from spark_eval.lake.read.csv.checks import RAGGED, TABLES_FIX, cell, is_row, unless_ambiguous
from spark_eval.lake.read.csv.layout import HEAD_BYTES, Layout, decode, find_layout
from spark_eval.lake.read.listing import Listing
from spark_eval.read_errors import shown
from spark_eval.text.columns import quoted
from spark_eval.text.labels import folded

# Above this size, it pays to find out whether several tasks can share a file.
SPLIT_BYTES = 16 << 20
# Inside a quoted field, Spark writes a quote as \". Followed by a word, that cannot be the field's end.
_SPARKS_QUOTE = re.compile(r'(?:^|[,;\t|])"[^"\n]*\\"\w', re.MULTILINE)
_ALIASES = {"delimiter": "sep", "charset": "encoding"}


def read_csv(
    listing: Listing, columns: Sequence[str], mentioned: Collection[str], keep_text: Collection[str]
) -> DataFrame:
    """`columns` identify the header. `mentioned` are the folded names that SQL expressions may use.

    `keep_text` are the folded names of the columns that are not numbers, whatever they look like.
    """
    options = {_ALIASES.get(key.lower(), key.lower()): value for key, value in listing.system.options.items()}
    if "sep" in options:
        options["sep"] = options["sep"].replace("\\t", "\t")
    if options.get("multiline", "").lower() != "true":
        options.pop("multiline", None)  # Only true vouches for line breaks inside fields.
    if "encoding" in options:
        # Spark 4 otherwise knows little besides UTF-8 and Latin-1.
        with suppress(SettingRefusedError):
            require_setting(listing.system.spark, "spark.sql.legacy.javaCharsets", "true")
    keys = {folded(key) for key in listing.partition_keys}
    wanted = {folded(name) for name in columns} - keys
    layouts, largest = _find_layouts(listing, wanted, options)
    groups: dict[Layout, list[str]] = defaultdict(list)
    for file, layout in layouts.items():
        groups[layout].append(file)

    spellings = {folded(name): name for layout in reversed(groups) for name in reversed(layout.names)}
    needed = (wanted | set(mentioned)) & spellings.keys()
    _require_once(groups, {spellings[name] for name in needed})
    frames = []
    for layout, files in groups.items():
        layout = replace(layout, above_data=frozenset().union(*(layouts[one].above_data for one in files)))
        unsure = frozenset().union(*(layouts[one].unsure_points for one in files))
        if largest > SPLIT_BYTES and _splits(listing, files, options):
            layout = replace(layout, line_end=None)
        used = [at for at, name in enumerate(layout.names) if folded(name) in needed]
        rows = _read_cells(listing, layout, files, options).where(is_row(layout, files, used, options))
        frame = _named(rows, layout, spellings, listing.partition_keys, for_sql=bool(mentioned))
        numbers = {folded(layout.names[at]) for at in unsure.intersection(used)}.difference(keep_text)
        checked = {
            name: unless_ambiguous(F.col(quoted(name)), name)
            for name in frame.columns
            if folded(name) in numbers - keys
        }
        frames.append(frame.withColumns(checked) if checked else frame)
    return reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), frames)


def _find_layouts(
    listing: Listing, wanted: set[str], options: dict[str, str]
) -> tuple[dict[str, Layout], int]:
    """The layout of each file that is not blank, and the size of the largest. May add to `options`."""
    layouts, largest, unsure = {}, 0, listing.files
    for length in HEAD_BYTES:
        files, unsure = unsure, []
        for file, head in zip(files, listing.system.heads(files, length), strict=True):
            largest = max(largest, head.file_size)
            text = decode(head.content, shown(file), options)
            if not options.keys() & {"escape", "quote"} and _SPARKS_QUOTE.search(text):
                options["escape"] = "\\"
                return _find_layouts(listing, wanted, options)
            layout = find_layout(text, wanted, options)
            if layout:
                layouts[file] = layout
            if len(head.content) == length and not (layout and layout.is_certain):
                unsure.append(file)
    for file, layout in layouts.items():
        if layout.lost_row:
            raise SparkEvalError(
                f"{shown(file)} has rows above its header that look like data, such as "
                f"{listed([layout.separator.join(layout.lost_row)])}. {TABLES_FIX}"
            )
    blank = [shown(file) for file in listing.files if file not in layouts]
    if not layouts:
        raise SparkEvalError(f"There are no rows to read: {blank[0]} is empty. Export it again.")
    if blank:
        logging.getLogger("spark_eval").warning(
            "%d of the CSV files are empty, such as %s.", len(blank), blank[0]
        )
    return layouts, largest


def _require_once(groups: dict[Layout, list[str]], needed: set[str]) -> None:
    """A column that no file has is left to the schema check, which knows its role."""
    problems = Problems()
    for layout, files in groups.items():
        counts = Counter(map(folded, layout.names))
        for name in sorted(needed):
            if counts[folded(name)] > 1:
                problems.append(f"The header of {shown(files[0])} has the column {name!r} twice. Rename one.")
            elif not counts[folded(name)]:
                problems.append(
                    f"The header of {shown(files[0])} lacks the column {name!r}, which other files have. "
                    f"{suggestion(name, filter(None, layout.names))} Give the column one name in all files."
                )
    problems.raise_any()


def _splits(listing: Listing, files: list[str], options: dict[str, str]) -> bool:
    """Whether each line is a row. If one may not be, a single task has to read the whole file."""
    plain = all(file.lower().endswith((".csv", ".tsv", ".txt")) for file in files)
    # This look would read partitions that the run may not need.
    if not plain or listing.partition_keys or options.keys() & {"encoding", "quote", "escape", "multiline"}:
        return False
    lines = listing.load("text", files)
    quotes = "octet_length(value) - octet_length(replace(value, '\"'))"
    return lines.where(f"contains(value, '\"') AND ({quotes}) % 2 = 1").count() == 0


def _read_cells(listing: Listing, layout: Layout, files: list[str], options: dict[str, str]) -> DataFrame:
    settings = {
        "sep": layout.separator.replace("\\", "\\\\"),
        "escape": options.get("escape", options.get("quote") or '"'),
        "header": False,
        "multiLine": layout.line_end is not None,
        "mode": "PERMISSIVE",
        "columnNameOfCorruptRecord": RAGGED,
        "unescapedQuoteHandling": options.get("unescapedquotehandling", "RAISE_ERROR"),
        "ignoreLeadingWhiteSpace": True,
        "ignoreTrailingWhiteSpace": True,
    }
    if layout.line_end:
        # Left to guess from the first line, Spark reads a file with mixed line ends as one row.
        settings["lineSep"] = layout.line_end
    names = [*map(cell, range(layout.width)), RAGGED, *listing.partition_keys]
    return listing.load(
        "csv", files, StructType([StructField(name, StringType()) for name in names]), **settings
    )


def _named(
    rows: DataFrame, layout: Layout, spellings: dict[str, str], partition_keys: list[str], *, for_sql: bool
) -> DataFrame:
    empty = "''"
    if for_sql:
        # Spark would merge `where` into the filter above, and then run parts of it on the header, where
        # they can fail. It cannot move what depends on a generated column. Partitions are still pruned.
        rows, empty = rows.selectExpr("*", "explode(array('')) AS _empty"), "_empty"
    columns = {folded(key): quoted(key) for key in partition_keys}
    for position, name in enumerate(layout.names):
        alias = spellings[folded(name)] if name else f"_c{position}"
        # As in Spark, a partition's value wins over a column of the same name.
        columns.setdefault(folded(alias), f"nullif(trim({cell(position)}), {empty}) AS {quoted(alias)}")
    return rows.selectExpr(*columns.values())
