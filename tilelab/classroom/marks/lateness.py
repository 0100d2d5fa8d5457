"""Late work: what the LMS says of it, the extensions, and the penalty that follows."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from tilelab import units
from tilelab.classroom.grading.results import number
from tilelab.classroom.intake.naming import Student
from tilelab.classroom.marks.people import People
from tilelab.classroom.reports.sheets import records
from tilelab.errors import TileError

FILE = "extensions.csv"
COLUMNS = ("student", "extension", "days late", "comment")
RULE = re.compile(r"(\d+(?:[.,]\d\d?)?) *(%?) *(/ *day)?")
DAYS_IN = {"year": 365, "day": 1, "hour": 1 / 24, "min": 1 / 1440, "sec": 1 / 86400}
AMOUNT = rf"(\d+) ({'|'.join(DAYS_IN)})s?"
MOODLE_LATE = re.compile(rf"(?:^| - )((?:{AMOUNT} )+)late\b")


class Lateness(NamedTuple):
    late: bool | None = None  # None if nothing says
    days: float | None = None  # None if nothing says how late
    extension: float = 0  # in days; infinite if any lateness is forgiven
    comment: str = ""

    def __str__(self) -> str:
        """For the student."""
        hours = math.ceil(round(24 * (self.days or 0), 6))
        parts = [
            units.plural(n, x) for n, x in zip(divmod(hours, 24), ("day", "hour"), strict=True) if n
        ]
        extension = ", with an extension" if self.extension else ""
        if 0 < self.extension < math.inf:
            extension += f" of {number(self.extension)} day{'s' * (self.extension != 1)}"
        return f"Handed in {' '.join([*parts, 'late'])}{extension}." if self.late else ""


class Unknown(Exception):
    """The penalty cannot be worked out. The message completes "needs review: "."""


class Penalty(NamedTuple):
    amount: float = 0
    percent: bool = False  # of the lab's points
    daily: bool = False

    @classmethod
    def parse(cls, text: str) -> "Penalty":
        """
        >>> Penalty.parse("10%/day")
        Penalty(amount=10.0, percent=True, daily=True)
        """
        if not (rule := RULE.fullmatch(text.strip().lower())):
            raise TileError(
                f"cannot make sense of the late penalty {text!r}. Write points or a percentage, "
                "once or for each day: 2, 25%, 0.5/day or 10%/day"
            )
        return cls(float(rule[1].replace(",", ".")), bool(rule[2]), bool(rule[3]))

    def __str__(self) -> str:
        return f"{number(self.amount)}{'%' * self.percent}{'/day' * self.daily}"

    def on(self, work: Lateness, possible: float) -> float:
        """The points that it takes off. A day that has begun counts whole."""
        if not self.amount or work.late is False or work.extension == math.inf:
            return 0
        if work.late is None:
            raise Unknown(f"nothing says whether it was late; give its “days late” in {FILE}")
        if work.days is None and (self.daily or work.extension):
            raise Unknown(f"Canvas does not say how late it was; give its “days late” in {FILE}")
        days = 1 if work.days is None else max(0, math.ceil(round(work.days - work.extension, 6)))
        each = self.amount * possible / 100 if self.percent else self.amount
        return round(each * (days if self.daily else min(days, 1)), 6)


def from_moodle(status: str) -> Lateness:
    """From the Status of an English worksheet, which allows for Moodle's own extensions.

    >>> from_moodle("Submitted for grading - 1 day 12 hours late - Graded")[:2]
    (True, 1.5)
    """
    if stated := MOODLE_LATE.search(status):
        amounts = re.findall(AMOUNT, stated[1])
        return Lateness(True, sum(int(count) * DAYS_IN[unit] for count, unit in amounts))
    handed_in = status.startswith(("Submitted", "Draft", "Reopened"))
    return Lateness(False, 0) if handed_in and not re.search(r"\blate\b", status) else Lateness()


class Extension(NamedTuple):
    days: float
    days_late: float | None  # in place of what the LMS says
    comment: str

    def applied_to(self, work: Lateness) -> Lateness:
        if self.days_late is not None:
            work = Lateness(self.days_late > 0, self.days_late)
        return work._replace(extension=self.days or work.extension, comment=self.comment)


def read_extensions(folder: Path, people: People) -> dict[Student, Extension]:
    """extensions.csv is the instructor's, and is only read."""
    found: dict[Student, Extension] = {}
    for record in records(folder / FILE, COLUMNS[:2]):
        student = people.named_in(record)
        forgiven = record["extension"].casefold() == "any"
        days, days_late = (
            math.inf if forgiven else record.figure("extension"),
            record.figure("days late"),
        )
        if days is None and days_late is None:
            raise record.error("give the extension in days, or “any” to forgive any lateness")
        extension = Extension(days or 0, days_late, record.comment())
        if found.setdefault(student, extension) != extension:
            raise record.error(f"an earlier row has {student} too. Keep one of them")
    return found
