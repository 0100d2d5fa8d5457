"""grades.csv: a row for each student."""

from collections.abc import Sequence

from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading.results import number
from tilelab.classroom.marks.grades import Grade
from tilelab.classroom.marks.ledger import FIXED
from tilelab.classroom.reports.sheets import as_csv


def grades_csv(lab: Lab, grades: Sequence[Grade]) -> bytes:
    """The columns on lateness and overrides come last, and only if there is something to say."""
    has_lateness = any(one.lateness.late or one.lateness.days is not None for one in grades)
    has_overrides = any(map(_overridden, grades))
    header = [*FIXED, *lab.worth]
    rows = [
        header + ["late", "days late", "penalty"] * has_lateness + ["overrides"] * has_overrides
    ]
    for one in grades:
        figures = map(number, [one.points, lab.total, *one.figures.values()])
        late, days = one.lateness.late, one.lateness.days
        lateness = ["yes" if late else "" if days is None else "no", number(days, 2)]
        lateness.append(number(one.penalty or None))
        row = [str(one.student), one.result.file, one.outcome, *figures]
        rows.append(row + lateness * has_lateness + [_overridden(one)] * has_overrides)
    return as_csv(rows)


def _overridden(grade: Grade) -> str:
    parts = (*grade.parts.items(), ("total", grade.total))
    return " ".join(name for name, one in parts if one.is_overridden)
