"""Class scores that were saved as text: a printed list or vector, or JSON."""

import re
from collections.abc import Sequence
from statistics import mode

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

PROBED_ROWS = 100

# What BigQuery ML, Hugging Face, Vertex AI and others call the two halves of a class's score.
_CLASS_FIELDS = ("label", "class", "class_name", "name", "displayname", "category", "tag", "key")
_SCORE_FIELDS = ("prob", "probability", "score", "confidence", "value")
_PLURALS = {"classes": "class", "probabilities": "probability", "categories": "category"}

# [0.2, 0.8], {0.2,0.8}, [[0.2 0.8]], DenseVector([0.2, 0.8]) or array([0.2, 0.8], dtype=float32)
_LIST = r"^\s*(?:\w+\()?[\[{]+\s*([^\[\]{}]*?)\s*[\]}]+(?:(?:,[^\[\]]*)?\))?\s*$"
_NUMPY_SCALAR = r"np\.\w+\(([^)]*)\)"
# What Python, NumPy and BigQuery's console write, and how Spark's JSON reader needs it.
_TO_JSON = {
    # A list inside a batch of one, or under its column's name.
    r"(?s)^\s*(?:\[|\{\s*\"[^\"]*\"\s*:)\s*(\[\s*\{.*\])\s*[\]}]\s*$": "$1",
    r"\}\s+\{": "},{",
    r"(?<=: )(?:np\.)?(True|False)_?(?=[,}])": "'$1'",
    r"(?<=\{|, )(-?\d+\.0)(?=:)": "'$1'",
}
_FIELD = re.compile(r"""[{,]\s*["']([^"']*)["']\s*:\s*(\[?)""")
_TEXT = T.StringType()
_TEXTS = T.ArrayType(_TEXT)


def class_and_score(fields: Sequence[str]) -> tuple[str, str] | None:
    """The fields of a struct that hold a class, or classes, and the score."""
    singular = {_PLURALS.get(name.lower(), name.lower().removesuffix("s")): name for name in fields}
    singular |= {name.lower(): name for name in fields}
    keys, values = (
        [singular[name] for name in names if name in singular] for names in (_CLASS_FIELDS, _SCORE_FIELDS)
    )
    # With no class named for certain, these are classes that happen to be called "name" and "value".
    is_clear = (
        keys and values and (len(fields) == 2 or keys[0].lower().startswith(("label", "class", "disp")))
    )
    return (keys[0], values[0]) if is_clear else None


def is_vector(fields: Sequence[str]) -> bool:
    """Whether these are the fields that Spark saves an ML vector in."""
    return {"type", "values"} <= set(fields) <= {"type", "size", "indices", "values"}


def text_form(text: Column) -> Column:
    """NULL where there is no digit, and so no score."""
    form = F.when(text.rlike(r"^\s*\[[\s\[]*\{"), "entries").when(text.rlike(r"^\s*\{[^:]*:"), "object")
    return F.when(text.rlike(r"\d"), form.when(text.rlike(r"^\s*(\w+\()?[\[{]"), "list").otherwise("number"))


def parsed(frame: DataFrame, text: Column) -> tuple[Column, T.DataType]:
    """The column as what most of its first rows hold, and its type. The numbers in it stay text."""
    rows = frame.select(text_form(text).alias("form"), text.alias("text")).dropna().head(PROBED_ROWS)
    form = mode([row[0] for row in rows] or ["number"])
    if form == "number":
        return text, _TEXT
    bare = F.regexp_replace(text, _NUMPY_SCALAR, "$1")
    if form == "list":
        inner = F.regexp_extract(bare, _LIST, 1)
        # Where semicolons part the scores, commas are decimal.
        by_semicolon, by_other = F.split(inner, r"\s*;\s*"), F.split(inner, r"\s*[,\s]\s*")
        scores = F.when(inner == "", F.array(text)).when(inner.contains(";"), by_semicolon)
        return scores.otherwise(by_other), _TEXTS
    kind = _json_type(dict(_FIELD.findall(next(row[1] for row in rows if row[0] == form))))
    for written, needed in _TO_JSON.items():
        bare = F.regexp_replace(bare, written, needed)
    # Python prints a dict's numeric keys without quotes.
    return F.from_json(bare, kind, {"allowUnquotedFieldNames": "true"}), kind  # type: ignore[arg-type]


def _json_type(fields: dict[str, str]) -> T.DataType:
    """`fields` has a bracket for each one that holds a list."""
    if is_vector(list(fields)):
        whole = T.IntegerType()
        kinds = {"type": whole, "size": whole, "indices": T.ArrayType(whole), "values": _TEXTS}
        return T.StructType([T.StructField(*field) for field in kinds.items()])
    pair = class_and_score(list(fields))
    if not pair:
        return T.MapType(_TEXT, _TEXT)
    struct = T.StructType([T.StructField(name, _TEXTS if fields[name] else _TEXT) for name in pair])
    return struct if fields[pair[0]] else T.ArrayType(struct)
