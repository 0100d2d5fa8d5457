"""Whole runs of `tilelab grade`: gradebooks, reruns, interruptions and refusals."""

import json
import subprocess
import sys
import zipfile

import classes
import psutil
import pytest
from browser import wait_for
from classes import tilelab
from support import ROOT

import tilelab as tl
from tilelab.classroom.grading.results import Result
from tilelab.classroom.grading.worker import Desk, Tally
from tilelab.classroom.reports.folder import Folder, lab_in
from tilelab.classroom.reports.pages import page_names

BOOK = """\
Student,ID,Section,Small (5)
Points Possible,,,8
"Ito, Ken",11,A,{}
"Ng, Li",12,A,
"Paz, Ana",13,A,
"""
# The command, which sends itself a signal: on Windows, one from outside would simply kill it.
STOPPABLE = """
import os, signal, threading, time, tilelab.cli
def watch():
    while not os.path.exists("stop"):
        time.sleep(0.05)
    signal.raise_signal(signal.SIGTERM)
threading.Thread(target=watch, daemon=True).start()
tilelab.cli.main()
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    return classes.write_lab(tmp_path)


def test_from_a_canvas_download_to_its_gradebook_and_again(lab, tmp_path):
    work = json.dumps(classes.solved(lab)).replace("-n % size", "n % size")
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.writestr("itoken_LATE_11_901_small.ipynb", work)
        archive.writestr("ngli_12_902_small.ipynb", work[:-50])
        archive.writestr("guest_99_903_small.ipynb", work)
    (tmp_path / "book.csv").write_text(BOOK.format(""))
    command = ["grade", lab, "all.zip", "--gradebook", "book.csv", "--out"]
    first = tilelab(*command, "a", "--jobs", 2, workers=True)
    assert "guest_99 is not in the gradebook" in first.stdout
    assert (tmp_path / "a/gradebook-filled.csv").read_text() == BOOK.format(6)
    assert {
        name: (row["outcome"], row["points"])
        for name, row in classes.grades(tmp_path / "a").items()
    } == {
        "guest_99": ("scored", "6"),
        "itoken_11": ("scored", "6"),
        "ngli_12": ("needs review", ""),
        "Paz, Ana_13": ("missing", ""),
    }
    again = json.loads(tilelab(*command, "b", "--jobs", 1, "--json").stdout)
    assert again["students"][1]["exercises"] == {"padding": 0, "double": 2, "negate": 4}
    for file in ("grades.csv", "feedback/itoken_11.html", "summary.html"):
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()


def test_an_interrupted_run_stops_its_workers_and_resumes(lab, tmp_path):
    stuck = classes.solved(lab)
    (tmp_path / "in/a.ipynb").write_text(json.dumps(stuck))
    (tmp_path / "in/b.ipynb").write_text(
        json.dumps(stuck).replace("return -n % size", "__import__('time').sleep(999)")
    )
    command = ["grade", str(lab), "in", "--out", "in/out", "--jobs", "1", "--timeout", "600"]
    run = subprocess.Popen([sys.executable, "-c", STOPPABLE, *command], stderr=subprocess.PIPE)
    wait_for(lambda: list(tmp_path.glob("in/out/results/*.json")), "the first result")
    family = psutil.Process(run.pid).children(recursive=True)
    (tmp_path / "stop").touch()
    assert b"the same command carries on" in run.communicate()[1]
    assert run.returncode == 130
    assert len(family) >= 2
    alive = psutil.wait_procs(family, timeout=3)[1]
    assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []

    (tmp_path / "in/b.ipynb").write_text(json.dumps(stuck))
    resumed = tilelab(*command)
    assert "Keeping 1 result" in resumed.stderr
    assert "Marked 1 of 1" in resumed.stderr
    assert [row["points"] for row in classes.grades(tmp_path / "in/out").values()] == ["8", "8"]


def test_a_worker_knows_when_the_grader_has_been_killed(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as grader:
        Desk(tmp_path).put("batch", grader.pid)
        tally = Tally(tmp_path / "grading.ipynb")
        assert tally.batch_is_alive()
        grader.kill()
        wait_for(lambda: not tally.batch_is_alive(), "the worker to notice")


def test_a_class_is_graded_again_while_its_grades_are_open_in_excel(lab, tmp_path):
    book = "Student,ID,Section,Small (5)\r\nPoints Possible,,,8\r\n"
    book += '"Løkke, Søren",11,A,{}\r\n王伟,12,A,{}\r\n'
    (tmp_path / "book.csv").write_bytes(book.format("", "").encode("utf-8-sig"))
    work, out = json.dumps(classes.solved(lab)), tmp_path / "成绩"
    command = ["grade", lab, "in", "--gradebook", "book.csv", "--out", out]
    (tmp_path / "in/løkkesøren_11_901_small.ipynb").write_text(work)
    assert tilelab(*command).exit_code == 0
    (tmp_path / "in/王伟_12_902_small.ipynb").write_text(work.replace("-n % size", "n % size"))
    with (out / "grades.csv").open("rb"):
        while_open = tilelab(*command)
    if sys.platform == "win32":
        assert f"cannot use {out / 'grades.csv'}: " in while_open.stderr
        assert "such as Excel, close it" in while_open.stderr
    assert while_open.exit_code == (sys.platform == "win32")
    assert tilelab(*command).exit_code == 0
    assert (out / "gradebook-filled.csv").read_bytes() == book.format(8, 6).encode("utf-8-sig")
    assert [row["points"] for row in classes.grades(out).values()] == ["8", "6"]
    assert [*out.glob(".*"), *out.rglob("*.old*")] == []


def test_a_check_that_takes_the_grader_down_costs_one_student_a_review(lab, tmp_path):
    work = json.dumps(classes.solved(lab))
    (tmp_path / "in/a.ipynb").write_text(work.replace("-n % size", "'fatal'"))
    (tmp_path / "in/b.ipynb").write_text(work)
    fatal = """
