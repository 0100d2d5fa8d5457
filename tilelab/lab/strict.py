"""With `TILELAB_STRICT=1`, a cell fails unless its checks pass. See docs/nbval.md.

The cell fails at its end, and not at the check, so that it still binds `result` for the cells
below. Those then run as usual, and one wrong answer is one failure.
"""

import os
from typing import Any

from IPython.core.getipython import get_ipython

from tilelab.errors import TileError

VARIABLE = "TILELAB_STRICT"
OFF = ("", "0", "false", "no", "off")

_reasons: list[str] = []  # for the cell that is running


class NotPassed(TileError):
    """IPython shows only its message, since no line of the check is at fault."""

    def __init__(self, *reasons: str) -> None:
        super().__init__("\n".join([*reasons, f"This is an error because {VARIABLE} is set."]))

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


def fail(reason: str) -> None:
    """If the variable is set, fail this cell when it ends. A script has no cells, and stops now."""
    if os.environ.get(VARIABLE, "").strip().lower() in OFF:
        return
    if get_ipython() is None:
        raise NotPassed(reason)
    _reasons.append(reason)


def end_cell(result: Any) -> None:
    """Fail the cell that IPython has just run, if there is a reason to."""
    if _reasons and (shell := get_ipython()) is not None:
        error = NotPassed(*_reasons)
        _reasons.clear()
        shell.showtraceback((NotPassed, error, None))  # nbval goes by this,
        result.error_in_exec = result.error_in_exec or error  # and other tools by this
