"""CSV files: an LMS's and our own, which a spreadsheet may have saved since."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tilelab import units
from tilelab.errors import TileError

LARGEST = 2**25  # bytes
LINES_ABOVE_HEADER = 10
CELL_START, FORMULA = r"(^|[;\t\r\n])", r"(?=(?:[^\S\t\r\n]|\")*[=+\-@])"


class Sheet(NamedTuple):
    rows: list[list[str]]
    header_at: int
    delimiter: str
    newline: str
    encoding: str

    @property
    def header(self) -> list[str]:
        return [spaced(title) for title in self.rows[self.header_at]]

    @property
    def body(self) -> list[list[str]]:
        return self.rows[self.header_at + 1 :]


@dataclass(frozen=True)
class Record:
    """A row of one of our own sheets."""

    path: Path
    row: int  # as a spreadsheet numbers it
    cells: dict[str, str]  # by title, in lower case

    def __getitem__(self, title: str) -> str:
        return re.sub(f"{CELL_START}'{FORMULA}", r"\1", self.cells.get(title, ""))

    def error(self, problem: str) -> TileError:
        return TileError(f"{self.path}, row {self.row}: {problem}")

    def figure(self, title: str, exact: bool = False) -> float | None:
        """None if it is blank. With `exact` we wrote it, and so 1.125 is not a thousand or so."""
        if not (text := self[title]):
            return None
        if (value := figure(text, exact)) is None:
            raise self.error(
                f"cannot make sense of “{text}” under {title}. Write a number with up to two "
                "decimals, such as 2 or 1.5"
            )
        return value

    def comment(self) -> str:
        text = "\n".join(line.rstrip() for line in self["comment"].splitlines())
        if re.fullmatch(r"\d+", text):
            raise self.error(
                f"the comment is only the number {text}. If that is a decimal comma, write a dot"
            )
        if re.fullmatch(r"#(NAME\?|VALUE!|ERROR!)|Err:\d+", text):
            raise self.error(f"the spreadsheet took the comment for a formula, and left {text}")
        return text


def records(path: Path, titles: Sequence[str]) -> Iterator[Record]:
    """The rows that are not blank, of a sheet with at least these columns. It need not exist."""
    if not path.exists() or not path.read_bytes().removeprefix(codecs.BOM_UTF8).strip():
        return
    sheet = next((one for one in readings(path) if set(titles) <= set(one.header)), None)
    if sheet is None:
        raise TileError(f"{path} needs a header row with the columns {', '.join(titles)}")
    header = ["comment" if title == "comments" else title for title in sheet.header]
    if twice := [title for title in (*titles, "comment") if header.count(title) > 1]:
        raise TileError(f"{path} has two columns called {twice[0]}; keep one")
    for row, cells in enumerate(sheet.body, sheet.header_at + 2):
        record = Record(path, row, {title: cell(cells, at) for at, title in enumerate(header)})
        if any(map(str.strip, cells[len(header) :])):
            raise record.error(
                "it has more cells than the header. Put double quotes around a cell that has "
                f"“{sheet.delimiter}” in it"
            )
        if any(_has_rows_in_it(text, sheet) for text in cells[-1:]):
            raise record.error("a double quote is never closed, and takes in the rows below it")
        if any(record.cells.values()) and list(map(spaced, cells)) != sheet.header:
            yield record


def _has_rows_in_it(text: str, sheet: Sheet) -> bool:
    """Whether the last cell of a file runs on over what looks like more rows."""
    is_last = text is sheet.rows[-1][-1] if sheet.rows[-1] else False
    later = text.splitlines()[1:]
    return is_last and any(x.count(sheet.delimiter) >= len(sheet.header) - 1 for x in later)


def as_csv(rows: Iterable[Sequence[str]], marked: bool = False) -> bytes:
    """Excel reads accents only after a byte order mark, and saves them only if it found one.

    So a sheet that people will type in is always `marked`.
    """
    sheet = io.StringIO()
    csv.writer(sheet).writerows(map(defused, cells) for cells in rows)
    text = sheet.getvalue()
    return text.encode("utf-8-sig" if marked or not text.isascii() else "ascii", "replace")


def defused(text: str) -> str:
    """Defuse the signs that start a formula, wherever a spreadsheet might start a cell.

    >>> defused("=1+1"), defused("a;@b"), defused("Ana-Luz")
    ("'=1+1", "a;'@b", 'Ana-Luz')
    """
    return re.sub(CELL_START + FORMULA, r"\1'", text.replace("\0", ""))


def figure(text: str, exact: bool = False) -> float | None:
    """None for what is no number, and for 1,000 and the like, which could be one or a thousand."""
    plain = re.fullmatch(r"\d{1,9}([.,]\d+)?|[.,]\d+", text, re.ASCII)
    ambiguous = not exact and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text)
    return float(text.replace(",", ".")) if plain and not ambiguous else None


def readings(path: Path) -> Iterator[Sheet]:
    """With each delimiter, and each of the first lines as the header, for the caller to choose."""
    if path.stat().st_size > LARGEST:
        raise TileError(f"{path} is over the limit of {units.size(LARGEST)} for a sheet")
    data = path.read_bytes()
    encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    try:
        text = data.decode(encoding)
        newline = "\r\n" if "\r\n" in text else "\n"
        for delimiter in ",;\t":
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
            for at in range(min(len(rows), LINES_ABOVE_HEADER)):
                yield Sheet(rows, at, delimiter, newline, encoding)
    except UnicodeError:
        raise TileError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
    except csv.Error as error:
        raise TileError(f"{path} cannot be read as CSV: {error}") from None


def cell(cells: list[str], at: int) -> str:
    return cells[at].strip() if at < len(cells) else ""


def spaced(text: str) -> str:
    return " ".join(text.casefold().split())
