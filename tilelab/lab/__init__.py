"""What a lab notebook calls: `predict`, `check` and `summary`. Each shows its result in place."""

import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from tilelab import units
from tilelab.checks import FunctionCheck, KernelCheck, Verdict
from tilelab.checks.verdict import FAILED, NOT_ATTEMPTED, PASSED
from tilelab.errors import TileError
from tilelab.lab import guesses, saved, strict
from tilelab.lab.session import GONE, Session
from tilelab.lab.waiting import watched
from tilelab.tables import Table

__all__ = [
    "FunctionCheck",
    "KernelCheck",
    "check",
    "exercises",
    "predict",
    "progress",
    "show",
    "summary",
]

Exercise = KernelCheck | FunctionCheck
NOT_RUN = "not run yet"
DECLARED = "_tilelab_exercises"  # the name under which a notebook's globals keep them
LOOKS = {
    PASSED: ("✓", "#009E73"),
    FAILED: ("✗", "#D55E00"),
    NOT_ATTEMPTED: ("○", "#666666"),
    NOT_RUN: ("○", "#666666"),
}

verdicts: dict[str, Verdict] = {}
"""The latest verdict on each exercise checked by this Python process."""

checked: dict[str, Exercise] = {}
"""The check that gave it."""

collecting: ContextVar[Callable[[Any], None] | None] = ContextVar("collecting", default=None)
"""What `check` hands each exercise to, and does no more, while the grader reads a lab."""


def _after_cell(result: Any) -> None:
    """IPython calls this. It keeps `session`, and says how to mend two common errors."""
    if result is None:
        return
    error = result.error_before_exec or result.error_in_exec
    session.ran(result.info.raw_cell, result.info.cell_id, error)
    if isinstance(error, SyntaxError) and guesses.WITH_A_COMMA.match(error.text or ""):
        print(guesses.NO_COMMAS)
    elif isinstance(error, NameError) and (cell := _cell_to_run(error.name or "", {})):
        print(f"{error.name} comes from {cell}. Run that, and then this one again.")
    strict.end_cell(result)


session = Session({})
if (_shell := get_ipython()) is not None:
    session.namespace = _shell.user_ns
    _shell.events.register("post_run_cell", _after_cell)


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


def exercises(**points: float) -> None:
    """Name the lab's exercises and their points, so that `summary` can list those not yet run.

    >>> verdicts.clear()  # as in a new notebook
    >>> exercises(half=1, third=2)
    >>> summary()
    0 of 3 points
      ○  half   not run yet  0 of 1
      ○  third  not run yet  0 of 2
    To count 2 exercises more, choose Run ▸ Run All Cells.
    """
    sys._getframe(1).f_globals[DECLARED] = points


def check(exercise: Exercise | str, seed: int = 0) -> Verdict:
    """Check the notebook's function that has the exercise's name, and show the verdict.

    Once a check has run, its name will do for it. Another `seed` draws other cases, as the grader
    does, and its verdict stays out of the `summary`. With `TILELAB_STRICT=1` in the environment,
    the cell fails unless the exercise passes.

    >>> def half(n):
    ...     return n // 2
    >>> verdict = check(FunctionCheck("half", spec=lambda n: n / 2, cases={"n is even": {"n": 8}}))
    ✓ half: passed
      Right on every case.
    """
    if isinstance(exercise, str):
        if exercise not in checked:
            raise TileError(f"no check of {exercise} has run yet; run its folded cell first")
        exercise = checked[exercise]
    if collect := collecting.get():
        collect(exercise)
        return exercise.run(None)
    checked[exercise.name] = exercise
    verdict = _verdict(exercise, sys._getframe(1).f_globals, seed)
    if seed == 0:
        verdicts[exercise.name] = verdict
    show(verdict)
    if not verdict:
        strict.fail(repr(verdict))
    return verdict


def _verdict(exercise: Exercise, namespace: dict[str, Any], seed: int) -> Verdict:
    name, answer = exercise.name, namespace.get(exercise.name)
    if (stale := _out_of_date(name, exercise.points)) is not None:
        return stale
    if isinstance(exercise, FunctionCheck) and exercise.without:
        refusal = exercise.ready_made(session.members_used(name))
        if refusal is not None:
            return refusal
    with watched(name, answer):
        verdict = exercise.run(answer, seed)
    return verdict if verdict else _with_advice(verdict, namespace)


