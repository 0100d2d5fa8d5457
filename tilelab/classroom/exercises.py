"""A lab as the grader sees it: its checks, and the code that it supplies. It has no solutions."""

import contextlib
import copy
import functools
import hashlib
import io
import json
import re
from dataclasses import dataclass, fields, replace
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import nbformat
from nbformat import NotebookNode

from tilelab import lab as in_notebook
from tilelab.classroom import source
from tilelab.classroom.questions import Question, questions_in
from tilelab.classroom.sealing import fingerprint, seal, untouched_release
from tilelab.classroom.start import WELCOME, bundled_notebooks
from tilelab.errors import TileError
from tilelab.lab.selection import needed
from tilelab.lab.statements import Statement, file_of, split
from tilelab.lab.written import text_of

Exercise = in_notebook.Exercise


class Check(NamedTuple):
    exercise: Exercise
    hidden: bool


@dataclass(frozen=True)
class Lab:
    name: str
    notebook: NotebookNode  # the student's, with the hidden cells still in
    checks: list[Check]  # the hidden ones last, so that no visible message can echo their cases
    statements: list[Statement]  # those that students are given

    @functools.cached_property
    def supplied(self) -> frozenset[str]:
        return frozenset(one.spelling for one in self.statements)

    @functools.cached_property
    def release(self) -> str:
        """What its handout has under `released` in its metadata."""
        shown = [cell for cell in self.notebook.cells if not source.is_hidden(cell)]
        return fingerprint(NotebookNode(cells=shown))

    @property
    def exercises(self) -> list[str]:
        """Their names. An exercise may have several checks."""
        return list(dict.fromkeys(check.exercise.name for check in self.checks))

    @functools.cached_property
    def questions(self) -> list[Question]:
        return questions_in(self.notebook)

    @functools.cached_property
    def texts(self) -> frozenset[str]:
        """Of its cells, by which to tell a student's own."""
        return frozenset(map(text_of, self.notebook.cells))

    @functools.cached_property
    def worth(self) -> dict[str, float]:
        """The points of each exercise, and then of each written question."""
        worth = dict.fromkeys(self.exercises, 0.0)
        for exercise, _ in self.checks:
            worth[exercise.name] = round(worth[exercise.name] + exercise.points, 6)
        return worth | {question.name: question.points for question in self.questions}

    @property
    def possible(self) -> float:
        """The points of its checks."""
        return round(sum(check.exercise.points for check in self.checks), 6)

    @property
    def total(self) -> float:
        """Those and the points of its written questions."""
        return round(self.possible + sum(question.points for question in self.questions), 6)

    @property
    def fingerprint(self) -> str:
        """Changes with the code, and not with the prose."""
        cells = [cell for cell in self.notebook.cells if cell.cell_type == "code"]
        code = [(cell.source, source.is_hidden(cell)) for cell in cells]
        return hashlib.sha256(json.dumps(code).encode()).hexdigest()

    def require_checks(self) -> None:
        if not self.checks:
            raise TileError(f"the lab {self.name} has no checks, so there is nothing to grade")


def find_lab(given: str) -> Path:
    """A file, or a bundled lab by its name, its number, or its name without the number."""
    if (path := Path(given)).is_file():
        return path
    bundled = [path for path in bundled_notebooks() if path.name != WELCOME]
    for path in bundled:
        number, _, title = path.stem.partition("_")
        if given in (path.stem, title) or re.sub("^lab", "", given).zfill(2) == number:
            return path
    names = ", ".join(path.stem for path in bundled)
    raise TileError(f"{given} is neither a file nor a bundled lab; the bundled labs are {names}")


def open_lab(path: Path) -> Lab:
    """From a lab source or a released notebook. This runs the code that declares its checks."""
    if path.suffix != ".ipynb":
        return from_notebook(source.blank_notebook(path))
    notebook = untouched_release(path)
    if notebook is None:
        raise TileError(
            f"{path} is not a lab as it was released. The lab comes first, and the work to be "
            "graded second: give the lab's source, its name, or an unedited copy of the handout."
        )
    return from_notebook(notebook)


