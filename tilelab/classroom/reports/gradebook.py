"""Filling in a copy of a Canvas gradebook or a Moodle grading worksheet."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from tilelab import units
from tilelab.classroom.grading.results import number
from tilelab.classroom.intake.naming import Student
from tilelab.classroom.reports.roster import Matches, Row, letters
from tilelab.errors import TileError

LARGEST = 2**25  # bytes
LINES_ABOVE_HEADER = 10
CANVAS_IDENTITY = ("student", "id", "sis user id", "sis login id", "integration id")
CANVAS_TOTAL = re.compile(r"(current|final|override) (score|points|grade|status)", re.I)
PARTICIPANT = re.compile(r"[^\d@]*[^\d@\s][^\d@]*?(\d+)")  # the word for it is translated


class Gradebook:
    """An export, with the column for this lab's marks. Whatever is unclear in it is refused."""

    def __init__(self, path: Path, lab: str, column: str | None = None) -> None:
        self.path, self.lab = path, lab
        if path.stat().st_size > LARGEST:
            raise TileError(f"{path} is over the limit of {units.size(LARGEST)} for a gradebook")
        data = path.read_bytes()
        self.encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
        try:
            text = data.decode(self.encoding)
            self.newline = "\r\n" if "\r\n" in text else "\n"
            self._find_table(text)
        except UnicodeError:
            raise TileError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
        except csv.Error as error:
            raise TileError(f"{path} cannot be read as CSV: {error}") from None
        self.column = self._column(column)
        self.maximum = self._maximum()
        self.students = [row for cells in self.body if (row := self._row(cells))]

    def _find_table(self, text: str) -> None:
        """Try each delimiter on each of the first lines, until one gives a header that is known."""
        for self.delimiter in ",;\t":
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=self.delimiter)
            self.rows = list(reader)
            for at, cells in enumerate(self.rows[:LINES_ABOVE_HEADER]):
                self.titles, self.body = [cell.strip() for cell in cells], self.rows[at + 1 :]
                self.header = [_spaced(title) for title in self.titles]
                if system := self._recognised():
                    self.system = system
                    return
        raise TileError(
            f"{self.path} is neither a Canvas gradebook, which has the columns Student and ID, "
            "nor a Moodle grading worksheet, which has Identifier. Export one of those as CSV."
        )

    def _recognised(self) -> str | None:
        if {"student", "id"} <= set(self.header):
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
            fixed = (*CANVAS_IDENTITY, "root account", "section", "notes")
            columns = [at for at in columns if self.header[at] not in fixed]
            columns = [at for at in columns if not CANVAS_TOTAL.search(self.header[at])]
        bare = {at: re.sub(r" ?\(\d+\)$", "", self.header[at]) for at in columns}  # without its id
        if wanted is not None:
            found = [at for at in columns if _spaced(wanted) in (self.header[at], bare[at])]
        elif self.system == "Moodle":
            found = [at for at in columns if bare[at] == "grade"]
        else:
            title = letters(re.sub(r"^\d+_", "", self.lab))
            found = [at for at in columns if title and letters(bare[at]).endswith(title)]
            found = found or (columns if len(columns) == 1 else [])
        if len(found) != 1:
            which = f"is {wanted!r}" if wanted else f"takes the marks for {self.lab}"
            choices = ", ".join(repr(self.titles[at]) for at in found or columns)
            advice = f"Give --column one of {choices}" if columns else "It has no assignment yet"
            raise TileError(f"cannot tell which column of {self.path} {which}. {advice}.")
        return found[0]

    def _maximum(self) -> float | None:
        """What the LMS takes for full marks, if the file says."""
        if self.system == "Canvas":
            stated = {_cell(cells, self.column) for cells in self.body if _is_maxima(cells)}
        else:  # in any language it comes after the grade
            named = "maximum grade" in self.header
            at = self.header.index("maximum grade") if named else self.column + 1
            stated = {_cell(cells, at) for cells in self.body if _cell(cells, self.id_at)}
            if "scale" in self.header and not named:
                raise TileError(f"{self.path} is graded on a scale; set the assignment to points")
        stated.discard("")
        if not stated:
            return None
        values = {_figure(text) for text in stated}
        if len(values) > 1 or None in values:
            raise TileError(
                f"cannot tell what full marks are in {self.path}: it gives "
                f"{', '.join(map(repr, sorted(stated)[:3]))}. Write one number, such as 10 or 7.5."
            )
        return values.pop() or None

    def _row(self, cells: list[str]) -> Row | None:
        """The student in these cells, if any, with all that a file of theirs might be called."""
        given = _cell(cells, self.id_at)
        if self.system == "Canvas":
            name = _cell(cells, self.header.index("student"))
            match = re.fullmatch(r"(\d+)(?:[.,]0+)?", given)  # a spreadsheet may add decimals
            known = [_cell(cells, at) for at, x in enumerate(self.header) if x in CANVAS_IDENTITY]
            if not match and (_is_maxima(cells) or not name):
                return None
        else:
            named = self.header.index("full name") if "full name" in self.header else self.id_at + 1
            name, match = _cell(cells, named), PARTICIPANT.fullmatch(given)
            ids = (at for at, x in enumerate(self.header) if x in ("id number", "username"))
            known = [name, *(x for x in cells if "@" in x), *(_cell(cells, at) for at in ids)]
            if not match:
                return None
        known += [text.partition("@")[0] for text in known]
        first, _, rest = name.partition(",") if "," in name else name.rpartition(" ")
        aliases = frozenset(map(letters, [*known, rest + first])) - {""}
        return Row(Student(name, self.system, match[1] if match else ""), cells, aliases)

    def filled(
        self, rows: Mapping[Student, Row], points: Mapping[Student, float], possible: float
    ) -> bytes:
        """The file with these points entered, scaled to its maximum. Other cells stay."""
        figures = "\n".join(cell.strip() for cells in self.body for cell in cells)
        commas, dots = (re.search(rf"^\d+{mark}\d\d?$", figures, re.M) for mark in (",", r"\."))
        decimal = "," if not dots and (commas or self.delimiter == ";") else "."
        scale = self.maximum / possible if self.maximum and possible else 1
        entries = {id(rows[one].cells): points[one] * scale for one in rows if one in points}
        sheet = io.StringIO()
        writer = csv.writer(sheet, delimiter=self.delimiter, lineterminator=self.newline)
        for cells in self.rows:
            if id(cells) in entries and not self._is_excused(cells):
                entry = number(entries[id(cells)], places=2).replace(".", decimal)
                before = [*cells, *[""] * self.column][: self.column]
                cells = [*before, entry, *cells[self.column + 1 :]]
            writer.writerow(cells)
        return sheet.getvalue().encode(self.encoding)

    def remarks(
        self, matches: Matches, points: Mapping[Student, float], possible: float
    ) -> Iterator[str]:
        """What to know before uploading the copy."""
        if self.maximum not in (None, possible):
            ours, theirs = number(possible), number(self.maximum)
            yield f"In the gradebook, {ours} points are scaled to its {theirs}."
        for one, why in matches.unmatched.items():
            yield f"{one} {why}, so no mark was entered."
        replaced = 0
        for one, row in matches.rows.items():
            if held := _cell(row.cells, self.column):
                if one in points and not self._is_excused(row.cells):
                    replaced += 1
                else:
                    yield f"{one} keeps the {held} that the gradebook had."
        if replaced:
            yield f"The copy replaces {units.plural(replaced, 'mark')} that the gradebook had."

    def _is_excused(self, cells: list[str]) -> bool:
        return _cell(cells, self.column).upper() == "EX"


def _cell(cells: list[str], at: int) -> str:
    return cells[at].strip() if at < len(cells) else ""


def _is_maxima(cells: list[str]) -> bool:
    return any(_spaced(cell) == "points possible" for cell in cells)


def _figure(text: str) -> float | None:
    """None for 1,000 and the like, which could be one or a thousand."""
    plain = re.fullmatch(r"\d+([.,](\d\d?|\d{4,}))?", text)
    return float(text.replace(",", ".")) if plain else None


def _spaced(text: str) -> str:
    return " ".join(text.casefold().split())
