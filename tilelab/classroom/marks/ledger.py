"""marks.json: the marks as the last run left them, and every change since the first run."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from tilelab.classroom.grading.results import (
    FORMAT,
    MISSING,
    SCORED,
    damaged,
    number,
    read_stored,
    write_whole,
)
from tilelab.classroom.intake.naming import CANVAS, MOODLE, Student
from tilelab.classroom.reports.folder import Files
from tilelab.classroom.reports.sheets import as_csv, records
from tilelab.errors import TileError

FILE, GRADES = "marks.json", "grades.csv"
FIXED = ("student", "file", "outcome", "points", "possible")  # the first columns of grades.csv
ABSENT = "not listed"


class Person(NamedTuple):
    """What is known of someone that holds from one lab to the next. Moodle's ids do not."""

    name: str
    id: str = ""  # Canvas's
    address: str = ""  # an email address, a login or a student number, from Moodle's worksheet

    @classmethod
    def of(cls, student: Student, address: str = "") -> "Person":
        return cls(student.name, student.id if student.system == "Canvas" else "", address)


class Standing(NamedTuple):
    """A row of grades.csv, and whom it counts for."""

    outcome: str
    points: float | None
    parts: dict[str, float | None]
    people: list[Person]
    penalty: float = 0
    overridden: bool = False  # whether the total is
    id: str = ""  # the LMS's, of a submission

    def __str__(self) -> str:
        return self.outcome if self.points is None else number(self.points)


class Change(NamedTuple):
    when: str
    student: str
    before: str
    after: str
    details: str

    def __str__(self) -> str:
        return f"{self.student}: {self.before} → {self.after}" + f" ({self.details})" * bool(
            self.details
        )


@dataclass
class Ledger:
    possible: float = 0
    students: dict[str, Standing] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    sheets: dict[str, str] | None = None  # the digests of the sheets that these marks follow

    @classmethod
    def read(cls, folder: Path) -> "Ledger":
        """A folder from before there was a marks.json has all its marks in grades.csv."""
        if not (folder / FILE).exists():
            return cls._from_grades(folder)
        fields = read_stored(folder / FILE)
        try:
            students = {
                name: Standing(**{**one, "people": [Person(**x) for x in one["people"]]})
                for name, one in fields["students"].items()
            }
            changes = [Change(**one) for one in fields["changes"]]
            return cls(fields["possible"], students, changes, fields["sheets"])
        except (KeyError, TypeError, AttributeError) as error:
            raise damaged(folder / FILE, error) from None

    @classmethod
    def _from_grades(cls, folder: Path) -> "Ledger":
        ledger = cls()
        for record in records(folder / GRADES, FIXED):
            name, points = record["student"], record.figure("points", exact=True)
            exercises = [x for x in record.cells if x.isidentifier() and x not in FIXED]
            parts = {x: record.figure(x, exact=True) for x in exercises if record[x][:1].isdigit()}
            outcome = record["outcome"] if points is None else SCORED
            people = [_person_in(name, record["file"], record["outcome"])]
            ledger.students[name] = Standing(outcome, points, dict(parts), people)
            ledger.possible = record.figure("possible", exact=True) or ledger.possible
        return ledger

    def typed_over(self, folder: Path) -> Iterator[str]:
        """The points that somebody has typed into grades.csv since it was written."""
        for name, row in self._from_grades(folder).students.items():
            if ours := self.students.get(name):
                parts = {x.casefold(): points for x, points in ours.parts.items()}
                pairs = [("the total", row.points, ours.points)]
                pairs += [(x, row.parts[x], parts[x]) for x in row.parts if x in parts]
                for what, theirs, points in pairs:
                    if theirs is not None and (points is None or abs(theirs - points) > 0.005001):
                        yield f"{number(theirs)} for {what} of {name}"

    def followed_by(self, later: "Ledger") -> list[Change]:
        """Give `later` this one's history and what has changed since, and return the latter."""
        when, changes = f"{datetime.now():%Y-%m-%d %H:%M}", []
        for name, before, after in _pairs(self.students, later.students) if self.students else ():
            parts = list(_reasons(before, after)) if before and after else []
            texts = str(before or ABSENT), str(after or ABSENT)
            if (parts or texts[0] != texts[1]) and set(texts) != {ABSENT, MISSING}:
                changes.append(Change(when, name, *texts, "; ".join(parts)))
        if self.students and self.possible != later.possible:
            figures = number(self.possible), number(later.possible)
            changes.insert(0, Change(when, "The lab's full marks", *figures, ""))
        later.changes = [*self.changes, *changes]
        return changes

    def changes_csv(self) -> bytes:
        return as_csv([Change._fields, *self.changes])

    def save(self, folder: Path) -> None:
        students = {
            name: {**one._asdict(), "people": [x._asdict() for x in one.people]}
            for name, one in self.students.items()
        }
        changes = [one._asdict() for one in self.changes]
        fields = {"format": FORMAT, **asdict(self), "students": students, "changes": changes}
        write_whole(folder / FILE, json.dumps(fields, indent=1).encode())


