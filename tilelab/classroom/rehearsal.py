"""Grading a lab's own solutions and its own blanks, before any student meets it."""

from pathlib import Path

from tilelab.checks import FunctionCheck
from tilelab.classroom.exercises import Lab, from_notebook
from tilelab.classroom.grading.marker import Marker, NeedsReview
from tilelab.classroom.grading.results import Mark
from tilelab.classroom.sandbox.containment import Containment
from tilelab.classroom.source import blank_notebook, code_cells, is_hidden, read_lab
from tilelab.errors import TileError


def rehearse(source: Path) -> Lab:
    """Refuse a lab unless its solutions earn every point, and its blanks none."""
    lab = from_notebook(blank_notebook(source))
    for mark in _marks(lab, source, solved=True):
        if not mark.passed:
            which = "a hidden check" if mark.hidden else "its check"
            headline = f"{source}: the solution of {mark.exercise} does not pass {which}."
            raise TileError("\n  ".join([headline, *mark.details]))
    for mark in _marks(lab, source, solved=False):
        if mark.passed:
            raise TileError(
                f"{source}: {mark.exercise} passes in the blank notebook. "
                "Put its answer between `# BEGIN SOLUTION` and `# END SOLUTION`."
            )
    return lab


def _marks(lab: Lab, source: Path, *, solved: bool) -> list[Mark]:
    notebook = read_lab(source) if solved else lab.notebook
    shown = {
        n: code for n, code in code_cells(notebook).items() if not is_hidden(notebook.cells[n - 1])
    }
    with Marker(lab, shown, Containment("process")) as marker:  # it is the instructor's own code
        try:
            return [marker.mark(check) for check in lab.checks]
        except NeedsReview as reason:
            raise TileError(f"{source} cannot be graded: {reason}") from None


def open_to_hard_coding(lab: Lab) -> list[str]:
    """The exercises whose every case is there for students to read."""
    guarded = {
        exercise.name
        for exercise, hidden in lab.checks
        if hidden or not isinstance(exercise, FunctionCheck) or exercise.draw
    }
    return [name for name in lab.exercises if name not in guarded]
