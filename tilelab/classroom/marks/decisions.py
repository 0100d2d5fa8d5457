"""All that people have decided about one lab, read from the sheets in its folder."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading.results import Result, number
from tilelab.classroom.grading.submission import Submission
from tilelab.classroom.intake.naming import Student
from tilelab.classroom.marks import lateness, marking, overrides
from tilelab.classroom.marks.grades import Grade, settle
from tilelab.classroom.marks.lateness import Lateness, Penalty
from tilelab.classroom.marks.overrides import Override
from tilelab.classroom.marks.people import People
from tilelab.classroom.reports.folder import Folder, digest
from tilelab.classroom.reports.gradebook import Gradebook
from tilelab.classroom.reports.sheets import as_csv
from tilelab.errors import TileError

NOT_CSV = (".xlsx", ".xls", ".ods", ".numbers", ".tsv", ".txt")
EXCUSED_THERE = Override(None, "Excused in the gradebook.", excused=True)


class Decisions:
    """Making one reads every sheet, so a fault in one stops the run before anything is written."""

    def __init__(
        self,
        lab: Lab,
        folder: Folder,
        submissions: Sequence[Submission],
        people: People,
        gradebook: Gradebook | None,
    ) -> None:
        self.lab, self.folder, self.people, self.gradebook = lab, folder, people, gradebook
        self.sheets = digests_of_sheets(folder.path)
        self.penalty = Penalty.parse(folder.settings.get("late_penalty", "0"))
        self.overrides = overrides.read_overrides(folder.path, lab, people)
        self.extensions = lateness.read_extensions(folder.path, people)
        self.answers = {
            one.student: [
                marking.answer_to(lab.name, x, one.student, one.handed_in) for x in lab.questions
            ]
            for one in submissions
            if one.handed_in.written
        }
        self.marking = marking.Marking(folder, list(chain(*self.answers.values())))
        from_moodle = any(one.student.system == "Moodle" and one.files for one in submissions)
        if self.penalty.amount and from_moodle and not (gradebook and gradebook.has_statuses):
            raise TileError(
                f"the late penalty of {self.penalty} needs the Status column of Moodle's grading "
                "worksheet. Download that in English, and give it with --gradebook"
            )

    def grades(self, submission: Submission, result: Result) -> Iterator[Grade]:
        """The submission's, and then that of each member of its team who has one of their own."""
        student = submission.student
        written = {x.question.name: self.marking.marked(x) for x in self.answers.get(student, [])}
        shared, late = self._overrides(student), self._lateness(submission)
        yield settle(self.lab, student, result, written, shared, late, self.penalty)
        for member in self.people.matches.teams.get(student, []):
            own, extension = self._overrides(member), self.extensions.get(member)
            if own or extension:
                theirs = extension.applied_to(late) if extension else late
                yield settle(self.lab, member, result, written, shared | own, theirs, self.penalty)

    def _overrides(self, student: Student) -> dict[str, Override]:
        own, row = self.overrides.get(student, {}), self.people.row(student)
        if row and self.gradebook and self.gradebook.is_excused(row.cells):
            return {overrides.TOTAL: EXCUSED_THERE} | own
        return own

    def _lateness(self, submission: Submission) -> Lateness:
        student, found = submission.student, Lateness()
        rows = list(filter(None, map(self.people.row, self.people.members(student))))
        if submission.uploads:
            late = any(one.late for one in submission.uploads)
            found = Lateness(late, None if late else 0)
        elif submission.files and rows and self.gradebook and self.gradebook.has_statuses:
            each = (lateness.from_moodle(self.gradebook.status(row)) for row in rows)
            found = min(each, key=lambda one: (one.late is None, one.days))  # the team's kindest
        elif student.system != "Moodle" or not submission.files:
            found = Lateness(False)  # no LMS named the file, so only the instructor can say
        return self.extensions[student].applied_to(found) if student in self.extensions else found

    def write_sheets(self, grades: Sequence[Grade]) -> None:
        """Those that are not there yet. The instructor's own start with only their header."""
        self.folder.offer(overrides.FILE, as_csv([overrides.COLUMNS], marked=True))
        if self.penalty.amount or any(one.lateness.late for one in grades):
            self.folder.offer(lateness.FILE, as_csv([lateness.COLUMNS], marked=True))
        markers = self.folder.settings.get("markers", [])
        self.marking.hand_out(markers, afresh="markers" in self.folder.changed_settings)

    def remarks(self, grades: Sequence[Grade]) -> Iterator[str]:
        waiting = [
            answer
            for one in grades
            for answer in self.answers.get(one.student, [])
            if not one.is_final and one.parts[answer.question.name].points is None
        ]
        yield from self.marking.remarks(waiting)
        for one in grades:
            yield from _odd_overrides(one)
        if late := [str(one.student) for one in grades if one.lateness.late]:
            rule = f"The penalty is {self.penalty}" if self.penalty.amount else "No penalty is set"
            yield f"Late: {'; '.join(late)}. {rule}."
        elif self.penalty.amount:
            yield f"The late penalty is {self.penalty}, and no work is known to be late."
        yield from unread_sheets(self.folder.path)


def _odd_overrides(grade: Grade) -> Iterator[str]:
    """They count all the same. But an appeal that a regrade has overtaken now costs points."""
    for name, part in (*grade.parts.items(), ("the total", grade.total)):
        if (given := part.override.points) is not None:
            gives = f"{overrides.FILE} gives {grade.student} {number(given)} for {name}"
            if given > part.possible:
                yield f"{gives}, out of {number(part.possible)}."
            elif given < (part.earned or 0):
                yield f"{gives}, and the work earns {number(part.earned)}."


def digests_of_sheets(folder: Path) -> dict[str, str]:
    """Of the files that people type in, by which to tell later that they have changed."""
    paths = [folder / overrides.FILE, folder / lateness.FILE, *marking.sheets_in(folder)]
    return {x.relative_to(folder).as_posix(): digest(x.read_bytes()) for x in paths if x.exists()}


def unread_sheets(folder: Path) -> Iterator[str]:
    """A remark on each that was saved in another format or under another name, and is newer."""
    meant = {
        path: path.with_name(f"{path.name.partition('.')[0]}.csv")
        for path in (folder / marking.FOLDER).rglob("[!.~]*")
        if path.suffix.lower() in NOT_CSV
    }
    for path in folder.glob("[!.~]*"):
        if path.suffix.lower() in (".csv", *NOT_CSV) and path.is_file():
            for name in (overrides.FILE, lateness.FILE):
                if name.removesuffix("s.csv") in path.name.lower():
                    meant[path] = folder / name
    for path, read in sorted(meant.items()):
        if not (read.exists() and (read.samefile(path) or _is_saved_from(read, path))):
            yield f"{path} is not read. Save it as “CSV UTF-8”, under the name {read.name}."


def _is_saved_from(read: Path, other: Path) -> bool:
    has_rows = len(read.read_bytes().strip().splitlines()) > 1
    return has_rows and read.stat().st_mtime >= other.stat().st_mtime
