"""Filling the output folder: each student's files as their result comes, and then the class's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tilelab.classroom.grading.results import MISSING, REVIEW, Result
from tilelab.classroom.grading.submission import Submission
from tilelab.classroom.marks import ledger, marking
from tilelab.classroom.marks.decisions import Decisions, digests_of_sheets
from tilelab.classroom.marks.grades import EXCUSED, Grade
from tilelab.classroom.marks.ledger import Change, Ledger, Person, Standing
from tilelab.classroom.questions import questions_in
from tilelab.classroom.reports import pages
from tilelab.classroom.reports.gradebook import FILLED, Gradebook
from tilelab.classroom.reports.grades_csv import grades_csv
from tilelab.classroom.reports.own_code import own_code
from tilelab.classroom.reports.returns import Returns
from tilelab.classroom.source import read_lab

GUIDE = f"{marking.FOLDER}/rubric.html"


@dataclass
class Report:
    seed: int
    is_regrade: bool
    grades: list[Grade] = field(default_factory=list)  # without their pictures
    results: list[Result] = field(default_factory=list)  # likewise, and one for each submission
    changes: list[Change] = field(default_factory=list)  # since the last run
    remarks: list[str] = field(default_factory=list)  # what a person has to look at
    pages: dict[str, Path] = field(default_factory=dict)
    uploads: list[Path] = field(default_factory=list)


class Writer:
    def __init__(self, decisions: Decisions, submissions: Sequence[Submission]) -> None:
        self.decisions, self.people = decisions, decisions.people
        self.lab, self.folder = decisions.lab, decisions.folder
        self.earlier, remarks = ledger.earlier_marks(self.folder)
        self.report = Report(self.folder.seed, bool(self.earlier.students), remarks=remarks)
        self.returns = Returns(self.lab)
        everybody = [*(one.student for one in submissions), *self.people.team_of]
        self.names = pages.page_names(list(dict.fromkeys(map(str, everybody))))
        self.submitted = {one.student for one in submissions if one.files}
        self.stored: dict[str, str] = {}
        self.stale = {name for name in self.folder.digests if name.startswith("answers/")}

    def add(self, submission: Submission, result: Result, key: str | None) -> None:
        """`key` is that of the stored result that scored."""
        for grade in self.decisions.grades(submission, result):
            page, name = pages.feedback(self.lab, grade), str(grade.student)
            self.report.pages[name] = self.folder.write(self.names[name], page)
            self.report.grades.append(grade.without_pictures())
            if grade.student == submission.student:
                self.report.results.append(self.report.grades[-1].result)
                self.returns.add(submission, grade, page)
        if key:
            self.stored[result.student] = f"results/{key}.json"
        if notebooks := dict(submission.handed_in.notebooks):
            cells = notebooks.get(result.file, next(iter(notebooks.values())))
            name = f"answers/{Path(self.names[result.student]).stem}.py"
            self.folder.write(name, own_code(self.lab, cells, submission.handed_in.scripts))
            self.stale.discard(name)

    def finish(self, source: Path | None, containment: str) -> Report:
        lab, folder, report = self.lab, self.folder, self.report
        self._write_sheets(source)
        report.remarks += [*_unscored(report.grades), *self.decisions.remarks(report.grades)]
        now = self._ledger()
        report.changes = self.earlier.followed_by(now)
        loses = any(one.after == ledger.ABSENT for one in report.changes)
        students = list(now.students) if loses else None  # so that the earlier sheets are kept
        if self.decisions.gradebook:
            self._fill(self.decisions.gradebook, students)
        else:
            folder.retire(FILLED)
        report.uploads += [folder.path / name for name in self.returns.write(folder)]
        report.remarks += self.returns.remarks(self.people)
        folder.write(ledger.GRADES, grades_csv(lab, report.grades), students)
        if now.changes:
            folder.write("changes.csv", now.changes_csv())
        summary = pages.summary(
            lab,
            report.grades,
            report.results,
            report.changes,
            report.remarks,
            self.names,
            containment,
        )
        folder.write("summary.html", summary, students)
        for name in (*self.stale, *self._superseded_pages()):
            folder.remove_unedited(name)
        report.remarks += folder.remarks()
        now.save(folder.path)
        folder.close(list(now.students), self.stored)
        return report

    def _superseded_pages(self) -> set[str]:
        """Of those who now have their mark under another name, such as their team's."""
        absent = {one.student for one in self.report.changes if one.after == ledger.ABSENT}
        earlier = pages.page_names(list(self.earlier.students))
        # Some file systems take two names that differ only in case for one.
        current = {self.names[name].casefold() for name in self.report.pages}
        return {
            x for name, x in earlier.items() if name not in absent and x.casefold() not in current
        }

    def _write_sheets(self, source: Path | None) -> None:
        self.decisions.write_sheets(self.report.grades)
        if self.lab.questions:
            is_source = source is not None and source.suffix != ".ipynb"
            questions = (
                questions_in(read_lab(source)) if source and is_source else self.lab.questions
            )
            self.folder.write(GUIDE, pages.rubric(self.lab, questions))

    def _ledger(self) -> Ledger:
        # A sheet that was saved while the notebooks were being marked keeps the digest that it had.
        sheets = digests_of_sheets(self.folder.path)
        sheets |= {name: then for name, then in self.decisions.sheets.items() if name in sheets}
        now, own = Ledger(self.lab.total, sheets=sheets), {x.student for x in self.report.grades}
        for one in self.report.grades:
            people = []
            for member in self.people.members(one.student):
                if member == one.student or member not in own:
                    row = self.people.row(member)
                    people.append(Person.of(row.student, row.address) if row else Person.of(member))
            now.students[str(one.student)] = Standing(
                one.outcome,
                one.points,
                one.figures,
                people,
                one.penalty,
                one.total.is_overridden,
                one.student.id if one.student in self.submitted else "",
            )
        return now

    def _fill(self, book: Gradebook, students: Sequence[str] | None) -> None:
        # A member's own grade comes after the team's, and so takes its place.
        grades = {x: one for one in self.report.grades for x in self.people.members(one.student)}
        points = {x: one.points for x, one in grades.items() if one.points is not None}
        excused = {x for x, one in grades.items() if one.outcome == EXCUSED}
        comments = {x: pages.comment(self.lab, one) for x, one in grades.items() if one.is_final}
        matches, total = self.people.matches, self.lab.total
        filled = book.filled(matches.rows, points, total, excused, comments)
        self.report.uploads.append(self.folder.write(FILLED, filled, students))
        self.report.remarks += [*matches.remarks(), *book.remarks(matches, points, total, excused)]


def _unscored(grades: Sequence[Grade]) -> Iterator[str]:
    for one in grades:
        if one.outcome == REVIEW:
            yield f"{one.student} needs review: {one.reason}."
    if missing := [str(one.student) for one in grades if one.outcome == MISSING]:
        yield f"Missing: {'; '.join(missing)}."
