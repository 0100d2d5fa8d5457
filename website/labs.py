"""The labs as students get them: with their saved pictures, and with no solutions."""

import base64
import json
from pathlib import Path
from typing import Any

import nbformat

from website import ROOT
from website.front import menu

INDEX = """# The labs

You can read the labs here. To do their exercises and move their sliders, run `tilelab start`.
"""


def write(pages: Path) -> None:
    (folder := pages / "notebooks").mkdir()
    notebooks = sorted(ROOT.glob("notebooks/*.ipynb"))
    for path in notebooks:
        cells = nbformat.read(path, as_version=4).cells
        parts = [_cell(cell, folder / f"{path.stem}_{at}") for at, cell in enumerate(cells)]
        (folder / f"{path.stem}.md").write_text("\n\n".join(parts), "utf-8")
    listed = menu([path.stem for path in notebooks], ":maxdepth: 1")
    (folder / "index.md").write_text(INDEX + listed, "utf-8")


def picture(path: Path, encoded: str, words: str) -> str:
    """Since it has a width, Sphinx links it to the full-size file, which a phone needs."""
    path.write_bytes(base64.b64decode(encoded))
    quoted = json.dumps(" ".join(words.split()), ensure_ascii=False)
    return f"```{{image}} {path.name}\n:alt: {quoted}\n:width: 100%\n```"


def _cell(cell: Any, stem: Path) -> str:
    if cell.cell_type == "markdown":
        return cell.source.replace(".ipynb)", ".md)")
    if "check" in cell.metadata.get("tags", ()):
        return ""  # it would only say "not attempted"
    code = f"````python\n{cell.source}\n````"
    if cell.metadata.get("jupyter", {}).get("source_hidden"):
        code = f"<details><summary>Folded code</summary>\n\n{code}\n\n</details>"
    shown = (_output(x, Path(f"{stem}_{at}.png")) for at, x in enumerate(cell.outputs))
    return "\n\n".join([code, *shown])


def _output(output: Any, path: Path) -> str:
    data = output.get("data") or {"text/plain": output.text}
    if "image/png" in data:
        return picture(path, data["image/png"], data["text/plain"])
    if "text/plain" not in data:
        return ""  # a live widget's note to itself
    if "text/html" in data:
        html = data["text/html"].replace("\n", "&#10;")  # a blank line would end it
        return f'<div class="output">{html}</div>'
    return f"````text\n{data['text/plain']}\n````"
