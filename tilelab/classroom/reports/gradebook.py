"""Filling in a copy of a Canvas gradebook or a Moodle grading worksheet."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from tilelab.classroom.grading.results import number
from tilelab.classroom.intake.naming import Student
from tilelab.classroom.intake.spelling import letters, spellings
from tilelab.classroom.reports.roster import Matches, Row
from tilelab.classroom.reports.sheets import cell, figure, readings, spaced
from tilelab.classroom.start import bundled_notebooks
from tilelab.errors import TileError

FILLED = "gradebook-filled.csv"
OUR_COMMENT = re.compile(r"(<p>)?Marks for .*?See also the feedback file\.(</p>)?", re.S)
CANVAS_NAMES = ("lastname", "firstname")  # in place of Student, if the export was asked to split it
CANVAS_IDENTITY = ("student", "id", "sis user id", "sis login id", "integration id")
CANVAS_TOTAL = re.compile(r"(current|final|override) (score|points|grade|status)", re.I)
PARTICIPANT = re.compile(r"[^\d@]*[^\d@\s][^\d@]*?(\d+)")  # the word for it is translated


class Gradebook:
    """An export, with the column for this lab's marks. Whatever is unclear in it is refused."""

    def __init__(
        self,
        path: Path,
        lab: str,
        column: str | None = None,
        teams: Path | None = None,
        comments: str | None = None,
    ) -> None:
        self.path, self.lab = path, lab
        self._find_table()
        if teams and self.system != "Canvas":
            raise TileError(f"--teams is for Canvas. Moodle names the teams in {path} itself")
        self.teams = _canvas_teams(teams) if teams else {}
        self.by_default = False  # whether the column was taken only for being the one there is
        self.column = self._column(column)
        self.maximum = self._maximum()
        self.comments_at = self._comments_column(comments)
        self.has_statuses = self.system == "Moodle" and {"identifier", "status"} <= {*self.header}
        self.students = [row for cells in self.body if (row := self._row(cells))]

    def _find_table(self) -> None:
        for sheet in readings(self.path):
            self.sheet, self.header, self.body = sheet, sheet.header, sheet.body
            self.titles = [title.strip() for title in sheet.rows[sheet.header_at]]
            if system := self._recognised():
                self.system = system
                return
        raise TileError(
            f"{self.path} is neither a Canvas gradebook, which has the columns Student and ID, "
            "nor a Moodle grading worksheet, which has Identifier. Export one of those as CSV."
        )

    def _recognised(self) -> str | None:
        if any({*names, "id"} <= set(self.header) for names in (["student"], CANVAS_NAMES)):
            self.id_at = self.header.index("id")
            return "Canvas"
        if "identifier" in self.header:
            self.id_at = self.header.index("identifier")
            return "Moodle"
        # In another language, a worksheet shows by its first column: one word, and then a number.
        self.id_at, firsts = 0, [cells[0].strip() for cells in self.body if any(cells)]
        words = {re.sub(r"\d+$", "", first) for first in firsts}
        filled = sum(map(bool, self.header)) > 3 and not PARTICIPANT.fullmatch(self.header[0])
        return (
            "Moodle"
            if filled and len(words) == 1 and all(map(PARTICIPANT.fullmatch, firsts))
            else None
        )

    def _column(self, wanted: str | None) -> int:
        columns = [at for at, title in enumerate(self.header) if title and at != self.id_at]
        if self.system == "Canvas":
            fixed = (*CANVAS_NAMES, *CANVAS_IDENTITY, "root account", "section", "notes")
            columns = [at for at in columns if self.header[at] not in fixed]
            columns = [at for at in columns if not CANVAS_TOTAL.search(self.header[at])]
        bare = {at: re.sub(r" ?\(\d+\)$", "", self.header[at]) for at in columns}  # without its id
        if wanted is not None:
            found = [at for at in columns if spaced(wanted) in (self.header[at], bare[at])]
        elif self.system == "Moodle":
            found = [at for at in columns if bare[at] == "grade"]
        else:
            found = [at for at in columns if _lab_named(bare[at], self.lab) == self.lab]
            if not found and len(columns) == 1 and not _is_another_labs(bare[columns[0]], self.lab):
                found, self.by_default = columns, True
        if len(found) != 1:
            which = f"is {wanted!r}" if wanted else f"takes the marks for {self.lab}"
            choices = ", ".join(repr(self.titles[at]) for at in found or columns)
            advice = f"Give --column one of {choices}" if columns else "It has no assignment yet"
            raise TileError(f"cannot tell which column of {self.path} {which}. {advice}.")
        return found[0]

    def _comments_column(self, wanted: str | None) -> int | None:
        title = spaced(wanted or "feedback comments")
        if self.system == "Moodle" and title in self.header:
            return self.header.index(title)
        if wanted is not None:
            raise TileError(f"--comments is for a Moodle worksheet with a column called {wanted!r}")
        return None

    def status(self, row: Row) -> str:
        return cell(row.cells, self.header.index("status"))

    def _maximum(self) -> float | None:
        """What the LMS takes for full marks, if the file says."""
        if self.system == "Canvas":
            stated = {cell(cells, self.column) for cells in self.body if _is_maxima(cells)}
        else:  # in any language it comes after the grade
            named = "maximum grade" in self.header
            at = self.header.index("maximum grade") if named else self.column + 1
            stated = {cell(cells, at) for cells in self.body if cell(cells, self.id_at)}
            if "scale" in self.header and not named:
                raise TileError(f"{self.path} is graded on a scale; set the assignment to points")
        stated.discard("")
        if not stated:
            return None
        values = {figure(text) for text in stated}
        if len(values) > 1 or None in values:
            raise TileError(
                f"cannot tell what full marks are in {self.path}: it gives "
                f"{', '.join(map(repr, sorted(stated)[:3]))}. Write one number, such as 10 or 7.5."
            )
        return values.pop() or None

    def _row(self, cells: list[str]) -> Row | None:
        """The student in these cells, if any, with all that a file of theirs might be called."""
        given, unnamed, address = cell(cells, self.id_at), list[str](), ""
        if self.system == "Canvas":
            titles = ["student"] if "student" in self.header else CANVAS_NAMES
            parts = (cell(cells, self.header.index(title)) for title in titles)
            name, id = ", ".join(filter(None, parts)), _canvas_id(given)
            ids = (at for at, x in enumerate(self.header) if x in CANVAS_IDENTITY)
            known = [cell(cells, at) for at in ids]
            if not id and (_is_maxima(cells) or not name):
                return None
            teams = self.teams.get(id, ())
        else:
            if not (match := PARTICIPANT.fullmatch(given)):
                return None
            named = self.header.index("full name") if "full name" in self.header else self.id_at + 1
            name, id = cell(cells, named), match[1]
            unnamed = [given.removesuffix(id)]  # what blind marking calls everybody
            ids = (at for at, x in enumerate(self.header) if x in ("id number", "username"))
            emails = (x.strip() for x in cells if re.fullmatch(r"[^\s@<>]+@[^\s@<>]+", x.strip()))
            known = [*emails, *(cell(cells, at) for at in ids)]
            address = next(filter(None, known), "")
            teams = tuple(cell(cells, at) for at in self._team_columns())
        aliases = spellings(name, *known, *unnamed)
        return Row(Student(name, self.system, id), cells, aliases, teams, address)

    def _team_columns(self) -> list[int]:
        """Of a worksheet. In another language, Group is somewhere between the name and the mark."""
        if "identifier" in self.header:
            return [at for at, title in enumerate(self.header) if title == "group"]
        return list(range(self.id_at + 2, self.column))

    def filled(
        self,
        rows: Mapping[Student, Row],
        points: Mapping[Student, float],
        possible: float,
        excused: Collection[Student] = (),
        comments: Mapping[Student, str] | None = None,
    ) -> bytes:
        """The file with these points entered, scaled to its maximum. Other cells stay."""
        edits: dict[int, dict[int, str]] = {id(row.cells): {} for row in rows.values()}
        for one, entry in self._entries(rows, points, possible, excused).items():
            edits[id(rows[one].cells)][self.column] = entry
        for one, comment in (comments or {}).items():
            if one in rows and self.comments_at is not None:  # a person's own words stay
                theirs = OUR_COMMENT.sub("", cell(rows[one].cells, self.comments_at)).strip()
                edits[id(rows[one].cells)][self.comments_at] = theirs + comment
        out, sheet = io.StringIO(), self.sheet
        writer = csv.writer(out, delimiter=sheet.delimiter, lineterminator=sheet.newline)
        for cells in sheet.rows:
            new = edits.get(id(cells), {})
            padded = [*cells, *[""] * (max(new, default=-1) + 1 - len(cells))]
            writer.writerow(new.get(at, text) for at, text in enumerate(padded))
        return out.getvalue().encode(sheet.encoding, "replace")

    def _entries(
        self,
        rows: Mapping[Student, Row],
        points: Mapping[Student, float],
        possible: float,
        excused: Collection[Student],
    ) -> dict[Student, str]:
        figures = "\n".join(text.strip() for cells in self.body for text in cells)
        commas, dots = (re.search(rf"^\d+{mark}\d\d?$", figures, re.M) for mark in (",", r"\."))
        decimal = "," if not dots and (commas or self.sheet.delimiter == ";") else "."
        scale = self.maximum / possible if self.maximum and possible else 1
        entries = {one: number(x * scale, 2).replace(".", decimal) for one, x in points.items()}
        entries |= dict.fromkeys(excused if self.system == "Canvas" else (), "EX")
        return {x: entries[x] for x in rows if x in entries and not self.is_excused(rows[x].cells)}

    def remarks(
        self,
        matches: Matches,
        points: Mapping[Student, float],
        possible: float,
        excused: Collection[Student] = (),
    ) -> Iterator[str]:
        """What to know before uploading the copy."""
        title = self.titles[self.column]
        if self.by_default:
            yield f"The marks for {self.lab} are in {title!r}, the gradebook's only assignment."
        if self.maximum is None:
            which = "Points Possible" if self.system == "Canvas" else "Maximum Grade"
            yield (
                f"The gradebook gives no {which} for {title!r}, so the marks are not scaled: they "
                f"are out of {number(possible)}. Make sure that the assignment is too."
            )
        elif self.maximum != possible:
            ours, theirs = number(possible), number(self.maximum)
            yield f"In the gradebook, {ours} points are scaled to its {theirs}."
        if self.sheet.header_at or (self.system == "Canvas" and self.sheet.delimiter == "\t"):
            yield (
                f"{self.system} will refuse the copy, which keeps the layout of {self.path.name}. "
                "Save it with commas, and with the header in its first row."
            )
        for one, why in matches.unmatched.items():
            yield f"{one} {why}, so no mark was entered."
        entries = self._entries(matches.rows, points, possible, excused)
        for one, row in matches.rows.items():
            held, entry = cell(row.cells, self.column), entries.get(one)
            if held and entry is None:
                yield f"{one} keeps the {held} that the gradebook had."
            elif held and entry and (entry == "EX" or figure(held, exact=True) != figure(entry)):
                yield f"The gradebook had {held} for {one}, and the copy has {entry}."
            if self.system == "Moodle" and one in excused:
                yield f"{one} is excused, which a worksheet cannot say. Exclude it in Moodle."
            if self.system == "Moodle" and points.get(one, 0) > possible:
                yield f"Moodle will skip the mark of {one}, which is over its maximum."

    def is_excused(self, cells: list[str]) -> bool:
        return cell(cells, self.column).upper() == "EX"


