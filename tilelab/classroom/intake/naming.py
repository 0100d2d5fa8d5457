"""Whose file is whose, from the names that Canvas and Moodle give, or from one name each."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tilelab.classroom.intake.uploads import Upload

# <name>[_LATE]_<user id>_<attachment id>_<file>, or ..._text.html and ..._link.html for entries
CANVAS = re.compile(
    r"(?P<name>[\w-]*?)(?:_(?:LATE|late))?_(?P<id>[1-9]\d*)_"
    r"(?:(?P<upload>[1-9]\d*)_.+|(?:text|link)\.html)"
)
CANVAS_ANONYMOUS = re.compile(r"(?:LATE_)?(?P<name>anon)_(?P<id>[A-Za-z0-9]{5})_[1-9]\d*_.+")
# <full name>_<participant id>_assignsubmission_file, as a folder or in front of the file's name
MOODLE = re.compile(r"(?P<name>.*?)_(?P<id>\d+)_assignsubmission_")


class Student(NamedTuple):
    name: str
    system: str = ""  # "Canvas" or "Moodle", if one of them gave the id
    id: str = ""

    def __str__(self) -> str:
        return f"{self.name}_{self.id}" if self.id else self.name


def by_student(uploads: Sequence[Upload]) -> dict[Student, list[Upload]]:
    """Each student's files. A student whose folder is empty has none.

    >>> names = ["ng_LATE_71_905_lab (1).ipynb", "ng_71_906_notes.pdf", "ito.ipynb",
    ...          "Ana Paz_33_assignsubmission_file/lab.ipynb"]
    >>> uploads = [Upload(tuple(name.split("/")), 0, bytes) for name in names]
    >>> {str(student): len(files) for student, files in by_student(uploads).items()}
    {'Ana Paz_33': 1, 'ito': 1, 'ng_71': 2}
    """
    depth = _wrapping(uploads)
    # Canvas never repeats an attachment's number; hw_1_2_ito and hw_1_2_ng are not its names.
    matches = [CANVAS.fullmatch(upload.parts[-1]) for upload in uploads]
    numbers = Counter(match["upload"] for match in matches if match and match["upload"])
    students: dict[tuple[str, str], Student] = {}
    files: dict[Student, list[Upload]] = {}
    for upload in uploads:
        if len(upload.parts) > depth:
            student = _owner(upload, depth, numbers)
            student = students.setdefault((student.system, student.id or student.name), student)
            files.setdefault(student, []).extend([upload] if upload.reader else [])
    return dict(sorted(files.items(), key=lambda item: (str(item[0]).casefold(), item[0])))


def _wrapping(uploads: Sequence[Upload]) -> int:
    """How many folders lie around the whole class, as they do when a folder has been zipped."""
    depth = 0
    while True:
        deeper = [upload for upload in uploads if len(upload.parts) > depth]
        tops = {upload.parts[depth] for upload in deeper}
        inside = {upload.parts[depth + 1] for upload in deeper if len(upload.parts) > depth + 1}
        one_student = len(inside) == 1 and not any(len(u.parts) > depth + 2 for u in deeper)
        if len(tops) != 1 or not inside or one_student or MOODLE.match(tops.pop()):
            return depth
        depth += 1


def _owner(upload: Upload, depth: int, numbers: Counter[str]) -> Student:
    for part in upload.parts:
        if match := MOODLE.match(part):
            return Student(match["name"], "Moodle", match["id"])
    top, last = upload.parts[depth], upload.parts[-1]
    if match := CANVAS_ANONYMOUS.fullmatch(last):
        return Student(f"anon_{match['id']}")
    if (match := CANVAS.fullmatch(last)) and numbers[match["upload"]] <= 1 and upload.reader:
        return Student(match["name"], "Canvas", match["id"])
    if len(upload.parts) > depth + 1 or not upload.reader:
        return Student(top)
    return Student(re.sub(r"(?i)(\.ipynb)?(\.[a-z0-9]{1,5})?$", "", top, count=1) or top)
