"""A student's own code as a .py file, for a similarity checker such as JPlag or Dolos."""

import textwrap
from collections.abc import Mapping

from tilelab.classroom.exercises import Lab
from tilelab.lab.statements import split


def own_code(lab: Lab, cells: Mapping[int, str], scripts: Mapping[str, str]) -> bytes:
    """Without what the lab supplies, which every student would seem to have copied.

    The `scripts` that came with the notebook follow its code.
    It is always Python, as those checkers need: lines that are not become comments.
    """
    cells = {**cells, **dict(enumerate(scripts.values(), max(cells, default=0) + 1))}
    given = {cell.source for cell in lab.notebook.cells}
    statements, broken = split({n: code for n, code in cells.items() if code not in given})
    pieces = [
        (one.cell, one.line, one.text)
        for one in statements
        if not (one.spelling in lab.supplied or one.checks or one.shows)
    ]
    pieces += [(one.cell, one.line, textwrap.indent(one.text, "# ")) for one in broken]
    text = "\n\n".join(f"{text.rstrip()}\n" for *_, text in sorted(pieces))
    return text.replace("\0", "").encode(errors="replace")
