"""What a lab's notebook held when it was last saved, which a restarted kernel has forgotten."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from tilelab.lab.statements import split
from tilelab.lab.written import reminders

HAD_PASSED = "It had passed when this notebook was last saved."


class Saved(NamedTuple):
    sources: list[str]  # of the code cells
    exercises: list[str]
    passed: list[str]

    def cell_that_binds(self, name: str) -> str | None:
        """The first such cell, in words that a student can find it by."""
        for one in split(dict(enumerate(self.sources)))[0]:
            if name in one.binds:
                lines = self.sources[one.cell].strip().splitlines()
                opening = next(line for line in lines if not line.startswith("@"))
                return f"the cell that starts “{opening[:70]}”"
        return None


def read(path: Path) -> Saved:
    cells = [x for x in json.loads(path.read_bytes())["cells"] if x["cell_type"] == "code"]
    checks = [cell for cell in cells if "check" in cell["metadata"].get("tags", ())]
    code = "\n".join("".join(cell["source"]) for cell in checks)
    names = re.findall(r'Check\(\s*"(\w+)"', code)
    shown = [_text(output) for cell in checks for output in cell.get("outputs", ())]
    passed = [name for name in names if any(_tells_of_a_pass(text, name) for text in shown)]
    return Saved(["".join(cell["source"]) for cell in cells], names, passed)


def this_notebook() -> Saved:
    """JupyterLab tells a kernel whose it is. Without that, or the file, nothing is known."""
    try:
        return read(Path(os.environ["JPY_SESSION_NAME"]))
    except (OSError, ValueError, LookupError, TypeError):
        return Saved([], [], [])


def written_questions() -> list[str]:
    """A line on each one that this notebook has."""
    try:
        cells = json.loads(Path(os.environ["JPY_SESSION_NAME"]).read_bytes())["cells"]
        return list(reminders(cells))
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _text(output: dict[str, Any]) -> str:
    return "".join(output.get("data", {}).get("text/plain", ""))


def _tells_of_a_pass(text: str, name: str) -> bool:
    headline = text.partition("\n")[0]
    return headline == f"✓ {name}: passed" or (f" {name}: " in headline and HAD_PASSED in text)
