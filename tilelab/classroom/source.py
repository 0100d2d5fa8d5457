"""Lab sources: jupytext scripts that run as the solved notebook. See docs/writing_labs.md."""

import re
from collections.abc import Iterator
from pathlib import Path

import jupytext
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from yaml import YAMLError

from tilelab.classroom.questions import with_answer_cells
from tilelab.errors import TileError

FORMATS = (1, 2)  # of a source; 2 may have written questions, whose rubrics 1 would hand out
FORMAT = 1  # of a notebook
BEGIN = re.compile(r"(\s*)# BEGIN SOLUTION\s*")
END = re.compile(r"\s*# END SOLUTION\s*")
ASSIGNMENT = re.compile(r"(\s*\w+ = ).*# SOLUTION\s*")
MARKER = re.compile(r"#+\s*(BEGIN|END)?[\s_]*SOLUTION\s*$|#+\s*(BEGIN|END)[\s_]*SOLUTION", re.I)
MEANT_TO_HIDE = re.compile(r"hid+en|hide(?!-(input|output|cell))|secret|private", re.I)
HIDDEN_BLOCK = re.compile(
    r"^#+ *BEGIN HIDDEN TESTS[ \t]*\n(.*?)^#+ *END HIDDEN TESTS[ \t]*$\n?", re.M | re.S
)  # as nbgrader has them
# What is left of such a block if it is misspelt or misplaced, and other graders' ways to hide
HIDING = re.compile(
    r"(?i:(^|#|===)[ \t]*(BEGIN|END)[ _-]*(HID+EN[ _-]*TEST|MARK[ _-]*SCHEME))|#+ *HIDDEN[ \t]*$",
    re.M,
)
MEANT_AS_SOLUTION = re.compile(r"solution|model.?answer", re.I)


def read_lab(path: Path) -> NotebookNode:
    """The solved notebook, with no outputs."""
    try:
        notebook: NotebookNode = jupytext.reads(path.read_text("utf-8-sig"), fmt="py:percent")
    except (OSError, UnicodeError, YAMLError) as error:
        raise TileError(f"cannot read the lab {path}: {error}") from None
    header = notebook.metadata.get("tilelab")
    version = header.get("format") if isinstance(header, dict) else None
    if version not in FORMATS:
        found = "none" if version is None else f"format {version!r}"
        raise TileError(
            f"{path} needs a header that gives `format: 2` or `format: 1` under `jupyter:` and "
            f"`tilelab:`, and it has {found}"
        )
    notebook.metadata = NotebookNode(
        kernelspec={"name": "python3", "display_name": "Python 3", "language": "python"},
        language_info={"name": "python"},
        tilelab={"format": FORMAT, "lab": path.stem},
    )
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # steady, so that a new release differs only where it should
        cell.metadata.pop("lines_to_next_cell", None)
    try:
        cells = list(with_answer_cells(notebook.cells, version))
    except TileError as error:
        raise TileError(f"{path}, {error}") from None
    notebook.cells = [part for cell in cells for part in _shown_and_hidden(cell)]
    return notebook


def _shown_and_hidden(cell: NotebookNode) -> Iterator[NotebookNode]:
    """A cell's hidden tests become a hidden cell after it. A solution in text is hidden too."""
    tags = cell.metadata.get("tags", [])
    blocks = HIDDEN_BLOCK.findall(cell.source) if cell.cell_type == "code" else []
    if cell.cell_type != "code" and isinstance(tags, list) and "solution" in tags:
        tags.append("hidden")
    if not blocks or is_hidden(cell):
        yield cell
        return
    cell.source = HIDDEN_BLOCK.sub("", cell.source).strip("\n")
    if cell.source:
        yield cell
    hidden = {"id": f"{cell.id}-hidden", "metadata": {"tags": ["hidden"]}}
    yield new_code_cell("".join(blocks), **hidden)


def number_of(cell: NotebookNode) -> int:
    """Where a cell of `read_lab`'s is in the source, from 1."""
    return int(cell.id.split("-")[1]) + 1


def student_notebook(path: Path) -> NotebookNode:
    """The lab with its solutions and its hidden cells taken out."""
    notebook = blank_notebook(path)
    notebook.cells = [cell for cell in notebook.cells if not is_hidden(cell)]
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # a gap would tell of a hidden cell
        if "check" in cell.metadata.get("tags", []):  # so that the verdict is right by the answer
            cell.metadata.setdefault("jupyter", {}).setdefault("source_hidden", True)
    return notebook


