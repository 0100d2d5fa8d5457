"""One student's submission: its notebooks go into a batch, and come back as one result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading import doubts
from tilelab.classroom.grading.batch import Batch
from tilelab.classroom.grading.results import MISSING, REVIEW, SCORED, Result, number
from tilelab.classroom.intake.download import File
from tilelab.classroom.intake.naming import Student, Upload, uploads_of
from tilelab.classroom.intake.notebooks import HandedIn, Notebook, sort_out

FILES_NAMED = 5  # of each kind, in a message


class Submission(NamedTuple):
    student: Student
    keys: list[str]  # in the batch, one for each notebook
    files: str  # their names
    handed_in: HandedIn
    uploads: list[Upload]


def submit(student: Student, files: Sequence[File], batch: Batch) -> Submission:
    """Read a student's files, and add the notebooks for this lab to the batch."""
    lab = batch.lab
    handed_in = sort_out(files, lab.name, lab.exercises, lab.texts if lab.questions else ())
    keys = [batch.add(str(student), *notebook) for notebook in handed_in.notebooks]
    names = ", ".join(file.name for file in files[:FILES_NAMED])
    return Submission(student, keys, names, handed_in, uploads_of(student, files))


def conclude(submission: Submission, batch: Batch) -> tuple[Result, str | None]:
    """The student's result once the batch has run, and the key of the notebook that scored.

    No download says which of several notebooks was meant, so the best counts.
    """
    student, keys, files, handed_in, _ = submission
    damaged, other = handed_in.damaged[:FILES_NAMED], handed_in.other[:FILES_NAMED]
    if not files:
        return Result(str(student), "", MISSING, "nothing was handed in"), None
    if not keys:
        reason = "; ".join(damaged or other or ["there is no notebook"])
        return Result(str(student), files, REVIEW, reason), None
    results = {key: batch.result(key) for key in keys}
    for result in results.values():
        if result.outcome != SCORED:
            return result, None
    key = max(keys, key=lambda key: results[key].points() or 0)
    reasons = [
        doubt
        for result, notebook in zip(results.values(), handed_in.notebooks, strict=True)
        if results[key].points() != batch.lab.possible
        for doubt in _doubts(result, notebook, handed_in, batch.lab)
    ]
    best = results.pop(key)
    if damaged and best.points() != batch.lab.possible:  # the damaged one may have been better
        reason = f"{'; '.join(damaged)}; {best.file} alone earns {number(best.points())}"
        return Result(str(student), files, REVIEW, reason), None
    notes = [f"{x.file} was marked too, and earns {number(x.points())}." for x in results.values()]
    notes += [f"{sentence}." for sentence in (*damaged, *other)]
    best = replace(best, notes=[*best.notes, *notes])
    if reasons:
        earned = f"as it stands, {best.file} earns {number(best.points())}"
        reason = "; ".join([*(why for _, why in reasons[:FILES_NAMED]), earned])
        marks = [replace(mark, doubt=dict(reasons).get(mark.exercise, "")) for mark in best.marks]
        return replace(best, outcome=REVIEW, reason=reason, marks=marks), None
    return best, key


def _doubts(
    result: Result, notebook: Notebook, handed_in: HandedIn, lab: Lab
) -> Iterator[tuple[str, str]]:
    """For each exercise that lost points, the first reason to think that it should not have."""
    release, doubted = handed_in.releases.get(notebook.file), set()
    for mark in result.marks:
        if not mark.passed and mark.exercise not in doubted:
            reason = (
                mark.doubt
                or next(doubts.about_scripts(mark, notebook.cells, handed_in.scripts, lab), "")
                or next(doubts.about_release(mark, notebook.cells, release, lab), "")
            )
            if reason:
                doubted.add(mark.exercise)
                yield mark.exercise, reason
