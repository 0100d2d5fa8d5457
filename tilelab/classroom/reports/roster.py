"""Matching submissions to the rows of a gradebook. A doubtful match is never made."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tilelab import units
from tilelab.classroom.intake.naming import Fit, Student
from tilelab.classroom.intake.spelling import letters, words


class Row(NamedTuple):
    student: Student
    cells: list[str]
    aliases: frozenset[str]  # what a file that is not named by the LMS might be called
    teams: tuple[str, ...] = ()  # the cells that may name the student's team
    address: str = ""  # in Moodle, whose ids change with the assignment, something that does not


class Matches(NamedTuple):
    rows: dict[Student, Row]  # by submission, or by member where a team handed in
    unmatched: dict[Student, str]  # submissions, with the reason
    missing: list[Student]  # in the gradebook, with no submission
    teams: dict[Student, list[Student]]  # submissions, with the members

    def remarks(self) -> Iterator[str]:
        if self.teams:
            members = units.plural(sum(map(len, self.teams.values())), "member")
            yield f"{units.plural(len(self.teams), 'team')} handed in, for {members}."
        for one, row in self.rows.items():
            if one.system == row.student.system == "Canvas" and not _is_named(row, one):
                yield (
                    f"{one} was handed in by {row.student.name}, and counts for nobody else. "
                    "If it is a team's work, give its members with --teams."
                )


class Doubtful(Exception):
    """The message follows the submission's name in a sentence."""


def match(roster: Sequence[Row], submitted: Collection[Student], lab: str) -> Matches:
    """By team, by the LMS's id if the name allows it, or else by a name, login or address."""
    index = _Index(roster)
    matches, claims, claimants = Matches({}, {}, [], {}), {}, defaultdict(list)
    for one in submitted:
        try:
            team = index.team(one)
            claims[one] = rows = team or index.person(one, lab)
        except Doubtful as why:
            matches.unmatched[one] = str(why)
            continue
        if team:
            matches.teams[one] = [roster[at].student for at in team]
        for at in rows:
            claimants[at].append(one)
    matches.missing.extend(row.student for at, row in enumerate(roster) if at not in claimants)
    for one, rows in claims.items():
        others = dict.fromkeys(str(x) for at in rows for x in claimants[at] if x != one)
        if not rows:
            matches.unmatched[one] = "is not in the gradebook"
        elif len(rows) > 1 and one not in matches.teams:
            matches.unmatched[one] = f"fits {len(rows)} rows of the gradebook"
        elif others:
            matches.unmatched[one] = f"fits the same row as {', '.join(others)}"
            matches.teams.pop(one, None)
        else:
            for member, at in zip(matches.teams.get(one, [one]), rows, strict=True):
                matches.rows[member] = roster[at]
    return matches


def fit_to(roster: Sequence[Row]) -> Fit:
    """An id that is in the gradebook is good, and one that has its own name or team is better."""
    rows = {row.student.id: row for row in roster if row.student.system == "Canvas"}

    def fit(one: Student) -> int:
        if (row := rows.get(one.id)) is None:
            return 0
        return 1 + (_is_named(row, one) or letters(one.name) in map(letters, row.teams))

    return fit


class _Index:
    """Finds the places in a roster that a submission may belong to."""

    def __init__(self, roster: Sequence[Row]) -> None:
        self.roster, self.system = roster, roster[0].student.system if roster else None
        self.ids: dict[str, list[int]] = defaultdict(list)
        self.names: dict[str, list[int]] = defaultdict(list)
        self.teams: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for at, row in enumerate(roster):
            self.ids[row.student.id].append(at)
            for alias in row.aliases:
                self.names[alias].append(at)
            for team in {_as_folder(team) for team in row.teams if team}:
                self.teams[letters(team)][team].append(at)

    def team(self, one: Student) -> list[int]:
        """The members, if it has the name of a team."""
        name = _as_folder(one.name)
        alike = self.teams[letters(name)] if name else {}
        if one.system == self.system == "Canvas":  # which gives the id of one member
            own = set(self.ids[one.id])
            teams = [rows for rows in alike.values() if own.intersection(rows)]
            if alike and not teams and not any(_is_named(self.roster[at], one) for at in own):
                raise Doubtful("has the name of a team, and the id of nobody in it")
        else:
            teams = [alike[name]] if name in alike else list(alike.values()) * bool(letters(name))
        if len(teams) > 1:
            raise Doubtful(f"fits {len(teams)} teams")
        return teams[0] if teams else []

    def person(self, one: Student, lab: str) -> list[int]:
        name = letters(one.name)
        if one.system != self.system:  # the lab's name may be in it too: ito_02_tiled_matmul.ipynb
            return self.names[name] or self.names[name.replace(letters(lab), "")]
        rows = self.ids[one.id] if one.id else []
        if not rows or not one.name or any(_is_named(self.roster[at], one) for at in rows):
            return rows
        owner = self.roster[rows[0]].student
        if self.system == "Moodle":  # where a team's number may be anybody's participant id too
            raise Doubtful(
                f"has the id of {owner} and another name (is it a team that the worksheet's "
                "Group column lacks, or is the worksheet another assignment's?)"
            )
        if self.names[name]:
            named = self.roster[self.names[name][0]].student
            raise Doubtful(f"has the id of {owner} and the name of {named}")
        return rows  # Canvas puts a team's name before the id of the member who handed in


def _is_named(row: Row, one: Student) -> bool:
    """In any order, and with or without a middle name or what a site puts in front."""
    ours, theirs = words(row.student.name), words(one.name)
    if letters(one.name) in row.aliases or ours == theirs:
        return True
    return len(ours & theirs) > 1 and (ours < theirs or theirs < ours)


def _as_folder(team: str) -> str:
    """A team's name without what Moodle drops to make a folder's name of it."""
    kept = re.sub(r"""&?amp;|[&<>"`|':\\/]""", "", unicodedata.normalize("NFC", team))
    return " ".join(kept.replace("_", " ").split())
