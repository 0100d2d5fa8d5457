"""How the class did: the pass rate of each check, and who made which mistake."""

import builtins
import re
from collections import Counter
from collections.abc import Collection, Sequence
from keyword import kwlist
from typing import NamedTuple

from tilelab.checks.verdict import FAILED, NOT_ATTEMPTED, PASSED
from tilelab.classroom.exercises import Lab
from tilelab.classroom.grading.results import SCORED, Mark, Result

PLACE = re.compile(r"\b(cells?|lines?) \d+(: .*)?|\b0x[0-9a-f]+")
CURE = re.compile(r" (The result is right|It meets the budget) (with|if)\b.*")
ROUNDED = re.compile(r"`[^`]*`(?= rounds down| does not round up)")  # however it is spelt
QUOTED = re.compile(r"`[^`]*`|'\w+'")
VARIABLE = re.compile(r"(?<![.\w])[^\W\d]\w*\b(?!=)")  # not an attribute, nor `axis=`
DOCSTRING = re.compile(r'""".*?"""', re.S)
BUDGETS = ("over-budget", "over-footprint", "too-slow")  # whose second line says what is wasted


class Rate(NamedTuple):
    """How the scored students did on one check."""

    exercise: str
    hidden: bool
    passed: int
    failed: int
    not_attempted: int


class Mistake(NamedTuple):
    exercise: str
    cause: str
    students: int
    example: str  # what the first of them was told
    who: list[str]
    hidden: bool  # whether only a hidden check found it


def pass_rates(lab: Lab, results: Sequence[Result]) -> list[Rate]:
    rates = []
    for at, (exercise, hidden) in enumerate(lab.checks):
        n = Counter(one.marks[at].status for one in results if one.outcome == SCORED)
        rates.append(Rate(exercise.name, hidden, n[PASSED], n[FAILED], n[NOT_ATTEMPTED]))
    return rates


def mistakes(lab: Lab, results: Sequence[Result]) -> list[Mistake]:
    """Every one, the commonest first. A student counts once for each exercise that they failed."""
    given = {name: _names_given(lab, name) for name in lab.exercises}
    anywhere = {word for one in lab.statements for word in re.findall(r"\w+", one.spelling)}
    made: dict[tuple[object, ...], list[tuple[str, Mark]]] = {}
    for one in (one for one in results if one.outcome == SCORED):
        first = {mark.exercise: mark for mark in reversed(one.marks) if mark.status == FAILED}
        for mark in first.values():
            gist = _gist(mark, given[mark.exercise], anywhere)
            kind = mark.exercise, mark.hidden, mark.cause, gist
            made.setdefault(kind, []).append((one.student, mark))
    found = [
        Mistake(
            x.exercise, x.cause or "", len(by), "\n".join(_told(x)), [n for n, _ in by], x.hidden
        )
        for by in made.values()
        for _, x in by[:1]
    ]
    return sorted(found, key=lambda one: (-one.students, lab.exercises.index(one.exercise)))


def _told(mark: Mark) -> list[str]:
    """The lines of a verdict that describe the mistake."""
    lines = mark.details[: 2 if mark.cause in BUDGETS else 1]
    return [CURE.sub("", line) for line in lines]


def _names_given(lab: Lab, exercise: str) -> set[str]:
    """Those that mean the same in every answer: Python's, the lab's globals, and the stub's."""
    stubs = " ".join(one.spelling for one in lab.statements if exercise in one.binds)
    shared = {name for one in lab.statements for name in one.binds}
    return {*kwlist, *dir(builtins), *shared, *re.findall(r"\w+", DOCSTRING.sub("", stubs))}


def _gist(mark: Mark, given: Collection[str], anywhere: Collection[str]) -> str:
    """What is left of a verdict without the places, and without the names that the student chose.

    All students meet the same cases, so the same mistake gives the same figures, and those stay.
    Python's own messages quote attributes too, so there a word that is `anywhere` in the lab stays.
    """

    def unnamed(code: re.Match[str]) -> str:
        kept = given if code[0].startswith("`") else anywhere
        return VARIABLE.sub(lambda word: word[0] if word[0] in kept else "_", code[0])

    text = "\n".join(_told(mark))
    if mark.cause == "known-mistake":  # the lab's own words
        return text
    return QUOTED.sub(unnamed, ROUNDED.sub("", PLACE.sub("", text)))
