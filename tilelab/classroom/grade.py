"""`tilelab grade`: from a download to marks. docs/grading.md describes it for instructors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading.batch import Batch, workers_that_fit
from tilelab.classroom.grading.results import MISSING, REVIEW, SCORED, Result
from tilelab.classroom.intake.download import File, files_in
from tilelab.classroom.intake.naming import Student, by_student
from tilelab.classroom.intake.notebooks import sort_out
from tilelab.classroom.reports import pages, roster
from tilelab.classroom.reports.folder import Folder
from tilelab.classroom.reports.gradebook import Gradebook
from tilelab.classroom.reports.marksheet import marksheet, number
from tilelab.classroom.sandbox.containment import Containment
from tilelab.errors import TileError

FILES_NAMED = 5  # of those that a student handed in and that are not the work

Progress = Callable[[int, int], AbstractContextManager[Callable[[], None]]]
"""Given how many notebooks are to be marked and how many were before, gives what counts one off."""


class Entry(NamedTuple):
    """A student, once the files have been read."""

    student: Student
    keys: list[str]  # in the batch, one for each notebook
    files: str
    damaged: list[str]
    other: list[str]


@dataclass
class Report:
    results: list[Result] = field(default_factory=list)  # without their pictures
    remarks: list[str] = field(default_factory=list)  # what a person has to look at
    pages: dict[str, Path] = field(default_factory=dict)
    gradebook: Path | None = None


def grade(
    lab: Lab,
    submissions: Path,
    out: Path,
    containment: Containment,
    *,
    jobs: int | None = None,
    gradebook: Gradebook | None = None,
    skip: Sequence[Path] = (),
    progress: Progress = lambda *_: nullcontext(lambda: None),
) -> Report:
    if not lab.checks:
        raise TileError(f"the lab {lab.name} has no checks, so there is nothing to grade")
    if out.resolve() == submissions.resolve():
        raise TileError(f"{out} holds the submissions; give the grades another folder with --out")
    folder = Folder(out, lab.name)
    with Batch(lab, containment, folder.results) as batch:
        with files_in(submissions, skip=[out, *skip]) as files:
            entries = [entered(*one, lab, batch) for one in by_student(files).items()]
        if not entries:
            raise TileError(f"there are no submissions in {submissions}")
        with progress(len(batch.waiting), batch.reused) as advance:
            batch.run(jobs or workers_that_fit(containment), advance)
        return _written(lab, entries, batch, folder, gradebook)


def entered(student: Student, files: list[File], lab: Lab, batch: Batch) -> Entry:
    notebooks, damaged, other = sort_out(files, lab.name, lab.exercises)
    keys = [batch.add(str(student), *notebook) for notebook in notebooks]
    names = ", ".join(file.name for file in files[:FILES_NAMED])
    return Entry(student, keys, names, damaged[:FILES_NAMED], other[:FILES_NAMED])


def concluded(entry: Entry, results: Sequence[Result], possible: float) -> Result:
    """One outcome from all of a student's files. No download says which was meant, so the best."""
    name = str(entry.student)
    if not entry.files:
        return Result(name, "", MISSING, "nothing was handed in")
    if not results:
        return Result(
            name,
            entry.files,
            REVIEW,
            "; ".join(entry.damaged or entry.other or ["there is no notebook"]),
        )
    for doubtful in (one for one in results if one.outcome != SCORED):
        return doubtful
    best = max(results, key=lambda one: one.points() or 0)
    if entry.damaged and best.points() != possible:
        reason = f"{'; '.join(entry.damaged)}; {best.file} alone earns {number(best.points())}"
        return Result(name, entry.files, REVIEW, reason)
    notes = [
        f"{x.file} was marked too, and earns {number(x.points())}."
        for x in results
        if x is not best
    ]
    notes += [f"{sentence}." for sentence in (*entry.damaged, *entry.other)]
    return replace(best, notes=[*best.notes, *notes])


def _written(
    lab: Lab, entries: list[Entry], batch: Batch, folder: Folder, gradebook: Gradebook | None
) -> Report:
    report, sources, points = Report(), {}, {}
    matches = (
        roster.match(gradebook.students, [one.student for one in entries], lab.name)
        if gradebook
        else None
    )
    entries = entries + [Entry(one, [], "", [], []) for one in (matches.missing if matches else ())]
    students = [str(entry.student) for entry in entries]
    names = pages.page_names(students)
    for entry in entries:
        results = [batch.result(key) for key in entry.keys]
        result = concluded(entry, results, lab.possible)
        report.pages[result.student] = folder.write(
            names[result.student], pages.feedback(lab, result)
        )
        report.results.append(
            replace(result, marks=[replace(m, picture=None) for m in result.marks])
        )
        if (earned := result.points()) is not None:
            points[entry.student] = earned
            key = entry.keys[[one.marks for one in results].index(result.marks)]
            sources[result.student] = f"results/{key}.json"
    report.remarks += _unscored(report.results)
    if gradebook and matches:
        filled = gradebook.filled(matches.rows, points, lab.possible)
        report.gradebook = folder.write("gradebook-filled.csv", filled, students)
        report.remarks += gradebook.remarks(matches, points, lab.possible)
    folder.write("grades.csv", marksheet(lab, report.results), students)
    summary = pages.summary(lab, report.results, report.remarks, str(batch.containment))
    folder.write("summary.html", summary, students)
    report.remarks += [
        f"An earlier file differed, and is kept as {path}." for path in folder.set_aside
    ]
    folder.close(students, sources)
    return report


def _unscored(results: Sequence[Result]) -> Iterator[str]:
    for one in results:
        if one.outcome == REVIEW:
            yield f"{one.student} needs review: {one.reason}."
    if missing := [one.student for one in results if one.outcome == MISSING]:
        yield f"Missing: {'; '.join(missing)}."
