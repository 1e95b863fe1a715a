"""Each refusal names a step, and taking it gives the right rows."""

import pandas as pd
import pytest

from spark_eval import SparkEvalError
from tests.inputs.test_formats import LINES, PARQUET

HEADER, A, B = "id,y,s\n", "007,1,0.9\n", "NA,0,0.2\n"
CLEAN = HEADER + A + B
TABLE = pd.DataFrame({"id": ["007", "NA"], "y": [1, 0], "s": [0.9, 0.2]})
AS_LINES = {"t": TABLE.to_json(orient="records", lines=True)}
NESTED = {"t/a.csv": HEADER + A, "t/more/b.csv": HEADER + B}
SPLIT = {"t/a.csv": HEADER + A, "t/b.csv": "y,id,s\n0,NA,0.2\n"}

# What there is, what the message says, and what the user then changes. A key with "t" first is a file.
STEPS = {
    "encoding": (
        {"t": CLEAN.encode("utf-16")},
        'encoding = "windows-1252" or "UTF-16"',
        {"options": {"encoding": "UTF-16"}},
    ),
    "unknown encoding": ({"t": CLEAN, "options": {"encoding": "ansi8"}}, "unknown.*UTF-8", {"options": {}}),
    "workbook": ({"t": b"PK\x03\x04"}, "Save the sheet as CSV UTF-8", {"t": "\ufeff" + CLEAN}),
    "empty": ({"t": "\n"}, "Export it again", {"t": CLEAN}),
    "more fields": (
        {"t": CLEAN.replace("0.2", "0,2")},
        "Put quotes around",
        {"t": CLEAN.replace("0.2", '"0,2"')},
    ),
    "fewer fields": ({"t": CLEAN + "Total,2\n"}, "Complete the row or delete it", {"t": CLEAN}),
    "backslash": (
        {"t": 'id,y,s,n\n007,1,0.9,"a\\"-b"\nNA,0,0.2,\n'},
        r"set escape = '\\'",
        {"options": {"escape": "\\"}},
    ),
    "column twice": (
        {"t": "id,y,s,s\n007,1,0.9,1\n"},
        "Rename one",
        {"t": "id,y,s,r\n007,1,0.9,1\nNA,0,0.2,1"},
    ),
    "column missing": (SPLIT | {"t/b.csv": "y,id,p\n0,NA,0.2\n"}, "one name in all files", SPLIT),
    "second header": ({"t/a.csv": HEADER + A + SPLIT["t/b.csv"]}, "second header.*file of its own", SPLIT),
    "rows above": (
        {"t/a.csv": "id,y,p\n" + A + SPLIT["t/b.csv"]},
        "above its header.*file of its own",
        SPLIT,
    ),
    "subfolder": (
        NESTED,
        r"more/b\.csv.*recursiveFileLookup = true",
        {"options": {"recursiveFileLookup": "true"}},
    ),
    "subfolder with a copy": (
        {"t/a.parquet": PARQUET, "t/old/a.parquet": PARQUET},
        "with a pattern",
        {"path": "t/*.parquet"},
    ),
    "only subfolders": ({"t/2027/01/a.csv": CLEAN}, "with a pattern", {"path": "t/*/*/*.csv"}),
    "subfolder among partitions": (
        {"t/d=1/a.csv": HEADER + A, "t/more/b.csv": HEADER + B},
        "Move the stray ones into a partition folder",
        {"t/more/b.csv": None, "t/d=2/b.csv": HEADER + B},
    ),
    "hidden name": ({"t/_a.csv": CLEAN}, "name it by itself", {"path": "t/_a.csv"}),
    "several formats": ({"t/a.csv": CLEAN, "t/a.parquet": PARQUET}, r"folder/\*\.csv", {"path": "t/*.csv"}),
    "missing path": ({"t": CLEAN, "path": "tt"}, "Check its spelling", {"path": "t"}),
    "unknown format": ({"t": PARQUET, "format": "parket"}, "Check `format`", {"format": "parquet"}),
    "skipping": ({"t": CLEAN, "options": {"ignoreMissingFiles": "true"}}, "Remove it", {"options": {}}),
    "no bytes": ({"t/a.pq": PARQUET, "t/b.pq": b""}, r"b\.pq.*or delete it", {"t/b.pq": None}),
    "pandas by column": ({"t": TABLE.to_json()}, 'orient="records", lines=True', AS_LINES),
    "pandas in parts": ({"t": TABLE.to_json(orient="split")}, 'orient="records", lines=True', AS_LINES),
    "joined objects": ({"t": LINES.replace("\n", "", 1)}, "only the first.*object per line", AS_LINES),
    "joined arrays": (
        {"t": TABLE[:1].to_json(orient="records") + "\n" + TABLE[1:].to_json(orient="records")},
        "only the first.*object per line",
        AS_LINES,
    ),
    "bad filter": ({"t": CLEAN, "where": "id <> x"}, "'single quotes'", {"where": "id <> 'x'"}),
    "text and number": (
        {"t": CLEAN, "where": "s <> 'NA' AND s > 0"},
        "use IS NOT NULL",
        {"where": "s IS NOT NULL AND s > 0"},
    ),
    "dates in SQL": (
        {"t": "id,y,s,d\n007,1,0.9,01/02/2027\nNA,0,0.2,01/02/2027\n", "where": "d > '2027-01-15'"},
        r"to_date\(`d`, 'dd/MM/yyyy'\)",
        {"where": "to_date(`d`, 'dd/MM/yyyy') > '2027-01-15'"},
    ),
}


@pytest.mark.parametrize("case", STEPS)
def test_step(case, save, read, tmp_path):
    before, message, change = STEPS[case]

    def rows(state):
        source = {"path": "t"} | {key: value for key, value in state.items() if not key.startswith("t")}
        for name in state.keys() - source.keys():
            (tmp_path / name).unlink() if state[name] is None else save(state[name], name)
        found = read(tmp_path / source.pop("path"), **source)
        return [(key, int(label), float(str(score).replace(",", "."))) for key, label, score in found]

    with pytest.raises(SparkEvalError, match=message):
        rows(before)
    assert rows(before | change) == [("007", 1, 0.9), ("NA", 0, 0.2)]


@pytest.mark.parametrize("select", [["w"], ["2 * w"]], ids=["weight", "money"])
def test_a_thousand_beside_decimal_commas(select, save, read):
    with pytest.raises(SparkEvalError, match=r"thousand or a fraction.*no thousands separator.*'1\.200'"):
        read(save("p;w\n0,9;850\n0,1;1.200\n"), ["p"], select=select)
    assert read(save("p;w\n0.9;850\n0.1;1200\n"), ["p"], select=["double(w)"]) == [(1200,), (850,)]
