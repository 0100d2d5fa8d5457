"""`tilelab release`: student notebooks, without solutions, from lab sources."""

import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from tilelab.classroom import rehearsal
from tilelab.classroom.exercises import Lab
from tilelab.classroom.questions import questions_in
from tilelab.classroom.sealing import seal, text_of, untouched_release
from tilelab.classroom.source import answers_in_text, read_lab, student_notebook
from tilelab.classroom.start import clear_outputs
from tilelab.errors import TileError

CELL_SECONDS = 300
WIDGET = "application/vnd.jupyter.widget-view+json"


def find_sources(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the .py files in the folders named."""
    sources = []
    for path in paths:
        found = sorted(path.glob("*.py")) if path.is_dir() else [path]
        if not found:
            raise TileError(f"there is no lab source (a .py file) in {path}")
        sources += found
    return sources


def is_current(source: Path, folder: Path) -> bool:
    """Whether the notebook in `folder` has the cells that `source` would give now."""
    released = untouched_release(folder / f"{source.stem}.ipynb")
    return released is not None and text_of(released) == text_of(student_notebook(source))


def release(source: Path, folder: Path, *, outputs: bool = True) -> tuple[Path, Lab]:
    """Write one student notebook. It replaces only an earlier release that nobody has edited."""
    notebook, target = student_notebook(source), folder / f"{source.stem}.ipynb"
    if target.exists() and untouched_release(target) is None:
        raise TileError(
            f"{target} is not an untouched release, and may hold someone's work. "
            "Move it away, or choose another folder with --out."
        )
    _run(notebook, source)
    lab = rehearsal.rehearse(source)
    if not outputs:
        clear_outputs(notebook)
    seal(notebook)
    folder.mkdir(parents=True, exist_ok=True)
    target.write_text(nbformat.writes(notebook) + "\n", "utf-8", newline="\n")
    return target, lab


def warnings_about(lab: Lab, source: Path, seeds: int) -> Iterator[str]:
    """What would make its marks unfair or leave its students stuck, but does not stop a release."""
    for mark in rehearsal.turning_on_the_seed(lab, source, seeds):
        which = "a hidden check" if mark.hidden else "its check"
        headline = f"the solution of {mark.exercise} fails {which} with some seeds."
        yield "\n  ".join([headline, *mark.details])
    for name in rehearsal.open_to_hard_coding(lab):
        yield f"{name} can be passed from memory. Give its check a `draw`, or add a hidden check."
    for number in answers_in_text(source):
        slip = "shows a `# SOLUTION` line to students. Is a `# %%` missing above it?"
        yield f"cell {number} is text, and {slip}"
    for number in rehearsal.hidden_asserts(lab):
        yield f"cell {number} has a hidden `assert`, which is never run. Only a `check` is graded."
    for question in questions_in(read_lab(source)):
        if not question.rubric:
            yield f'{question.name} has no rubric. Put a text cell with `tags=["rubric"]` after it.'
    if call := rehearsal.missing_declaration(lab):
        yield (
            "after a restart, summary() will not know all the exercises and their points. "
            f"Import `exercises` from tilelab.lab, and put this in the first cell:\n  {call}"
        )


def _run(notebook: NotebookNode, source: Path) -> None:
    """Fill in the notebook's outputs."""
    metadata = dict(notebook.metadata)
    warnings.filterwarnings("ignore", "Proactor event loop")  # pyzmq's on Windows, and harmless
    # On Windows a folder cannot be removed until the kernel that ran in it has quite gone.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        client = NotebookClient(
            notebook,
            timeout=CELL_SECONDS,
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
            resources={"metadata": {"path": scratch}},
        )
        try:
            client.execute(stderr=subprocess.DEVNULL)  # the kernel's own log, not the cells'
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            raise TileError(
                f"{source} does not run with its solutions taken out:\n{error}"
            ) from None
    notebook.metadata = nbformat.from_dict(metadata)  # without this machine's Python version
    notebook.metadata.language_info = NotebookNode(name="python")
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            # With its kernel gone a widget shows only an error, so leave its still picture.
            output.get("data", {}).pop(WIDGET, None)
