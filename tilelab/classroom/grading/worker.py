"""One worker: a grading notebook with a cell for each student and check, and nbval running it.

The notebook is ours, and holds no student code. Each cell's saved output is 'passed', so nbval
passes a cell exactly when the check does. `Grader` lives in the notebook's kernel, and `Tally` in
pytest, where it awards a point only if both of them say so.
"""

import contextlib
import io
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from tilelab.checks.verdict import PASSED
from tilelab.classroom.grading import skip_slow_import
from tilelab.classroom.grading.results import REVIEW, SCORED, Mark, Result

if TYPE_CHECKING:
    from tilelab.classroom.grading.marker import Marker


class Desk:
    """The temporary folder through which a batch and its workers talk."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lab = folder / "lab.ipynb"

    def put(self, name: str, value: Any) -> None:
        (self.folder / f"{name}.json").write_text(json.dumps(value), "ascii")

    def get(self, name: str) -> Any:
        return json.loads((self.folder / f"{name}.json").read_text("ascii"))

    def result(self, key: str) -> Path:
        """Where a result appears when it is finished, whether or not it is kept for good."""
        return self.folder / f"{key}.result"

    def finish(self, key: str, outcome: str, **details: Any) -> None:
        """Leave the result of the notebook that was put here under `key`."""
        notebook = self.get(key)
        Result(notebook["student"], notebook["file"], outcome, **details).save(self.result(key))


def write_notebook(path: Path, keys: Sequence[str], checks: int) -> None:
    def cell(source: str, metadata: dict[str, Any]) -> dict[str, Any]:
        return dict(
            cell_type="code", source=source, metadata=metadata, execution_count=1, outputs=[]
        )

    opening = f"from {__spec__.name} import Grader\n\ngrader = Grader()"
    cells = [cell(opening, {"tags": ["nbval-ignore-output"]})]
    passed = dict(output_type="execute_result", execution_count=1, metadata={})
    for key in keys:
        for number in range(checks):
            place = {"key": key, "number": number, "last": number == checks - 1}
            cells.append(cell(f"grader.mark({key!r}, {number})", {"tilelab": place}))
            cells[-1]["outputs"] = [{**passed, "data": {"text/plain": repr(PASSED)}}]
    path.write_text(
        json.dumps(dict(nbformat=4, nbformat_minor=4, metadata={}, cells=cells)), "ascii"
    )


class Grader:
    """What the grading notebook's cells call."""

    def __init__(self) -> None:
        skip_slow_import()
        from tilelab.classroom.exercises import open_lab  # pytest's process has no use for these
        from tilelab.classroom.grading.remembering import remembering
        from tilelab.classroom.sandbox.containment import Containment

        self.desk = Desk(Path.cwd())
        self.lab = remembering(open_lab(self.desk.lab))
        self.containment = Containment(**self.desk.get("limits"))
        self.seed: int = self.desk.get("seed")
        self.marker: Marker | None = None
        self.review, self.notes = "", list[str]()

    def mark(self, key: str, number: int) -> str:
        """Run one check on one notebook, leave a record for `Tally`, and give the status."""
        from tilelab.classroom.grading.marker import Marker, NeedsReview

        mark, check = None, self.lab.checks[number]
        # Anything printed, a warning included, would make nbval fail the cell.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            if number == 0:
                cells = {int(n): source for n, source in self.desk.get(key)["cells"].items()}
                self.review, self.notes, self.marker = "", [], None
                self.marker = Marker(self.lab, cells, self.containment, [self.seed])
            assert self.marker is not None
            try:
                mark = None if self.review else self.marker.mark(check)
            except NeedsReview as reason:
                self.review = str(reason)
            if not check.hidden:  # a later note could echo a hidden case
                self.notes = self.marker.notes
            if self.review or number == len(self.lab.checks) - 1:
                self.marker.close()
        record = {"mark": mark and asdict(mark), "review": self.review, "notes": self.notes}
        self.desk.put(f"{key}-{number}", record)
        return mark.status if mark else REVIEW


class Tally:
    """A pytest plugin. It stops the run at the first sign that the grader itself is unwell."""

    def __init__(self, notebook: Path) -> None:
        self.desk, self.started = Desk(notebook.parent), notebook.with_suffix(".started")
        self.marks: list[Mark] = []
        # On Windows it is not our parent: a venv's python.exe comes between.
        self.batch = psutil.Process(self.desk.get("batch"))

    def batch_is_alive(self) -> bool:
        try:
            return bool(self.batch.is_running() and self.batch.status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return False

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        if call.when != "call" and call.excinfo is None:
            return
        place, passed = item.cell.metadata.get("tilelab"), call.excinfo is None
        # After a timeout, nbval reports every later cell as an expected failure.
        running = not item.parent.timed_out and self.batch_is_alive()
        if running and passed and not place:  # the opening cell
            self.started.touch()
        elif not (running and place and self._count(place, passed)):
            error = call.excinfo and call.excinfo.value
            print(getattr(error, "inner_traceback", None) or call.excinfo)
            item.session.shouldstop = "the grader's own cell failed"

    def _count(self, place: dict[str, Any], passed: bool) -> bool:
        """Whether the cell left its record, and nbval agrees with the mark in it."""
        try:
            record = self.desk.get(f"{place['key']}-{place['number']}")
        except OSError:
            return False
        if record["mark"]:
            self.marks.append(Mark(**record["mark"]))
            if self.marks[-1].passed != passed:
                return False
        if place["last"]:
            review = record["review"]
            outcome, marks = (REVIEW, []) if review else (SCORED, self.marks)
            self.desk.finish(
                place["key"], outcome, reason=review, notes=record["notes"], marks=marks
            )
            self.marks = []
        return True


def main(notebook: str, cell_seconds: str) -> None:
    skip_slow_import()
    import pytest

    options = ["-p", "nbval.plugin", "--nbval", "--nbval-current-env", "-c", "pytest.ini"]
    options += ["--nbval-cell-timeout", cell_seconds, "--noconftest", "-p", "no:cacheprovider"]
    pytest.main([notebook, *options, "-qs", "--tb=no", "-rN"], plugins=[Tally(Path(notebook))])


if __name__ == "__main__":
    main(*sys.argv[1:])
