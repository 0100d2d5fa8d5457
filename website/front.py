"""The front page is the README. Its lists of pages, one for each reader, become the menu."""

import re
from pathlib import Path

from website import ROOT

MADE_HERE = {"For students": ["notebooks/index", "explorers/index", "reference/index"]}


def menu(pages: list[str], *options: str) -> str:
    return "\n".join(["", "```{toctree}", *options, "", *pages, "```", ""])


def write(pages: Path) -> None:
    text = (ROOT / "README.md").read_text("utf-8").replace(".ipynb)", ".md)")
    for reader, table in re.findall(r"^\| (For \w+) \|.*\n((?:\|.*\n)+)", text, re.M):
        listed = re.findall(r"\((docs/\w+)\.md\)", table)
        made = MADE_HERE.get(reader, [])
        text += menu([*made[:1], *listed, *made[1:]], ":hidden:", f":caption: {reader}")
    (pages / "index.md").write_text(text, "utf-8")
