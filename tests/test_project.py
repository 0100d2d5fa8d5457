"""The manual's examples and links, and the order of the package's imports."""

import ast
import re

import pytest
from support import ROOT

import tilelab as tl

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_examples_run(page):
    exec("\n".join(blocks(page, "python")), {})


def test_the_example_machine_loads(tmp_path):
    (tmp_path / "mine.toml").write_text(*blocks(ROOT / "docs/machines.md", "toml"))
    assert tl.estimate(tl.Gemm(64, 64, 64), tmp_path / "mine.toml").fits


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./]+\.\w+)[#)]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_imports_follow_the_table_in_the_manual():
    layout = (ROOT / "docs/contributing.md").read_text("utf-8").split("## Tests")[0]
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