def blank_notebook(path: Path) -> NotebookNode:
    """The lab with its solutions taken out."""
    notebook = read_lab(path)
    for cell in notebook.cells:
        try:
            if not is_hidden(cell):
                _refuse_leaks(cell)
            if cell.cell_type == "code":
                cell.source = without_solutions(cell.source)
            elif is_hidden(cell):
                cell.source = ""  # it may be a model answer, and the grader has no use for it
            elif "BEGIN SOLUTION" in cell.source:
                raise TileError("a solution is marked in a cell that is not code")
        except TileError as error:
            raise TileError(f"{path}, cell {number_of(cell)}: {error}") from None
    return notebook


def _refuse_leaks(cell: NotebookNode) -> None:
    """Students will get this cell. Raise if any of it looks as if it was not meant for them."""
    labels = str(
        {x: value for x, value in cell.metadata.items() if x not in ("jupyter", "tilelab")}
    )
    if MEANT_TO_HIDE.search(labels):
        raise TileError('to hide a cell, start it with exactly `# %% tags=["hidden"]`')
    if marker := next(filter(HIDING.search, cell.source.splitlines()), None):
        raise TileError(
            f"cannot make sense of {marker.strip()!r}. Put `### BEGIN HIDDEN TESTS` and then "
            "`### END HIDDEN TESTS` on unindented lines of one cell of code, or hide a whole cell "
            'with `# %% tags=["hidden"]`.'
        )
    nbgrader = cell.metadata.get("nbgrader")
    if MEANT_AS_SOLUTION.search(str(cell.metadata.get("tags", ""))) or (
        isinstance(nbgrader, dict) and nbgrader.get("solution")
    ):
        if cell.cell_type != "code":
            raise TileError('to leave a solution in text out, give it exactly `tags=["solution"]`')
        if not any(map(MARKER.search, cell.source.splitlines())):
            raise TileError(
                "it is labelled as a solution, and students would get all of it. Put the answer "
                "between `# BEGIN SOLUTION` and `# END SOLUTION`."
            )


def answers_in_text(path: Path) -> list[int]:
    """The text cells that show a marked value, as when the `# %%` above it is forgotten."""
    return [
        number_of(cell)
        for cell in read_lab(path).cells
        if cell.cell_type != "code" and not is_hidden(cell)
        if any(map(ASSIGNMENT.fullmatch, cell.source.splitlines()))
    ]


def is_hidden(cell: NotebookNode) -> bool:
    return "hidden" in cell.metadata.get("tags", [])


def code_cells(notebook: NotebookNode) -> dict[int, str]:
    """By their position among all cells, from 1."""
    return {n: cell.source for n, cell in enumerate(notebook.cells, 1) if cell.cell_type == "code"}


def without_solutions(source: str) -> str:
    """Replace each marked block by a stub, and each marked value by None.

    >>> print(without_solutions("guess = 12  # SOLUTION"))
    guess = None  # your prediction
    """
    kept: list[str] = []
    block: list[str] | None = None
    indent = ""
    for line in source.splitlines():
        if block is None and (begin := BEGIN.fullmatch(line)):
            block, indent = [], begin[1]
        elif block is not None and END.fullmatch(line):
            length = "one line" if len(block) == 1 else f"about {len(block)} lines"
            kept.append(f"{indent}raise NotImplementedError  # replace this with {length}")
            block = None
        elif block is None and (assignment := ASSIGNMENT.fullmatch(line)):
            what = "prediction" if "guess" in assignment[1] else "answer"
            kept.append(f"{assignment[1]}None  # your {what}")
        elif MARKER.search(line):  # a marker that is misspelt or misplaced would leak the answer
            raise TileError(
                f"cannot make sense of {line.strip()!r}. Put `# BEGIN SOLUTION` and then "
                "`# END SOLUTION` on lines of their own, or `# SOLUTION` after `name = value`."
            )
        elif block is None:
            kept.append(line)
        elif line.strip():
            block.append(line)
    if block is not None:
        raise TileError("`# BEGIN SOLUTION` has no `# END SOLUTION`")
    return "\n".join(kept)
