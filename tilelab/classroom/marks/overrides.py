"""overrides.csv: the instructor's own marks, which win over every regrade. It is only read."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tilelab.classroom.exercises import Lab
from tilelab.classroom.intake.naming import Student
from tilelab.classroom.marks.people import People
from tilelab.classroom.reports.sheets import Record, records

FILE = "overrides.csv"
COLUMNS = ("student", "exercise", "points", "comment")
TOTAL = ""  # in the place of an exercise


class Override(NamedTuple):
    points: float | None = None  # None leaves the points as they are
    comment: str = ""
    excused: bool = False


def read_overrides(folder: Path, lab: Lab, people: People) -> dict[Student, dict[str, Override]]:
    """Each student's, by exercise. Any row that cannot be followed is an error."""
    found: dict[Student, dict[str, Override]] = defaultdict(dict)
    rows: dict[tuple[Student, str], int] = {}
    for record in records(folder / FILE, COLUMNS[:3]):
        student, exercise = people.named_in(record), _exercise(record, lab)
        override = _override(record, exercise)
        if found[student].setdefault(exercise, override) != override:
            raise record.error(
                f"row {rows[student, exercise]} has {exercise or 'the total'} of {student} too. "
                "Keep one of them"
            )
        rows[student, exercise] = record.row
    return dict(found)


def _exercise(record: Record, lab: Lab) -> str:
    given = record["exercise"]
    alike = [name for name in lab.worth if name.casefold() == given.casefold()]
    if given in lab.worth or len(alike) == 1:
        return given if given in lab.worth else alike[0]
    if given.casefold() in (TOTAL, "total"):
        return TOTAL
    raise record.error(
        f"{lab.name} has no exercise “{given}”. Write one of {', '.join(lab.worth)}, or leave it "
        "blank for the total"
    )


def _override(record: Record, exercise: str) -> Override:
    comment = record.comment()
    if record["points"].casefold() in ("ex", "excused"):
        if exercise != TOTAL:
            raise record.error("only a whole lab can be excused. Leave the exercise blank")
        return Override(None, comment, excused=True)
    if record["points"].startswith(("+", "-", "−")):
        raise record.error(
            f"the points are “{record['points']}”. Write the points that the student gets, and "
            "not how many more or fewer"
        )
    if not record["points"] and not comment:
        raise record.error("there are neither points nor a comment")
    return Override(record.figure("points"), comment)
