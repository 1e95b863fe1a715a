"""Imports between the package's parts point one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import spark_eval

PACKAGE = Path(spark_eval.__file__).parent
PARTS = {path.stem for path in PACKAGE.iterdir()}
SHELL = {"job", "__main__"}
# Any other part must import nothing of the shell or of storage.
FORBIDDEN = {
    **dict.fromkeys(SHELL, frozenset()),
    "lake": SHELL
    | {"predictions", "counting", "statistics", "metrics", "monitoring", "report", "evaluation", "measuring"},
    "counting": SHELL | {"lake", "metrics", "monitoring"},
    "metrics": SHELL | {"lake", "predictions", "counting"},
    "statistics": SHELL | {"lake", "predictions", "counting", "metrics"},
    "text": PARTS - {"errors"},
    "errors": PARTS,
}


def imported_parts(file):
    package = ".".join(file.parent.relative_to(PACKAGE.parent).parts)
    names = []
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("spark_eval.")}


def test_imports_point_one_way():
    assert {"lake", "measuring"} <= set().union(*map(imported_parts, (PACKAGE / "job").rglob("*.py")))
    wrong = {}
    for file in PACKAGE.rglob("*.py"):
        name = file.relative_to(PACKAGE)
        part = name.parts[0].removesuffix(".py")
        if found := (imported_parts(file) - {part}) & FORBIDDEN.get(part, SHELL | {"lake"}):
            wrong[str(name)] = found
    assert wrong == {}