def earlier_marks(folder: Files) -> tuple[Ledger, list[str]]:
    """For a regrade, which goes on whatever has become of grades.csv. Also gives remarks."""
    path = folder.path
    ledger = Ledger.read(path) if (path / FILE).exists() else None
    try:
        if ledger is None:
            remark = (
                f"Somebody edited {GRADES}, and this run undoes any points that they typed. Put "
                "those in overrides.csv, where they last, and grade again."
            )
            return Ledger.read(path), [remark] * folder.is_edited(GRADES)
        typed = "; ".join(ledger.typed_over(path))
    except TileError as error:
        return ledger or Ledger(), [f"The earlier {GRADES} could not be compared: {error}."]
    advice = "That does not count: put it in overrides.csv, and grade again"
    return ledger, [f"Somebody typed into {GRADES}: {typed}. {advice}."] * bool(typed)


def _reasons(before: Standing, after: Standing) -> Iterator[str]:
    for name, points in after.parts.items():
        if (old := before.parts.get(name)) is not None and points not in (None, old):
            yield f"{name}: {number(old)} → {number(points)}"
    if before.overridden != after.overridden:
        yield f"the total is {'now' if after.overridden else 'no longer'} set in overrides.csv"
    elif after.points is not None and before.penalty != after.penalty:
        yield f"late penalty: {number(before.penalty)} → {number(after.penalty)}"


def _pairs(
    before: dict[str, Standing], after: dict[str, Standing]
) -> Iterator[tuple[str, Standing | None, Standing | None]]:
    """Each row with its earlier self, which may have had another name, or been a team's."""
    renamed = {one.id: name for name, one in after.items() if one.id and name not in before}
    before = {x if x in after else renamed.get(one.id, x): one for x, one in before.items()}
    had = {person: name for name, one in before.items() for person in one.people}
    counted = {person for one in after.values() for person in one.people}
    for name, one in after.items():
        earlier: Sequence[str] = (
            [name] if name in before else [had[x] for x in one.people if x in had]
        )
        yield name, before[earlier[0]] if earlier else None, one
    for name, one in before.items():
        if name not in after:
            now = (x for x in after.values() if counted.intersection(one.people, x.people))
            successor = next(now, None)
            if successor is None or one.outcome != MISSING:
                yield name, one, successor


def _person_in(student: str, file: str, outcome: str) -> Person:
    """From a row of grades.csv, where an LMS's id follows the name."""
    parts = file.split(", ")[0].split("/")
    named = re.fullmatch(r"(.+)_(\d+)", student)
    if named and (outcome == MISSING or any(map(MOODLE.match, parts))):
        return Person(named[1])
    if named and any(CANVAS.fullmatch(part) for part in parts):
        return Person(named[1], named[2])
    return Person(student)
