"""grades.csv: a row for each student."""

import csv
import io
import re
from collections.abc import Iterable

from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading.results import Result, number


def defused(text: str) -> str:
    """Defuse the signs that start a formula, wherever a spreadsheet might start a cell.

    >>> defused("=1+1"), defused("a;@b"), defused("Ana-Luz")
    ("'=1+1", "a;'@b", 'Ana-Luz')
    """
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", text)


def grades_csv(lab: Lab, results: Iterable[Result]) -> bytes:
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(["student", "file", "outcome", "points", "possible", *lab.exercises])
    for one in results:
        figures = [one.points(), lab.possible, *map(one.points, lab.exercises)]
        writer.writerow(
            [defused(one.student), defused(one.file), one.outcome, *map(number, figures)]
        )
    text = sheet.getvalue()
    # Excel reads accents only after a byte order mark.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")
