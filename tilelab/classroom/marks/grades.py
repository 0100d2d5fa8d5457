"""A student's grade: the checks' points and the markers', less the penalty, under any override."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading.results import MISSING, REVIEW, SCORED, Result
from tilelab.classroom.intake.naming import Student
from tilelab.classroom.marks.lateness import Lateness, Penalty, Unknown
from tilelab.classroom.marks.marking import Marked
from tilelab.classroom.marks.overrides import TOTAL, Override

UNMARKED, EXCUSED = "needs marking", "excused"
OUTCOMES = (SCORED, UNMARKED, REVIEW, MISSING, EXCUSED)


class Part(NamedTuple):
    """An exercise, a written question, or the total."""

    possible: float
    earned: float | None  # before any override; None if that is not known
    comment: str = ""  # a marker's
    override: Override = Override()

    @property
    def is_overridden(self) -> bool:
        return self.override.points is not None or self.override.excused

    @property
    def points(self) -> float | None:
        return self.override.points if self.is_overridden else self.earned


@dataclass(frozen=True)
class Grade:
    student: Student
    result: Result  # of the checks. A member of a team has the team's
    outcome: str
    reason: str  # why there is no final mark
    parts: dict[str, Part]
    total: Part
    lateness: Lateness
    penalty: float = 0  # the points that were taken off

    @property
    def points(self) -> float | None:
        """None, and never a part of the whole, until the mark is final."""
        return self.total.points

    @property
    def is_final(self) -> bool:
        return self.outcome in (SCORED, EXCUSED)

    @property
    def figures(self) -> dict[str, float | None]:
        """The points of each part. While a person has to look, only what a person has given."""
        doubted = self.result.outcome != SCORED and self.outcome in (REVIEW, MISSING)
        return {x: one.override.points if doubted else one.points for x, one in self.parts.items()}

    def without_pictures(self) -> "Grade":
        marks = [replace(mark, picture=None) for mark in self.result.marks]
        return replace(self, result=replace(self.result, marks=marks))


def settle(
    lab: Lab,
    student: Student,
    result: Result,
    written: Mapping[str, Marked],
    overrides: Mapping[str, Override],
    lateness: Lateness,
    rule: Penalty,
) -> Grade:
    """`written` lacks the questions if no notebook could be read."""
    earned = {name: Marked(_certain(result, name)) for name in lab.exercises} | dict(written)
    parts = {
        name: Part(possible, *earned.get(name, Marked(None)), overrides.get(name, Override()))
        for name, possible in lab.worth.items()
    }
    lacking = [name for name, one in parts.items() if one.points is None]
    outcome, reason, total, penalty = SCORED, "", None, 0.0
    if unsettled := [name for name in lacking if name not in written]:
        outcome, reason = result.outcome, result.reason
        if any(one.is_overridden for one in parts.values()):
            reason += f"; there are no points for {', '.join(unsettled)} yet"
    elif lacking:
        outcome, reason = UNMARKED, f"a person has yet to mark {', '.join(lacking)}"
    else:
        before = sum(one.points or 0 for one in parts.values())
        try:
            penalty = min(before, rule.on(lateness, lab.total))
            total = round(before - penalty, 6)
        except Unknown as why:
            outcome, reason = REVIEW, str(why)
    whole = Part(lab.total, total, override=overrides.get(TOTAL, Override()))
    if whole.is_overridden:
        outcome, reason, penalty = EXCUSED if whole.override.excused else SCORED, "", 0
    return Grade(student, result, outcome, reason, parts, whole, lateness, penalty)


def _certain(result: Result, exercise: str) -> float | None:
    """An exercise's points. Of work that needs review, only those that are not in doubt."""
    marks = [mark for mark in result.marks if mark.exercise == exercise]
    if not marks or (result.outcome != SCORED and any(mark.doubt for mark in marks)):
        return None
    return round(sum(mark.points for mark in marks), 6)
