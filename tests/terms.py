"""A course in a folder, for tests of what comes after the checks have run.

`tilelab grade` is the real command here, but its checks run in this process and not in workers.
tests/classroom/test_walk_through.py goes through a term with nothing replaced.
"""

import csv
import io
import json
import re
import zipfile
from pathlib import Path

import classes
import pytest

from tilelab.classroom import grade
from tilelab.classroom.grading.results import SCORED, Mark, Result
from tilelab.classroom.sandbox.containment import Containment
from tilelab.lab.written import INVITATION

PLAIN = """\
# ---
# jupyter:
#   tilelab:
#     format: 2
# ---

# %%
from tilelab.lab import FunctionCheck, check


# %%
def half(n):
    # BEGIN SOLUTION
    return n / 2
    # END SOLUTION


# %% tags=["check"]
check(FunctionCheck("half", spec=lambda n: n / 2, cases={"n is odd": dict(n=7)}, points=4))


# %%
def twice(n):
    # BEGIN SOLUTION
    return 2 * n
    # END SOLUTION


# %% tags=["check"]
check(FunctionCheck("twice", spec=lambda n: 2 * n, cases={"n is 3": dict(n=3)}, points=6))
"""
QUESTION = """
# %% [markdown] question="why" points=2
# Why is it so?

# %% [markdown] tags=["rubric"]
# One point for the edge.

# %% [markdown] tags=["solution"]
# Because of the ragged edge.

# %% [markdown]
# That is all.
"""
NO_HALF, NO_TWICE = ("return n / 2", "return n // 2"), ("return 2 * n", "return n * n")
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Mine (5),Total (6),Current Score
    Points Possible,,,,,10.00,50.00,(read only)
"Ito, Ken",11,007,kito,A,,,
"Núñez, Ana",12,008,ana@x.test,A,,,
"Ng, Li",13,009,lng,B,,,
"""
MOODLE_HEADER = (
    "Identifier,Full name,Email address,Status,Group,Grade,Maximum Grade,"
    "Last modified (grade),Feedback comments"
)
ITO, ANA = "itoken_11_901_lab.ipynb", "núñezana_12_902_lab.ipynb"


class InProcess:
    """What `grade` asks of a Batch."""

    def __init__(self, lab, containment, *_):
        self.lab, self.containment, self.results = lab, containment, {}
        self.waiting, self.reused = [], 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def add(self, student, file, cells):
        names, marks = {}, []
        exec("\n".join(code for code in cells.values() if code.startswith("def ")), names)
        for exercise, hidden in self.lab.checks:
            one = exercise.run(names.get(exercise.name))
            marks.append(Mark(one.name, hidden, one.status, one.possible, one.cause, one.details()))
        self.results[file] = Result(student, file, SCORED, marks=marks)
        return file

    def run(self, *_):
        pass

    def result(self, key):
        return self.results[key]


class Course:
    def __init__(self, text=PLAIN, name="mine"):
        self.lab, self.out, self.download = Path(f"{name}.py"), Path(name), Path(f"{name}.zip")
        self.lab.write_text(text, "utf-8")
        self.solved, self.files = json.dumps(classes.solved(self.lab)), {}

    def work(self, *edits, answer=None):
        text = self.solved
        for old, new in [*edits, *[(INVITATION, answer)] * (answer is not None)]:
            assert old in text
            text = text.replace(old, json.dumps(new)[1:-1])
        return text

    def hand_in(self, file, *edits, answer=None):
        self.files[file] = self.work(*edits, answer=answer)

    def run(self, *options, book=None):
        with zipfile.ZipFile(self.download, "w") as archive:
            for name, text in self.files.items():
                archive.writestr(name, text)
        if book:
            Path("book.csv").write_text(book, "utf-8", newline="")
            options += ("--gradebook", "book.csv")
            options += ("--column", "Mine") * book.startswith("Student")
        return classes.tilelab("grade", self.lab, self.download, "--out", self.out, *options)

    def grade(self, *options, book=None):
        """What it printed."""
        run = self.run(*options, book=book)
        assert run.exit_code == 0, run.output
        return run.stdout

    def column(self, title="points"):
        return {name: row[title] for name, row in classes.grades(self.out).items()}

    def uploaded(self, title="Mine (5)"):
        filled = rows(self.out / "gradebook-filled.csv")
        return [row[title] for row in filled if row.get("ID") != ""]

    def override(self, *lines):
        self.write("overrides.csv", "student,exercise,points,comment", *lines)

    def write(self, name, *lines):
        self.out.mkdir(exist_ok=True)
        (self.out / name).write_text("\n".join(lines) + "\n", "utf-8")

    def mark(self, sheet="why.csv", to=None, **marks):
        """Type (points, comment) into the rows of these students, and save the sheet."""
        table = rows(self.out / "marking" / sheet)
        for row in table:
            row["points"], row["comment"] = marks.get(
                row["student"], (row["points"], row["comment"])
            )
        save(self.out / "marking" / (to or sheet), table)

    def page(self, name):
        return text_of((self.out / name).read_text("utf-8"))


def text_of(html):
    return " ".join(re.sub(r"(?s)<style>.*</style>|</?(?:b|code)>|(<[^>]+>)", _gap, html).split())


def _gap(tag):
    return " " if tag[1] else ""


def rows(path):
    return list(
        csv.DictReader(io.StringIO(Path(path).read_bytes().decode("utf-8-sig"), newline=""))
    )


def save(path, table):
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(table)


def worksheet(*people):
    """Each is (participant id, name, status, group), and may have a comment too."""
    out = io.StringIO()
    for id, name, status, group, *comment in people:
        email = f"{name.split()[0].lower()}@x.test"
        cells = [f"Participant {id}", name, email, status, group, "", "10.00", "-", *comment, ""]
        csv.writer(out).writerow(cells[:9])
    return f"{MOODLE_HEADER}\n{out.getvalue()}"


def in_moodle(folder):
    return f"{folder}_assignsubmission_file/lab.ipynb"


def _rewritten(text, cell=str, order=list, **dialect):
    out = io.StringIO()
    table = csv.reader(io.StringIO(text, newline=""))
    csv.writer(out, **dialect).writerows(order(map(cell, cells)) for cells in table)
    return out.getvalue()


SAVED = {
    "with a mark and CRLF": lambda text: "\ufeff" + _rewritten(text),
    "with semicolons and decimal commas": lambda text: _rewritten(
        text, lambda x: re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", x), delimiter=";"
    ),
    "with tabs": lambda text: _rewritten(text, delimiter="\t"),
    "all quoted and padded": lambda text: _rewritten(text, " {} ".format, quoting=csv.QUOTE_ALL),
    "with two decimals": lambda text: _rewritten(
        text, lambda x: f"{float(x):.2f}" if re.fullmatch(r"\d+(\.\d+)?", x) else x
    ),
    "with its columns moved": lambda text: _rewritten(text, order=lambda x: [*list(x)[::-1], ""]),
    "with a title and blank rows": lambda text: f"Spring term,,\n\n{text}\n,,,\n",
    "with capitals": lambda text: re.sub(".*", lambda header: header[0].title(), text, count=1),
}
"""The same sheet, as one spreadsheet or another saves it."""


@pytest.fixture
def course(tmp_path, monkeypatch):
    """Makes a Course, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(grade, "Batch", InProcess)
    monkeypatch.setattr(Containment, "strongest", lambda self, *_: self)
    return Course
