"""Whose file is whose, from the names that Canvas and Moodle give, or from one name each."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import median_low
from typing import NamedTuple

from tilelab.classroom.intake.download import File

# <name>[_LATE]_<user id>_<attachment id>_<file>, or ..._text.html and ..._link.html for entries
CANVAS_NAME = r"[\w\x80-\U0010ffff-]*?"  # \w alone lacks the vowel signs of many scripts
CANVAS_IDS = (
    r"(?P<late>_LATE|_late)?_(?P<id>[1-9]\d*)_"
    r"(?:(?P<attachment>[1-9]\d*)_.+|(?:text|link)\.html)"
)
CANVAS = re.compile(f"(?P<name>{CANVAS_NAME}){CANVAS_IDS}")
# A name may end in a number, as team_1 does. Canvas sees to it that there is none further in.
CANVAS_NUMBERED = re.compile(rf"(?P<name>{CANVAS_NAME}_\d+){CANVAS_IDS}")
CANVAS_ANONYMOUS = re.compile(
    r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[A-Za-z0-9]{5})_(?P<attachment>[1-9]\d*)_.+"
)
# <full name>_<participant id>_assignsubmission_file, as a folder or in front of the file's name.
# A team has its group's name and id there, and the default group has no id.
MOODLE = re.compile(r"(?P<name>.*?)(?:_(?P<id>\d+))?_assignsubmission_")


class Student(NamedTuple):
    name: str
    system: str = ""  # "Canvas" or "Moodle", if one of them gave the id
    id: str = ""

    def __str__(self) -> str:
        return f"{self.name}_{self.id}" if self.id else self.name


class Upload(NamedTuple):
    """What Canvas says in the name of a file."""

    file: str
    late: bool
    attachment: str  # its number; text that was typed into Canvas has none


Fit = Callable[[Student], int]
"""How well a gradebook bears out that there is such a student. More is better."""


def by_student(files: Sequence[File], fit: Fit = lambda _: 0) -> dict[Student, list[File]]:
    """Each student's files. A student whose folder is empty has none.

    >>> names = ["ng_LATE_71_905_lab (1).ipynb", "ng_71_906_notes.pdf", "ito.ipynb",
    ...          "Ana Paz_33_assignsubmission_file/lab.ipynb"]
    >>> files = [File(tuple(name.split("/")), 0, bytes) for name in names]
    >>> {str(student): len(own) for student, own in by_student(files).items()}
    {'Ana Paz_33': 1, 'ito': 1, 'ng_71': 2}
    """
    depth, canvas = _wrapping(files), _canvas_owners(files, fit)
    owned: dict[Student, list[File]] = {}
    for file in files:
        if len(file.parts) > depth:
            student = _owner(file, depth, canvas)
            owned.setdefault(student, []).extend([file] if file.reader else [])
    return dict(sorted(owned.items(), key=lambda item: (str(item[0]).casefold(), item[0])))


def uploads_of(student: Student, files: Sequence[File]) -> list[Upload]:
    """
    >>> uploads_of(Student("ng", "Canvas", "71"), [File(("ng_LATE_71_905_lab.ipynb",), 0, bytes)])
    [Upload(file='ng_LATE_71_905_lab.ipynb', late=True, attachment='905')]
    """
    uploads = []
    for name in (file.parts[-1] for file in files):
        readings = [one for one in _canvas_readings(name) if _canvas_student(one) == student]
        if one := CANVAS_ANONYMOUS.fullmatch(name) or next(iter(readings), None):
            uploads.append(Upload(name, bool(one["late"]), one["attachment"] or ""))
    return uploads


def _wrapping(files: Sequence[File]) -> int:
    """How many folders lie around the whole class, as they do when a folder has been zipped."""
    depth = 0
    while True:
        deeper = [file for file in files if len(file.parts) > depth]
        tops = {file.parts[depth] for file in deeper}
        inside = {file.parts[depth + 1] for file in deeper if len(file.parts) > depth + 1}
        one_student = len(inside) == 1 and not any(len(x.parts) > depth + 2 for x in deeper)
        if len(tops) != 1 or not inside or one_student or MOODLE.match(tops.pop()):
            return depth
        depth += 1


def _canvas_owners(files: Sequence[File], fit: Fit) -> dict[str, Student]:
    """By file name, for those that Canvas named.

    In team_1_4711_903_lab.ipynb the id is 4711, and in ito_11_902_10_loops.ipynb it is 11.
    """
    names = [file.parts[-1] for file in files if file.reader]
    readings = {name: _canvas_readings(name) for name in names}
    # Canvas never repeats an attachment's number; hw_1_2_ito and hw_1_2_ng are not its names.
    numbers = Counter(one["attachment"] for name in names for one in readings[name][:1])
    numbers[None] = 0
    plain = [found[0] for found in readings.values() if len(found) == 1]
    certain = set(map(_canvas_student, plain))
    usual = [int(one["attachment"]) for one in plain if one["attachment"]]
    middle = (
        median_low(usual) if usual else 0
    )  # one assignment's uploads are numbered close together

    def likelihood(one: re.Match[str]) -> tuple[int, ...]:
        student, attachment = _canvas_student(one), int(one["attachment"] or 0)
        # A team's number is short, and so is a lab's at the start of a file's name.
        long_ids = int(one["id"]) > 99 and not 0 < attachment <= 99
        return fit(student), student in certain, 10 * abs(attachment - middle) < middle, long_ids

    owners = {}
    for name, found in readings.items():
        if possible := [one for one in found if numbers[one["attachment"]] <= 1]:
            owners[name] = _canvas_student(max(possible, key=likelihood))
    return owners


def _canvas_readings(name: str) -> list[re.Match[str]]:
    first, second = CANVAS.fullmatch(name), CANVAS_NUMBERED.fullmatch(name)
    if (
        first
        and second
        and not first["late"]
        and second["name"] == f"{first['name']}_{first['id']}"
    ):
        return [first, second]
    return [first] if first else []


def _canvas_student(reading: re.Match[str]) -> Student:
    return Student(reading["name"], "Canvas", reading["id"])


def _owner(file: File, depth: int, canvas: dict[str, Student]) -> Student:
    """`depth` folders lie around the class."""
    for part in file.parts:
        if match := MOODLE.match(part):
            return Student(match["name"], "Moodle", match["id"] or "")
    top, last = file.parts[depth], file.parts[-1]
    if match := CANVAS_ANONYMOUS.fullmatch(last):
        return Student(f"anon_{match['id']}")
    if last in canvas and file.reader:
        return canvas[last]
    if len(file.parts) > depth + 1 or not file.reader:
        return Student(top)
    return Student(re.sub(r"(?i)(\.ipynb)?(\.[a-z0-9]{1,5})?$", "", top, count=1) or top)
