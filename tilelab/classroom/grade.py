"""`tilelab grade`: from a download to marks. docs/grading.md describes it for instructors."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading.batch import Batch, workers_that_fit
from tilelab.classroom.grading.submission import conclude, submit
from tilelab.classroom.intake.download import files_in
from tilelab.classroom.intake.naming import by_student
from tilelab.classroom.marks.decisions import Decisions
from tilelab.classroom.marks.people import People
from tilelab.classroom.rehearsal import confirm_hidden_checks
from tilelab.classroom.reports import roster
from tilelab.classroom.reports.folder import Folder
from tilelab.classroom.reports.gradebook import Gradebook
from tilelab.classroom.reports.writing import Report, Writer
from tilelab.classroom.sandbox.containment import Containment
from tilelab.errors import TileError

Progress = Callable[[int, int], AbstractContextManager[Callable[[], None]]]
"""Given how many notebooks are to be marked and how many were before, gives what counts one off."""


def grade(
    lab: Lab,
    download: Path,
    out: Path,
    containment: Containment,
    *,
    jobs: int | None,
    gradebook: Gradebook | None,
    skip: Sequence[Path],
    progress: Progress,
    seed: int | None = None,
    source: Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Report:
    """`skip` has the instructor's own files, in case they lie among the submissions.

    `source` is the file that the lab came from, whose solutions have to pass its hidden checks.
    `settings` may have a new `late_penalty` or new `markers`, which the folder keeps.
    """
    lab.require_checks()
    if out.resolve() == download.resolve():
        raise TileError(f"{out} holds the submissions; give the grades another folder with --out")
    folder, rows = Folder(out, lab.name, seed, settings), gradebook.students if gradebook else []
    if source:
        confirm_hidden_checks(lab, source, folder.seed)
    with Batch(lab, containment, folder.results, folder.seed) as batch:
        with files_in(download, skip=[out, *skip]) as files:
            owned = by_student(files, roster.fit_to(rows))
            submissions = [submit(student, own, batch) for student, own in owned.items()]
        if not submissions:
            raise TileError(f"there are no submissions in {download}")
        people = People(list(owned), rows if gradebook else None, lab.name)
        submissions += [submit(student, [], batch) for student in people.matches.missing]
        writer = Writer(Decisions(lab, folder, submissions, people, gradebook), submissions)
        folder.start()
        with progress(len(batch.waiting), batch.reused) as advance:
            batch.run(jobs or workers_that_fit(containment), advance)
        for submission in submissions:
            writer.add(submission, *conclude(submission, batch))
    return writer.finish(source, str(containment))
