"""The written questions that a lab declares. See docs/writing_labs.md."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from tilelab.errors import TileError
from tilelab.lab import written

NAME = re.compile(r"[A-Za-z]\w{0,39}", re.ASCII)  # it is part of a file's name, too
COLUMNS = ("student", "file", "outcome", "points", "possible", "late", "penalty", "overrides")
EXAMPLE = '`# %% [markdown] question="why_tiles" points=2`'


class Question(NamedTuple):
    name: str
    points: float
    text: str
    rubric: str  # this and the model answer are empty, unless they were read from a source
    model: str


def with_answer_cells(cells: Sequence[NotebookNode], version: int) -> Iterator[NotebookNode]:
    """A source's cells, with one for the answer after each question, and the rubrics hidden."""
    names: list[str] = []
    open_question = False  # whether a rubric may come here
    for number, cell in enumerate(cells, 1):
        tags = cell.metadata.get("tags")
        tags = tags if isinstance(tags, list) else []
        yield cell
        try:
            if "question" in cell.metadata:
                yield _answer_cell(cell, version, names)
                open_question = True
            elif version == 1:
                continue
            elif re.search(r"question|\bpoints\b", str(cell.metadata), re.I):
                raise TileError(f"to ask a written question, start its cell with {EXAMPLE}")
            elif "rubric" in tags and open_question and cell.cell_type != "code":
                tags.append("hidden")
            elif "rubric" in str(cell.metadata).lower():
                raise TileError('a rubric is a text cell with `tags=["rubric"]` after its question')
            elif "solution" not in tags:
                open_question = False
        except TileError as error:
            raise TileError(f"cell {number}: {error}") from None


def _answer_cell(cell: NotebookNode, version: int, names: list[str]) -> NotebookNode:
    name, points = cell.metadata.pop("question"), cell.metadata.pop("points", None)
    if version == 1:
        raise TileError("a lab with written questions needs `format: 2` in its header")
    if cell.cell_type != "markdown" or not isinstance(name, str) or not NAME.fullmatch(name):
        raise TileError(
            "a question is a text cell, and its name has up to 40 letters, digits and underscores, "
            f"as in {EXAMPLE}"
        )
    if type(points) not in (int, float) or not 0 < points < math.inf:
        raise TileError(f"{name} needs its points, as in {EXAMPLE}")
    if name.casefold() in (*names, *COLUMNS):
        raise TileError(f"the name {name} is taken; give this question another")
    if re.search("hidden|solution|rubric", str(cell.metadata.get("tags"))):
        raise TileError(f"students have to see {name}. Put what is withheld in the cells after it")
    names.append(name.casefold())
    metadata = {"tilelab": {"question": name, "points": points}}
    answer: NotebookNode = new_markdown_cell(
        written.blank(name, points), id=f"{cell.id}-answer", metadata=metadata
    )
    return answer


def questions_in(notebook: NotebookNode) -> list[Question]:
    """Of a source or a handout. A question's rubric and model answer follow its answer's cell."""
    found, cells = [], notebook.cells
    for at, cell in enumerate(cells):
        if stated := cell.metadata.get("tilelab", {}).get("question"):
            withheld: dict[str, list[str]] = {"rubric": [], "solution": []}
            for later in cells[at + 1 :]:
                kinds = [kind for kind in withheld if kind in later.metadata.get("tags", [])]
                if later.cell_type == "code" or not kinds:
                    break
                withheld[kinds[0]].append(later.source)
            rubric, model = ("\n\n".join(texts).strip() for texts in withheld.values())
            points = cell.metadata.tilelab["points"]
            found.append(Question(stated, points, cells[at - 1].source, rubric, model))
    return found
