"""The bundle's own scripts, run in a folder laid out as Gradescope's container is."""

import json
import os
import site
import subprocess
import sys
import zipfile

import classes
import pytest

from tilelab.classroom.gradescope.autograder import main


@pytest.fixture(scope="module")
def autograder(tmp_path_factory):
    """A function that grades some files. Setup finds its requirements among this Python's own."""
    if sys.platform == "win32":
        pytest.skip("the scripts are for Gradescope's container, which is Linux")
    root = tmp_path_factory.mktemp("autograder")
    lab = classes.write_lab(tmp_path_factory.mktemp("lab"))
    assert classes.tilelab("gradescope", lab, "--out", root / "bundle.zip").exit_code == 0
    with zipfile.ZipFile(root / "bundle.zip") as bundle:
        bundle.extractall(root / "source")
        for name in ("setup.sh", "run_autograder"):
            (root / "source" / name).chmod(bundle.getinfo(name).external_attr >> 16)
    environment = os.environ | {
        "AUTOGRADER": str(root),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath]),
        "PYTHONPATH": os.pathsep.join(site.getsitepackages()),
        "PIP_NO_INDEX": "1",
    }
    subprocess.run(root / "source/setup.sh", env=environment, check=True)
    (root / "submission").mkdir()

    def grade(text):
        (root / "submission/any name.ipynb").write_text(text(json.dumps(classes.solved(lab))))
        subprocess.run(root / "source/run_autograder", cwd=root, env=environment, check=True)
        return json.loads((root / "results/results.json").read_text())

    grade.root, grade.lab = root, lab
    return grade


def test_a_bundle_is_for_linux_wherever_it_was_made(tmp_path):
    classes.tilelab("gradescope", classes.write_lab(tmp_path), "--out", tmp_path / "bundle.zip")
    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        assert "tilelab/hardware/toy.toml" in bundle.namelist()
        for name in ("setup.sh", "run_autograder"):
            assert b"\r" not in bundle.read(name)
            assert bundle.getinfo(name).external_attr >> 16 == 0o100755


def test_a_submission_is_scored(autograder):
    results = autograder(
        lambda text: text.replace("2 * tl", "3 * tl").replace("-n % size", "-n % size * (n < 99)")
    )
    assert results["score"] == 5
    assert [(t["name"], t["score"], t["max_score"], t["visibility"]) for t in results["tests"]] == [
        ("padding", 1, 1, "visible"),
        ("double", 0, 2, "visible"),
        ("negate", 4, 4, "visible"),
        ("padding (hidden check)", 0, 1, "after_published"),
    ]
    assert "<img" in results["tests"][1]["output"]
    assert "777777" not in json.dumps(results)


def test_a_file_that_cannot_be_read_has_the_score_that_gradescope_requires(autograder):
    results = autograder(lambda text: text[:-50])
    assert (results["score"], results["tests"]) == (0, [])
    assert results["output"].startswith("No final mark (needs review): any name.ipynb is cut short")


def test_a_grader_that_cannot_finish_still_leaves_results(tmp_path, capsys):
    (tmp_path / "results").mkdir()
    main(tmp_path)
    results = json.loads((tmp_path / "results/results.json").read_text())
    assert (results["score"], "could not finish" in results["output"]) == (0, True)
    assert "lab.ipynb is not a lab" in capsys.readouterr().err


def test_the_bundle_has_hidden_checks_and_no_solutions(autograder):
    lab = (autograder.root / "source/lab.ipynb").read_text("utf-8")
    assert "777777" in lab
    assert "-n % size" not in lab


def test_a_bundle_is_not_overwritten(autograder):
    again = classes.tilelab("gradescope", autograder.lab, "--out", autograder.root / "bundle.zip")
    assert "is there already" in again.output
