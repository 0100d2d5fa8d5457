"""One student's submission: its notebooks go into a batch, and come back as one result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tilelab.classroom.grading.batch import Batch
from tilelab.classroom.grading.results import MISSING, REVIEW, SCORED, Result, number
from tilelab.classroom.intake.download import File
from tilelab.classroom.intake.naming import Student
from tilelab.classroom.intake.notebooks import sort_out

FILES_NAMED = 5  # of each kind, in a message


class Submission(NamedTuple):
    student: Student
    keys: list[str]  # in the batch, one for each notebook
    files: str  # their names
    damaged: list[str]  # these two as in `HandedIn`
    other: list[str]


def submit(student: Student, files: Sequence[File], batch: Batch) -> Submission:
    """Read a student's files, and add the notebooks for this lab to the batch."""
    notebooks, damaged, other = sort_out(files, batch.lab.name, batch.lab.exercises)
    keys = [batch.add(str(student), *notebook) for notebook in notebooks]
    names = ", ".join(file.name for file in files[:FILES_NAMED])
    return Submission(student, keys, names, damaged[:FILES_NAMED], other[:FILES_NAMED])


def conclude(submission: Submission, batch: Batch) -> tuple[Result, str | None]:
    """The student's result once the batch has run, and the key of the notebook that scored.

    No download says which of several notebooks was meant, so the best counts.
    """
    student, keys, files, damaged, other = submission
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
    best = results.pop(key)
    if damaged and best.points() != batch.lab.possible:  # the damaged one may have been better
        reason = f"{'; '.join(damaged)}; {best.file} alone earns {number(best.points())}"
        return Result(str(student), files, REVIEW, reason), None
    notes = [f"{x.file} was marked too, and earns {number(x.points())}." for x in results.values()]
    notes += [f"{sentence}." for sentence in (*damaged, *other)]
    return replace(best, notes=[*best.notes, *notes]), key
