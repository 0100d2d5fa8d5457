"""A student's feedback page, and the class's summary. The templates escape all text."""

import hashlib
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import jinja2
from markupsafe import Markup, escape

from tilelab.checks.verdict import away_from_the_notebook
from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading.results import Mark, Result, number
from tilelab.classroom.intake.spelling import is_letter
from tilelab.classroom.marks.grades import OUTCOMES, Grade
from tilelab.classroom.marks.ledger import Change
from tilelab.classroom.questions import Question
from tilelab.classroom.reports.statistics import mistakes, pass_rates
from tilelab.units import plural

BOLD = re.compile(r"(?<!\S)\0\0([^\s\0][^\0\n]*)(?<!\s)\0\0(?![\w(-])")  # and not x **2 + y**2
SOURCE_LINE = re.compile(r"(?:(In [^,]+, line \d+: )| +)(.*)")

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__ or ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def prose(text: object) -> Markup:
    """Text as HTML, with what is in backticks as code.

    >>> print(prose("`a < b` is **wrong**"))
    <code>a &lt; b</code> is <b>wrong</b>
    """
    pieces = re.split(r"`+([^`]+)`+", str(text))
    html = "".join(
        f"<code>{escape(piece)}</code>" if at % 2 else str(escape(piece)).replace("*", "\0")
        for at, piece in enumerate(x.replace("\0", "") for x in pieces)
    )
    html = BOLD.sub(r"<b>\1</b>", html).replace("\0", "*")
    return Markup("<br>".join(html.splitlines()))


def told(line: str) -> Markup:
    """A line of a verdict as HTML. What it quotes of the student's code stays as they wrote it.

    >>> print(told("In f, line 2: g('`a`')"))
    In f, line 2: <code>g(&#39;`a`&#39;)</code>
    """
    if source := SOURCE_LINE.fullmatch(line):
        return Markup("{}<code>{}</code>").format(*source.groups(""))
    return prose(line)


def counted(outcomes: Counter[str]) -> str:
    """
    >>> counted(Counter({"scored": 3, "needs marking": 1}))
    '3 scored, 1 to be marked, 0 for review, 0 missing'
    """
    words = {"needs marking": "to be marked", "needs review": "for review"}
    rare = ("needs marking", "excused")
    return ", ".join(
        f"{outcomes[x]} {words.get(x, x)}" for x in OUTCOMES if outcomes[x] or x not in rare
    )


def unwrapped(markdown: str) -> str:
    """Without the line breaks that only keep a source narrow."""
    return re.sub(r"(?<=\S)\n *(?=[^\s*|#\d-])", " ", markdown)


_templates.filters |= {x.__name__: x for x in (number, plural, prose, told, counted, unwrapped)}


def page_names(students: Sequence[str]) -> dict[str, str]:
    """File names that are safe everywhere, and differ even where case does not count."""
    stems = {one: file_stem(one) for one in students}
    taken = Counter(stem.casefold() for stem in stems.values())
    for one, stem in stems.items():
        if taken[stem.casefold()] > 1 or re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d|", stem):
            stems[one] += "-" + hashlib.sha256(one.encode()).hexdigest()[:8]
    return {one: f"feedback/{stem}.html" for one, stem in stems.items()}


def file_stem(student: str) -> str:
    """The letters of a name that this system's files can have, and no more than fit."""
    system = sys.getfilesystemencoding()
    spelt = student.encode(system, "replace").decode(system)
    kept = "".join(c if is_letter(c) or c in "_-" else " " for c in spelt)
    return "_".join(kept.split()).strip("_-")[:60].encode()[:180].decode(errors="ignore")


def for_student(mark: Mark) -> Mark:
    """Of a hidden check, a student learns only whether it passed."""
    if mark.hidden:
        return Mark(mark.exercise, True, mark.status, mark.possible)
    return replace(mark, details=list(map(away_from_the_notebook, mark.details)))


def feedback(lab: Lab, grade: Grade) -> bytes:
    return _render("feedback.html", **_about(lab, grade))


def feedback_alone(lab: Lab, grade: Grade) -> str:
    """The feedback without a page around it."""
    return _render("marks.html", **_about(lab, grade)).decode()


def comment(lab: Lab, grade: Grade) -> str:
    """The points and what people said of them, as HTML for Moodle's comments column."""
    return " ".join(_render("comment.html", **_about(lab, grade)).decode().split())


def _about(lab: Lab, grade: Grade) -> dict[str, Any]:
    marks = list(map(for_student, grade.result.marks))
    short = {name for name, one in grade.parts.items() if (one.points or 0) < one.possible}
    to_mend = [one for one in marks if not one.passed and one.exercise in short]
    return {"lab": lab, "grade": grade, "result": grade.result, "marks": marks, "to_mend": to_mend}


def explanation(mark: Mark) -> str:
    """A mark's message and picture, as a piece of HTML."""
    return _render("explanation.html", mark=mark).decode()


def rubric(lab: Lab, questions: Sequence[Question]) -> bytes:
    return _render("rubric.html", lab=lab, questions=questions)


def summary(
    lab: Lab,
    grades: Sequence[Grade],
    results: Sequence[Result],
    changes: Sequence[Change],
    remarks: Sequence[str],
    pages: Mapping[str, str],
    containment: str,
) -> bytes:
    return _render(
        "summary.html",
        lab=lab,
        grades=grades,
        outcomes=Counter(one.outcome for one in grades),
        points=[one.points for one in grades if one.points is not None],
        checked=sum(one.points() is not None for one in results),
        rates=pass_rates(lab, results),
        mistakes=mistakes(lab, results),
        changes=changes,
        pages=pages,
        remarks=remarks,
        containment=containment,
    )


def _render(template: str, **values: Any) -> bytes:
    return _templates.get_template(template).render(values).encode(errors="replace")
