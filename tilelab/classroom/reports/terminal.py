"""What `tilelab grade` prints."""

import contextlib
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import click

from tilelab import units
from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading.results import SCORED, number
from tilelab.classroom.marks.grades import UNMARKED, Grade
from tilelab.classroom.reports import pages
from tilelab.classroom.reports.statistics import mistakes, pass_rates
from tilelab.classroom.reports.writing import Report
from tilelab.classroom.sandbox.containment import Containment

JOINERS = "\u200c\u200d"  # which are part of Persian and Indian names


@contextlib.contextmanager
def progress(total: int, reused: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and a line for each tenth in a log."""
    if reused:
        click.echo(f"Keeping {units.plural(reused, 'result')} from an earlier run.", err=True)
    in_a_log = not sys.stderr.isatty()
    with click.progressbar(
        length=total, label="Marking", show_pos=True, file=sys.stderr, hidden=in_a_log or not total
    ) as bar:
        done = 0

        def advance() -> None:
            nonlocal done
            done += 1
            bar.update(1)
            if in_a_log and 10 * done // total > 10 * (done - 1) // total:
                click.echo(f"Marked {done} of {total}.", err=True)

        yield advance


def as_text(lab: Lab, report: Report, out: Path) -> str:
    changes = [f"  {one}" for one in report.changes]
    changes[:0] = ["Changed since the last run:"] * bool(changes)
    if len(report.grades) == 1:
        (grade,) = report.grades
        page = report.pages[str(grade.student)]
        lines = [*_one_student(lab, grade), *changes, *report.remarks, f"Feedback: {page}"]
    else:
        lines = [f"{lab.name}: {pages.counted(Counter(one.outcome for one in report.grades))}."]
        any_checked = any(one.outcome == SCORED for one in report.results)
        for rate in pass_rates(lab, report.results) if any_checked else ():
            name = rate.exercise + (" (hidden)" if rate.hidden else "")
            lines.append(f"  {rate.passed:4} passed {name}")
        lines += [
            *(changes or ["No mark has changed since the last run."] * report.is_regrade),
            *report.remarks,
            f"Seed: {report.seed}",
            f"Marks: {out / 'grades.csv'}",
            f"Summary: {out / 'summary.html'}",
        ]
    return printable([*lines, *(f"To upload: {path}" for path in report.uploads)])


def printable(lines: Iterable[str]) -> str:
    return "\n".join("".join(map(_printable, line)) for line in lines)


def _printable(character: str) -> str:
    """A student's text must not reach the terminal as control codes."""
    return character if character.isprintable() or character in JOINERS else " "


def _one_student(lab: Lab, grade: Grade) -> Iterator[str]:
    result = grade.result
    for mark in map(pages.for_student, result.marks):
        yield f"{mark.exercise}{' (hidden)' if mark.hidden else ''}: {mark.status}"
        yield from (f"  {line}" for line in mark.details if not mark.passed)
    for name, part in grade.parts.items() if result.marks else ():
        if part.is_overridden or name not in lab.exercises:
            given = f"{number(part.points)} of {number(part.possible)}, {part.comment or 'by hand'}"
            yield f"{name}: {'for a person to mark' if part.points is None else given}"
    yield from result.notes
    if grade.points is not None:
        yield f"{number(grade.points)} of {number(lab.total)} points, for {result.file}."
    elif grade.outcome == UNMARKED:
        checks = f"{number(result.points())} of {number(lab.possible)} points from the checks"
        yield f"{checks if result.outcome == SCORED else 'No total yet'}, for {result.file}."


def as_json(lab: Lab, report: Report, containment: Containment) -> str:
    students = [
        {
            "student": str(one.student),
            "file": one.result.file,
            "outcome": one.outcome,
            "reason": one.reason,
            "points": one.points,
            "exercises": one.figures,
            "late": one.lateness.late,
            "penalty": one.penalty,
            "feedback": str(report.pages[str(one.student)]),
        }
        for one in report.grades
    ]
    return json.dumps(
        {
            "lab": lab.name,
            "possible": lab.total,
            "seed": report.seed,
            "containment": containment.level,
            "students": students,
            "pass_rates": [rate._asdict() for rate in pass_rates(lab, report.results)],
            "mistakes": [one._asdict() for one in mistakes(lab, report.results)],
            "changes": [one._asdict() for one in report.changes],
            "remarks": report.remarks,
        },
        indent=1,
    )