def _lab_named(title: str, lab: str) -> str | None:
    """Which of this lab and the bundled ones a column's title ends with; the longest counts."""
    labs = [lab, *(path.stem for path in bundled_notebooks())]
    names = {one: letters(re.sub(r"^\d+_", "", one)) for one in labs}
    fitting = [one for one, name in names.items() if name and letters(title).endswith(name)]
    return max(fitting, key=lambda one: len(names[one]), default=None)


def _is_another_labs(title: str, lab: str) -> bool:
    """By its name, or by having a number and not this lab's."""
    numbers = (re.findall(r"lab\W*(\d{1,9})", x) or re.findall(r"\d{1,9}", x) for x in (lab, title))
    ours, theirs = (set(map(int, found)) for found in numbers)
    return _lab_named(title, lab) is not None or bool(ours and theirs and not ours & theirs)


def _canvas_id(text: str) -> str:
    match = re.fullmatch(r"(\d+)(?:[.,]0+)?", text)  # a spreadsheet may add decimals
    return match[1] if match else ""


def _canvas_teams(path: Path) -> dict[str, tuple[str, ...]]:
    """Each user id's team, from the roster of a group set."""
    titles = "canvas_user_id", "group_name"
    sheet = next((one for one in readings(path) if set(titles) <= set(one.header)), None)
    if sheet is None:
        raise TileError(
            f"{path} needs the columns canvas_user_id and group_name, as in the roster that "
            "Canvas gives for a group set"
        )
    id_at, team_at = map(sheet.header.index, titles)
    teams: dict[str, tuple[str, ...]] = {}
    for cells in sheet.body:
        given, team = cell(cells, id_at), cell(cells, team_at)
        if team and not _canvas_id(given):
            raise TileError(f"{path}: a member of {team} has {given!r} for a canvas_user_id")
        if team and teams.setdefault(_canvas_id(given), (team,)) != (team,):
            raise TileError(f"{path} has {given} in two teams; give the roster of one group set")
    return teams


def _is_maxima(cells: list[str]) -> bool:
    return any(spaced(text) == "points possible" for text in cells)
