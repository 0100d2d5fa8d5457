"""Written questions: the cell that a handout has for each answer, and finding what is in it.

A cell is known by its metadata or by its heading, since an editor may drop the one and a student
the other. Students also go on in cells of their own below it.
"""

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

HEADING = re.compile(r"\**Your answer to `?(\w+)`? \(([\d.]+) points?\):\**")
INVITATION = "*Double-click this cell, and write your answer in place of this line.*"
HANDED_OUT = re.compile(r"cell-\d+")  # the id of a cell that no student added

Cell = Mapping[str, Any]  # as it is in a notebook's file


class Written(NamedTuple):
    answers: dict[str, str]  # by question; empty if nothing is written, and absent with no cell
    elsewhere: str  # the text cells that are neither the lab's nor part of an answer


def blank(question: str, points: float) -> str:
    """The text of an answer's cell, as it is handed out."""
    worth = f"{points:g} point{'' if points == 1 else 's'}"
    return f"**Your answer to `{question}` ({worth}):**\n\n{INVITATION}"


def question_of(cell: Cell) -> str | None:
    """The question that this is the answer's cell of, if any."""
    try:
        return str(cell["metadata"]["tilelab"]["question"])
    except (TypeError, KeyError):
        heading = HEADING.match(text_of(cell))
        return heading[1] if heading else None


def text_of(cell: Cell) -> str:
    """Without the spaces at the ends of lines, which editors add and remove."""
    source = cell.get("source") or ""
    text = "".join(map(str, source)) if isinstance(source, list) else str(source)
    return "\n".join(line.rstrip() for line in text.splitlines()).strip()


def written_in(cells: Sequence[Cell], given: Collection[str] = ()) -> Written:
    """`given` has the text of the lab's own cells.

    >>> cells = [{"cell_type": "markdown", "source": blank("why", 2)},
    ...          {"cell_type": "markdown", "source": "Because of the edge."}]
    >>> written_in(cells).answers, written_in(cells[:1]).answers
    ({'why': 'Because of the edge.'}, {'why': ''})
    """
    pieces: dict[str, list[str]] = {}
    elsewhere: list[str] = []
    into = elsewhere
    for cell in cells:
        text, is_code = text_of(cell), cell["cell_type"] == "code"
        if question := question_of(cell):
            into = pieces.setdefault(question, [])
            into.append(_without_the_form(text))
        elif text:
            is_the_labs = text in given or HANDED_OUT.fullmatch(str(cell.get("id")))
            if is_the_labs or (is_code and into is not elsewhere and not _is_prose(text)):
                into = elsewhere
            if text not in given and not (is_code and into is elsewhere):
                into.append(text)
    return Written({name: _joined(some) for name, some in pieces.items()}, _joined(elsewhere))


def reminders(cells: Sequence[Cell]) -> Iterator[str]:
    """For the summary of a saved notebook: a line on each written question."""
    for question, answer in written_in(cells).answers.items():
        state = "was answered" if answer else "had no answer"
        yield f"A person marks {question}, for points of its own. It {state} when last saved."


def _without_the_form(text: str) -> str:
    return re.sub(rf"\*?{re.escape(INVITATION.strip('*'))}\*?", "", HEADING.sub("", text)).strip()


def _is_prose(code: str) -> bool:
    """Whether a code cell has only comments, strings, or words that are not Python."""
    if re.search(r"^\s*(def |import |[%!])", code, re.M):
        return False
    try:
        body = ast.parse(code.replace("\\", "/")).body  # LaTeX would warn of its escapes
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True
    return all(isinstance(x, ast.Expr) and isinstance(x.value, ast.Constant) for x in body)


def _joined(pieces: Sequence[str]) -> str:
    return "\n\n".join(dict.fromkeys(filter(None, pieces)))
