"""The whole class meets the same cases: the notebook's own, and those of one kept seed."""

import json
import re
import zipfile
from pathlib import Path

import classes
import pytest
from classes import tilelab

from tilelab import lab as in_notebook
from tilelab.checks.verdict import away_from_the_notebook
from tilelab.classroom.exercises import open_lab
from tilelab.classroom.release import warnings_about
from tilelab.classroom.reports.folder import Folder
from tilelab.errors import TileError

SOMETIMES = "-n % size * (n != 34)"  # wrong on a case that about one seed in five draws
DRAWS_IT, DOES_NOT = "4", "1"


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    return classes.write_lab(tmp_path)


def hand_in(lab, student, body):
    text = json.dumps(classes.solved(lab)).replace("return -n % size", body)
    Path(f"in/{student}.ipynb").write_text(text)


def index():
    return json.loads(Path("out/grading.json").read_text())


def test_one_bug_gets_one_mark_however_it_is_spelt_and_can_be_repeated(lab, monkeypatch):
    for name in "abcd":
        hand_in(lab, name, f"{name} = {SOMETIMES}; return {name}")
    for seed, points in [(DOES_NOT, "2"), (DRAWS_IT, "1")]:
        printed = tilelab("grade", lab, "in", "--out", "out", "--seed", seed, "--jobs", 1)
        assert {row["padding"] for row in classes.grades(Path("out")).values()} == {points}
        assert f"Seed: {seed}\n" in printed.stdout
        assert index()["seed"] == int(seed)

    page = Path("out/feedback/a.html").read_text("utf-8").replace("&#34;", '"')
    monkeypatch.setattr(in_notebook, "verdicts", {})
    names = {"check": in_notebook.check, "exercise": open_lab(lab).checks[0].exercise}
    exec(f"def padding(n, size): return {SOMETIMES}", names)
    assert eval("check(exercise)", names)
    again = eval(re.search(r"check\(.*\)", page)[0], names)
    assert not again
    assert all(away_from_the_notebook(line) in page for line in again.details())
    assert in_notebook.verdicts["padding"]


def test_the_notebooks_own_draws_count_whatever_the_seed(lab):
    exercise = open_lab(lab).checks[0].exercise
    own = exercise.run(lambda n, size: -n % size if n < 10 else None).case
    assert exercise.run(
        eval(f"lambda n, size: -n % size + (dict(n=n, size=size) == dict({own}))"), 1
    )
    hand_in(lab, "a", f"return -n % size + (dict(n=n, size=size) == dict({own}))")
    assert f"With {own}." in tilelab("grade", lab, "in", "--seed", 1).stdout


def test_a_drawn_seed_is_kept_for_a_late_student(lab):
    hand_in(lab, "a", "return -n % size")
    first = json.loads(tilelab("grade", lab, "in", "--out", "out", "--json").stdout)["seed"]
    hand_in(lab, "late", "return (-n) % size")
    assert "Keeping 1 result" in tilelab("grade", lab, "in", "--out", "out").stderr
    assert index()["seed"] == first != Folder(Path("other"), "small").seed


def test_an_interrupted_run_keeps_its_seed_and_the_finished_runs_record(lab):
    Folder(Path(), "small", 7).close(["a"], {"a": "results/a.json"})
    Folder(Path(), "small", 8).start()
    kept = json.loads(Path("grading.json").read_text())
    assert (kept["seed"], kept["results"]) == (7, {"a": "results/a.json"})
    assert Folder(Path(), "small").seed == 8


def test_a_folder_with_no_seed_gets_one_and_a_damaged_seed_is_refused(lab):
    earlier = dict(format=1, lab="small", students=["a"], results={}, files={})
    Path("grading.json").write_text(json.dumps(earlier))
    assert Folder(Path(), "small").seed > 0
    Path("grading.json").write_text(json.dumps(earlier | {"seed": "x"}))
    with pytest.raises(TileError, match="its seed is 'x'"):
        Folder(Path(), "small")


def test_an_autograder_has_one_seed_for_the_class(lab):
    tilelab("gradescope", lab, "--seed", 12)
    with zipfile.ZipFile("autograder.zip") as bundle:
        assert bundle.read("seed.json") == b"12"


def test_release_warns_of_a_solution_that_turns_on_the_seed(lab):
    declaration = "exercises(padding=1, double=2, negate=4)"
    (warning,) = warnings_about(open_lab(lab), lab, seeds=5)
    assert warning.endswith(declaration)

    text = classes.LAB.replace("predict, summary", f"exercises, predict\n{declaration}")
    classes.write_lab(lab.parent, text.replace("-n % size", SOMETIMES).replace("summary()", ""))
    released = tilelab("release", lab, "--seeds", DRAWS_IT)
    assert released.exit_code == 0
    assert released.stderr.startswith("Warning: the solution of padding fails its check with some")
    assert released.stderr.count("Warning") == 1
