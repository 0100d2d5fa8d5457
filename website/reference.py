"""The API reference: every exported name, from its docstring."""

import importlib
import inspect
from pathlib import Path

from website.front import menu

PACKAGES = ["", ".schedulers", ".loops", ".pypto", ".plots", ".explore", ".lab"]
RETURNED = [
    "language.tile.Tile",
    "trace.summary.Trace",
    "trace.hazards.Hazard",
    "model.figures.Estimate",
]


def write(pages: Path) -> None:
    (folder := pages / "reference").mkdir()
    names = [f"tilelab{package}" for package in PACKAGES]
    for name in names:
        module = importlib.import_module(name)
        entries = [_entry(x, getattr(module, x)) for x in sorted(module.__all__, key=str.lower)]
        _page(folder / f"{name}.rst", name, f".. automodule:: {name}", *entries)
    classes = (
        f".. autoclass:: tilelab.{x}\n   :members:\n   :inherited-members:" for x in RETURNED
    )
    _page(folder / "returned.rst", "Tiles, traces and estimates", *classes)
    listed = menu([names[0], "returned", *names[1:]], ":maxdepth: 1")
    (folder / "index.md").write_text(f"# API reference\n{listed}", "utf-8")


def _page(path: Path, title: str, *parts: str) -> None:
    path.write_text("\n\n".join([f"{title}\n{'=' * len(title)}", *parts, ""]), "utf-8")


def _entry(name: str, value: object) -> str:
    if inspect.ismodule(value):
        return ""  # it has a page of its own
    if inspect.isclass(value):
        return f".. autoclass:: {name}\n   :members:"
    return f".. autofunction:: {name}" if callable(value) else f".. py:data:: {name}"
