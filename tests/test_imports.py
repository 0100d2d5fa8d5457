"""The order of the package's imports."""

import ast
import graphlib
import re

import pytest
from support import ROOT


def test_imports_follow_the_table_in_the_manual():
    layout = (ROOT / "docs/contributing.md").read_text("utf-8").split("## Words")[0]
    cells = re.findall(r"^\| (`.*?`) \|", layout, re.M)
    order = [name for cell in cells for name in re.findall(r"\w+", cell)]
    for path in (ROOT / "tilelab").rglob("*.py"):
        part = path.relative_to(ROOT / "tilelab").parts[0].removesuffix(".py")
        if part.startswith("__"):
            continue
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        names = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
        names += [
            f"{n.module}.{alias.name}"
            for n in nodes
            if isinstance(n, ast.ImportFrom)
            for alias in n.names
        ]
        for top, *rest in (name.split(".") for name in names):
            if top == "tilelab":
                assert order.index(rest[0]) <= order.index(part), f"{path} imports {rest[0]}"
            if top in ("matplotlib", "ipywidgets", "IPython", "nbformat"):
                assert order.index(part) >= order.index("plots"), f"{path} imports {top}"


@pytest.mark.parametrize("part", ["trace", "language", "executors"])
def test_the_engine_has_no_circle_of_imports(part):
    """Imports inside functions, and those for the type checker, count too."""
    imports = {}
    for path in (ROOT / "tilelab" / part).glob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        names = (
            f"{n.module}.{x.name}" for n in nodes if isinstance(n, ast.ImportFrom) for x in n.names
        )
        imports[path.stem] = {x.split(".")[2] for x in names if x.startswith(f"tilelab.{part}.")}
    assert any(imports.values())
    graphlib.TopologicalSorter(imports).prepare()  # raises on a circle
