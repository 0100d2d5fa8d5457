"""Matching submissions to the rows of a gradebook. A doubtful match is never made."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tilelab.classroom.intake.naming import Student


class Row(NamedTuple):
    student: Student
    cells: list[str]
    aliases: frozenset[str]  # what a file that is not named by the LMS might be called


class Matches(NamedTuple):
    rows: dict[Student, Row]
    unmatched: dict[Student, str]  # submissions, with the reason
    missing: list[Student]  # in the gradebook, with no submission


def match(roster: Sequence[Row], submitted: Collection[Student], lab: str) -> Matches:
    """By the LMS's id where a file's name has one, and otherwise by a name, login or address."""
    index = defaultdict(list)
    for at, row in enumerate(roster):
        for key in (*row.aliases, (row.student.system, row.student.id)):
            index[key].append(at)
    claims, claimants = {}, defaultdict(list)
    for one in submitted:
        if roster and one.system == roster[0].student.system:
            claims[one] = index[one.system, one.id]
        else:  # the lab's name may be in it too, as in ito_02_tiled_matmul.ipynb
            name = letters(one.name)
            claims[one] = index[name] or index[name.replace(letters(lab), "")]
        for at in claims[one]:
            claimants[at].append(one)
    matches = Matches({}, {}, [row.student for at, row in enumerate(roster) if at not in claimants])
    for one, rows in claims.items():
        if not rows:
            matches.unmatched[one] = "is not in the gradebook"
        elif len(rows) > 1:
            matches.unmatched[one] = f"fits {len(rows)} rows of the gradebook"
        elif others := [str(other) for other in claimants[rows[0]] if other != one]:
            matches.unmatched[one] = f"fits the same row as {', '.join(others)}"
        else:
            matches.rows[one] = roster[rows[0]]
    return matches


def letters(text: str) -> str:
    """For comparing names: no case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))