def _out_of_date(name: str, points: float) -> Verdict | None:
    if (problem := session.out_of_date(name)) is None:
        return None
    status = NOT_ATTEMPTED if problem.cause == GONE else FAILED
    return Verdict(name, status, points, problem.message, problem.cause)


def _with_advice(verdict: Verdict, namespace: dict[str, Any]) -> Verdict:
    """Where the fault may be in which cells were run, or under which name, and not in the code."""
    name, others = verdict.name, session.latest
    undefined = re.match(r"NameError: name '(\w+)' is not defined", verdict.message)
    missing = undefined[1] if undefined else name
    if missing not in namespace and (cell := _cell_to_run(missing, namespace)):
        lines = [f"{missing} has not been run since the kernel started."]
        lines += [f"Run {cell}, and then this one again."]
        lines += [saved.HAD_PASSED] * (name in saved.this_notebook().passed)
        verdict = Verdict(name, NOT_RUN, verdict.possible, "\n".join(lines))
    unwritten = verdict.line.function if verdict.line else name
    if verdict.status != FAILED and not undefined and others and unwritten not in others:
        advice = (
            f"The last cell that you ran defines {' and '.join(others)}, and not {unwritten}. "
            f"If that is your answer, rename it to {unwritten}, and run both cells again."
        )
        stub = verdict.line is not None
        opening = f"Python still has the empty {unwritten}." if stub else verdict.message
        verdict = replace(verdict, message=f"{opening}\n{advice}")
    return verdict


def _cell_to_run(name: str, namespace: dict[str, Any]) -> str | None:
    if name in namespace.get(DECLARED, ()):
        return f"the cell that defines {name}"
    return saved.this_notebook().cell_that_binds(name)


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
    right, figures, remarks = guesses.compared(guess, actual, within)
    _show(PASSED if right else FAILED, f"{what}: {figures}", remarks)


def summary() -> Table:
    """The latest verdict on each exercise, and the points so far.

    >>> verdicts.clear()  # as in a new notebook
    >>> _ = check(FunctionCheck("half", spec=lambda n: n / 2, cases={"n is odd": {"n": 7}}))
    ○ half: not attempted
      Write half, run its cell, and then run this one again.
    >>> summary()
    0 of 1 points
      ○  half  not attempted  0 of 1
    """
    declared, before = sys._getframe(1).f_globals.get(DECLARED, {}), saved.this_notebook()
    rows: list[tuple[str, ...]] = []
    earned = possible = 0.0
    for name in dict.fromkeys([*(declared or before.exercises), *verdicts]):
        one = verdicts.get(name, Verdict(name, NOT_RUN, declared.get(name, 0), ""))
        if one and (stale := _out_of_date(name, one.possible)) is not None:
            one = stale
        earned, possible = earned + one.points, possible + one.possible
        points = f"{one.points:g} of {one.possible:g}" if name in declared | verdicts else ""
        had_passed = one.status == NOT_RUN and name in before.passed
        remark = "passed when last saved" if had_passed else ""
        rows.append((LOOKS[one.status][0], name, one.status, points, remark))
    if unchecked := [name for name in declared if name not in verdicts]:
        strict.fail(f"No check of {' or '.join(unchecked)} has run. Is its cell missing?")
    title, notes = f"{earned:g} of {possible:g} points", []
    if waiting := sum(row[2] == NOT_RUN for row in rows):
        title += "" if declared else ", among the exercises that have been run"
        notes = [f"To count {units.plural(waiting, 'exercise')} more, choose Run ▸ Run All Cells."]
    notes += saved.written_questions()
    return Table(title, rows if any(row[4] for row in rows) else [row[:4] for row in rows], notes)


def progress(folder: str | Path = ".") -> Table:
    """Which exercises had passed when each notebook in `folder` was last saved.

    >>> import tempfile
    >>> from tilelab.lab import progress
    >>> with tempfile.TemporaryDirectory() as empty:
    ...     progress(empty)
    Exercises passed, as last saved
    Nothing yet. Run this cell in the folder that has your labs.
    """
    rows: list[tuple[str, ...]] = []
    for path in sorted(Path(folder).glob("*.ipynb")):
        try:
            _, names, passed = saved.read(path)
        except Exception as error:  # a damaged file must not hide the others
            rows.append((path.stem, "cannot be read", str(error)[:80]))
            continue
        if names:
            rows.append((path.stem, f"{len(passed)} of {len(names)}", ", ".join(passed)))
    notes = [] if rows else ["Nothing yet. Run this cell in the folder that has your labs."]
    return Table("Exercises passed, as last saved", rows, notes)
