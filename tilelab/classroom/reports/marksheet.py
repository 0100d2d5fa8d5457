"""grades.csv: a row for each student."""

import csv
import io
import re
from collections.abc import Iterable

from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading.results import Result


def number(value: float | None, places: int = 6) -> str:
    """Empty for None, and with no trailing zeros.

    >>> number(None), number(10.0), number(2 / 3, places=2)
    ('', '10', '0.67')
    """
    return "" if value is None else f"{value:.{places}f}".rstrip("0").rstrip(".")


def as_text(text: str) -> str:
    """Defuse the signs that start a formula, wherever a spreadsheet might start a cell.

    >>> as_text("=1+1"), as_text("a;@b"), as_text("Ana-Luz")
    ("'=1+1", "a;'@b", 'Ana-Luz')
    """
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", text)


def marksheet(lab: Lab, results: Iterable[Result]) -> bytes:
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(["student", "file", "outcome", "points", "possible", *lab.exercises])
    for one in results:
        figures = [one.points(), lab.possible, *map(one.points, lab.exercises)]
        writer.writerow(
            [as_text(one.student), as_text(one.file), one.outcome, *map(number, figures)]
        )
    text = sheet.getvalue()
    return text.encode(
        "ascii" if text.isascii() else "utf-8-sig"
    )  # Excel needs the mark for accents
