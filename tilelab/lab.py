"""What a lab notebook calls: `predict`, `check` and `summary`. Each shows its result in place."""

import math
import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from html import escape
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from tilelab import units
from tilelab.checks import FunctionCheck, KernelCheck, Verdict
from tilelab.checks.function_check import NUMBERS
from tilelab.checks.verdict import FAILED, NOT_ATTEMPTED, PASSED
from tilelab.errors import describe
from tilelab.tables import Table

__all__ = ["FunctionCheck", "KernelCheck", "check", "predict", "progress", "show", "summary"]

LOOKS = {
    PASSED: ("✓", "#009E73"),
    FAILED: ("✗", "#D55E00"),
    NOT_ATTEMPTED: ("○", "#666666"),
}

verdicts: dict[str, Verdict] = {}
"""The latest verdict on each exercise checked by this Python process."""

collecting: ContextVar[Callable[[Any], None] | None] = ContextVar("collecting", default=None)
"""What `check` hands each exercise to, and does no more, while the grader reads a lab."""


def _show(status: str, headline: str, details: list[str]) -> None:
    symbol, colour = LOOKS[status]
    text = "\n  ".join([f"{symbol} {headline}", *details])
    if get_ipython() is None:
        print(text)
        return
    body = "".join(f'<div style="white-space:pre-wrap">{escape(line)}</div>' for line in details)
    html = (
        f'<div style="border-left:4px solid {colour};padding:2px 10px">'
        f"<b>{symbol} {escape(headline)}</b>{body}</div>"
    )
    display({"text/plain": text, "text/html": html}, raw=True)


def check(exercise: KernelCheck | FunctionCheck) -> Verdict:
    """Check the notebook's function that has the exercise's name, and show the verdict.

    >>> def half(n):
    ...     return n // 2
    >>> verdict = check(FunctionCheck("half", spec=lambda n: n / 2, cases={"n is even": {"n": 8}}))
    ✓ half: passed
      Right on every case.
    """
    if collect := collecting.get():
        collect(exercise)
        return exercise.run(None)
    verdict = exercise.run(sys._getframe(1).f_globals.get(exercise.name))
    verdicts[exercise.name] = verdict
    show(verdict)
    return verdict


def show(verdict: Verdict) -> None:
    """Show a verdict, with its picture, without entering it in the lab's `summary`.

    >>> from tilelab.lab import FunctionCheck, show
    >>> half = FunctionCheck("half", spec=lambda n: n / 2, cases={"n is odd": {"n": 7}})
    >>> show(half.run(lambda n: n // 2))
    ✗ half: failed
      It is wrong when n is odd: it returned 3, and should have returned 3.5.
      With n=7.
    """
    _show(verdict.status, f"{verdict.name}: {verdict.status}", verdict.details())
    if verdict.marks and get_ipython() is not None:
        from tilelab.plots.verdicts import as_png  # slow to load, and often not needed

        display({"image/png": as_png(verdict), "text/plain": "<wrong tiles>"}, raw=True)


def predict(guess: Any, actual: Any, what: str, within: float = 0.0) -> None:
    """Compare a guess with the truth, which stays hidden until there is a guess.

    A number counts as right if it is `within` that fraction of `actual`.

    >>> predict(12, 16, "programs")
    ✗ programs: you said 12, and it is 16
      That is 1.33 times your guess.
    """
    if guess is None:
        _show(
            NOT_ATTEMPTED, f"{what}: no prediction yet", ["Replace None, and run this cell again."]
        )
        return
    numbers = isinstance(guess, NUMBERS) and isinstance(actual, NUMBERS)
    if numbers:
        right = math.isclose(guess, actual, abs_tol=within * abs(actual))
    else:
        right = str(guess).casefold() == str(actual).casefold()
    said, truth = (_figure(value) for value in (guess, actual))
    details = []
    if numbers and not right and guess > 0 and actual > 0:
        factor = units.number(actual / guess)
        details = [] if factor == "1" else [f"That is {factor} times your guess."]
    _show(PASSED if right else FAILED, f"{what}: you said {said}, and it is {truth}", details)


def _figure(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, NUMBERS):
        return value if isinstance(value, str) else describe(value)
    return f"{value:,.0f}" if value % 1 == 0 else units.number(float(value))


def summary() -> Table:
    """The latest verdict on each exercise that has been checked, and the points so far.

    >>> verdicts.clear()  # as in a new notebook
    >>> _ = check(FunctionCheck("half", spec=lambda n: n / 2, cases={"n is odd": {"n": 7}}))
    ○ half: not attempted
      Write half, run its cell, and then run this one again.
    >>> summary()
    0 of 1 points
      ○  half  not attempted  0 of 1
    """
    rows: list[tuple[str, ...]] = [
        (LOOKS[one.status][0], one.name, one.status, f"{one.points:g} of {one.possible:g}")
        for one in verdicts.values()
    ]
    earned = sum(one.points for one in verdicts.values())
    possible = sum(one.possible for one in verdicts.values())
    return Table(f"{earned:g} of {possible:g} points", rows, [])


def progress(folder: str | Path = ".") -> Table:
    """Which exercises had passed when each notebook in `folder` was last saved.

    >>> import tempfile
    >>> from tilelab.lab import progress
    >>> with tempfile.TemporaryDirectory() as empty:
    ...     progress(empty)
    Exercises passed, as last saved
    Nothing yet. Run this cell in the folder that has your labs.
    """
    import nbformat  # slow to load, and only the welcome page comes here

    rows: list[tuple[str, ...]] = []
    for path in sorted(Path(folder).glob("*.ipynb")):
        try:
            cells = nbformat.read(path, as_version=4).cells
        except Exception as error:  # a damaged file must not hide the others
            rows.append((path.stem, "cannot be read", str(error)[:80]))
            continue
        cells = [cell for cell in cells if "check" in cell.metadata.get("tags", ())]
        names = [name for cell in cells for name in re.findall(r'Check\(\s*"(\w+)"', cell.source)]
        outputs = [one for cell in cells for one in cell.get("outputs", ())]
        shown = {one.get("data", {}).get("text/plain", "").partition("\n")[0] for one in outputs}
        passed = [name for name in names if f"{LOOKS[PASSED][0]} {name}: {PASSED}" in shown]
        if names:
            rows.append((path.stem, f"{len(passed)} of {len(names)}", ", ".join(passed)))
    notes = [] if rows else ["Nothing yet. Run this cell in the folder that has your labs."]
    return Table("Exercises passed, as last saved", rows, notes)