def save_lab(lab: Lab, path: Path) -> None:
    """As a notebook that `open_lab` takes."""
    seal(lab.notebook)
    path.write_text(nbformat.writes(lab.notebook), "utf-8")


def from_notebook(notebook: NotebookNode) -> Lab:
    """Collect a blank notebook's checks, by running only the statements that declare them."""
    name, cells = notebook.metadata.tilelab["lab"], dict(enumerate(notebook.cells, 1))
    statements, broken = split(source.code_cells(notebook))
    if broken:
        cell, line, _, problem = broken[0]
        raise TileError(f"lab {name}, cell {cell}, line {line}: {problem}")
    visible: dict[str, Check] = {}
    hidden: list[Check] = []
    namespace: dict[str, Any] = {"__name__": "__main__"}
    for one in _declaring(statements):
        for exercise in _run(one, namespace, name):
            if source.is_hidden(cells[one.cell]):
                hidden.append(Check(exercise, True))
            elif exercise.name in visible:
                raise TileError(
                    f"lab {name}, cell {one.cell}: {exercise.name} has a visible check already. "
                    'Give one check more cases, or put this one under `# %% tags=["hidden"]`.'
                )
            else:
                visible[exercise.name] = Check(exercise, False)
    given = [one for one in statements if not source.is_hidden(cells[one.cell])]
    lab = Lab(name, notebook, [*visible.values(), *hidden], given)
    for question in lab.questions:
        if question.name.casefold() in map(str.casefold, lab.exercises):
            raise TileError(f"lab {name}: {question.name} is both an exercise and a question")
    return lab


def _declaring(statements: list[Statement]) -> list[Statement]:
    """Those that call `check`, directly or through a function of the lab's, and what they need."""
    wrappers = {
        x for one in statements if one.is_definition and "check" in one.reads for x in one.binds
    }
    chosen = {one for one in statements if one.checks or one.reads & {"check", *wrappers}}
    chosen.update(needed(statements, [name for one in chosen for name in one.reads]))
    return [one for one in statements if one in chosen]


def _frozen(exercise: Any, namespace: dict[str, Any]) -> Any:
    """A check that keeps seeing the lab's names as they are now, whatever later cells bind."""
    snapshot: dict[str, Any] = {}

    def kept(value: Any) -> Any:
        if isinstance(value, FunctionType) and value.__globals__ is namespace:
            twin = FunctionType(
                value.__code__, snapshot, None, value.__defaults__, value.__closure__
            )
            twin.__kwdefaults__ = value.__kwdefaults__
            return functools.update_wrapper(twin, value)
        return copy.copy(value) if isinstance(value, list | dict | set) else value

    snapshot["__builtins__"] = namespace["__builtins__"]
    snapshot |= {name: kept(value) for name, value in namespace.items()}
    return replace(exercise, **{x.name: kept(getattr(exercise, x.name)) for x in fields(exercise)})


def _run(one: Statement, namespace: dict[str, Any], lab: str) -> list[Exercise]:
    """Run a statement, and give what it passed to `check`."""
    declared: list[Exercise] = []
    token = in_notebook.collecting.set(lambda x: declared.append(_frozen(x, namespace)))
    where = f"lab {lab}, cell {one.cell}, line {one.line}"
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec(compile(one.text, file_of(one.cell, "lab"), "exec"), namespace)
    except Exception as error:
        raise TileError(
            f"{where} is needed by a check, and fails with the solutions taken out: "
            f"{type(error).__name__}: {error}"
        ) from None
    finally:
        in_notebook.collecting.reset(token)
    if "check" in one.reads and one.checks and not declared:
        raise TileError(
            f"{where}: a check has to run in a blank notebook too, and this one does not"
        )
    return declared
