"""The marking sheets: written answers go out to markers, and their points come back.

A sheet is written once and then only read, so nothing that a marker types can be lost. A row's
code says whose answer it is and which version, so rows may be sorted, split and copied freely.
"""

import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tilelab import units
from tilelab.classroom.grading.results import number
from tilelab.classroom.intake.naming import Student
from tilelab.classroom.intake.notebooks import HandedIn
from tilelab.classroom.questions import Question
from tilelab.classroom.reports.folder import Folder
from tilelab.classroom.reports.sheets import Record, as_csv, figure, records

FOLDER = "marking"
COLUMNS = ("question", "student", "answer", "points", "out of", "comment", "note", "code")
CODE = re.compile(r"(w1-[0-9a-f]{10})-[0-9a-f]{10}")  # format 1: whose answer, and which version
LONGEST = 20_000  # characters of an answer in a sheet; Excel's cells end at 32,767
NOTHING = "Nothing was written."


class Answer(NamedTuple):
    lab: str
    student: Student
    question: Question
    text: str
    note: str = ""  # for the marker
    is_blank: bool = False  # beyond doubt, so that it needs no marker

    @property
    def owner(self) -> str:
        """By the LMS's id, since a name changes, as it does when blind marking ends."""
        return f"w1-{_digest(self.lab, self.question.name, self.student.id or self.student.name)}"

    @property
    def code(self) -> str:
        return f"{self.owner}-{_digest(*self.text.split())}"


class Marked(NamedTuple):
    points: float | None  # None until a marker has settled it
    comment: str = ""


class Entry(NamedTuple):
    """A row in which a marker has typed something."""

    record: Record
    points: float | None
    comment: str


def answer_to(lab: str, question: Question, student: Student, handed_in: HandedIn) -> Answer:
    """From all the student's notebooks for the lab, since any of them may be the one meant."""
    found = {file: one.answers.get(question.name) for file, one in handed_in.written.items()}
    texts = {text: file for file, text in found.items() if text}
    look, answer = f"Look in {', '.join(found)}.", partial(Answer, lab, student, question)
    if len(texts) > 1:
        every = "\n\n".join(f"In {file}:\n{text}" for text, file in texts.items())
        return answer(every, "The student's notebooks have different answers.")
    for text, file in texts.items():
        has_picture = re.search(r"!\[.{,200}\]\(|<img\b", text)
        return answer(text, f"It has a picture. Look in {file}." * bool(has_picture))
    has_cell = "" in found.values()
    opening = "The answer's cell is empty" if has_cell else "There is no cell for this answer"
    if elsewhere := next((x.elsewhere for x in handed_in.written.values() if x.elsewhere), ""):
        return answer(elsewhere, f"{opening}, so this is other text. {look}")
    if handed_in.other or handed_in.damaged:
        return answer("", f"{opening}, but other files were handed in too.")
    if not has_cell:
        return answer("", f"{opening}. {look}")
    return answer("", f"{NOTHING} It gets 0 unless you give points.", True)


def sheets_in(folder: Path) -> list[Path]:
    """Without the lock files that a spreadsheet leaves beside an open sheet."""
    paths = (folder / FOLDER).rglob("*.[cC][sS][vV]")
    return sorted(path for path in paths if not path.name.startswith((".", "~")))