def judge(result, n):
    if result == "fatal":
        raise SystemExit
check(FunctionCheck("padding", judge=lambda r, n, size: judge(r, n), cases={"": dict(n=1, size=2)}))
"""
    classes.write_lab(tmp_path, f'{classes.LAB}\n# %% tags=["hidden"]{fatal}')
    printed = tilelab("grade", lab, "in", "--jobs", 1, workers=True).stdout
    assert "a needs review: the grader went down on it twice" in printed
    assert classes.grades(tmp_path / "tilelab-grades")["b"]["points"] == "9"


def test_a_student_grades_their_own_notebook_against_the_handout(lab, tmp_path):
    assert tilelab("release", lab, "--out", "handouts").exit_code == 0
    assert "777777" not in (tmp_path / "handouts/small.ipynb").read_text("utf-8")
    (tmp_path / "mine.ipynb").write_text(json.dumps(classes.solved(lab)).replace("2 * tl", "tl"))
    printed = tilelab("grade", "handouts/small.ipynb", "mine.ipynb").stdout
    assert "padding: passed\ndouble: failed\n  " in printed
    assert "5 of 7 points, for mine.ipynb." in printed
    assert "The lab comes first" in tilelab("grade", "mine.ipynb", "handouts/small.ipynb").output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["99", "in"], "the bundled labs are 01_tiles_and_grids, "),
        (["small.py", "in"], "there are no submissions in in"),
        (["small.py", "in", "--out", "in"], "holds the submissions"),
        (["small.py", "in", "--column", "x"], "and there is none"),
        ([ROOT / "labs/00_welcome.py", "in"], "has no checks"),
    ],
)
def test_what_cannot_be_graded_is_refused(lab, arguments, words):
    refused = tilelab("grade", *arguments, "--containment", "process")
    assert refused.exit_code != 0
    assert words in refused.output


def test_no_marks_in_the_output_folder_are_lost(tmp_path):
    def run(data, students):
        folder = Folder(tmp_path, "small")
        folder.write("grades.csv", data, students)
        folder.close(students, {})
        return [path.read_bytes() for path in folder.set_aside]

    assert run(b"first", ["a"]) == run(b"second", ["a", "b"]) == []
    (tmp_path / "grades.csv").write_bytes(b"edited")
    assert run(b"third", ["a", "b"]) == [b"edited"]
    assert run(b"only the late one", ["c"]) == [b"third"]
    with pytest.raises(tl.TileError, match="holds the grades of small"):
        Folder(tmp_path, "other")


def test_a_student_grades_one_lab_after_another_with_no_out(lab):
    (lab.parent / "other.py").write_text(lab.read_text())
    for name in ("small", "other", "small"):
        (lab.parent / "mine.ipynb").write_text(json.dumps(classes.solved(lab.with_stem(name))))
        assert tilelab("grade", f"{name}.py", "mine.ipynb").exit_code == 0
    folders = sorted(lab.parent.glob("tilelab-grades*"))
    assert {x.name: lab_in(x) for x in folders} == {
        "tilelab-grades": "small",
        "tilelab-grades-other": "other",
    }


def test_each_student_has_a_page_of_their_own():
    names = page_names(["Ito", "ito", "../x", "a b", "a/b", "", "NUL", "é" * 300]).values()
    assert len({name.casefold() for name in names}) == 8
    assert all(name.count("/") == 1 and len(name.encode()) < 200 for name in names)


def test_a_result_of_format_1_opens(tmp_path):
    mark = dict(
        exercise="f",
        hidden=False,
        status="passed",
        possible=2,
        cause=None,
        details=[],
        picture=None,
    )
    stored = dict(
        format=1, student="a", file="a.ipynb", outcome="scored", reason="", notes=[], marks=[mark]
    )
    (tmp_path / "a.json").write_text(json.dumps(stored))
    assert Result.read(tmp_path / "a.json").points("f") == 2
    (tmp_path / "a.json").write_text(json.dumps(stored | {"format": 2}))
    with pytest.raises(tl.TileError, match="has format 2"):
        Result.read(tmp_path / "a.json")
