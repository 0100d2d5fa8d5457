"""Names with numbers in them, names in two columns, and names outside ASCII."""

import json
import os
import subprocess
import sys
import zipfile

import classes
import pytest

from tilelab.classroom.intake.download import File, files_in
from tilelab.classroom.intake.naming import Student, by_student
from tilelab.classroom.reports.gradebook import Gradebook
from tilelab.classroom.reports.pages import page_names
from tilelab.classroom.reports.roster import fit_to, match

SPLIT = """\
LastName,FirstName,ID,SIS Login ID,Section,Homework (5)
    Points Possible,,,,,8.00
Ito,Ken,11,kito,A,{}
शर्मा,राम,12,ram,A,
शर्मा,रमा,13,rama,A,
Løkke,Søren,4711,sl,A,
"""


@pytest.fixture
def book(tmp_path):
    (tmp_path / "book.csv").write_bytes(SPLIT.format("").encode())
    return Gradebook(tmp_path / "book.csv", "small")


def owners(names, *fit):
    found = by_student([File((name,), 0, bytes) for name in names], *fit)
    return {file.name: str(one) for one, own in found.items() for file in own}


def test_canvas_may_give_last_and_first_names_a_column_each(book):
    ito = Student("itoken", "Canvas", "11")
    matches = match(book.students, [ito], "small")
    assert book.filled(matches.rows, {ito: 6}, 8).decode() == SPLIT.format(6)
    assert str(matches.missing[-1]) == "Løkke, Søren_4711"


@pytest.mark.parametrize(
    ("name", "id"),
    [("Ken Ito", "11"), ("राम शर्मा", "12"), ("रमा शर्मा", "13"), ("soren_lokke", "4711")],
)
def test_a_name_in_any_script_finds_its_row(book, name, id):
    assert match(book.students, [Student(name)], "small").rows[Student(name)].student.id == id


@pytest.mark.parametrize(
    "expected",
    [
        {"team_1_4711_903_lab.ipynb": "team_1_4711"},
        {"team_1_LATE_4711_903_10_lab.ipynb": "team_1_4711"},
        {"team_1_4711_text.html": "team_1_4711"},
        {"team_1_4711_903_a.ipynb": "team_1_4711", "team_1_4711_904_b.ipynb": "team_1_4711"},
        {"red_1_4711_903_a.ipynb": "red_1_4711", "blue_1_4712_904_a.ipynb": "blue_1_4712"},
        {"team_101_4711_903_a.ipynb": "team_101_4711", "ng_12_901_a.ipynb": "ng_12"},
        {"ito_11_902_10_loops.ipynb": "ito_11"},
        {"ito_LATE_11_902_2026_lab.ipynb": "ito_11"},
        {"ito_5511_80902_20261234_lab.ipynb": "ito_5511"},
        {"ito_11_902_2026_lab.ipynb": "ito_11", "ng_12_901_a.ipynb": "ng_12"},
        {"ito_11_902_a.ipynb": "ito_11", "ng_11_903_a.ipynb": "ng_11"},
        {"शर्माराम_12_901_a.ipynb": "शर्माराम_12", "สมศักดิ์_13_902_a.ipynb": "สมศักดิ์_13"},
    ],
    ids=range(12),
)
def test_which_number_is_the_id(expected):
    assert owners(expected) == expected


def test_the_gradebook_settles_which_number_is_the_id(book):
    expected = {"itoken_11_902_2026_a.ipynb": "itoken_11", "team_500_4711_9_a": "team_500_4711"}
    assert owners(expected, fit_to(book.students)) == expected


def test_a_zip_need_not_say_that_its_names_are_utf8(tmp_path):
    name, path = "núñez王_12_901_a.ipynb", tmp_path / "all.zip"
    stand_in = "x" * len(name.encode())
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(stand_in, "work")
        archive.writestr("MXller.ipynb", "work")
    data = path.read_bytes().replace(stand_in.encode(), name.encode())
    path.write_bytes(data.replace(b"MXller", "Müller".encode("cp437")))
    with files_in(path) as found:
        assert list(map(str, by_student(found))) == ["Müller", "núñez王_12"]
        assert [file.read() for file in found] == [b"work"] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_two_names_that_are_not_utf8_stay_two_students(tmp_path):
    for name in ("Müller", "Möller"):
        (tmp_path / os.fsdecode(f"{name}.ipynb".encode("latin-1"))).touch()
    with files_in(tmp_path) as found:
        assert len(by_student(found)) == 2


def test_a_page_keeps_its_students_name(tmp_path):
    assert page_names(["राम शर्मा"]) == {"राम शर्मा": "feedback/राम_शर्मा.html"}
    assert len(page_names(["𠮷" * 99])["𠮷" * 99].encode()) < 200


@pytest.mark.parametrize(
    "system",
    [
        {"PYTHONIOENCODING": "cp1252"},
        {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
    ],
    ids=["code page", "ascii"],
)
def test_any_name_reaches_redirected_output(tmp_path, system):
    lab = classes.write_lab(tmp_path)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("王伟.ipynb", json.dumps(classes.solved(lab)))
        archive.writestr("李娜.ipynb", "")
    command = [sys.executable, "-m", "tilelab", "grade", lab, "all.zip", "--out", "out"]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | system, capture_output=True)
    assert "李娜 needs review" in run.stdout.decode(), run.stderr
    assert classes.grades(tmp_path / "out")["王伟"]["points"] == "8"
    assert len(list(tmp_path.glob("out/feedback/*.html"))) == 2