class Marking:
    """What the sheets say of these answers."""

    def __init__(self, folder: Folder, answers: Sequence[Answer]) -> None:
        self.folder, self.answers = folder, answers
        self.entries: dict[str, list[Entry]] = defaultdict(list)  # by code
        self.versions: dict[str, set[str]] = defaultdict(set)  # the codes with entries, by owner
        self.listed: dict[Path, set[str]] = {}  # the codes in each sheet
        self.by_code = {one.code: one for one in answers}
        self.names = {str(one.student) for one in answers}
        for path in sheets_in(folder.path):
            self.listed[path] = set()
            for record in records(path, ("points", "code")):
                self._read(record)

    def _read(self, record: Record) -> None:
        entry = Entry(record, record.figure("points"), record.comment())
        typed = entry.points is not None or entry.comment
        if not (code := CODE.fullmatch(record["code"].lower())):
            if typed:
                raise record.error(
                    f"“{record['code']}” is not a code that this tilelab writes. Copy the row "
                    "whole, or give the points in overrides.csv"
                )
            return
        if entry.points is not None and code[0] in self.by_code:
            self._confirm(record, entry.points, self.by_code[code[0]])
        self.listed[record.path].add(code[0])
        if typed:
            self.entries[code[0]].append(entry)
            self.versions[code[1]].add(code[0])

    def _confirm(self, record: Record, points: float, answer: Answer) -> None:
        """That the marker gave these points to this answer, and on the question's scale."""
        worth = number(answer.question.points)
        if record["student"] in self.names - {str(answer.student)}:
            raise record.error(
                f"it names {record['student']}, and has the code of {answer.student}. Were only "
                "some of the columns sorted or copied?"
            )
        scale = figure(record["out of"], exact=True)  # which a spreadsheet may have rounded
        if scale is not None and abs(scale - answer.question.points) > 0.01:
            raise record.error(
                f"it was marked out of {record['out of']}, and {answer.question.name} now has "
                f"{worth} points. Bring the sheet's “points” and “out of” up to date"
            )
        if points > answer.question.points:
            raise record.error(f"{number(points)} is more than the question's {worth} points")

    def marked(self, answer: Answer) -> Marked:
        entries = self.entries[answer.code]
        points = {one.points for one in entries} - {None}
        comment = "\n".join(dict.fromkeys(one.comment for one in entries if one.comment))
        if not points and answer.is_blank and not self._earlier(answer):
            return Marked(0, comment or NOTHING)
        return Marked(points.pop(), comment) if len(points) == 1 else Marked(None)

    def _earlier(self, answer: Answer) -> list[Entry]:
        """The marks of the student's other versions of this answer."""
        codes = sorted(self.versions[answer.owner] - {answer.code})
        return [one for code in codes for one in self.entries[code] if one.points is not None]

    def hand_out(self, markers: Sequence[str], afresh: bool) -> None:
        """Write new sheets for the answers that are in none.

        With `afresh`, the sheets that nobody has touched are first taken back.
        """
        for path in list(self.listed) if afresh else ():
            if self.folder.remove_unedited(self.folder.name_of(path)):
                del self.listed[path]
        listed = set[str]().union(*self.listed.values())
        new: dict[str, list[Answer]] = defaultdict(list)
        for one in sorted(self.answers, key=lambda one: one.is_blank):
            if one.code not in listed:
                new[one.question.name].append(one)
        turns = itertools.cycle(markers or [""])  # it goes on across questions, to even the load
        for question, answers in new.items():
            shares = defaultdict(list)
            for one in answers:
                shares[next(turns)].append(one)
            for marker, share in shares.items():
                sheet = as_csv([COLUMNS, *map(self._row, share)], marked=True)
                path = self.folder.write(self._free_name(question, marker), sheet)
                self.listed[path] = {one.code for one in share}

    def _free_name(self, question: str, marker: str) -> str:
        """Never that of an earlier sheet, which a marker may yet send back."""
        stem = f"{FOLDER}/{question}" + f"-{marker}" * bool(marker)
        names = (f"{stem}{f'-{n}' * (n > 1)}.csv" for n in itertools.count(1))
        taken = self.folder.digests
        return next(x for x in names if x not in taken and not (self.folder.path / x).exists())

    def _row(self, answer: Answer) -> tuple[str, ...]:
        notes = [answer.note]
        if earlier := self._earlier(answer):
            had = (
                f"{number(one.points)}" + f" ({one.comment})" * bool(one.comment) for one in earlier
            )
            notes = [f"CHANGED since it was marked {' and '.join(dict.fromkeys(had))}."]
            notes += [NOTHING if answer.is_blank else answer.note]
        if len(answer.text) > LONGEST:
            notes.append("It is cut short here. The notebook has the rest.")
        question, note = answer.question, " ".join(filter(None, notes))
        text, worth = answer.text[:LONGEST], number(question.points)
        return question.name, str(answer.student), text, "", worth, "", note, answer.code

    def remarks(self, waiting: Sequence[Answer]) -> Iterator[str]:
        """`waiting` has the answers that still hold up a mark."""
        for path, codes in sorted(self.listed.items()):
            if count := sum(one.code in codes for one in waiting):
                yield f"{self.folder.name_of(path)} has {units.plural(count, 'answer')} to mark."
        for one in waiting:
            whose = f"{one.student}'s answer to {one.question.name}"
            if given := [x for x in self.entries[one.code] if x.points is not None]:
                yield f"The sheets disagree on {whose}: {self._cited(given)}. Make them agree."
            elif earlier := self._earlier(one):
                cited = self._cited(earlier)
                yield f"{whose} has changed since it was marked {cited}. Mark it again."
        owners = {one.owner for one in self.answers}
        if stray := [x for owner in self.versions.keys() - owners for x in self.versions[owner]]:
            rows = [self.entries[code][0].record for code in sorted(stray)]
            yield (
                f"{units.plural(len(rows), 'marked answer')} fitted no submission or no question "
                f"of this lab, such as row {rows[0].row} of {self.folder.name_of(rows[0].path)}."
            )

    def _cited(self, entries: Sequence[Entry]) -> str:
        return " and ".join(
            f"{number(points)} in row {record.row} of {self.folder.name_of(record.path)}"
            for record, points, _ in entries
        )


def _digest(*words: str) -> str:
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:10]
