"""Who is in the class, and which of them a name in an instructor's sheet means."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from tilelab.classroom.intake.naming import Student
from tilelab.classroom.intake.spelling import letters
from tilelab.classroom.reports.roster import Matches, Row, match
from tilelab.classroom.reports.sheets import Record


class People:
    """Those who handed in, alone or as a team, those who are missing, and the teams' members."""

    def __init__(
        self, submitted: Sequence[Student], roster: Sequence[Row] | None, lab: str
    ) -> None:
        matches = Matches({}, {}, [], {}) if roster is None else match(roster, submitted, lab)
        missing = set(matches.missing)  # who can be given a mark all the same
        matches.rows.update((row.student, row) for row in roster or () if row.student in missing)
        self.matches = matches
        self.team_of = {one: team for team, members in matches.teams.items() for one in members}
        self.spelt: dict[str, dict[Student, None]] = defaultdict(dict)
        self.known: dict[str, dict[Student, None]] = defaultdict(dict)
        for one in [*submitted, *matches.missing, *self.team_of]:
            self.spelt[str(one)][one] = None
            names = {letters(str(one)), letters(one.name), letters(one.id)}
            if row := matches.rows.get(one):
                names |= {*row.aliases, letters(str(row.student))}
            for name in names - {""}:
                self.known[_without_zeros(name)][one] = None

    def members(self, one: Student) -> list[Student]:
        """Whom a submission counts for."""
        return self.matches.teams.get(one, [one])

    def row(self, one: Student) -> Row | None:
        return self.matches.rows.get(one)

    def named_in(self, record: Record) -> Student:
        """By the name in grades.csv, or by any name, login, address or id that fits only one."""
        name = unicodedata.normalize("NFC", record["student"])
        if not name:
            raise record.error("there is no student")
        number = re.fullmatch(r"(\d+)([.,]0+)?", name)  # a spreadsheet may have changed its zeros
        if number:
            fitting = list(self.known[_without_zeros(number[1])])
        else:
            key = letters(name)  # which for 1.5 is somebody else's number
            fitting = list(self.spelt.get(name) or ({} if key.isdigit() else self.known[key]))
        if len(fitting) > 1:
            some = " and ".join(f"“{one}”" for one in fitting[:4])
            raise record.error(f"“{name}” fits {some}. Write the name as grades.csv has it")
        if not fitting:
            known = [spelling for spelling, some in self.known.items() if len(some) == 1]
            nearest = difflib.get_close_matches(letters(name), known, 1, cutoff=0.75)
            close = [one for spelling in nearest for one in self.known[spelling]]
            advice = f"Is it “{close[0]}”?" if close else "Write the name as grades.csv has it."
            raise record.error(
                f"“{name}” is nobody in these submissions. {advice} A student who handed in "
                "nothing is known only from the --gradebook, or from an empty folder"
            )
        return fitting[0]


def _without_zeros(name: str) -> str:
    return name.lstrip("0") if name.isdigit() else name
